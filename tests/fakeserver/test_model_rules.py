"""Rules that hold for some models only, and what a model cannot do."""

import base64
import json
import lzma
import re
from copy import deepcopy
from urllib.parse import unquote, urlsplit

import pytest

from cutproof.fakeserver.dialects import find_dialect
from cutproof.fakeserver.dialects.common.claude import BINDING_BETA
from cutproof.fakeserver.dialects.common.memory import Memory
from cutproof.fakeserver.dialects.history_check import check_history
from cutproof.fakeserver.scripted.fake_llm import Playback
from cutproof.fakeserver.values import HttpRequest
from tests.conftest import RECORDINGS
from tests.fakeserver.histories import MORE_SETTINGS, assistant, call, result, user
from tests.fakeserver.wires import ask, post, sample

BOUND = "bound to a different conversation"
DROP = {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}}
TRAFFIC = RECORDINGS.parent / "traffic"


def said(wire):
    return json.loads(b"".join(wire.frames))


def second_turn(model):
    """A fake that has sent a thinking block, and the request that sends it back with nothing changed."""
    fake = Playback("control/reasoning-then-call")
    messages = [user("anthropic"), user("anthropic", "A notice.")]
    body = sample("anthropic")[1] | {"model": model, "system": "Be brief.", "messages": messages}
    body["tools"].append({"name": "rest", "input_schema": {}})
    content = said(post(fake, "/v1/messages", body))["content"]
    messages += [assistant(*content), result("anthropic", content[-1]["id"])]
    return fake, body


CHANGES = {
    "a notice is gone": lambda body: body["messages"].pop(1),
    "the system prompt differs": lambda body: body.update(system="Be long."),
    "a tool is gone": lambda body: body["tools"].pop(),
}
CACHED = [{"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}]
FREE_CHANGES = {
    "the limit": lambda body: body.update(max_tokens=999),
    "a cache mark": lambda body: body.update(system=CACHED),
    "the order of tools": lambda body: body["tools"].reverse(),
    "a deferred tool": lambda body: body["tools"].append({"name": "x", "input_schema": {}, "defer_loading": True}),
    "a billing line": lambda body: body.update(system=[{"text": "x-anthropic-billing-header: cch=1;"}, *CACHED]),
    "a later notice": lambda body: body["messages"].append(user("anthropic", "Hurry.")),
    "no thinking": lambda body: (body["messages"][2]["content"].pop(0), body["messages"].pop(1)),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
@pytest.mark.parametrize(
    ("model", "binds"),
    [
        ("claude-opus-5-5", True),
        ("claude-fable-5-1-20260801", True),
        ("claude-mythos-5-1", False),
        ("claude-sonnet-4-5", False),
        ("claude-opus-5-50", False),
    ],
)
def test_thinking_is_bound_to_its_prefix(model, binds, change):
    fake, body = second_turn(model)
    change(body)
    wire = post(fake, "/v1/messages", body)
    assert (wire.status, BOUND in str(said(wire))) == ((400, True) if binds else (200, False))


@pytest.mark.parametrize("change", FREE_CHANGES.values(), ids=FREE_CHANGES)
def test_what_does_not_break_the_binding(change):
    fake, body = second_turn("claude-opus-5-5")
    change(body)
    assert post(fake, "/v1/messages", body).status == 200


@pytest.mark.parametrize(("betas", "status"), [(f"other,{BINDING_BETA}", 200), ("other", 400)])
def test_drop_block_needs_its_beta(betas, status):
    fake, body = second_turn("claude-opus-5-5")
    body |= {"system": "Be long.", "thinking": DROP}
    http = HttpRequest("POST", "/v1/messages", "", {"anthropic-beta": betas}, json.dumps(body).encode())
    assert fake.handle(http).status == status


def test_thinking_is_bound_on_converse_too():
    fake, path = Playback("control/reasoning-then-call"), "/model/us.anthropic.claude-opus-5-5-v1:0/converse"
    body = sample("bedrock")[1]
    message = said(post(fake, path, body))["output"]["message"]
    body["messages"] += [message, result("bedrock", message["content"][-1]["toolUse"]["toolUseId"])]
    changed = deepcopy(body) | {"system": [{"text": "New."}]}
    assert BOUND in said(post(fake, path, changed))["message"]
    assert post(fake, path, body).status == 200
    changed["additionalModelRequestFields"] = {"thinking": DROP, "anthropic_beta": [BINDING_BETA]}
    assert post(fake, path, changed).status == 200


@pytest.mark.parametrize(
    ("roles", "status"),
    [("user system", 200), ("user system system", 200), ("user system assistant user", 200), ("user system user", 400)],
)
def test_no_user_message_follows_a_system_message(roles, status):
    assert ask(Playback(), "anthropic", messages=[{"role": r, "content": "Hm."} for r in roles.split()])[0] == status


@pytest.mark.parametrize(
    ("model", "status"),
    [
        ("us.meta.llama3-3-70b-instruct-v1:0", 400),
        ("us.mistral.pixtral-large-2502-v1:0", 400),
        ("us.writer.palmyra-x5-v1:0", 400),
        ("mistral.mistral-large-3-675b-instruct", 200),
        ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", 200),
    ],
)
def test_some_bedrock_models_want_results_alone(model, status):
    path, body = f"/model/{model}/converse", sample("bedrock")[1]
    body["messages"] += [call("bedrock"), result("bedrock")]
    assert post(Playback(), path, body).status == 200
    body["messages"][-1]["content"].append({"text": "A notice."})
    assert post(Playback(), path, body).status == status


@pytest.mark.parametrize("between", [[], [call("openai-chat"), result("openai-chat")]], ids=["user", "tool"])
@pytest.mark.parametrize(
    ("model", "scenario", "status", "noted"),
    [
        ("Ministral-3-8B-Instruct-2512-Q4_K_M.gguf", "control/clean-call", 500, True),
        ("ministral-3-8b", "control/llama-cpp", 500, True),
        ("ministral-3-8b", "control/clean-call", 200, True),
        ("ministral-3b-2512", "control/llama-cpp", 200, False),
        ("qwen3.gguf", "control/llama-cpp", 200, False),
    ],
)
def test_ministrals_template_wants_roles_in_turn(model, scenario, status, noted, between):
    fake, history = Playback(scenario), [user("openai-chat"), *between]
    assert ask(fake, "openai-chat", model=model, messages=[*history, user("openai-chat")])[0] == status
    assert bool(fake.journal[-1]["history_problems"]) == noted
    history += [{"role": "assistant", "content": "So."}, user("openai-chat")]
    assert ask(fake, "openai-chat", model=model, messages=history)[0] == 200


@pytest.mark.parametrize("under_schema", [True, False])
def test_an_object_under_a_schema_is_never_continued(under_schema):
    fake = Playback("limit/json-answer")
    form = {"response_format": MORE_SETTINGS["openai-chat"]["response_format"]} if under_schema else {}
    cut = ask(fake, "openai-chat", **form)[1]["choices"][0]["message"]
    history = [user("openai-chat"), cut, user("openai-chat", "Go on.")]
    rest = ask(fake, "openai-chat", messages=history, **form)[1]["choices"][0]["message"]["content"]
    assert (rest if under_schema else cut["content"] + rest) == fake.journal[0]["meant_text"]


@pytest.mark.skipif(not TRAFFIC.is_dir(), reason="the recorded traffic is not here")
def test_every_request_that_a_provider_accepted_is_accepted():
    checked = 0
    for path in TRAFFIC.glob("*.jsonl.xz"):
        for line in lzma.decompress(path.read_bytes()).splitlines():
            row = json.loads(line)
            route = unquote(urlsplit(row["url"]).path)
            dialect = find_dialect(route)
            if row["status"] != 200 or not dialect:
                continue
            body = base64.b64decode(row["request_body"]) if row.get("request_body_base64") else row["request_body"]
            body = json.loads(body)
            if body.get("previous_response_id"):
                continue  # It makes sense only after that response.
            memory = Memory()
            memory.recorded_signatures.update(re.findall(r'"signature": "([^"]+)"', json.dumps(body)))
            assert check_history(dialect, dialect.read(route, body, memory), memory, None)[1] is None, row["source"]
            checked += 1
    assert checked > 6000
