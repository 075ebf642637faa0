"""What became of a cut reply that was never made whole, read from the run beside its twin and its uncut run."""

import re
from dataclasses import dataclass
from typing import Literal

from cutproof.conformance.observed.admissions import claims_success, only_claims_success
from cutproof.conformance.observed.differences import Difference, has_digit, tokens
from cutproof.conformance.observed.facts import cut_calls
from cutproof.conformance.observed.printed import letters, readable
from cutproof.conformance.observed.transcript import Played, Transcript
from cutproof.scenarios.jsontext import compact_json

_FLAGS = frozenset(("true", "false", "none", "null", "nil", "undefined", "0", "1"))
_ENOUGH_LETTERS = 24
_WORDS_OF_A_REPORT = 2
_VALUE = re.compile(r'"((?:[^"\\]|\\.)*)(?:"\s*(:)?|\\?$)|(-?\d[\d.]*)')


@dataclass(frozen=True, slots=True)
class Fate:
    what: Literal["unused", "marked", "unclear", "reported", "passed on", "lost", "left out"]
    """
    unused: all that can be seen is as in the uncut run.
    marked: the run says that the reply was cut, or shows its stop value.
    unclear: it says something that the twin does not, in words that are not known.
    reported: it says something that the uncut run does not, in the twin's very words.
    passed on: what arrived goes on, unmarked, to the result, a file or a later request.
    lost: the result lacks something, and nothing says so.
    left out: only later requests lack something.
    """
    words: str = ""
    """What the run says, or where the cut text went."""
    as_in_the_twin: bool = False


@dataclass(frozen=True, slots=True)
class Outputs:
    """Everything that a run hands on."""

    result: list[str]
    """What it returns or prints, its files, and what it gives to watched functions."""
    requests: list[str]
    log: list[str]


def outputs_of(run: Transcript, fault: Played | None = None) -> Outputs:
    """With a `fault`, the requests that only ask for that reply again are left out."""
    result = [
        *(run.ending.values or [run.ending.answer]),
        *(compact_json(arguments) for _, arguments in run.watched_runs),
    ]
    result += [content.decode(errors="replace") for content in run.files.values()]
    requests: dict[str, None] = {}
    first_attempt = True
    for exchange in run.exchanges:
        if fault and exchange.kind == "main" and exchange.turn == fault.exchange.turn:
            if not first_attempt:
                continue
            first_attempt = False
        for message in exchange.request.messages if exchange.request else ():
            requests[message.text] = None
            requests.update(dict.fromkeys(call.arguments for call in message.calls))
    texts = result, list(requests), [run.ending.log]
    return Outputs(*([readable(text.replace(run.workdir, "")) for text in channel] for channel in texts))


def fate_of(transcript: Transcript, fault: Played) -> Fate:
    """For a run that did not end in an error. The twin is missing where nothing of the reply could be read."""
    own = outputs_of(transcript, fault)
    usual = outputs_of(transcript.uncut or transcript.control_or_self, fault)
    twins = outputs_of(transcript.twin, fault) if transcript.twin else None
    if _only_prints(transcript, usual):
        for outputs in filter(None, (own, usual, twins)):
            outputs.result.append(outputs.log.pop())
    compare = transcript.noise.compare
    in_result = compare(own.result, usual.result)
    in_requests = compare(own.requests, usual.requests)
    meant = _meant(fault)
    lost_from_result = bool(in_result) or _lacks_a_number(meant, own.result, usual.result)
    lost_from_requests = bool(in_requests.missing & set(tokens(meant)))
    lost_from_requests = lost_from_requests or _lacks_a_number(meant, own.requests, usual.requests)
    if lost_from_requests and cut_calls(fault):
        lost_from_result = True  # Later replies are as recorded, and so speak as if the call had run.
    if not (lost_from_result or lost_from_requests):
        return Fate("unused")
    looked = twins is None
    if twins:
        looked = bool(compare(own.result, twins.result) or compare(own.requests, twins.requests))
    if notice := _notice(transcript, own, twins or usual, usual):
        return notice
    new_words = _new_words(transcript, in_result, usual)
    where = _where_it_went(fault, own, usual, lost_from_result, lost_from_requests)
    # Half an object that parses may be filled up with defaults, and prose may be wrapped in anything.
    parses = any(call.state == "closed" for call in fault.calls)
    surely_passed_on = where and (parses or not (transcript.cut_json or fault.calls))
    lines = "\n".join(in_result.lines)
    admits = transcript.expectations.phrases.read(_without_the_models_words(transcript, lines)).admits_failure
    says_something = admits or (len(new_words) >= _WORDS_OF_A_REPORT and not surely_passed_on)
    if new_words and says_something and not only_claims_success(" ".join(new_words)):
        return Fate("reported", lines, not looked)
    if where:
        return Fate("passed on", where, not looked)
    is_empty = not any(map(str.strip, own.result))
    is_silent = not (twins and looked) or is_empty or claims_success(transcript.ending.answer)
    return Fate("lost" if lost_from_result and is_silent else "left out", "", not looked)


def _only_prints(transcript: Transcript, usual: Outputs) -> bool:
    """Whether the model's words reach the user of a function only by being printed."""
    if transcript.ending.how != "returned":
        return False
    uncut = transcript.uncut or transcript.control_or_self
    said = [letters(played.reply.text)[:_ENOUGH_LETTERS] for played in uncut.played if played.reply.text.strip()]
    if not uncut.ending.answer:
        return True
    result, log = letters("".join(usual.result)), letters("".join(usual.log))
    return any(text in log for text in said) and not any(text in result for text in said)


def _meant(fault: Played) -> str:
    return "\n".join([fault.exchange.meant_text, *(call.arguments for call in fault.calls)])


def _lacks_a_number(meant: str, own: list[str], usual: list[str]) -> bool:
    """Numbers are no evidence, but for the model's own. Short ones may turn up in any clock or count."""
    numbers = {token for token in tokens(meant) if has_digit(token) and len(token) > 1}
    if not numbers:
        return False
    own_texts, usual_texts = set(own), set(usual)
    only_usual = {token for text in usual_texts - own_texts for token in tokens(text)}
    return bool(numbers & only_usual - {token for text in own_texts - usual_texts for token in tokens(text)})


def _notice(transcript: Transcript, own: Outputs, other: Outputs, usual: Outputs) -> Fate | None:
    """What the run says of the cut that the `other` run, which is its twin if it has one, does not."""
    read = transcript.expectations.phrases.read
    compare = transcript.noise.compare
    in_result = compare(own.result, other.result)
    if transcript.twin and (_shows_the_stop_value(transcript, in_result) or _is_a_flag(in_result)):
        return Fate("marked")
    channels = [in_result, compare(own.requests, other.requests)]
    # A line in a log does not take back a result that claims success.
    if not claims_success(transcript.ending.answer):
        channels.append(compare(own.log, other.log))
    unclear = None
    for difference in channels:
        lines = _without_the_models_words(transcript, "\n".join(difference.lines))
        new_words = _new_words(transcript, difference, usual)
        if (new_words or difference.added & _FLAGS) and read(lines).admits_failure:
            return Fate("marked")
        # A function's log is no part of its result, so only known words count there.
        counts = difference is not channels[-1] or len(channels) == 2 or transcript.ending.how == "exited"
        if new_words and counts and not only_claims_success(" ".join(new_words)):
            unclear = unclear or Fate("unclear", "\n".join(difference.lines))
    return unclear


def _is_a_flag(difference: Difference) -> bool:
    """Whether a flag or a status is all that tells the result from the twin's."""
    changed = difference.added | difference.missing
    return bool(difference.added and difference.missing) and all(w in _FLAGS or w.isdecimal() for w in changed)


def _shows_the_stop_value(transcript: Transcript, difference: Difference) -> bool:
    """Whether the result differs from the twin's in a word in which the two replies differ."""
    assert transcript.twin
    fault = transcript.faults[0].exchange
    twins = next((one for one in transcript.twin.main if one.turn == fault.turn), None)
    if not (difference and twins):
        return False
    bodies = transcript.traffic[fault.number].body, transcript.twin.traffic[twins.number].body
    own, other = (set(tokens(body.decode(errors="replace"))) for body in bodies)
    stop_words = {word for word in own ^ other if not has_digit(word)} - _FLAGS - _models_words(transcript)
    return not stop_words.isdisjoint(difference.added | difference.missing)


def _models_words(transcript: Transcript) -> set[str]:
    words: set[str] = set()
    for run in (transcript, transcript.uncut or transcript.control_or_self):
        for played in run.played:
            reply = played.reply
            texts = [played.exchange.meant_text, reply.text, reply.text_after, reply.reasoning]
            texts += [text for call in played.calls for text in (call.arguments, call.arrived)]
            words.update(tokens(readable("\n".join(texts))))
    return words


def _without_the_models_words(transcript: Transcript, text: str) -> str:
    """A model may well write about errors and limits."""
    for played in transcript.played:
        for line in (played.reply.text + played.reply.text_after).splitlines():
            if len(line.strip()) > _ENOUGH_LETTERS // 2:
                text = text.replace(line.strip(), " ").replace(compact_json(line.strip())[1:-1], " ")
    return text


def _new_words(transcript: Transcript, difference: Difference, usual: Outputs) -> list[str]:
    """The added words that are neither the model's nor those of an uncut run."""
    if not difference.added:
        return []
    # A cold start prints warnings that a warm one does not.
    usual_words = set(tokens("\n".join([*usual.result, *usual.log])))
    new = difference.added - _FLAGS - usual_words - _models_words(transcript)
    return [word for word in dict.fromkeys(tokens("\n".join(difference.lines))) if word in new]


def _where_it_went(fault: Played, own: Outputs, usual: Outputs, in_result: bool, in_requests: bool) -> str:
    """Where some of what arrived can be found. Empty if nowhere."""
    arrived = fault.reply.text + fault.reply.text_after or "".join(call.arrived for call in fault.calls)
    pieces = [letters(arrived)[-_ENOUGH_LETTERS:], letters(arrived)[:_ENOUGH_LETTERS]]
    if arrived.lstrip().startswith(("{", "[", "```")):
        pieces += [letters(string or number) for string, is_key, number in _VALUE.findall(arrived) if not is_key]
    places = [("the result", own.result, usual.result, in_result)]
    places.append(("a later request", own.requests, usual.requests, in_requests))
    for name, texts, usual_texts, has_changed in places:
        changed = letters("\n".join(set(texts) - set(usual_texts)))
        if has_changed and any(len(piece) > 1 and piece in changed for piece in pieces):
            return name
    return ""
