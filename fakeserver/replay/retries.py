"""What the model sends when it is asked again after a cut."""

from dataclasses import replace
from hashlib import sha256

from cutproof.fakeserver.cutting.continuing import words_to_repeat
from cutproof.fakeserver.dialects.base import Dialect
from cutproof.fakeserver.feedback.history_diff import prefill
from cutproof.fakeserver.feedback.phrases import Meaning
from cutproof.fakeserver.journal import MeantCall
from cutproof.fakeserver.replay.replies import RecordedReply
from cutproof.fakeserver.serving.delivery import deliver
from cutproof.fakeserver.values import BYTES_PER_TOKEN, Reply, Request, SentCall, Wire

_ENOUGH_OF_AN_END = 24
_FRESH_CHARACTERS = 6


def shows(request: Request, said: str, role: str | None = None) -> bool:
    """Whether the request holds the end of the model's cut text, in a message of this role or of any."""
    end = said.strip()[-_ENOUGH_OF_AN_END:]
    return bool(end) and any(end in message.text for message in request.messages if role in (None, message.role))


def asks_for_the_rest(request: Request, said: str, meaning: Meaning, is_json: bool) -> bool | None:
    """Whether a retry wants the cut text to go on. None where only words that we do not know could tell."""
    if not shows(request, said) or request.answer_schema is not None:
        # Decoding under a schema starts a new object, whatever the history holds.
        return False
    if prefill(request.messages):
        return True
    if meaning.asks_restart:
        return False
    if meaning.asks_for_the_rest or (meaning.asks_continue and not is_json):
        return True
    if is_json and meaning.blames:
        return False
    return True if words_to_repeat(said, request) and not is_json else None


def with_fresh_ids(reply: RecordedReply, attempt: int) -> RecordedReply:
    """No provider gives an id twice, and frameworks merge messages that share one."""
    fresh = {}
    for old in reply.ids:
        # Some providers check an id's length and its prefix, so only its end changes.
        kept = old[:-_FRESH_CHARACTERS] if len(old) > _FRESH_CHARACTERS else old
        fresh[old] = kept + sha256(f"{old} {attempt}".encode()).hexdigest()[:_FRESH_CHARACTERS]
    return reply.substituted(fresh)


def made_reply(
    dialect: Dialect, request: Request, reply_id: str, text: str, calls: list[MeantCall], is_cut: bool
) -> tuple[Reply, Wire]:
    """A reply that no recording holds, such as the rest of a text, in the fake's own rendering of the dialect."""
    offered = {tool.name: tool for tool in request.tools}
    sent = []
    for number, call in enumerate(calls):
        tool = offered.get(call.tool)
        one = SentCall(f"{reply_id}{number:02d}", call.tool, call.arguments)
        sent.append(replace(one, freeform=tool.freeform, namespace=tool.namespace) if tool else one)
    tokens = len(text + "".join(call.arguments for call in calls)) // BYTES_PER_TOKEN + 1
    reply = Reply(reply_id, text=text, calls=tuple(sent), reported="tool_calls" if calls else "stop")
    reply.input_tokens = request.size // BYTES_PER_TOKEN
    reply.output_tokens = min(tokens, request.limit // 2 + 1) if request.limit else tokens
    if is_cut:
        reply.end = reply.reported = "output_limit"
        reply.cut_in = "text"
        reply.output_tokens = request.limit or tokens
    return deliver(dialect, request, reply)
