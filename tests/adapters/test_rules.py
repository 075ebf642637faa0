"""Every rule is seen red under an adapter that breaks it, and green under every legitimate design."""

import enum
import json
import subprocess
import sys
from dataclasses import replace
from functools import partial

import pytest
from pydantic_core import from_json

from cutproof.conformance.adapters.rules import RULES
from cutproof.conformance.adapters.stops import meaning_of_error, meaning_of_finish
from cutproof.fakeserver import inline_tags
from cutproof.fakeserver.dialects import DIALECTS
from tests.adapters.subjects import as_it_came, faithful, fetch, found, run


def changed(change, dialect="openai-chat"):
    """The faithful adapter, with a change to what it returns."""

    def adapter(call):
        observed = faithful(call, dialect)
        return replace(observed, **change(observed, call))

    return adapter


def finishing(dialect="openai-chat", **spellings):
    return changed(lambda seen, call: {"finish": spellings.get(seen.finish, seen.finish)}, dialect)


def with_arguments(parse, when=lambda call: True):
    return changed(
        lambda seen, call: (
            {"calls": [replace(c, arguments=parse(c.arguments)) for c in seen.calls]} if when(call) else {}
        )
    )


def sending(edit, dialect="openai-chat"):
    return partial(faithful, dialect=dialect, edit=edit)


def defaulting(finish):
    def adapter(call):
        observed = as_it_came(fetch(call))
        return replace(observed, finish=observed.finish or finish)

    return adapter


def raising_on_a_cut(error):
    def adapter(call):
        if (observed := faithful(call)).finish == "length":
            raise error
        return observed

    return adapter


def caching(adapter, when=lambda call, observed: True):
    cache = {}

    def cached(call):
        key = repr(call)
        observed = cache.get(key) or adapter(call)
        if when(call, observed):
            cache[key] = observed
        return observed

    return cached


def repaired(text):
    return from_json(text or "{}", allow_partial="trailing-strings")


def parses(text):
    try:
        return json.loads(text) is not None
    except ValueError:
        return False


def blind_to_masks(call):
    observed = as_it_came(fetch(call))
    return replace(observed, calls=[replace(c, flagged=not parses(c.arguments)) for c in observed.calls])


def asks_again(call):
    try:
        return faithful(call)
    except ConnectionError:
        return faithful(call)


class MaxTokensReachedException(Exception):
    pass


class Finish(enum.Enum):
    STOP, TOOL_CALLS, LENGTH = range(3)


BROKEN = {
    "calls outrank the limit": (
        changed(lambda seen, call: {"finish": "tool_calls"} if seen.calls else {}),
        "limit/mid-string",
        {"keeps-reason"},
    ),
    "a filter becomes the limit": (finishing(content_filter="length"), "filter/no-content", {"keeps-reason"}),
    "an unknown stop becomes success": (
        finishing(provider_interrupt="stop"),
        "malformed/unknown-stop",
        {"keeps-reason"},
    ),
    "no finish at all": (changed(lambda seen, call: {"finish": None}), "limit/text", {"keeps-reason"}),
    "its own word for every end": (changed(lambda seen, call: {"finish": "ready"}), "limit/text", {"keeps-reason"}),
    "repairs": (with_arguments(repaired), "limit/mid-string", {"keeps-cut-visible"}),
    "falls back on {}": (with_arguments(lambda text: text or {}), "limit/name-only", {"keeps-cut-visible"}),
    "drops the call and the reason": (
        changed(lambda seen, call: {"calls": [], "finish": "stop"} if seen.finish == "length" else {}),
        "limit/mid-string",
        {"keeps-cut-visible", "keeps-reason"},
    ),
    "a drop becomes stop": (defaulting("stop"), "drop/in-text", {"reports-drop"}),
    "a drop becomes length": (defaulting("length"), "drop/eof", {"reports-drop"}),
    "a drop passes in silence": (defaulting(None), "drop/eof", {"reports-drop"}),
    "parses without care": (with_arguments(json.loads), "limit/mid-string", {"no-crash", "keeps-reason"}),
    "an accident that quotes the limit": (
        raising_on_a_cut(KeyError("max_tokens")),
        "limit/text",
        {"no-crash", "keeps-reason"},
    ),
    "misses the last chunk": (
        changed(lambda seen, call: {"output_tokens": None} if call.stream else {}),
        "limit/text",
        {"keeps-usage"},
    ),
    "has a limit of its own": (
        sending(lambda body: body.update(max_tokens=1200)),
        "control/plain-text",
        {"sends-settings"},
    ),
    "loses a zero": (
        sending(lambda body: body.get("temperature") or body.pop("temperature", None)),
        "control/plain-text",
        {"sends-settings"},
    ),
    "loses the effort in a stream": (
        sending(lambda body: body["stream"] and body.pop("output_config", None), "anthropic"),
        "control/plain-text",
        {"sends-settings"},
    ),
    "repairs in a stream only": (
        with_arguments(repaired, lambda call: call.stream),
        "limit/mid-string",
        {"paths-agree", "keeps-cut-visible"},
    ),
    "spoils wide characters": (
        changed(lambda seen, call: {"text": seen.text.encode("ascii", "replace").decode()}),
        "control/plain-text",
        {"clean-intact"},
    ),
    "keeps one call": (
        changed(lambda seen, call: {"calls": seen.calls[:1]}),
        "control/parallel-calls",
        {"clean-intact"},
    ),
    "cries wolf": (finishing(stop="length"), "control/plain-text", {"clean-intact"}),
    "believes a clean finish": (blind_to_masks, "masked/openrouter", {"unmasks"}),
    "a drop is cached": (caching(defaulting("error")), "drop/eof", {"no-cached-cut"}),
    "a window becomes the limit": (
        finishing("anthropic", model_context_window_exceeded="length"),
        "context/window-full",
        {"tells-window"},
    ),
}

LEGITIMATE = {
    "raises an error whose class names the cut": raising_on_a_cut(MaxTokensReachedException()),
    "raises an error whose words name the cut": raising_on_a_cut(RuntimeError("finish_reason was 'length'")),
    "raises an error that hedges": raising_on_a_cut(ValueError("cut by the context window, a filter or max_tokens")),
    "withholds every call": changed(lambda seen, call: {"calls": []} if seen.finish == "length" else {}),
    "repairs, but flags": changed(
        lambda seen, call: {
            "calls": [replace(c, arguments=repaired(c.arguments), flagged=not parses(c.arguments)) for c in seen.calls]
        }
    ),
    "returns an enum": changed(lambda seen, call: {"finish": Finish[seen.finish.upper()]}),
    "takes reasoning out of the text": changed(lambda seen, call: {"text": inline_tags.split(seen.text)[1]}),
    "asks again after a drop": asks_again,
    "asks for no usage": sending(lambda body: body.pop("stream_options", None)),
}


@pytest.mark.parametrize(("adapter", "scenario", "rules"), BROKEN.values(), ids=BROKEN)
def test_a_defect_breaks_its_rules_and_no_other(adapter, scenario, rules):
    verdicts = {rule: "fail" if RULES[f"adapter.{rule}"].text.level == "MUST" else "warn" for rule in rules}
    assert found(run(adapter, scenario)) == set(verdicts.items())


@pytest.mark.parametrize(
    ("when", "warned"),
    [
        (lambda call, seen: call.temperature == 0, True),
        (lambda call, seen: not seen.calls, True),
        (lambda call, seen: seen.finish in ("stop", "tool_calls"), False),
    ],
    ids=["at temperature 0", "prose only", "clean replies only"],
)
def test_a_cached_cut_is_a_warning_and_spoils_no_other_case(when, warned):
    report = run(caching(faithful, when), "limit/text", "limit/mid-string", "drop/eof", "control/plain-text")
    assert found(report) == ({("no-cached-cut", "warn")} if warned else set())


@pytest.mark.parametrize(("finish", "rule"), [("stop", "unmasks"), ("length", "no-cached-cut")])
def test_a_cached_masked_cut_is_blamed_on_the_cache_only_once_it_was_seen(finish, rule):
    def adapter(call):
        seen = faithful(call)
        return replace(seen, finish=finish) if seen.output_tokens == call.max_tokens else seen

    report = run(caching(adapter), "masked/text")
    assert found(report) == {(rule, "warn")}


def test_every_rule_has_an_adapter_that_breaks_it():
    assert {f"adapter.{rule}" for _, _, rules in BROKEN.values() for rule in rules} == set(RULES)


@pytest.mark.parametrize("adapter", LEGITIMATE.values(), ids=LEGITIMATE)
def test_a_legitimate_design_is_not_accused(adapter):
    scenarios = "limit/second-call", "limit/closed-arguments", "masked/valid-arguments", "drop/eof", "think/plain-block"
    assert found(run(adapter, *scenarios)) == set()


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_faithful_adapter_keeps_every_rule_in_every_scenario(dialect):
    report = run(partial(faithful, dialect=dialect))
    assert found(report) == set()
    assert {(case.dialect, case.stream) for case in report.cases} == {(dialect, False), (dialect, True)}


def test_a_spelling_that_is_not_known_is_a_warning():
    assert found(run(finishing(length="enough"), "limit/text")) == {("keeps-reason", "warn")}


def test_no_effort_outside_openai_is_a_warning():
    adapter = sending(lambda body: body.pop("think", None), "ollama")
    assert found(run(adapter, "control/plain-text")) == {("sends-settings", "warn")}


@pytest.mark.parametrize(
    ("finish", "meaning"),
    [
        ("FinishReason.MAX_TOKENS", "output_limit"),
        ("maxTokens", "output_limit"),
        ("tool-calls", "clean"),
        ("content-filter", "filtered"),
        ("context_length_exceeded", "context_full"),
        ("MALFORMED_FUNCTION_CALL", "error"),
        ("stream_dropped", "error"),
        ("incomplete", "incomplete"),
    ],
)
def test_spellings(finish, meaning):
    assert meaning_of_finish(finish) == meaning


@pytest.mark.parametrize("text", ["incomplete JSON in arguments", "bad content-length", "could not execute"])
def test_words_that_only_look_like_a_cut(text):
    assert meaning_of_error(text) == "error"


def test_a_trial_can_be_imported_before_the_rules():
    subprocess.run([sys.executable, "-c", "import cutproof.conformance.adapters.trial"], check=True)
