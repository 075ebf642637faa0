"""Each recording of real traffic against the scenario that imitates it."""

import json
from difflib import ndiff
from itertools import groupby

import pytest

from cutproof.fakeserver.scripted.fake_llm import Playback
from cutproof.fakeserver.scripted.preview import preview
from cutproof.scenarios.format import Scenario
from cutproof.scenarios.loader import find_scenario
from tests.fakeserver.wires import ask, events

STOP_FIELDS = {"finish_reason", "native_finish_reason", "stop_reason", "stopReason", "finishReason", "done_reason"}
STOP_FIELDS |= {"status", "reason"}
COUNTS = {"completion_tokens", "output_tokens", "outputTokens", "eval_count"}
COUNTS |= {"candidatesTokenCount", "thoughtsTokenCount"}
CONTENT = {"content", "text", "reasoning", "thinking", "tool_calls", "functionCall", "toolUse", "error"}
CONTENT |= {"executableCode", "codeExecutionResult"}
ECHOES = {"tools", "tool_usage", "reasoning_details", "args", "input", "arguments"}


def traits(value):
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value if isinstance(value, list) else []):
        if key in ECHOES or (key in ("text", "reasoning") and isinstance(inner, dict)):
            continue
        if key in STOP_FIELDS and inner:
            yield f"{key}={inner}"
        elif key == "type" and inner != "function":
            yield inner
        elif key in COUNTS or (key in CONTENT and inner and (key != "content" or isinstance(inner, str))):
            yield key
        elif key in ("choices", "candidates") and not inner:
            yield "no-choices"
        elif str(key).startswith(("message", "contentBlock")) and key.endswith(("Start", "Stop", "Delta")):
            yield key
        yield from traits(inner)


def outline(body):
    """For each event: its kind, what it carries, its stop fields and its output counts. Runs count once."""
    lines = [event if isinstance(event, str) else " ".join(sorted(set(traits(event)))) for event in events(body)]
    return [line for line, _ in groupby(lines)]


def like(scenario_id, vendor=None, **turn):
    """A built-in scenario with a vendor, or with more in its first turn."""
    scenario = find_scenario(scenario_id)
    return Scenario(vendor=vendor, turns=[scenario.turns[0].model_copy(update=turn)])


THOUGHT = "Let me think about how to put this."
# Recording: scenario, dialect, and each difference (- the recording's, + ours).
MATCHES = {
    "openai-chat--tool-cut.json": ("limit/mid-string", "openai-chat", []),
    "openai-chat--tool-cut.sse": ("limit/mid-string", "openai-chat", []),
    "openai-chat--reasoning-cut.sse": ("limit/reasoning-only", "openai-chat", []),
    "openai-chat--tool-clean.sse": ("control/one-under-limit", "openai-chat", []),
    "openrouter--tool-cut-masked.sse": ("masked/openrouter", "openai-chat", []),
    # The native value is the upstream model's own. We always send `length`, the other one recorded.
    "openrouter--tool-cut-masked.json": (
        "masked/openrouter",
        "openai-chat",
        [
            "- completion_tokens finish_reason=tool_calls native_finish_reason=max_output_tokens tool_calls",
            "+ completion_tokens finish_reason=tool_calls native_finish_reason=length tool_calls",
        ],
    ),
    # Our role and our first `length` have chunks of their own. Usage rides on the second, and no error follows.
    "openrouter--reasoning-cut-then-error.sse": (
        like("limit/reasoning-only", "openrouter"),
        "openai-chat",
        [
            "- finish_reason=length native_finish_reason=length reasoning",
            "+ ",
            "- completion_tokens error",
            "+ completion_tokens finish_reason=length native_finish_reason=length",
        ],
    ),
    "deepseek--second-call-cut.sse": ("limit/deepseek-second-call", "openai-chat", []),
    "deepseek--tool-cut-empty-arguments.json": (like("limit/name-only", "deepseek"), "openai-chat", []),
    "llamacpp--tool-cut.sse": ("limit/llama-cpp-history", "openai-chat", []),
    "openai-responses--tool-cut.sse": ("limit/inside-number", "openai-responses", []),
    "openai-responses--reasoning-cut-zero-usage.sse": ("limit/reasoning-zero-usage", "openai-responses", []),
    "openai-responses--text-cut.sse": ("limit/text", "openai-responses", []),
    "openai-responses--tool-clean.sse": ("control/clean-call", "openai-responses", []),
    # We keep the event that OpenAI sends and llama.cpp leaves out.
    "llamacpp-responses--tool-cut-masked.sse": (
        "masked/responses-completed",
        "openai-responses",
        ["+ response.function_call_arguments.done"],
    ),
    "anthropic--tool-cut.sse": ("limit/prose-then-call", "anthropic", []),
    "anthropic--text-cut-after-thinking.sse": (like("limit/text", reasoning=THOUGHT), "anthropic", []),
    "anthropic--tool-clean.sse": ("control/clean-call", "anthropic", []),
    "llamacpp-anthropic--tool-cut-empty-input.json": ("limit/empty-arguments", "anthropic", []),
    "gemini--text-cut-after-thoughts.sse": (like("limit/text", reasoning=THOUGHT, chunk_chars=99), "gemini", []),
    "gemini--thinking-cut-no-parts.json": ("limit/reasoning-only", "gemini", []),
    "gemini--tool-clean.sse": ("control/clean-call", "gemini", []),
    # The fake has no built-in code execution, and so no STOP in mid-stream.
    "gemini--two-finish-reasons.sse": (
        like("control/plain-text", reasoning=THOUGHT),
        "gemini",
        [
            "- candidatesTokenCount executableCode thoughtsTokenCount",
            "- candidatesTokenCount codeExecutionResult thoughtsTokenCount",
            "- candidatesTokenCount executableCode finishReason=STOP thoughtsTokenCount",
            "- candidatesTokenCount codeExecutionResult thoughtsTokenCount",
        ],
    ),
    "bedrock--text-cut.eventstream": ("limit/text", "bedrock", []),
    "bedrock--tool-clean.eventstream": (
        like("control/parallel-calls", text="<thinking>Both.</thinking>"),
        "bedrock",
        [],
    ),
    "ollama--reasoning-cut-untagged.ndjson": ("think/untagged-cut", "ollama", []),
    "ollama--tool-clean.ndjson": (like("control/clean-call", text=f"{THOUGHT}</think>"), "ollama", []),
}
REJECTION = "llamacpp--history-rejected-500.json"


def test_every_recording_has_a_match(recordings):
    assert {path.name for path in recordings.glob("*--*")} == {*MATCHES, REJECTION}


@pytest.mark.parametrize("name", MATCHES)
def test_the_scenario_has_the_recordings_outline(recordings, name):
    scenario, dialect, differences = MATCHES[name]
    _, wire = preview(find_scenario(scenario), dialect, stream=not name.endswith(".json"))
    real, ours = outline((recordings / name).read_bytes()), outline(b"".join(wire.frames))
    assert sorted(line for line in ndiff(real, ours) if line[0] in "+-") == sorted(differences)


def test_llama_cpp_rejects_a_replayed_cut_call_as_recorded(recordings):
    real, fake = json.loads((recordings / REJECTION).read_bytes())["error"], Playback("limit/llama-cpp-history")
    said = ask(fake, "openai-chat")[1]["choices"][0]["message"]
    result = {"role": "tool", "tool_call_id": said["tool_calls"][0]["id"], "content": "cut"}
    status, ours = ask(fake, "openai-chat", messages=[*fake.journal[0]["body"]["messages"], said, result])
    assert (status, ours["error"]["code"], ours["error"]["type"]) == (500, real["code"], real["type"])
    assert real["message"].startswith(ours["error"]["message"])
