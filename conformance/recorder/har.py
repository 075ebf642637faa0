"""Writes relayed exchanges as HAR 1.2, without their keys."""

import base64
import json
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any
from urllib.parse import parse_qsl

from cutproof.conformance.capture.forms.saved import decompressed
from cutproof.conformance.capture.recordings import FORMAT, harmless_headers, harmless_query
from cutproof.conformance.recorder.relay import Relayed
from cutproof.version import __version__

_CREDENTIAL_NAME = re.compile(r"auth|key|token|secret|cookie|sig|password", re.IGNORECASE)
# A body holds the credentials of what the provider calls on the client's behalf, such as a hosted MCP server.
_CREDENTIAL_FIELD = re.compile(
    r'(?:api[-_]?key|authorization|(?:authorization|access)_token)\\?": ?\\?"(?:\w+ )?([^"\\ ]+)\\?"', re.IGNORECASE
)


def credentials(exchanges: list[Relayed]) -> list[dict[str, str]]:
    """The keys that the requests carried, in the form that `Redactor` takes. They may come from a file or a vault."""
    found = set()
    for exchange in exchanges:
        for name, value in [*exchange.request_headers.items(), *parse_qsl(exchange.url.partition("?")[2])]:
            if _CREDENTIAL_NAME.search(name):
                found.add(value.split(" ")[-1])  # Without a scheme, such as Bearer.
        cookies = f"{exchange.request_headers.get('cookie')};{exchange.headers.get('set-cookie', '').split(';')[0]}"
        found.update(re.findall(r"=([^;]{16,})", cookies))
        found.update(_CREDENTIAL_FIELD.findall(exchange.request_body.decode(errors="replace")))
    return [{"KEY": value} for value in found]


def without_keys(exchange: Relayed, redact: Callable[[str], str]) -> Relayed:
    """A decompressed copy, with harmless headers and parameters only, and no key in what is left."""

    def headers(given: dict[str, str]) -> dict[str, str]:
        return {name: redact(value) for name, value in harmless_headers(given).items()}

    def body(given: bytearray, its_headers: dict[str, str]) -> bytearray:
        plain = decompressed(bytes(given), its_headers.get("content-encoding", ""))
        return bytearray(redact(plain.decode(errors="surrogateescape")).encode(errors="surrogateescape"))

    return replace(
        exchange,
        url=redact(f"{exchange.url.partition('?')[0]}?{harmless_query(exchange.url)}".removesuffix("?")),
        request_headers=headers(exchange.request_headers),
        request_body=body(exchange.request_body, exchange.request_headers),
        headers=headers(exchange.headers),
        body=body(exchange.body, exchange.headers),
    )


def as_har(exchanges: list[Relayed], prompt: str, workdir: str) -> str:
    log = {
        "version": "1.2",
        "creator": {"name": "cutproof", "version": __version__},
        "_format": FORMAT,
        "_prompt": prompt,
        "_workdir": workdir,
        "entries": list(map(_entry, exchanges)),
    }
    return json.dumps({"log": log}, indent=1, ensure_ascii=False) + "\n"


def _entry(exchange: Relayed) -> dict[str, Any]:
    query = dict(parse_qsl(exchange.url.partition("?")[2]))
    request: dict[str, Any] = {"method": exchange.method, "url": exchange.url, "queryString": _listed(query)}
    if exchange.request_body:
        request["postData"] = _content(exchange.request_body, exchange.request_headers, "_encoding")
    content = _content(exchange.body, exchange.headers, "encoding") | {"size": len(exchange.body)}
    response = {"status": exchange.status, "statusText": "", "redirectURL": "", "content": content}
    milliseconds = round(exchange.seconds * 1000)
    return {
        "startedDateTime": datetime.fromtimestamp(exchange.began, UTC).isoformat(timespec="milliseconds"),
        "time": milliseconds,
        "request": _message(exchange.request_headers) | request,
        "response": _message(exchange.headers) | response,
        "cache": {},
        "timings": {"send": 0, "wait": milliseconds, "receive": 0},
    }


def _message(headers: dict[str, str]) -> dict[str, Any]:
    return {"httpVersion": "HTTP/1.1", "cookies": [], "headers": _listed(headers), "headersSize": -1, "bodySize": -1}


def _listed(values: Mapping[str, str]) -> list[dict[str, str]]:
    return [{"name": name, "value": value} for name, value in values.items()]


def _content(body: bytearray, headers: dict[str, str], encoding_field: str) -> dict[str, Any]:
    content = {"mimeType": headers.get("content-type", "")}
    try:
        return content | {"text": body.decode()}
    except UnicodeDecodeError:
        return content | {"text": base64.b64encode(body).decode(), encoding_field: "base64"}
