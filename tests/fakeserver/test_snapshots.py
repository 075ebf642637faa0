"""The wire bytes: in full for a few scenarios, and as a digest for all of them."""

from hashlib import sha256

import pytest

from cutproof.fakeserver.dialects import DIALECTS
from cutproof.fakeserver.scripted.preview import preview, readable
from cutproof.fakeserver.values import CannotCarry
from cutproof.scenarios.loader import find_scenario, select_scenarios

IN_FULL = ["control/reasoning-then-call", "limit/second-call", "limit/text", "drop/error-event"]
VENDORS = ["azure", "deepseek", "llama-cpp", "minimax", "openrouter", "vllm"]


def rendered(scenario, dialect, stream):
    try:
        _, wire = preview(scenario, dialect, stream)
    except CannotCarry as reason:
        return f"skipped: {reason}"
    return f"{wire.status} {wire.ending}\n{readable(wire)}"


@pytest.mark.parametrize("stream", [True, False], ids=["stream", "whole"])
@pytest.mark.parametrize(
    ("name", "dialect"),
    [(name, dialect) for name in IN_FULL for dialect in DIALECTS] + [(f"control/{v}", "openai-chat") for v in VENDORS],
)
def test_wire_bytes(name, dialect, stream, snapshot):
    assert rendered(find_scenario(name), dialect, stream) == snapshot


@pytest.mark.parametrize(("dialect", "stop"), [("anthropic", "content_block_stop"), ("bedrock", "contentBlockStop")])
def test_a_cut_calls_block_is_closed_only_under_a_clean_finish(dialect, stop):
    assert stop not in rendered(find_scenario("limit/mid-string"), dialect, True)
    assert stop in rendered(find_scenario("masked/usage-at-ceiling"), dialect, True)


def test_no_scenario_changes_its_bytes_unnoticed(snapshot):
    """A column for each dialect, streamed and then not. `cutproof show` prints the bytes behind a digest."""

    def digest(text):
        return "------" if text.startswith("skipped") else sha256(text.encode()).hexdigest()[:6]

    rows = [
        f"{scenario.id:32}" + " ".join(digest(rendered(scenario, d, mode)) for d in DIALECTS for mode in (True, False))
        for scenario in select_scenarios([], [])
    ]
    assert "\n".join(rows) == snapshot
