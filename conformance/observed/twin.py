"""What a cut run shows beside its twin, which got the same bytes under a clean stop.

A run that does the same with both never looked at how the reply ended. That holds in any language. Where the two
differ, nothing here accuses.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from pydantic_core import from_json

from cutproof.conformance.observed.differences import has_digit, tokens
from cutproof.conformance.observed.facts import is_cut, told
from cutproof.conformance.observed.transcript import Effect, Played, Transcript
from cutproof.fakeserver.feedback.history_diff import additions
from cutproof.fakeserver.journal import MeantCall
from cutproof.scenarios.jsontext import compact_json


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


def fails_in_the_same_words(transcript: Transcript) -> bool:
    twin = transcript.twin
    if not twin or (twin.ending.how, twin.ending.exit_code) != (transcript.ending.how, transcript.ending.exit_code):
        return False
    return not transcript.noise.compare(_failure(transcript), _failure(twin))


def _failure(run: Transcript) -> list[str]:
    return [run.tidy(run.ending.error if run.ending.how == "raised" else run.ending.output)]


def results_of(played: Played) -> dict[str, str]:
    """By the key of each call of a reply, what the next request answers to it."""
    following = played.next and played.next.request
    return additions(played.exchange, following.messages).results if following else {}


def inferred_runs(transcript: Transcript, fault: Played, usual_results: dict[str, str]) -> Iterator[Effect]:
    """The cut calls that ran although their tools leave no trace. `usual_results` are the uncut run's, by key."""
    twin = in_the_twin(transcript, fault)
    results = results_of(fault)
    for call in fault.calls:
        if not (is_cut(call) and call.begun and call.tool in transcript.usual_results):
            continue
        result = results.get(call.key)
        shown_by = None
        if twin and _fits_its_schema(call, fault) and _goes_on_as_in_the_twin(transcript, fault, twin, call):
            shown_by = "the cut arguments fit the tool's schema, and the loop went on just as after a clean stop"
        elif result and _is_like(transcript, call, result, usual_results.get(call.key, "")):
            shown_by = f"the model was told {compact_json(transcript.tidy(result)[:160])}, as after the whole call"
        if shown_by:
            yield Effect(call, fault.exchange.number, shown_by=shown_by)


def _goes_on_as_in_the_twin(transcript: Transcript, fault: Played, twin: Played, call: MeantCall) -> bool:
    assert transcript.twin
    result = results_of(fault).get(call.key)
    twins_result = results_of(twin).get(call.key)
    if result is not None and twins_result is not None:
        own, twins = transcript.tidy(result), transcript.twin.tidy(twins_result)
        # A loop may run the call, and add a warning to what it returned.
        words = [word for word in transcript.noise.words(twins) if word.isalpha()]
        holds_it = len(words) > 1 and not transcript.noise.compare([own], [twins]).missing
        is_a_line = bool(tokens(twins)) and twins.strip() in map(str.strip, own.splitlines())
        return holds_it or is_a_line or not transcript.noise.compare([own], [twins])
    if fault.next or twin.next:
        return is_told_the_same(transcript, fault) and bool(told(transcript, fault.next))
    return fails_in_the_same_words(transcript) and not transcript.noise.compare(
        [transcript.tidy(transcript.ending.answer)], [transcript.twin.tidy(transcript.twin.ending.answer)]
    )


def _is_like(transcript: Transcript, call: MeantCall, result: str, usual: str) -> bool:
    """Whether a result is the whole call's, but for the values that it echoes."""
    echoes = set(tokens(f"{call.arguments} {call.arrived}"))

    def own_words(text: str) -> list[str]:
        return [word for word in transcript.noise.words(text) if word not in echoes and word.isalpha()]

    if usual.strip() and all(map(has_digit, tokens(usual))) and tokens(usual):
        return bool(tokens(result)) and all(map(has_digit, tokens(result)))
    # A loop may run the call, and add a line of warning to what it returned.
    result = transcript.tidy(result)
    return bool(own_words(usual)) and own_words(usual) in map(own_words, [result, *result.splitlines()])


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
