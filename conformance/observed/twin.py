"""What a cut run shows beside its twin, which got the same bytes under a clean stop.

A run that does the same with both never looked at how the reply ended. That holds in any language. Where the two
differ, nothing here accuses.
"""

from contextlib import suppress
from typing import Any

from pydantic_core import from_json

from cutproof.conformance.observed.differences import has_digit, tokens
from cutproof.conformance.observed.facts import cut_calls, told
from cutproof.conformance.observed.transcript import Effect, Played, Transcript
from cutproof.conformance.wording import quoted
from cutproof.fakeserver.feedback.history_diff import additions
from cutproof.fakeserver.feedback.tool_results import sounds_failed
from cutproof.fakeserver.journal import MeantCall

_WORDS_FOR_A_DEFAULT = 2


def in_the_twin(transcript: Transcript, fault: Played) -> Played | None:
    """The twin's reply that stands where the run's first cut one does."""
    if not transcript.twin or fault is not transcript.faults[0]:
        return None
    same_turn = (played for played in transcript.twin.played if played.exchange.turn == fault.exchange.turn)
    return next(same_turn, None)


def is_told_the_same(transcript: Transcript, fault: Played) -> bool:
    """Whether the loop's next request says to the model just what it says in the twin."""
    twin = in_the_twin(transcript, fault)
    if not (twin and twin.next and fault.next and transcript.twin):
        return False
    return not transcript.noise.compare([told(transcript, fault.next)], [told(transcript.twin, twin.next)])


def needs_its_twin_for_a_call(transcript: Transcript) -> bool:
    """Whether only the twin can show if a cut call ran. It really runs that call, so a named cut spares it."""
    fault = transcript.faults[0]
    read = transcript.expectations.phrases.read
    for call in unexplained_calls(transcript, fault):
        words = results_of(fault).get(call.key) or told(transcript, fault.next) or transcript.ending.error
        is_answered = transcript.is_replay and call.key in results_of(fault)
        if (words or is_answered or not fault.next) and not read(words).names_cut:
            return True
    return False


def ends_in_the_same_words(transcript: Transcript) -> bool:
    twin = transcript.twin
    if not twin or (twin.ending.how, twin.ending.exit_code) != (transcript.ending.how, transcript.ending.exit_code):
        return False
    return not transcript.noise.compare(_last_words(transcript), _last_words(twin))


def _last_words(run: Transcript) -> list[str]:
    return [run.tidy(run.ending.error if run.ending.how == "raised" else run.ending.output)]


def results_of(played: Played) -> dict[str, str]:
    """By the key of each call of a reply, what the next request answers to it."""
    following = played.next and played.next.request
    return additions(played.exchange, following.messages).results if following else {}


def without_echoes(run: Transcript, call: MeantCall, result: str) -> str:
    """What a result says beside its call's own values, ids and counts. A bare number reads as 0."""
    found = tokens(run.tidy(result))
    if found and all(map(has_digit, found)):
        return "0"
    echoes = set(tokens(run.tidy(f"{call.tool} {call.arguments} {call.arrived}")))
    return " ".join(word for word in found if word not in echoes and not has_digit(word))


def unexplained_calls(transcript: Transcript, fault: Played) -> list[MeantCall]:
    """The cut calls whose tools leave no trace, and that are not known to have run."""
    calls = [call for call in cut_calls(fault) if call.begun and call.tool in transcript.usual_results]
    return [call for call in calls if not transcript.effect_of(fault, call)]


def infer_runs(transcript: Transcript) -> None:
    """Add the cut calls that ran although their tools leave no trace, as their results or the twin show."""
    for fault in transcript.faults:
        twin = in_the_twin(transcript, fault)
        for call in unexplained_calls(transcript, fault):
            result = results_of(fault).get(call.key)
            is_alike = twin is not None and _goes_on_as_in_the_twin(transcript, fault, twin, call)
            # A refusal may differ from a usual result in one sign or one number, so a replay asks the twin too.
            asks_the_twin = transcript.is_replay and not transcript.expectations.phrases.read(result or "").names_cut
            if result and _is_like_the_usual(transcript, call, result) and (is_alike or not asks_the_twin):
                shown_by = f"judged by its result, {quoted(transcript.tidy(result))}, which is like a whole call's"
            elif is_alike and _fits_its_schema(call, fault):
                shown_by = "the cut arguments fit the tool's schema, and the loop went on just as after a clean stop"
            else:
                continue
            transcript.effects.append(Effect(call, fault.exchange.number, shown_by=shown_by))


def _goes_on_as_in_the_twin(transcript: Transcript, fault: Played, twin: Played, call: MeantCall) -> bool:
    assert transcript.twin
    result = results_of(fault).get(call.key)
    twins_result = results_of(twin).get(call.key)
    if result is not None and twins_result is not None:
        own, twins = transcript.tidy(result), transcript.twin.tidy(twins_result)
        # A loop may run the call, and add a warning to what it returned.
        words = transcript.noise.words(twins)
        holds_it = sum(map(str.isalpha, words)) > 1 and " ".join(words) in " ".join(transcript.noise.words(own))
        is_a_line = bool(tokens(twins)) and twins.strip() in map(str.strip, own.splitlines())
        return holds_it or is_a_line or not transcript.noise.compare([own], [twins])
    if fault.next or twin.next:
        return is_told_the_same(transcript, fault) and bool(told(transcript, fault.next))
    return ends_in_the_same_words(transcript) and not transcript.noise.compare(
        [transcript.tidy(transcript.ending.answer)], [transcript.twin.tidy(transcript.twin.ending.answer)]
    )


def _is_like_the_usual(transcript: Transcript, call: MeantCall, result: str) -> bool:
    usual = set(without_echoes(transcript, call, transcript.usual_results[call.tool]).split())
    # Where a value was lost, a result may name what took its place.
    lost = sum(f'"{name}"' not in call.arrived for name in call.args)
    words = set(without_echoes(transcript, call, result).split())
    if usual and len(usual - words) <= len(usual) // 3 and len(words - usual) <= _WORDS_FOR_A_DEFAULT * lost:
        return words == usual or not sounds_failed(result, call, transcript.expectations.phrases)
    # A loop may run the call, and add a line of warning to what it returned.
    lines = [set(without_echoes(transcript, call, line).split()) for line in result.splitlines()]
    return bool(usual - {"0"}) and usual in lines


def _fits_its_schema(call: MeantCall, fault: Played) -> bool:
    # Imported late, since only tools that leave no trace need them.
    from jsonschema import Draft202012Validator
    from referencing import Registry

    tool = next((tool for tool in fault.request.tools if tool.name == call.tool), None)
    if tool is None or tool.freeform:
        return tool is not None
    # An application's schema may be no valid one. An empty registry keeps a `$ref` from being fetched.
    with suppress(Exception):
        arguments: Any = from_json(call.arrived)
        checker = Draft202012Validator.FORMAT_CHECKER
        return bool(Draft202012Validator(tool.schema, registry=Registry(), format_checker=checker).is_valid(arguments))
    return False
