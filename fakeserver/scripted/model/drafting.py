"""What the model means to say next, before anything goes wrong."""

from cutproof.fakeserver import inline_tags
from cutproof.fakeserver.cutting.continuing import words_to_repeat
from cutproof.fakeserver.scripted.kinds.base import Binding
from cutproof.fakeserver.scripted.model.cutting import Draft
from cutproof.fakeserver.scripted.model.progress import Progress
from cutproof.fakeserver.scripted.model.script import CLOSING_TEXT
from cutproof.fakeserver.scripted.tools.examples import minimal
from cutproof.fakeserver.values import Request
from cutproof.scenarios.format import Fault
from cutproof.scenarios.jsontext import compact_json

TAIL_CHARS = 24
_ANY_ANSWER = {"properties": {"answer": {}}, "required": ["answer"]}


def draft_turn(progress: Progress, binding: Binding, request: Request, reply_id: str, fault: Fault | None) -> Draft:
    turn = progress.current.turn
    text = turn.text
    if not progress.owed and not fault and not progress.after_the_end:
        hidden, answer = inline_tags.split(text)
        if finish := binding.finish(answer or CLOSING_TEXT):
            return Draft(reply_id, turn.reasoning, hidden, {1: finish}, "")
    if not progress.owed:
        text = _fitting_the_schema(text, request)
    if request.answer_schema is not None and not _resumes(request):
        # Decoding under a schema starts a new object, whatever the history holds.
        progress.said = ""
    if not (text.startswith(progress.said) and (progress.owed or text != progress.said)):
        progress.said = ""
    repeated = words_to_repeat(progress.said, request) if progress.said else ""
    if not repeated and "repeats_tail" in turn.quirks:
        repeated = progress.said[-TAIL_CHARS:]
    progress.said = progress.said.removesuffix(repeated)
    return Draft(reply_id, turn.reasoning, text[len(progress.said) :], progress.owed, turn.text_after, len(repeated))


def _resumes(request: Request) -> bool:
    """Whether the server itself holds the start of the reply, as after a pause on Gemini."""
    return bool(request.messages) and request.messages[-1].was_cut


def _fitting_the_schema(text: str, request: Request) -> str:
    if request.answer_schema is None or text.lstrip().startswith(("{", "[")):
        return text
    schema = request.answer_schema or _ANY_ANSWER
    return compact_json(minimal(schema, schema, inline_tags.split(text)[1]))
