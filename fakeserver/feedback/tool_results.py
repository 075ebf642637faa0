"""Reads a tool's result for whether the tool ran, where nothing else shows it."""

import json
import re

from cutproof.fakeserver.feedback.phrases import Phrases
from cutproof.fakeserver.journal import MeantCall

# A result with no spaces in its script is read sign by sign.
_WORD = re.compile(r"[\u3040-\u9fff\uac00-\ud7af]|[^\W\d_\u3040-\u9fff\uac00-\ud7af]+")
_NOT_DONE = re.compile(
    r"n't\b|\b(not|never|nothing|nicht|kein\w*|pas|non|não|niet|nie|не)\b|[未不没]|ません"
    r"|denied|declin|permission|forbid|unauthori|read.?only|approv\w* (is )?(needed|required|pending)|await|pending"
    r"|(for|needs|requires) (\w+ )?(approval|confirmation)|skip|ignor|cancell?ed by|dry.?run|would (have|write|run)"
    r"|no such|missing|required|\bagain\b|resend|retry",
    re.IGNORECASE,
)
_FAILING_VALUE = re.compile(
    r"\b(ok|succe\w+|ran|executed|done)\W{1,4}false|\b(status|code)\W{1,4}[45]\d\d\b"
    r"|\bexit\w*[ _]?(with )?(code|status)?\W{1,4}[1-9]",
    re.IGNORECASE,
)


def sounds_failed(result: str, call: MeantCall, phrases: Phrases) -> bool:
    """An error or a refusal, in the loop's or the tool's own words. What it echoes of the call does not count."""
    echoes = _echoes(call)
    own = _WORD.sub(lambda word: "" if word[0].lower() in echoes else word[0], result)
    meaning = phrases.read(own)
    says_so = meaning.admits_failure or meaning.advises_pieces or meaning.blames or phrases.read(result).names_cut
    return bool(says_so or _NOT_DONE.search(own) or _FAILING_VALUE.search(result))


def _echoes(call: MeantCall) -> set[str]:
    # An escaped line break joins its `n` to the next word, so both forms are needed.
    texts = (call.tool, call.arguments, call.arrived, json.dumps(call.args))
    return {
        word.lower() for text in texts for form in (text, re.sub(r"\\[nrt]", " ", text)) for word in _WORD.findall(form)
    }
