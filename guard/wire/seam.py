"""The plain values that pass between the guard and whatever does its I/O.

`GuardedRequest.commands()` is a generator. A runner carries out each command and sends back the result:

| Command | Result |
|---|---|
| `Wait` | None |
| `Send` | The response's `Head`, or `Failed` |
| `READ` | The next bytes of that response, None at its end, or `Failed` |
| `CLOSE` | None |
| `bytes`, to hand to the client | None |

Whatever the generator raises goes to the client as it is.
"""

from collections.abc import Generator
from dataclasses import dataclass
from enum import Enum
from typing import Any, Final, NamedTuple

Headers = list[tuple[bytes, bytes]]


@dataclass(frozen=True, slots=True, kw_only=True)
class ClientRequest:
    """A request, as the client would have sent it."""

    origin: str
    """The scheme, host and port."""
    target: str
    """The path and query, still percent-encoded."""
    headers: Headers
    body: bytes
    method: str = "POST"
    signature_binds: bool = True
    """A SigV4 signature among the headers will be checked as it stands, so the body may not change.

    It is false where the driver signs each attempt again.
    """


class Head(NamedTuple):
    status: int
    headers: Headers


@dataclass(frozen=True, slots=True)
class Wait:
    seconds: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Send:
    """Send this to the URL of the client's request, by its method. A driver changes nothing in it but a signature."""

    headers: Headers
    body: bytes
    read_timeout: float | None
    """The longest wait for bytes, unless the client's own is shorter. None leaves that as it is."""
    decode: bool = True
    """Whether `READ` undoes the response's content encoding. Its `Head` is the upstream's either way."""


class OnResponse(Enum):
    READ = "read"
    CLOSE = "close"


READ: Final = OnResponse.READ
CLOSE: Final = OnResponse.CLOSE


@dataclass(frozen=True, slots=True, kw_only=True)
class Failed:
    error: Exception
    """The HTTP client's own. Raising it gives the client what it would have got without the guard."""


Command = Wait | Send | OnResponse | bytes
Commands = Generator[Command, Any, None]
