"""Reads a recording from a HAR file or a VCR cassette."""

import re
from pathlib import Path
from typing import Any

from cutproof.conformance.capture.forms.archives import exchanges_in, parse_archive
from cutproof.conformance.capture.forms.recognising import text_of
from cutproof.conformance.capture.forms.saved import CaptureError, Saved, decompressed, read_limited
from cutproof.fakeserver.dialects import find_dialect
from cutproof.fakeserver.replay.recording import RecordedExchange, Recording
from cutproof.fakeserver.values import HttpRequest
from cutproof.scenarios.documents import DocumentError

FORMAT = 1
"""The version of the fields that `cutproof record` adds to HAR's `log`: `_format`, `_prompt` and `_workdir`."""

# Any header may hold a gateway's key, so those that are kept are listed, and not those that are dropped.
_HARMLESS_HEADER = re.compile(
    r"content-type|accept|user-agent|anthropic-(version|beta)|openai-beta|x-stainless-retry-count|amz-sdk-request"
    r"|retry-after(-ms)?|x-should-retry|(x-)?request-id|x-amzn-(requestid|errortype|bedrock-[a-z-]*(count|latency|type))"
)
_HARMLESS_PARAMETER = re.compile(r"(\$|%24)?(alt|api-version|beta|stream|limit|order|after|before|include[^=]*)=.*")


def load_recording(path: Path) -> Recording:
    """The recording in a file. Raises `DocumentError`, which names the cause and the next step."""
    try:
        text = text_of(decompressed(read_limited(path)))
        archive = parse_archive(text)
        saved = exchanges_in(archive)
        if saved is None:
            raise CaptureError("it is neither a HAR file nor a VCR cassette" if text.strip() else "it is empty")
        log = archive.get("log", {})
        if log.get("_format", FORMAT) != FORMAT:
            raise DocumentError(f"{path}: its format is not {FORMAT}, which this release reads; upgrade cutproof")
        exchanges = _recorded_exchanges(saved)
    except CaptureError as error:
        raise DocumentError(f"{path}: {error}. To record a run: cutproof record -o FILE TARGET") from None
    name = re.sub(r"[^\w.-]+", "-", path.stem).strip("-.") or "recording"
    return Recording(name, exchanges, _text_or_none(log.get("_prompt")), _text_or_none(log.get("_workdir")))


def _recorded_exchanges(saved: list[Saved]) -> list[RecordedExchange]:
    """The exchanges that were answered, decompressed and without keys. At least one is with a model."""
    exchanges = []
    has_model_reply = False
    for number, one in enumerate(saved, 1):
        # A browser also lists requests that were blocked or never answered.
        if one.status is None:
            continue
        try:
            exchange = _exchange(one, one.status)
        except CaptureError as error:
            if _is_model_request(one):
                raise CaptureError(f"exchange {number}: {error}") from None
            continue
        if _is_model_request(one) and one.status < 300:
            if not exchange.body:
                raise CaptureError(f"exchange {number}: {one.missing or 'the reply was saved without its body'}")
            has_model_reply = True
        exchanges.append(exchange)
    if not has_model_reply:
        raise CaptureError(f"none of its {len(saved)} exchanges is a model's reply in a dialect that cutproof speaks")
    return exchanges


def _is_model_request(saved: Saved) -> bool:
    return saved.method == "POST" and find_dialect(saved.path) is not None


def harmless_headers(headers: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in headers.items() if _HARMLESS_HEADER.fullmatch(name)}


def harmless_query(url: str) -> str:
    return "&".join(filter(_HARMLESS_PARAMETER.fullmatch, url.partition("?")[2].split("&")))


def _exchange(saved: Saved, status: int) -> RecordedExchange:
    sent = decompressed(saved.request_body, saved.request_headers.get("content-encoding", ""))
    request = HttpRequest(
        saved.method, saved.path, harmless_query(saved.url), harmless_headers(saved.request_headers), sent
    )
    return RecordedExchange(request, status, list(harmless_headers(saved.headers).items()), saved.plain_body())


def _text_or_none(value: Any) -> str | None:
    return value if isinstance(value, str) else None
