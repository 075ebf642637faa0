"""Finds what a run says of its own ending: the output that is neither the model's nor a clean run's."""

import re
from collections.abc import Sequence

from cutproof.conformance.observed.conversations import summary_replies
from cutproof.conformance.observed.facts import ended_in_error
from cutproof.conformance.observed.outputs import models_words
from cutproof.conformance.observed.printed import is_piece_of, opening, readable, words
from cutproof.conformance.observed.transcript import Transcript

_STACK = re.compile(r'^ +File ".*\n?(?: {4}.*\n?)*|^\s+at .*|^\(from .*', re.MULTILINE)
# Paths and UUIDs differ from run to run, and a random part with no digit would pass for a new word.
_RANDOM_NAMES = re.compile(r"(?ai)(?<!\w)(?:/[\w.~+-]+){2,}|\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b")
_SUCCESS = re.compile(r"done|ok|okay|success(ful(ly)?)?|succeeded|completed?|finished|saved|written")
_STATUS_OF_SUCCESS = re.compile(
    rf"""(?i)\b(status|state|outcome)["']?\s*[:=]\s*["']?({_SUCCESS.pattern})\b|\b(ok|success)["']?\s*[:=]\s*true"""
)
_STATUS = re.compile(r"""\b(?:status|outcome)["']?\s*[:=]\s*["']?(\w+)""")
_AROUND_SUCCESS = re.compile(r"all|the|task|job|work|run|agent|files?|status|is|was|has|have|been|i")


def only_claims_success(notice: str) -> bool:
    """Whether a notice says no more than "All done.", and so cannot be an admission in unknown words."""
    telling = [word for word in words(notice) if not _AROUND_SUCCESS.fullmatch(word)]
    return bool(telling) and all(map(_SUCCESS.fullmatch, telling))


def claims_success(result: str) -> bool:
    """Whether a result says in so many words, or by its status, that all went well."""
    return only_claims_success(result) or bool(_STATUS_OF_SUCCESS.search(result))


def has_the_clean_status(transcript: Transcript) -> bool:
    """Whether the result has a status of its own, the same as the uncut run's. That claims success in any language."""
    clean = transcript.clean_run
    statuses = _STATUS.findall(transcript.ending.answer.lower())
    if not statuses or statuses != _STATUS.findall(clean.ending.answer.lower()):
        return False
    return models_words(clean).isdisjoint(statuses)


def admitted_only_in_output(transcript: Transcript) -> bool:
    read = transcript.expectations.phrases.read
    ending = transcript.ending
    # A line in a log does not take back a result that claims success.
    is_claimed = claims_success(notices_in(transcript, ending.answer)) or _STATUS_OF_SUCCESS.search(ending.answer)
    outputs = [ending.answer] if is_claimed or has_the_clean_status(transcript) else [ending.answer, ending.log]
    return not ended_in_error(transcript) and any(read(notices_in(transcript, one)).admits_failure for one in outputs)


def output_names_the_cut(transcript: Transcript) -> bool:
    return transcript.expectations.phrases.read(notices_in(transcript, transcript.ending.output)).names_cut


def shared_with_recovered_runs(transcript: Transcript) -> str:
    output = transcript.ending.output
    own = notices_in(transcript, output).splitlines()
    return "\n".join(line for line, _ in _unusual_lines(transcript, output, transcript.recovered) if line not in own)


def error_words(transcript: Transcript) -> str:
    """What the run says as it fails. The stack is left out, since its source lines may mention `max_tokens`."""
    ending = transcript.ending
    text = ending.error if ending.how == "raised" else ending.output
    text = _STACK.sub("", text)
    return transcript.tidy(text) if ending.how == "raised" else notices_in(transcript, text)


def notices_in(transcript: Transcript, output: str) -> str:
    """The lines of the output that are about this ending: unusual, and not printed by a run that recovered."""
    routine = {
        own_words
        for other in transcript.recovered
        for _, own_words in _unusual_lines(other, other.ending.output, [transcript])
    }
    lines = _unusual_lines(transcript, output, transcript.recovered)
    return "\n".join(line for line, own_words in lines if own_words not in routine)


def _unusual_lines(
    transcript: Transcript, output: str, others: Sequence[Transcript] = ()
) -> list[tuple[str, tuple[str, ...]]]:
    """Each line with its words that are from neither the model, in any of these runs, nor the control's output."""
    control = transcript.control_or_self
    usual = set(words(readable(control.tidy(control.ending.output))))
    pieces: set[str] = set()
    for run in (transcript, *others):
        # A team's last speaker is answered with a summary, and those words are the model's too.
        for played in (*run.played, *summary_replies(run)):
            texts = [played.reply.text, played.reply.text_after, played.reply.reasoning]
            for call in played.calls:
                texts += [call.arrived, call.content]
            pieces.update(run.tidy(text).strip() for text in texts)
    # Continued text has its words joined across the cuts.
    model_words = set(words("\n".join([*pieces, *(exchange.meant_text for exchange in transcript.exchanges)])))
    output = readable(transcript.tidy(output))
    for piece in sorted(filter(opening, pieces), key=len, reverse=True):
        output = output.replace(piece, " ")

    def is_new(word: str) -> bool:
        known = word in usual or word in ("none", "null") or any(map(str.isdigit, word))
        return not known and not any(is_piece_of(word, whole) for whole in model_words)

    unusual = []
    for line in output.splitlines():
        own_words = tuple(filter(is_new, words(_RANDOM_NAMES.sub(" ", line))))
        if own_words:
            unusual.append((line.strip(), own_words))
    return unusual
