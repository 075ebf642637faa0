"""Only a request that the guard understands is sent again, and a client's own cure gets what it needs."""

import json
from typing import Annotated, Union, get_args, get_origin, get_type_hints

import anthropic
import pytest
from anthropic.lib.middleware import BetaAutoResumeMiddleware, BetaFallbackState, BetaRefusalFallbackMiddleware
from anthropic.types import beta
from openai.types import responses

from cutproof.guard import decide, read_reply
from cutproof.guard.dialects.repeating import messages_may_be_repeated, responses_may_be_repeated
from tests.guard.support import ARGS, CUT_CALL, CUT_TEXT, PROSE, TEXT, WRITE, Canned, Script, read, rendered, sample
from tests.guard.wires import framed

ASKED = {"role": "user", "content": "Go."}
PENDING = {"role": "assistant", "content": [{"type": "server_tool_use", "id": "s", "name": "web_fetch", "input": {}}]}
STATEFUL = [
    ("anthropic", {"thread": {"type": "continue", "previous_message_id": "msg_1"}}),
    ("anthropic", {"messages": [ASKED, PENDING, ASKED]}),
    ("anthropic", {"mcp_servers": [{"type": "url", "name": "mail"}]}),
    ("anthropic", {"resumption": {"type": "enabled"}}),
    ("anthropic", {"a_field_of_next_year": 1}),
    ("openai-responses", {"conversation": "conv_1"}),
    ("openai-responses", {"background": True}),
    ("openai-responses", {"input": [ASKED, {"type": "compaction_trigger"}]}),
    ("openai-responses", {"input": [{"type": "additional_tools", "tools": [{"type": "mcp"}]}, ASKED]}),
    ("openai-responses", {"tools": [{"type": "shell", "environment": {"type": "container_auto"}}]}),
    ("openai-chat", {"tools": [{"type": "mcp", "server_label": "mail"}]}),
    ("gemini", {"continuationToken": "dG9rZW4="}),
    ("gemini", {"tools": [{"mcpServers": [{"name": "mail"}]}]}),
]


@pytest.mark.parametrize(("dialect", "changes"), STATEFUL, ids=str)
@pytest.mark.parametrize(
    "turn",
    [
        {"calls": [WRITE], "fault": CUT_CALL},
        {"calls": [WRITE], "fault": {**CUT_CALL, "end": "eof"}},
        {"text": TEXT, "fault": CUT_TEXT},
    ],
    ids=["call", "drop", "text"],
)
def test_a_request_with_state_on_the_server_gets_one_attempt_and_nothing_cut(dialect, changes, stream, turn):
    upstream = Script(rendered(dialect, stream, **turn))
    path, body = sample(dialect, stream)
    seen = read(dialect, upstream.client().post(path, json=body | changes), stream)
    assert (len(upstream.requests), seen.calls, "cutproof guard" in seen.error) == (1, (), True)


def test_a_new_thread_is_not_spliced_since_its_id_has_gone_out():
    upstream = Script(rendered("anthropic", True, text=PROSE, calls=[WRITE], fault=CUT_CALL))
    assert read("anthropic", upstream.ask("anthropic", thread={"type": "create"})).error
    assert len(upstream.requests) == 1


def kinds_in(union):
    while get_origin(union) is Annotated:
        union = get_args(union)[0]
    if get_origin(union) is Union:
        return {kind for member in get_args(union) for kind in kinds_in(member)}
    found = get_type_hints(union).get("type") if isinstance(union, type) and issubclass(union, dict) else None
    return {kind for each in get_args(found) for kind in get_args(each) or [each] if isinstance(kind, str)}


def test_every_field_and_kind_of_the_installed_sdks_has_been_weighed():
    """A new one fails this. Add it to `dialects/repeating.py` if it is safe to repeat, and otherwise here."""

    def refused(names, may_be_repeated, body_with):
        assert len(names) > 10
        return sorted(name for name in names if not may_be_repeated({"messages": [], **body_with(name)}))

    def in_messages(kind):
        return {"messages": [{"role": "user", "content": [{"type": kind, "id": "a", "tool_use_id": "a"}]}]}

    in_headers = {"betas", "user_profile_id", "workspace_id"}
    fields = (
        beta.message_create_params.MessageCreateParamsBase.__annotations__.keys() - in_headers - {"messages", "tools"}
    )
    assert refused(fields, messages_may_be_repeated, lambda name: {name: 1}) == [
        *("compaction", "container", "fallback_credit_token", "mcp_servers", "resumption", "thread")
    ]
    assert refused(kinds_in(beta.BetaContentBlockParam), messages_may_be_repeated, in_messages) == [
        *("container_upload", "mcp_tool_listing", "mcp_tool_result", "mcp_tool_use")
    ]
    tools = kinds_in(beta.BetaToolUnionParam)
    assert refused(tools, messages_may_be_repeated, lambda kind: {"tools": [{"type": kind}]}) == ["mcp_toolset"]

    fields = responses.response_create_params.ResponseCreateParamsBase.__annotations__.keys() - {"tools"}
    assert refused(fields, responses_may_be_repeated, lambda name: {name: 1}) == [
        *("background", "background_options", "conversation", "prompt")
    ]
    items = kinds_in(responses.ResponseInputItemParam)
    assert refused(items, responses_may_be_repeated, lambda kind: {"input": [{"type": kind}]}) == [
        *("compaction_trigger", "mcp_approval_request", "mcp_approval_response", "program", "program_output")
    ]
    assert refused(
        kinds_in(responses.ToolParam), responses_may_be_repeated, lambda kind: {"tools": [{"type": kind}]}
    ) == [*("code_interpreter", "mcp", "programmatic_tool_calling")]


def use(name, arguments, **closing):
    return {"type": "tool_use", "id": name, "name": "write_file", "input": {}}, arguments, closing


def say(text):
    return {"type": "text", "text": ""}, text, {}


FALLBACK = {"type": "fallback", "from": {"model": "a"}, "to": {"model": "b"}}, "", {}


def claude(stream, blocks, stop, **ending):
    head = {
        "id": "m",
        "type": "message",
        "role": "assistant",
        "model": "a",
        "usage": {"input_tokens": 1, "output_tokens": 9},
    }
    ending = {"stop_reason": stop, **ending}
    if not stream:
        content = [
            block | ({"text": piece} if "text" in block else {"input": json.loads(piece)} if piece else {})
            for block, piece, closing in blocks
            if not closing.get("incomplete")
        ]
        return Canned(
            [json.dumps({**head, "content": content, **ending}).encode()], headers={"content-type": "application/json"}
        )
    events = [{"type": "message_start", "message": {**head, "content": []}}]
    index = 0
    for block, piece, closing in blocks:
        delta = (
            {"type": "text_delta", "text": piece}
            if "text" in block
            else {"type": "input_json_delta", "partial_json": piece}
        )
        events.append({"type": "content_block_start", "index": index, "content_block": block})
        events += [{"type": "content_block_delta", "index": index, "delta": delta}] * bool(piece)
        events.append({"type": "content_block_stop", "index": index, **closing})
        index += not closing.get("incomplete")
    events += [{"type": "message_delta", "delta": ending, "usage": {"output_tokens": 9}}, {"type": "message_stop"}]
    return Canned([framed("anthropic", events)], headers={"content-type": "text/event-stream"})


def through_the_sdk(upstream, stream, middleware=(), **options):
    client = anthropic.Anthropic(
        api_key="dummy", base_url="http://127.0.0.1", http_client=upstream.client(), middleware=middleware
    )
    request = sample("anthropic", False)[1] | options
    request.pop("stream", None)
    if not stream:
        return client.beta.messages.create(**request)
    with client.beta.messages.stream(**request) as events:
        return events.get_final_message()


@pytest.mark.parametrize("first", [use("cut", ""), use("cut", '{"path": "a"}'), use("cut", '{"pa', incomplete=True)])
def test_no_call_from_before_a_fallback_reaches_the_client(stream, first):
    answer = claude(stream, [say(PROSE), first, FALLBACK, use("whole", json.dumps(ARGS))], "tool_use")
    upstream = Script(answer)
    content = through_the_sdk(upstream, stream).content
    assert [block.type for block in content] == ["text", "fallback", "tool_use"]
    assert (content[-1].input, len(upstream.requests)) == (ARGS, 1)
    assert [call.id for call in decide(read_reply("anthropic", answer.chunks[0], streamed=stream)).run] == ["whole"]


def test_a_call_that_is_flagged_incomplete_is_cut_whatever_the_stop_value():
    upstream = Script(claude(True, [use("cut", json.dumps(ARGS), incomplete=True)], "tool_use"))
    assert upstream.ask("anthropic").status_code == 424


@pytest.mark.parametrize("stop", ["max_tokens", "server_timeout"])
def test_the_sdk_resumes_with_its_token(stream, stop):
    details = {"type": stop, "resumption": {"type": "available", "token": "t"}}
    first = claude(stream, [say(PROSE), use("c", '{"pa', incomplete=True)], stop, stop_details=details)
    assert Script(first).ask("anthropic", stream, resumption={"type": "enabled"}).content == first.chunks[0]
    first = claude(stream, [say(PROSE)], stop, stop_details=details)
    upstream = Script(first, claude(stream, [use("c", json.dumps(ARGS))], "tool_use"))
    assert through_the_sdk(upstream, stream, [BetaAutoResumeMiddleware(max_resumes=1)]).content[-1].input == ARGS
    assert upstream.bodies[1]["resumption"]["token"] == "t"


@pytest.mark.parametrize("blocks", [[], [say("Half an")], [say(PROSE), use("cut", '{"path": "a"}')]])
def test_the_sdk_falls_back_after_a_refusal(stream, blocks):
    refusal = claude(stream, blocks, "refusal", stop_details={"type": "refusal", "fallback_credit_token": "t"})
    upstream = Script(refusal, claude(stream, [use("whole", json.dumps(ARGS))], "tool_use"))
    with BetaFallbackState():
        content = through_the_sdk(upstream, stream, [BetaRefusalFallbackMiddleware([{"model": "b"}])]).content
    assert [block.id for block in content if block.type == "tool_use"] == ["whole"]


FOREIGN = [
    b"Refund booked.",
    b"<html>Down for maintenance</html>",
    b'{"answer": "Hi.", "arguments": []}',
    b'{"message": {"role": "assistant", "content": "Hi."}}',
    b'{\n  "done": true\n}\n',
    b'{"token": "a"}\n{"token": "b"}\n',
    b"data: one\n\ndata: two\n\n",
    b'data: {"type": "text-delta", "delta": "Hi"}\n\ndata: [DONE]\n\n',
    b'[{"id": 1}]',
    b"{}",
    b"42",
]


@pytest.mark.parametrize("body", FOREIGN)
def test_another_services_reply_passes_after_one_request(dialect, stream, body):
    upstream = Script(body)
    response = upstream.ask(dialect, stream)
    assert (response.status_code, response.content, len(upstream.requests)) == (200, body, 1)


@pytest.mark.parametrize(("status", "requests"), [(200, 3), (202, 1), (204, 1)])
def test_only_an_empty_200_is_a_drop(dialect, stream, status, requests):
    upstream = Script(Canned([], status))
    upstream.ask(dialect, stream)
    assert len(upstream.requests) == requests
