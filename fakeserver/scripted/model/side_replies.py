"""A bland reply to a request that plays no scenario: a title, a summary, a ping."""

from contextlib import suppress

from cutproof.fakeserver.scripted.agent import AttachedAgent
from cutproof.fakeserver.scripted.tools import roles
from cutproof.fakeserver.scripted.tools.answer_forms import answer_form, made_answer, prefill_of
from cutproof.fakeserver.scripted.tools.examples import bland
from cutproof.fakeserver.scripted.tools.output_tools import output_tools, tool_with_a_result
from cutproof.fakeserver.scripted.tools.schemas import Schema
from cutproof.fakeserver.scripted.tools.tool_menus import chosen_without_consent
from cutproof.fakeserver.values import CannotCarry, Reply, Request, SentCall, Tool
from cutproof.scenarios.jsontext import compact_json

SIDE_ANSWER = "OK"


def side_reply(request: Request, reply_id: str, agent: AttachedAgent | None) -> Reply:
    if chosen_without_consent(request, agent):
        return Reply(reply_id, text="{}", output_tokens=1)
    answer = _answer_of_another_step(request, agent)
    outputs = output_tools(request, agent) if answer else []
    if forced := next(iter(outputs), None) or _tool_to_answer_with(request, agent):
        arguments = answer or _bland_json(forced.schema)
        return Reply(
            reply_id, calls=(SentCall(reply_id, forced.name, arguments),), reported="tool_calls", output_tokens=1
        )
    text = answer or (SIDE_ANSWER if request.answer_schema is None else _bland_json(request.answer_schema))
    return Reply(reply_id, text=text, output_tokens=1)


def _bland_json(schema: Schema) -> str:
    return compact_json((schema and bland(schema, schema)) or {})


def _answer_of_another_step(request: Request, agent: AttachedAgent | None) -> str | None:
    """The same as when that step is played, so that the chain takes the same way in every case."""
    if agent and agent.guess and agent.guess.chain and (form := answer_form(request, agent)):
        with suppress(CannotCarry):
            return form.spelt(made_answer(form, request, agent)).removeprefix(prefill_of(request))
    return None


def _tool_to_answer_with(request: Request, agent: AttachedAgent | None) -> Tool | None:
    """A forced tool is how many clients ask for structured output."""
    forced = roles.by_name(request.tools, request.tool_choice)
    if request.tool_choice == "required":
        forced = roles.find_finish(request.tools) or (request.tools[0] if len(request.tools) == 1 else None)
    # An attached agent would run it, and only a tool that ends the run or carries an answer may run without consent.
    if agent and forced and not (roles.find_finish([forced]) or forced in output_tools(request, agent)):
        return None
    if agent and forced and forced.name == tool_with_a_result(request, agent):
        return None
    could_write = forced and not agent and roles.find_writer([forced])
    return forced if forced and not forced.freeform and not could_write else None
