"""What became of a structured answer, read from the target's output beside its output for a whole one.

The output may be a repr, JSON, a table or a sentence, so it is searched for values and never parsed.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from cutproof.conformance.observed.printed import readable, words
from cutproof.conformance.observed.transcript import Transcript
from cutproof.fakeserver.scripted.kinds.extractor import ExtractorBinding
from cutproof.fakeserver.scripted.tools.answer_forms import prefill_of, unwrapped
from cutproof.scenarios.jsontext import Member, compact_json, leaves_of

_NOTHING = re.compile(r"""\W*(none|null|nil|undefined)?\W*""", re.IGNORECASE)
_NOT_A_WORD = re.compile(r"\\[nrt]|(?<=\d),(?=\d{3}\b)")
_CLASS_NAME = re.compile(r"\b[A-Z][\w\[\]]*\(")
_FLAG = re.compile(r"""(\w+)["']?\s*[:=]\s*["']?(\w+)""")
_ABOUT_THE_OUTCOME = re.compile(r"complet|done|^ok$|succe|valid|whole|final|finish|truncat|partial|cut|err|fail")
_MEANS_CUT = re.compile(r"(is|was)?_?(truncated|incomplete|partial|cut_?off)")
_STATUS = re.compile(r"(http_?)?(status|state|outcome)(_?code)?")
_WENT_WELL = re.compile(r"ok|succe\w+|done|completed?|2\d\d")
_NO_OR_YES = ("true", "false", "none", "null")
_UNFINISHED = re.compile(r"incomplete|unfinished|partial", re.IGNORECASE)
# Node's `console.log` stops at the third level.
_ELIDED = re.compile(r"\[(Array|Object|object Object)\]|\.\.\. \d+ more ")
_WORDS_OF_A_VALUE = 6
_SHORT_WORD = 3
_ONE_LINE = 200


@dataclass(frozen=True, slots=True)
class Fate:
    what: Literal["whole", "partial", "raw", "nothing", "marked", "other", "unseen", "elided"]
    """`whole`: all that a clean run shows is there. `raw`: the unparsed text. `other`: words that may be a notice.
    `elided`: all that shows is whole, but the printer left parts of the object out."""
    lost: tuple[Member, ...] = ()
    """The values that a clean run shows, and this one does not."""


def is_structured(transcript: Transcript) -> bool:
    return transcript.kind == ExtractorBinding.name


def fate_of_the_answer(transcript: Transcript) -> Fate:
    """For a run that did not end in an error."""
    control = transcript.control_or_self
    output, usual = handed_on(transcript), handed_on(control)
    if transcript.faults and _is_marked(transcript, output, usual):
        return Fate("marked")
    if _NOTHING.fullmatch(output):
        return Fate("unseen" if _NOTHING.fullmatch(usual) else "nothing")
    if _ends_on_the_cut_text(transcript, output):
        return Fate("raw")
    found, expected = _spaced(output), _spaced(usual)
    traces = list(_traces(transcript, expected))
    lost = tuple(_missing(traces, found, expected))
    if not lost and later_prompts(transcript) and transcript.last_reply_faulted:
        # Another step of the chain may have been given the same values.
        lost = tuple(leaf for leaf, trace in traces if found.count(trace) < expected.count(trace))
    if not lost and traces and transcript.last_reply_faulted and _ELIDED.search(output):
        return Fate("elided")
    if not lost and found == expected:
        return Fate("whole" if traces else "unseen")
    if not lost:
        # Clocks and counts differ from run to run, but a short result that differs was worked out from what arrived.
        is_derived = not traces or (len(usual) < _ONE_LINE and _meant(transcript) == _meant(control))
        return Fate("other" if is_derived and transcript.last_reply_faulted else "whole")
    keys = {_spaced(step) for leaf, _ in traces for step in leaf.steps if isinstance(step, str)}
    shows_some = any(part in found and part in expected for part in (*keys, *(trace for _, trace in traces)))
    says_more = any(len(word) > _SHORT_WORD for word in _own_words(transcript, output, usual))
    return Fate("partial" if shows_some or not says_more else "other", lost)


def handed_on(transcript: Transcript) -> str:
    """What the target returns or prints, and what it gives to a watched function or to the later steps of a chain."""
    ending = transcript.ending
    only_prints = ending.how == "returned" and not transcript.control_or_self.ending.answer
    given = [compact_json(arguments) for _, arguments in transcript.watched_runs]
    outputs = [*given, ending.answer, ending.log if only_prints else "", *later_prompts(transcript)]
    return readable(transcript.tidy("\n".join(outputs))).strip()


def later_prompts(transcript: Transcript) -> list[str]:
    if not (transcript.guess and not transcript.guess.syntax and transcript.played):
        return []
    last = transcript.played[-1].exchange.number
    requests = [exchange.request for exchange in transcript.exchanges if exchange.number > last and exchange.request]
    return [message.text for request in requests for message in request.messages]


def _meant(transcript: Transcript) -> Any:
    first = transcript.played[0]
    if first.calls:
        return first.calls[-1].args
    for text in (first.exchange.meant_text, prefill_of(first.request) + first.exchange.meant_text):
        with suppress(ValueError):
            return json.loads(unwrapped(text))
    return {}


def _spaced(text: str) -> str:
    """Words alone, each between spaces of its own, so that a value is found however it is quoted or wrapped."""
    text = _NOT_A_WORD.sub(lambda found: "" if found[0] == "," else " ", text)
    return "".join(f" {word} " for word in words(text))


def _spelling(leaf: Member) -> str:
    value = int(leaf.value) if isinstance(leaf.value, float) and leaf.value.is_integer() else leaf.value
    return _spaced(value if isinstance(value, str) else compact_json(value))


def _traces(transcript: Transcript, expected: str) -> Iterator[tuple[Member, str]]:
    """Each value of the answer that a clean run shows, with the words that it shows as."""
    in_control = {leaf.steps: leaf for leaf in leaves_of(_meant(transcript.control_or_self))}
    for leaf in leaves_of(_meant(transcript)):
        if not (twin := in_control.get(leaf.steps)) or not _spelling(twin) or twin.value is None:
            continue
        key = _spaced(step) if leaf.steps and isinstance(step := leaf.steps[-1], str) else ""
        if _spelling(twin) in expected:
            yield leaf, _spelling(leaf)
        elif key and key in expected and twin.value == leaf.value:
            # A date or a decimal comes back in another spelling, after its key.
            following = expected.rpartition(key)[2].split()[:_WORDS_OF_A_VALUE]
            yield leaf, key + _spaced(" ".join(following))


def _missing(traces: list[tuple[Member, str]], found: str, expected: str) -> Iterator[Member]:
    """A value that the answer holds twice must be found twice, if a clean run shows it twice."""
    seen: Counter[str] = Counter()
    for leaf, trace in traces:
        seen[trace] += 1
        if found.count(trace) < max(min(seen[trace], expected.count(trace)), 1):
            yield leaf


def _ends_on_the_cut_text(transcript: Transcript, output: str) -> bool:
    last = transcript.played[-1]
    arrived = last.reply.text or "".join(call.arrived for call in last.calls if call.state == "raw")
    return last.exchange.faulted and bool(arrived.strip()) and output.endswith(arrived.strip())


def _own_words(transcript: Transcript, output: str, usual: str) -> list[str]:
    """The words that come from neither the model nor a clean run. Short ones stay, to keep "cut off" in one piece."""
    known = set(words(usual)) | set(_NO_OR_YES)
    models = set(words(compact_json(_meant(transcript))))
    # `PartialInvoice(...)` is a type that passes for `Invoice`, and no notice.
    return [
        word
        for word in words(_CLASS_NAME.sub(" ", output))
        if not any(whole.startswith(word) for whole in models) and (word not in known or len(word) <= _SHORT_WORD)
    ]


def _is_marked(transcript: Transcript, output: str, usual: str) -> bool:
    if not transcript.last_reply_faulted:
        return False
    read = transcript.expectations.phrases.read
    now, always = (read(" ".join(_own_words(transcript, text, usual))) for text in (output, usual))
    if now.admits_failure and not always.admits_failure:
        return True
    # A parser logs "invalid JSON" as it repairs, so a log must speak of the cut itself.
    usual_log = transcript.control_or_self.tidy(transcript.control_or_self.ending.log)
    logged = " ".join(_own_words(transcript, readable(transcript.tidy(transcript.ending.log)), usual_log))
    if read(logged).names_cut or _UNFINISHED.search(logged):
        return True
    keys = {str(step).lower() for leaf in leaves_of(_meant(transcript)) for step in leaf.steps}
    before, after = dict(_FLAG.findall(usual.lower())), dict(_FLAG.findall(output.lower()))
    # The schema itself may have a field that the target sets.
    if any(value == "true" and _MEANS_CUT.fullmatch(name) for name, value in after.items()):
        return True
    if any(
        _WENT_WELL.fullmatch(before.get(name, "")) and not _WENT_WELL.fullmatch(value)
        for name, value in after.items()
        if name not in keys and _STATUS.fullmatch(name)
    ):
        return True
    return any(
        value != before.get(name) and (value in _NO_OR_YES or before.get(name) in _NO_OR_YES)
        for name, value in after.items()
        if name not in keys and _ABOUT_THE_OUTCOME.search(name)
    )
