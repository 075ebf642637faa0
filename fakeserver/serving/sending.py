"""Sends a wire in raw ASGI, because no Starlette response can stop short, stall or reset its socket."""

import asyncio
import socket
import struct
import sys
from contextlib import suppress

from starlette.types import Scope, Send

from cutproof.fakeserver.serving.uvicorn_internals import abandon_response, transport_of
from cutproof.fakeserver.values import PING_SECONDS, Wire

# Node discards what it has not read when a reset arrives.
RESET_DELAY = 0.05


async def send_wire(wire: Wire, scope: Scope, send: Send, stall: float) -> None:
    async def write(body: bytes, more: bool = True) -> None:
        await send({"type": "http.response.body", "body": body, "more_body": more})

    body = b"".join(wire.frames)
    headers = [(name.encode(), value.encode()) for name, value in wire.headers]
    if not wire.streamed:
        headers.append((b"content-length", b"%d" % (wire.promised_length or len(body))))
    await send({"type": "http.response.start", "status": wire.status, "headers": headers})
    if wire.pause:
        body = b""
        for frame in wire.frames:
            await write(frame)
            await asyncio.sleep(wire.pause)
    await write(body, more=wire.ending != "complete")
    if wire.ending == "complete":
        return
    transport = transport_of(scope)
    clock = asyncio.get_running_loop().time
    until = clock() + stall if wire.ending == "stall" else 0
    while not transport.is_closing() and (clock() < until or _unsent(transport, wire.ending == "reset")):
        await asyncio.sleep(min(PING_SECONDS, max(until - clock(), 0.001)))
        if wire.ping and clock() < until:
            await write(wire.ping)
    if wire.ending == "reset":
        await asyncio.sleep(RESET_DELAY)
    abandon_response(scope)
    if wire.ending == "reset" and not transport.is_closing():
        transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        transport.abort()
    else:
        transport.close()


def _unsent(transport: asyncio.Transport, in_kernel_too: bool) -> bool:
    """A reset discards what the kernel still holds. Only Linux tells; elsewhere `RESET_DELAY` has to do."""
    if transport.get_write_buffer_size():
        return True
    if sys.platform == "linux" and in_kernel_too:
        import fcntl
        import termios

        with suppress(OSError):
            return any(fcntl.ioctl(transport.get_extra_info("socket").fileno(), termios.TIOCOUTQ, bytes(4)))
    return False
