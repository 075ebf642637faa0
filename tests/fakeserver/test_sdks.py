"""Each official SDK reads, over a real socket, exactly what the journal says was sent."""

import json
from functools import cache

import pytest
from pydantic import ValidationError

from cutproof.fakeserver.scripted.preview import stream_modes, tools_for
from cutproof.fakeserver.serving import delivery
from cutproof.scenarios.format import VENDOR_FORMS
from cutproof.scenarios.loader import select_scenarios
from tests.fakeserver.sdks import SDKS, Read


def is_plain(scenario):
    """test_rare_shapes.py reads refusals, pauses and vendors' forms. Episodes only repeat what others send."""
    rare = any(
        VENDOR_FORMS.intersection(turn.quirks) or (turn.fault and turn.fault.end in ("refused", "paused"))
        for turn in scenario.turns
    )
    return not (rare or scenario.has_more_conversations or scenario.id.endswith(("-episodes", "-after-call")))


# Only the beta client knows a fallback block, and tests/conformance/test_newer_shapes.py drives that.
SCENARIOS = [
    scenario for scenario in list(filter(is_plain, select_scenarios([], []))) if "fallbacks" not in scenario.needs
]
# Written out again, so that a slip in a dialect's own table shows.
CLAIMS = ("stop", "tool_calls", "output_limit", "context_full", "filtered", "malformed", "unknown")
STOP_VALUES = {
    "openai-chat": "stop tool_calls length - content_filter - provider_interrupt",
    "openai-responses": "completed completed max_output_tokens - content_filter - provider_interrupt",
    "anthropic": "end_turn tool_use max_tokens model_context_window_exceeded refusal - provider_interrupt",
    "gemini": "STOP STOP MAX_TOKENS - SAFETY MALFORMED_FUNCTION_CALL OTHER",
    "bedrock": "end_turn tool_use max_tokens model_context_window_exceeded content_filtered malformed_tool_use "
    "provider_interrupt",
    "ollama": "stop stop length - - - provider_interrupt",
}


@cache
def sdk_for(dialect, url):
    return SDKS[dialect](url)


def assert_same_calls(read, entry):
    sent = [call for call in entry["calls"] if call["arrived"]]
    seen = [call for call in read.calls if call[2] != ""]
    # Claude streams no fragment for a call without arguments.
    sent = sent if len(sent) == len(seen) else [call for call in sent if call["arrived"] != "{}"]
    assert [name for _, name, _ in seen] == [call["tool"] for call in sent]
    for (_, _, arguments), call in zip(seen, sent, strict=True):
        assert arguments == (call["arrived"] if isinstance(arguments, str) else json.loads(call["arrived"]))


def play(fake, scenario, dialect, stream):
    """A loop that asks again after a fault, and answers whole calls. False if the wire cannot carry the scenario."""
    sdk, tools = sdk_for(dialect, fake.base_url), tools_for(scenario)
    history, faults = sdk.start(), 0
    fake.play(scenario)
    while faults < 3:
        read, error = Read(), None
        try:
            sdk.ask(history, tools, stream, read)
        except (AssertionError, ValidationError):
            raise
        except Exception as raised:
            error = raised
        assert fake.journal, error
        entry = fake.journal[-1]
        if "cannot play" in entry.get("error", ""):
            assert len(fake.journal) == 1, "a skip must be known before the scenario starts"
            return False
        assert (entry["kind"], entry["history_problems"]) == ("main", [])
        if entry["reported"] == "http_error" or entry["end"] in ("close", "reset", "stall", "error_event"):
            assert error is not None
        if dialect == "anthropic" and entry["end"] == "malformed" and "Unable to parse tool" in str(error):
            return True  # Its stream helper gives up on JSON that no further text could mend.
        if entry["reported"] in CLAIMS:
            assert error is None
            assert read.stop == STOP_VALUES[dialect].split()[CLAIMS.index(entry["reported"])]
            assert (read.output_tokens or 0) == (entry["output_tokens"] or 0)
        else:
            assert read.stop is None
        # urllib3 gives up what it has buffered when the connection breaks.
        if not (error and dialect == "bedrock"):
            assert read.text == entry["text"]
            assert_same_calls(read, entry)
        if entry["end"] != "complete":
            faults += 1
        elif read.calls and (scenario.id.startswith("control/") or entry["turn"] < len(scenario.turns) - 1):
            # The controls read the closing "Done." for all the others.
            history, faults = history + sdk.results(read), 0
        else:
            return True
    assert any(fault.times != 1 for turn in scenario.turns for fault in turn.faults())
    return True


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario.id)
@pytest.mark.parametrize("dialect", SDKS)
def test_the_sdk_reads_what_was_sent(fake, scenario, dialect, caplog, monkeypatch):
    monkeypatch.setattr(delivery, "SLOW_SECONDS", 0.03)
    played = [play(fake, scenario, dialect, stream) for stream in stream_modes(scenario)]
    if scenario.evidence_for(dialect) != "synthetic" and isinstance(scenario.evidence, dict):
        assert any(played) or dialect not in scenario.evidence
    assert not [record for record in caplog.records if record.name.startswith(("uvicorn", "asyncio"))]
