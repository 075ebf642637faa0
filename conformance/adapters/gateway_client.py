"""The client's side of a gateway: one request in one of three dialects, and what a careful client reads in reply."""

import re
from dataclasses import asdict
from typing import Any

import httpx2

from cutproof.conformance.adapters.stops import meaning_of_finish
from cutproof.conformance.adapters.trial import ObservedError
from cutproof.conformance.adapters.values import Observed, ObservedCall
from cutproof.conformance.targets.base import Job
from cutproof.fakeserver.dialects import DIALECTS
from cutproof.fakeserver.dialects.openai import read_tool
from cutproof.guard import Reply, Stop, read_reply
from cutproof.scenarios.format import DialectName

CLIENT_DIALECTS: tuple[DialectName, ...] = ("openai-chat", "openai-responses", "anthropic")
ANY_MODEL = "cutproof"
MOST_REPLY_BYTES = 64 * 1024 * 1024
NO_SUCH_ROUTE = (404, 405, 501)
_FINISH_REASON = re.compile(rb'"finish_reason": ?"(\w+)"')
_DONE = re.compile(rb"^data: ?\[DONE\]", re.MULTILINE)


def key_headers(key: str) -> dict[str, str]:
    """The headers that carry a key, if there is one, in every client dialect."""
    keys = {"authorization": f"Bearer {key}", "x-api-key": key} if key else {}
    return keys | {"anthropic-version": "2023-06-01"}


def first_model(http: httpx2.Client) -> str:
    try:
        names = [str(model["id"]) for model in http.get("/v1/models", timeout=5).json()["data"]]
    except (httpx2.HTTPError, ValueError, LookupError, TypeError):
        return ANY_MODEL
    return next((name for name in names if "*" not in name), ANY_MODEL)


def call_gateway(http: httpx2.Client, model: str, job: Job) -> dict[str, Any]:
    """The outcome, in the form that an adapter's worker gives it."""
    dialect = job["client"]
    tools = [read_tool(tool) for tool in job["tools"]]
    path, body = DIALECTS[dialect].sample(job["prompt"], tools, job["stream"], job["max_tokens"])
    body["model"] = model
    if job["temperature"] is not None:
        body["temperature"] = job["temperature"]
    effort = job["reasoning_effort"]
    if effort:
        body |= {
            "openai-chat": {"reasoning_effort": effort},
            "openai-responses": {"reasoning": {"effort": effort}},
            "anthropic": {"output_config": {"effort": effort}},
        }[dialect]
    try:
        status, content, broken = fetch(http, path, body)
    except httpx2.HTTPError as error:
        return {"failure": asdict(ObservedError(f"no response ({type(error).__name__})", crash=True))}
    outcome = _read(dialect, content, job["stream"], status, broken)
    return {"failure" if isinstance(outcome, ObservedError) else "observed": asdict(outcome)}


def fetch(http: httpx2.Client, url: str, body: dict[str, Any]) -> tuple[int, bytes, bool]:
    """The status, as much of the body as came, and whether the connection broke."""
    content = bytearray()
    with http.stream("POST", url, json=body) as response:
        try:
            for chunk in response.iter_bytes():
                content += chunk
                if len(content) > MOST_REPLY_BYTES:
                    return response.status_code, bytes(content), True
        except httpx2.HTTPError:
            return response.status_code, bytes(content), True
    return response.status_code, bytes(content), False


def _read(dialect: str, content: bytes, streamed: bool, status: int, broken: bool) -> Observed | ObservedError:
    reply = read_reply(dialect, content, streamed=streamed, status=status, broken=broken)
    if status >= 300:
        message = reply.error or ""
        unsupported = status in NO_SUCH_ROUTE
        return ObservedError(f"HTTP {status}: {message}", "", message, status >= 500, unsupported, status)
    if not reply.raw_stop:
        # A gateway that ignores the path answers every client in the one dialect that it speaks.
        for other in CLIENT_DIALECTS:
            if other != dialect and read_reply(other, content, streamed=streamed).raw_stop:
                return ObservedError(f"a reply in {other}", crash=True, unsupported=True)
    if reply.error and reply.stop is not Stop.FILTERED:
        message = f"{reply.error} (stop value: {reply.raw_stop})" if reply.raw_stop else reply.error
        return ObservedError(f"an error inside a 200: {message}", message=message)
    # `[DONE]` tells a client that all is well, with or without a stop value before it.
    if not reply.terminal and (broken or dialect != "openai-chat" or not _DONE.search(content)):
        return ObservedError("a reply with no terminal event", crash=True)
    calls = [ObservedCall(call.name, call.arguments, flagged=not call.closed) for call in reply.calls]
    return Observed(_finish(dialect, reply, content), reply.text, calls, reply.output_tokens)


def _finish(dialect: str, reply: Reply, content: bytes) -> str | None:
    if reply.error and meaning_of_finish(reply.raw_stop) != "filtered":
        return "refusal"
    # Of several stop values, the guard's reader keeps the gravest, but the SDKs keep the last.
    reasons = _FINISH_REASON.findall(content) if dialect == "openai-chat" else []
    return reasons[-1].decode() if reasons else reply.raw_stop
