"""One run of an application, as its provider saw it."""

from dataclasses import dataclass

from cutproof.fakeserver.values import HttpRequest


@dataclass(frozen=True, slots=True)
class RecordedExchange:
    request: HttpRequest
    """Its body is decompressed, and its headers hold no key."""
    status: int
    headers: list[tuple[str, str]]
    """Of the response, with lower-case names. None is about framing or compression."""
    body: bytes
    """Of the response, decompressed."""
    place: str = ""
    """The file and line that made the request, where the recorder could see them."""


@dataclass(frozen=True, slots=True)
class Recording:
    name: str
    """The NAME in the ids of its cases, `recording/NAME/...`."""
    exchanges: list[RecordedExchange]
    """In the order in which the requests were made. Other routes, such as embeddings, are among them."""
    prompt: str | None = None
    workdir: str | None = None
    """The work folder of the recorded run, which replies may name."""
