"""Passes a target's requests on to its providers, live, and keeps a copy of each exchange."""

import json
import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from urllib.parse import unquote, urlsplit

from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import Message, Receive, Scope, Send

from cutproof.conformance.capture.forms.saved import MOST_BYTES, Saved
from cutproof.conformance.recorder.upstreams import upstream_url
from cutproof.conformance.running.station import EFFECT_PATH
from cutproof.fakeserver.serving.server import ServerThread
from cutproof.guard import Policy
from cutproof.guard.proxy import create_app
from cutproof.guard.proxy.base_urls import dotenv_names, rerouted, through_the_guard

# The guard reroutes these only if they are set, since it cannot tell where they lead. `upstream_url` can.
_LITELLM_VARIABLES = ("GEMINI_API_BASE", "OLLAMA_API_BASE")
_BEDROCK_VARIABLES = ("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "ANTHROPIC_BEDROCK_BASE_URL")


@dataclass(slots=True)
class Relayed:
    """One exchange, as it passes. It still holds the request's keys."""

    method: str
    url: str
    request_headers: dict[str, str]
    request_body: bytearray = field(default_factory=bytearray)
    status: int | None = None
    headers: dict[str, str] = field(default_factory=dict)
    body: bytearray = field(default_factory=bytearray)
    began: float = field(default_factory=time.time)
    seconds: float = 0.0
    ended: bool = False
    """The whole response was passed on."""
    abandoned: bool = False
    """The client left before that."""

    def saved(self) -> Saved:
        return Saved(
            bytes(self.body),
            self.status,
            self.url,
            headers=self.headers,
            method=self.method,
            request_headers=self.request_headers,
            request_body=bytes(self.request_body),
        )


class Relay:
    """Its `environment` is the user's, with each base URL replaced by one that leads through here."""

    def __init__(self, server: ServerThread, warn: Callable[[str], None]) -> None:
        self.exchanges: list[Relayed] = []
        self.stubbed: set[str] = set()
        self.unroutable: list[str] = []
        """Why requests could not be passed on."""
        self._server = server
        # An observing guard changes nothing, and signs a request again for AWS.
        self._proxy = cache(partial(create_app, policy=Policy(observe=True)))
        self._origins: set[str] = set()
        self._base_urls = through_the_guard(os.environ, lambda url: url, lambda warning: None)
        self.base_url = server.listen(self._serve_any_provider)
        self.effect_url = self.base_url + EFFECT_PATH
        unset = set(_LITELLM_VARIABLES)
        if os.environ.get("AWS_SECRET_ACCESS_KEY") or os.environ.get("AWS_BEARER_TOKEN_BEDROCK"):
            unset.update(_BEDROCK_VARIABLES)
        self.environment = dict.fromkeys(unset - dotenv_names(), self.base_url)
        self.environment |= through_the_guard(os.environ, partial(rerouted, address_for=self._listen_for), warn)
        self.environment |= {"CUTPROOF_BASE_URL": self.base_url, "CUTPROOF_EFFECT_URL": self.effect_url}

    async def aclose(self) -> None:
        for origin in self._origins:
            await self._proxy(origin).aclose()

    def _listen_for(self, origin: str) -> str:
        """The address of a new port that leads to this origin. Raises `ValueError` if it is no HTTP or HTTPS URL."""
        self._proxy(origin)
        return urlsplit(self._server.listen(partial(self._pass_on, origin))).netloc

    async def _serve_any_provider(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        if scope["path"] == EFFECT_PATH:
            with suppress(ValueError, LookupError, TypeError):
                self.stubbed.add(json.loads(await request.body())["stub"])
            return await JSONResponse({})(scope, receive, send)
        try:
            url = urlsplit(upstream_url(scope["raw_path"].decode(), request.headers, self._base_urls))
            origin = f"{url.scheme}://{url.netloc}"
            self._proxy(origin)
        except (LookupError, ValueError) as error:
            if request.method == "POST":
                self.unroutable.append(str(error))
            return await JSONResponse({"error": {"message": f"cutproof record: {error}"}}, 404)(scope, receive, send)
        scope = {**scope, "path": unquote(url.path), "raw_path": url.path.encode()}
        return await self._pass_on(origin, scope, receive, send)

    async def _pass_on(self, origin: str, scope: Scope, receive: Receive, send: Send) -> None:
        headers = dict(Request(scope).headers)
        url = f"{origin}{scope['raw_path'].decode()}?{scope['query_string'].decode('latin-1')}"
        exchange = Relayed(scope["method"], url, headers)
        self.exchanges.append(exchange)
        self._origins.add(origin)
        # The client may accept a compression that cannot be undone here. A signature covers the header as it is.
        if "SignedHeaders=" not in headers.get("authorization", ""):
            others = [header for header in scope["headers"] if header[0] != b"accept-encoding"]
            scope = {**scope, "headers": [*others, (b"accept-encoding", b"identity")]}

        async def receive_and_copy() -> Message:
            message = await receive()
            _keep(exchange.request_body, message)
            exchange.abandoned = message["type"] == "http.disconnect" and not exchange.ended
            return message

        async def copy_and_send(message: Message) -> None:
            if message["type"] == "http.response.start":
                exchange.status = message["status"]
                for name, value in message["headers"]:
                    exchange.headers[name.decode("latin-1").lower()] = value.decode("latin-1")
            else:
                _keep(exchange.body, message)
                # A client may hang up as soon as it has the bytes that it was promised.
                is_all_there = exchange.headers.get("content-length") == str(len(exchange.body))
                exchange.ended = is_all_there or not message.get("more_body")
            exchange.seconds = time.time() - exchange.began
            await send(message)

        await self._proxy(origin)(scope, receive_and_copy, copy_and_send)


def _keep(body: bytearray, message: Message) -> None:
    # A body past the limit makes the whole file too large, so the rest of it is of no use.
    if len(body) <= MOST_BYTES:
        body += message.get("body", b"")
