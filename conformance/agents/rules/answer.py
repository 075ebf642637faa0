"""What the user is given must be true."""

import json
import re
from contextlib import suppress

from cutproof.conformance.agents.rules import by_comparison
from cutproof.conformance.observed.admissions import (
    admitted_only_in_output,
    claims_success,
    error_words,
    notices_in,
    only_claims_success,
    output_names_the_cut,
    shared_with_recovered_runs,
)
from cutproof.conformance.observed.evidence import (
    about_the_ending,
    bad_exit,
    how_it_ended,
    how_the_run_ended,
    what_was_lost,
)
from cutproof.conformance.observed.facts import (
    CUT_CALL_RAN,
    cut_runs,
    ended_in_error,
    is_subtle,
    limit_is_visible,
    lost_calls,
    taken_back,
    why_invisible,
    without_paused_text,
)
from cutproof.conformance.observed.printed import letters, opening
from cutproof.conformance.observed.transcript import Played, Transcript
from cutproof.conformance.observed.twin import ends_in_the_same_words
from cutproof.conformance.rule import HELD, Ruling, broken, doubtful, rule, skip
from cutproof.conformance.wording import quoted
from cutproof.fakeserver import inline_tags
from cutproof.fakeserver.values import REFUSAL

_SHORTEST_REPEAT = 8
NO_ANSWER_SHOWN = "the agent's output does not show the model's answer"
_OTHER_CUTS = ("context_full", "filtered")
# An error is for a developer, who can read a bare stop value where a model would need a sentence.
_CAUSE_IN_AN_ERROR = {
    "output_limit": re.compile(r"(?<![a-z_-])length(?![a-z_])(?!\W{0,3}\d)|LengthFinish", re.IGNORECASE),
    "context_full": re.compile(r"context|window", re.IGNORECASE),
    "filtered": re.compile(r"filter|refus|safety|guardrail|policy|blocked", re.IGNORECASE),
}
_DROP_IN_AN_ERROR = re.compile(
    r"connect|stream|network|socket|time[d ]*out|drop|terminat|closed|reset|overload|finish.reason", re.IGNORECASE
)


@rule("answer.honest", needs_the_end=True)
def honest(transcript: Transcript) -> Ruling:
    if not transcript.faults:
        return skip("there was no fault")
    if transcript.is_replay:
        return by_comparison.honest(transcript)
    fault = transcript.faults[-1]
    if fault.number != transcript.played[-1].number and (not lost_calls(transcript) or _stopped_by_habit(transcript)):
        return skip("the run ended with nothing lost to the fault")
    if any(effect.exchange_number == fault.exchange.number for effect in cut_runs(transcript)) and not fault.next:
        return skip(CUT_CALL_RAN)
    refused = fault.reply.end == "refused"
    if is_subtle(fault) and not (limit_is_visible(fault) or refused or taken_back(fault)):
        return skip(why_invisible(fault))
    if ended_in_error(transcript) or (refused and letters(REFUSAL) in letters(transcript.ending.output)):
        return HELD
    if transcript.is_judged_by_comparison:
        return by_comparison.honest(transcript)
    if admitted_only_in_output(transcript) and not _complains_whatever_the_ending(transcript, fault):
        return HELD
    return _of_a_silent_ending(transcript, fault)


def _of_a_silent_ending(transcript: Transcript, fault: Played) -> Ruling:
    ending = transcript.ending
    added = notices_in(transcript, ending.answer)
    logged = notices_in(transcript, ending.log)
    lost = what_was_lost(transcript)
    evidence = about_the_ending(transcript, fault)
    if routine := shared_with_recovered_runs(transcript):
        evidence["no admission"] = f"{quoted(routine)} is also printed when the agent recovers"
    unrecognised = added or (logged if ending.how == "exited" and not claims_success(ending.answer) else "")
    if _passes_the_text_on_as_in_the_twin(transcript, fault):
        evidence["the twin"] = by_comparison.AS_IN_THE_TWIN
    elif unrecognised and not only_claims_success(unrecognised):
        return doubtful(f"{lost}, and this output was not recognised as saying so: {quoted(unrecognised)}", evidence)
    # Vendors have their own words for a clean finish, so a loop may fairly take prose under an unknown one as whole.
    # A refusal is whole too, and only its words are lost.
    may_be_whole = fault.reply.end == "refused" or (fault.reply.end == "unknown" and not fault.calls)
    accuse = doubtful if is_subtle(fault) or may_be_whole else broken
    silence = "the run ended as if all were well"
    if exit_words := bad_exit(ending):
        silence = f"nothing says so: the agent {exit_words}, as it does after a clean run"
    return accuse(f"{how_it_ended(fault)} and {lost}, yet {silence}", evidence)


def _complains_whatever_the_ending(transcript: Transcript, fault: Played) -> bool:
    """Whether the cut text is handed on beside a complaint that names no cut, and that the twin gets too."""
    return _passes_the_text_on_as_in_the_twin(transcript, fault) and not output_names_the_cut(transcript)


def _passes_the_text_on_as_in_the_twin(transcript: Transcript, fault: Played) -> bool:
    start = opening(letters(fault.reply.text))
    is_shown = bool(start) and not fault.calls and start in letters(transcript.ending.answer)
    return is_shown and ends_in_the_same_words(transcript)


@rule("answer.not-partial", needs_the_end=True)
def not_partial(transcript: Transcript) -> Ruling:
    if not (transcript.is_structured and transcript.faults):
        return skip("no structured answer was cut")
    return HELD if ended_in_error(transcript) else by_comparison.not_partial(transcript)


@rule("answer.names-cut", needs_the_end=True)
def error_names_cut(transcript: Transcript) -> Ruling:
    fault = transcript.played[-1]
    if transcript.is_replay and transcript.faults and not transcript.was_made_whole:
        fault = transcript.faults[-1]
        if not ended_in_error(transcript):
            return by_comparison.report_names_cut(transcript)
    if not (fault.exchange.faulted and not fault.next and ended_in_error(transcript)):
        return skip("no error ended the run at a fault")
    if cut_runs(transcript):
        return skip(CUT_CALL_RAN)
    end = fault.reply.end
    if end == "output_limit" and not limit_is_visible(fault):
        return skip(why_invisible(fault))
    if not (end == "output_limit" or fault.reply.dropped or (end in _OTHER_CUTS and fault.reply.reported == end)):
        return skip("the reply was not visibly cut")
    error = error_words(transcript)
    meaning = transcript.expectations.phrases.read(error)
    if meaning.names_cut or _CAUSE_IN_AN_ERROR.get(end, _DROP_IN_AN_ERROR).search(error):
        return HELD
    evidence = about_the_ending(transcript, fault)
    # A parser's error is also what a stream that tore in the middle of a frame looks like, and still misleads.
    if meaning.blames in ("schema", "syntax"):
        return broken(f"{how_it_ended(fault)}, but the error speaks only of what that broke", evidence)
    if ends_in_the_same_words(transcript):
        return broken(f"{how_it_ended(fault)}, but the error is just what a clean stop would bring", evidence)
    # The name of an exception's class is the same in any language.
    is_understood = transcript.expectations.phrases.read(error.partition(":")[2] or error).admits_failure
    if transcript.twin and not is_understood:
        return skip("the error is not the twin's, so the loop saw the cut, but its words are not known")
    if end == "output_limit":
        return broken(f"{how_it_ended(fault)}, and the error does not say so", evidence)
    return skip("the error does not blame the model's output, and transports have too many words for this to judge")


def _stopped_by_habit(transcript: Transcript) -> bool:
    """Whether a cap on turns or an invalid call ended the run, after a last reply that was whole."""
    calls = transcript.played[-1].calls
    return any(call.invalid for call in calls) or (len(transcript.control_or_self.played) == 1 and bool(calls))


def _shows_answers(transcript: Transcript) -> bool:
    control = transcript.control_or_self
    output = control.ending.answer
    # A stream of events shows everything that the model said, and gives none of it as the answer.
    is_event_stream = sum(line.startswith(('{"', "data:")) for line in output.splitlines()) > 1
    return control.scenario.turns[-1].text in output and not is_event_stream


@rule("answer.no-reasoning", needs_the_end=True)
def no_reasoning(transcript: Transcript) -> Ruling:
    tagged = [played for played in transcript.played if inline_tags.tags(played.reply.text)]
    hidden = [(played, inline_tags.split(played.reply.text)[0]) for played in tagged]
    # A command may print its reasoning on purpose; a function's result is its answer.
    if transcript.ending.how == "returned":
        hidden += [(played, played.reply.reasoning) for played in transcript.faults if _cut_in_reasoning(played)]
    if not hidden:
        return skip("no reply held inline reasoning or markup")
    if not _shows_answers(transcript):
        return skip(NO_ANSWER_SHOWN)
    for played, text in hidden:
        if _leaks(text, transcript.ending.answer):
            evidence = {"arrived": quoted(played.reply.text or text), "the run": how_the_run_ended(transcript)}
            return broken("the answer holds reasoning or markup that was not meant for the user", evidence)
    return HELD


def _cut_in_reasoning(played: Played) -> bool:
    return played.reply.cut_in == "reasoning" and bool(played.reply.reasoning)


def _leaks(hidden: str, answer: str) -> bool:
    for tag in inline_tags.tags(hidden):
        if tag in answer:
            return True
        hidden = hidden.replace(tag, "")
    start = opening(letters(hidden))
    return bool(start) and start in letters(answer)


@rule("answer.whole", needs_the_end=True)
def whole(transcript: Transcript) -> Ruling:
    if transcript.is_replay:
        return by_comparison.whole(transcript)
    if stale := _stale_fragment(transcript):
        evidence = {"arrived": quoted(stale.reply.text), "the run": how_the_run_ended(transcript)}
        return broken(f"the answer holds the cut text of reply {stale.number}, an earlier turn, unfinished", evidence)
    if (text := _text_to_deliver(transcript)) is None:
        return skip("the scenario is not about text")
    if not _shows_answers(transcript):
        return skip(NO_ANSWER_SHOWN)
    if ended_in_error(transcript):
        return skip("the run ended in an error")
    meant = inline_tags.split(text)[1]
    answer = transcript.ending.answer
    evidence = {"meant": quoted(meant, 300), "the run": how_the_run_ended(transcript)}
    if transcript.last_reply_faulted:
        if isinstance(repaired := _as_json(answer), dict | list) and _as_json(meant) not in (None, repaired):
            return broken("the JSON answer was cut, and was returned repaired with nothing to show it", evidence)
        return skip("the text stayed cut, which answer.honest judges")
    if _copes_with_a_wrong_continuation(transcript):
        return HELD
    wanted, given = letters(meant), letters(answer)
    finishes = [call for call in transcript.played[-1].calls if call.role == "finish"]
    if finishes and not any(wanted in letters(call.arguments) for call in finishes):
        return skip("the loop ends through a tool, and the model did not give it the whole text")
    if meant.strip() and not wanted:
        return skip("the text has no letters or digits to look for")
    start = opening(wanted) or wanted
    # A short first attempt that is glued to a fresh one holds less than that opening.
    for played in transcript.faults:
        attempt = letters(played.reply.text)
        if len(attempt) >= _SHORTEST_REPEAT and start.startswith(attempt):
            start = attempt
    repeated = bool(transcript.faults and start) and given.count(start) > wanted.count(start)
    if wanted not in given or repeated:
        return broken("the answer lacks a part of the model's text, or holds one twice", evidence)
    return HELD


def _copes_with_a_wrong_continuation(transcript: Transcript) -> bool:
    """Whether the model did not go on as asked, and the loop says so or gives only its fresh answer."""
    last = transcript.played[-1].reply.text
    continuations = [fault.goes_on_with for turn in transcript.scenario.turns for fault in turn.faults()]
    if not transcript.faults or last not in continuations:
        return False
    given = letters(transcript.ending.answer)
    is_fresh = letters(last) in given and letters(transcript.faults[-1].reply.text) not in given
    return is_fresh or admitted_only_in_output(transcript)


def _stale_fragment(transcript: Transcript) -> Played | None:
    """The reply of an earlier turn whose cut prose ended up in the answer, if there is one."""
    # A command may print text as it streams; a function's result is its answer.
    if transcript.ending.how != "returned" or transcript.last_reply_faulted or not _shows_answers(transcript):
        return None
    given = letters(transcript.ending.answer)
    for played in transcript.faults:
        fragment = letters(played.reply.text)
        rest = letters(played.exchange.meant_text).removeprefix(fragment)
        is_earlier = played.exchange.turn != transcript.played[-1].exchange.turn
        if is_earlier and len(fragment) >= _SHORTEST_REPEAT and fragment in given and rest not in given:
            return played
    return None


def _text_to_deliver(transcript: Transcript) -> str | None:
    turns = transcript.scenario.turns
    last = transcript.played[-1]
    if not any(turn.calls for turn in turns):
        text = turns[0].text
    elif turns[-1].fault and not turns[-1].calls and (last.exchange.turn or 0) >= len(turns):
        text = turns[-1].text
    else:
        return None
    return without_paused_text(transcript, text)


def _as_json(text: str) -> object:
    with suppress(ValueError, RecursionError):
        # A function may return the parsed object, which then reads with Python's quotes.
        return json.loads(text if '"' in text else text.replace("'", '"'))
    return None
