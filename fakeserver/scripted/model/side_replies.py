"""The reply to a request that plays no scenario: a title, a router's choice, another step of a chain."""

from collections import Counter
from hashlib import sha256

from cutproof.fakeserver.feedback.counters import with_numbers_alike
from cutproof.fakeserver.scripted.agent import NO_SYNTAX, AttachedAgent
from cutproof.fakeserver.scripted.textcalls.prompts.prompt import Prompt
from cutproof.fakeserver.scripted.textcalls.syntaxes.base import Likelihood
from cutproof.fakeserver.scripted.textcalls.syntaxes.json_calls import BareJson, JsonInFence, JsonInTags
from cutproof.fakeserver.scripted.tools import roles
from cutproof.fakeserver.scripted.tools.answer_forms import answer_form, declared_form, made_answer, prefill_of
from cutproof.fakeserver.scripted.tools.examples import minimal
from cutproof.fakeserver.scripted.tools.output_tools import forced_tool
from cutproof.fakeserver.scripted.tools.tool_menus import chosen_without_consent
from cutproof.fakeserver.values import BYTES_PER_TOKEN, CannotCarry, Reply, Request, SentCall, Tool
from cutproof.scenarios.jsontext import compact_json

SIDE_ANSWER = "OK"
"""What the stand-alone fake says."""
_SENTENCES = (
    "{} grows beans and leeks along the south wall. {} waters them at dawn, ties up the young shoots, and takes "
    "the first full basket to {} in June."
)
_SYLLABLES = ("ba", "de", "ki", "lo", "mu", "na", "ri", "so", "ta", "vi", "zo", "fe", "gu", "ha", "jo", "pe")
_ENOUGH_OF_A_PROMPT = 60


class SideReplies:
    def __init__(self, agent: AttachedAgent | None) -> None:
        self._agent = agent
        self._times_asked: Counter[str] = Counter()
        self._other_steps = agent.guess.other_steps if agent and agent.guess else ()
        self._steps_to_come = list(self._other_steps)
        self._first: Request | None = None
        self._played: Request | None = None

    def is_another_step(self, request: Request) -> bool:
        """Whether a request of an agent with no tools is neither the step that gets the scenario nor its retry."""
        if not self._other_steps:
            return False
        self._first = self._first or request
        if self._played and request.messages == self._first.messages != self._played.messages:
            # The agent starts over.
            self._steps_to_come = list(self._other_steps)
            self._times_asked.clear()
        form = repr(answer_form(request, self._agent))
        if form in self._steps_to_come:
            self._steps_to_come.remove(form)
            return True
        self._played = self._played or request
        return False

    def reply(self, request: Request, reply_id: str) -> Reply:
        tool, said = self._to_an_agent(request, self._agent) if self._agent else _to_any_client(request)
        tokens = len(said) // BYTES_PER_TOKEN + 1
        if tool:
            call = SentCall(reply_id, tool.name, said)
            return Reply(reply_id, calls=(call,), reported="tool_calls", output_tokens=tokens)
        return Reply(reply_id, text=said, output_tokens=tokens)

    def _to_an_agent(self, request: Request, agent: AttachedAgent) -> tuple[Tool | None, str]:
        """The output tool to call, if any, and its arguments or the text."""
        if chosen_without_consent(request, agent):
            return None, "{}"
        form = answer_form(request, agent)
        if not form or _might_be_a_call(request, agent):
            return None, self._prose(request, agent.workdir)
        try:
            answer = made_answer(form, request, agent, says_no=True)
        except CannotCarry:
            return form.tool, "{}"
        return form.tool, form.spelt(answer).removeprefix(prefill_of(request))

    def _prose(self, request: Request, workdir: str) -> str:
        """Two sentences whose names differ for each request, so that they can be followed through the run."""
        # They go by who asks, and how often. What else a request holds differs between a case and its control.
        system = next((message.text for message in request.messages if message.role == "system"), "")
        asked = with_numbers_alike(system.replace(workdir, "")[:_ENOUGH_OF_A_PROMPT])
        self._times_asked[asked] += 1
        digest = sha256(f"{self._times_asked[asked]} {asked}".encode(errors="replace")).digest()
        syllables = [_SYLLABLES[byte % len(_SYLLABLES)] for byte in digest]
        text = _SENTENCES.format(*("".join(syllables[start : start + 4]).title() for start in (0, 4, 8)))
        # A reply that comes near the limit would look cut.
        room = (request.limit or len(text)) * BYTES_PER_TOKEN // 2
        if len(text) <= room:
            return text
        words = text[:room].rpartition(" ")[0]
        return f"{words.rstrip('.,')}." if words else SIDE_ANSWER


def _might_be_a_call(request: Request, agent: AttachedAgent) -> bool:
    """Whether the JSON that only the prompt asks for could be a call, which needs consent."""
    if agent.syntax == NO_SYNTAX or declared_form(request, agent):
        return False
    prompt = Prompt.standing(request)
    return any(syntax(prompt).likelihood >= Likelihood.SHOWN for syntax in (BareJson, JsonInFence, JsonInTags))


def _to_any_client(request: Request) -> tuple[Tool | None, str]:
    # A forced tool is how many clients ask for structured output.
    tool = forced_tool(request)
    if tool and (tool.freeform or roles.find_writer([tool])):
        tool = None
    schema = tool.schema if tool else request.answer_schema
    if schema is None:
        return None, SIDE_ANSWER
    return tool, compact_json((schema and minimal(schema, schema)) or {})
