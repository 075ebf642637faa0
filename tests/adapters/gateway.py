"""A small gateway that translates any client's dialect to Chat Completions: gateway.py PORT URL DEFECT."""

import json
import os
import sys
import threading
from contextlib import suppress

import httpx2
from pydantic_core import from_json
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from cutproof.fakeserver.dialects import DIALECTS, find_dialect
from cutproof.fakeserver.dialects.common.memory import Memory
from cutproof.fakeserver.serving.delivery import deliver
from cutproof.fakeserver.serving.server import ServerThread
from cutproof.fakeserver.values import Reply, SentCall
from cutproof.guard import Stop, read_reply

port, base_url, defect = sys.argv[1:]
UPSTREAM = "openai-chat"
http = httpx2.Client(base_url=base_url, trust_env=False, timeout=60)
REPORTED = {
    Stop.END: "stop",
    Stop.TOOL_CALLS: "tool_calls",
    Stop.OUTPUT_LIMIT: "output_limit",
    Stop.FILTERED: "filtered",
}


def forward(asked):
    path, body = DIALECTS[UPSTREAM].sample(asked.messages[0].text, asked.tools, asked.stream, asked.limit)
    body |= {"temperature": asked.temperature, "reasoning_effort": asked.effort}
    if defect == "asks-for-no-usage":
        body.pop("stream_options", None)
    with suppress(httpx2.HTTPError):
        response = http.post(path, json=body)
        return read_reply(UPSTREAM, response.content, streamed=asked.stream, status=response.status_code)
    return read_reply(UPSTREAM, b"", streamed=asked.stream, broken=True)


def relayed(call, number):
    with suppress(ValueError):
        call.parse()
        return SentCall(str(number), call.name, call.arguments)
    if defect == "repairs":
        return SentCall(str(number), call.name, json.dumps(from_json(call.arguments, allow_partial="trailing-strings")))
    return SentCall(str(number), call.name, call.arguments, "raw")


def answer(path, headers, content):
    dialect = DIALECTS["openai-chat"] if defect == "ignores-the-path" else find_dialect(path)
    if not dialect or (defect == "chat-only" and dialect.name != "openai-chat"):
        return JSONResponse({"error": {"message": "no such route"}}, 404)
    if defect == "wants-a-key" and headers["x-api-key"] != "the-gateways-key":
        return JSONResponse({"error": {"message": "wrong key"}}, 401)
    asked = (find_dialect(path) or dialect).read(path, json.loads(content), Memory())
    got = forward(asked)
    if (got.error or not got.terminal) and defect != "invents-a-finish":
        return JSONResponse(dialect.envelope(502, "the upstream failed"), 502)
    calls = tuple(relayed(call, number) for number, call in enumerate(got.calls))
    if defect == "dies" and got.stop is Stop.OUTPUT_LIMIT and calls and dialect.name == "anthropic" and asked.stream:
        os._exit(1)
    if defect == "crashes" and any(call.state == "raw" for call in calls):
        return JSONResponse(dialect.envelope(500, "Unterminated string"), 500)
    reported = "output_limit" if got.output_tokens == asked.limit else REPORTED.get(got.stop or Stop.END, "unknown")
    reply = Reply("1", text=got.text, calls=calls, reported=reported, output_tokens=got.output_tokens)
    reply.end = "complete" if reported in ("stop", "tool_calls") else reported
    _, wire = deliver(dialect, asked, reply)
    return Response(b"".join(wire.frames), wire.status, dict(wire.headers))


async def app(scope, receive, send):
    request = Request(scope, receive)
    if request.method == "GET":
        return await JSONResponse({"data": [{"id": "the-model"}]})(scope, receive, send)
    response = await run_in_threadpool(answer, scope["path"], request.headers, await request.body())
    return await response(scope, receive, send)


ServerThread().listen(app, port=int(port))
threading.Event().wait()
