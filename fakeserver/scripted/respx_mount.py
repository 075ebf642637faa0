"""The fake provider mounted on respx: no socket, and the errors that a real transport would raise."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, contextmanager
from types import ModuleType
from typing import ClassVar, Self

try:
    import httpcore
    import httpx
    from respx import MockRouter
    from respx.mocks import HTTPCoreMocker, Mocker
except ImportError as error:
    raise ImportError('RespxLLM needs respx. In a checkout of cutproof, run: pip install ".[respx]"') from error
import httpcore2

from cutproof.fakeserver.scripted.fake_llm import Playback, ScenarioSource
from cutproof.fakeserver.values import MOST_BODY_BYTES, PING_SECONDS, STALL_SECONDS, HttpRequest, Responder, Wire
from cutproof.scenarios.loader import CONTROL

BASE_URL = "http://cutproof.test"


class _HTTPCore2Mocker(HTTPCoreMocker):
    """respx knows only httpx. Under its plain name this would clash with plugins that fill the same gap."""

    name = "cutproof-httpcore2"
    targets: ClassVar[list[str]] = [target.replace("httpcore", "httpcore2") for target in HTTPCoreMocker.targets]


class _Body(httpx.SyncByteStream, httpx.AsyncByteStream):
    """Raises the errors of `core`, which the client above it turns into its own."""

    def __init__(self, wire: Wire, core: ModuleType, stall: float, read_timeout: float | None) -> None:
        self._wire = wire
        self._core = core
        self._stall = stall
        self._read_timeout = read_timeout

    def __iter__(self) -> Iterator[bytes]:
        for step in self._steps():
            if isinstance(step, bytes):
                yield step
            else:
                time.sleep(step)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        for step in self._steps():
            if isinstance(step, bytes):
                yield step
            else:
                await asyncio.sleep(step)

    def _steps(self) -> Iterator[bytes | float]:
        """Bytes to deliver and seconds to wait, in order."""
        wire = self._wire
        for frame in wire.frames:
            yield frame
            yield from self._silence(wire.pause)
        left = self._stall if wire.ending == "stall" else 0
        while wire.ping and left > PING_SECONDS:
            yield from self._silence(PING_SECONDS)
            yield wire.ping
            left -= PING_SECONDS
        yield from self._silence(left)
        if wire.ending == "reset":
            raise self._core.ReadError("Connection reset by peer")
        if wire.ending != "complete":
            received = f"received {sum(map(len, wire.frames))} bytes, expected {wire.promised_length}"
            raise self._core.RemoteProtocolError(
                "peer closed connection without sending complete message body "
                f"({'incomplete chunked read' if wire.streamed else received})"
            )

    def _silence(self, seconds: float) -> Iterator[float]:
        if self._read_timeout is not None and seconds > self._read_timeout:
            yield self._read_timeout
            raise self._core.ReadTimeout("timed out")
        if seconds:
            yield seconds


def _router(responder: Responder, base_url: str, stall: float, core: ModuleType, mocker: str) -> MockRouter:
    def answer(request: httpx.Request) -> httpx.Response:
        url = request.url
        http = HttpRequest(request.method, url.path, url.query.decode(), dict(request.headers), request.content)
        wire = responder.too_big(http) if len(http.body) > MOST_BODY_BYTES else responder.handle(http)
        length = str(wire.promised_length or sum(map(len, wire.frames)))
        framing = ("transfer-encoding", "chunked") if wire.streamed else ("content-length", length)
        body = _Body(wire, core, stall, request.extensions.get("timeout", {}).get("read"))
        return httpx.Response(wire.status, headers=[*wire.headers, framing], stream=body)

    origin = httpx.URL(base_url)
    if origin.scheme not in ("http", "https") or not origin.host:
        raise ValueError(f"base_url must look like {BASE_URL}")
    router = MockRouter(assert_all_called=False, using=mocker)
    port = origin.port or (443 if origin.scheme == "https" else 80)
    router.route(scheme=origin.scheme, host=origin.host, port=port).mock(side_effect=answer)
    return router


@contextmanager
def mounted(responder: Responder, base_url: str = BASE_URL, stall: float = STALL_SECONDS) -> Iterator[str]:
    """Send what httpx and httpx2 clients ask of `base_url` to any responder."""
    # respx never patches over another mocker's patch, so a plugin's mocker for httpx2 has to be shared.
    second = "httpcore2" if "httpcore2" in Mocker.registry else _HTTPCore2Mocker.name
    with (
        _router(responder, base_url, stall, httpcore, HTTPCoreMocker.name),
        _router(responder, base_url, stall, httpcore2, second),
    ):
        yield base_url


class RespxLLM(Playback):
    """Plays a scenario to httpx and httpx2 clients in this process, for the length of a `with` block."""

    base_url: str
    """Without `/v1`."""

    def __init__(
        self, scenario: ScenarioSource = CONTROL, *, base_url: str = BASE_URL, stall: float = STALL_SECONDS
    ) -> None:
        super().__init__(scenario)
        self.base_url = base_url.rstrip("/")
        self._stall = stall
        self._mounts = ExitStack()

    def __enter__(self) -> Self:
        self._mounts.enter_context(mounted(self, self.base_url, self._stall))
        return self

    def __exit__(self, *error: object) -> None:
        self._mounts.close()
