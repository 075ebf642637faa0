"""Reads files of many exchanges: HAR, and the cassettes of vcrpy, Ruby's VCR and their relatives."""

import base64
import json
import re
from collections.abc import Callable
from typing import Any

import yaml  # type: ignore[import-untyped]
from yaml.composer import Composer  # type: ignore[import-untyped]

from cutproof.conformance.capture.forms.saved import MOST_BYTES, CaptureError, Saved, limit_in
from cutproof.scenarios.format import Drop

_YAML_CASSETTE = re.compile(r"^(?:http_)?interactions:", re.MULTILINE)
_JSON_ARCHIVE = re.compile(r'\s*\{\s*"(?:log|(?:http_)?interactions|version|recorded_with)"\s*:')
_BROWSER_ERRORS: dict[str, Drop] = {"RESET": "reset", "TIMED_OUT": "stall", "ERR_": "close"}
_MOST_VALUES = 1_000_000


class _Loader(Composer, yaml.CSafeLoader):  # type: ignore[misc]
    """A YAML loader that parses with libyaml but nests in Python, since libyaml crashes on very deep files."""

    def __init__(self, text: str) -> None:
        yaml.CSafeLoader.__init__(self, text)
        Composer.__init__(self)


def _untagged(loader: _Loader, node: yaml.Node) -> Any:
    """The node as plain data. Cassettes tag values with Python's and Ruby's classes, and none of those is built."""
    if isinstance(node, yaml.MappingNode):
        return loader.construct_mapping(node, deep=True)
    if isinstance(node, yaml.SequenceNode):
        return loader.construct_sequence(node, deep=True)
    return base64.b64decode(node.value) if node.tag.endswith(("binary", "bytes")) else node.value


for _tag in (None, "tag:yaml.org,2002:timestamp", "tag:yaml.org,2002:value"):
    _Loader.add_constructor(_tag, _untagged)


def parse_archive(text: str) -> dict[str, Any]:
    """The file's top-level keys. There are none if it looks like neither HAR nor a cassette."""
    if _JSON_ARCHIVE.match(text):
        return _json(text)
    return _yaml(text) if _YAML_CASSETTE.search(text) else {}


def exchanges_in(archive: dict[str, Any]) -> list[Saved] | None:
    """The exchanges of a parsed file, or None if it is neither HAR nor a cassette."""
    if "log" in archive:
        return _each(_part(archive, "log").get("entries"), _har_entry, "HAR file")
    for key in ("interactions", "http_interactions"):
        if key in archive:
            return _each(archive[key], _interaction, "VCR cassette")
    return None


def _json(text: str) -> dict[str, Any]:
    try:
        return dict(json.loads(text))
    except json.JSONDecodeError as error:
        raise CaptureError(f"it begins as a HAR file or a cassette, but line {error.lineno} is not JSON") from None
    except (ValueError, RecursionError):
        raise CaptureError("it begins as a HAR file or a cassette, but is too deep or large to read") from None


def _yaml(text: str) -> dict[str, Any]:
    try:
        return dict(yaml.load(text, _Loader))
    except (yaml.YAMLError, ValueError, TypeError, KeyError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f"line {min(mark.line + 1, len(text.splitlines()))}" if mark else "part of it"
        raise CaptureError(f"it looks like a VCR cassette, but {where} is not valid YAML") from None


def _each(entries: Any, read: Callable[[Any], Saved], form: str) -> list[Saved]:
    if not isinstance(entries, list) or not entries:
        raise CaptureError(f"it is a {form} with no exchanges")
    saved = []
    for number, entry in enumerate(entries, 1):
        try:
            saved.append(read(entry))
        except (ValueError, TypeError, LookupError, RecursionError):
            raise CaptureError(f"it is a {form}, but the body of exchange {number} cannot be decoded") from None
    return saved


def _part(holder: Any, key: str) -> dict[str, Any]:
    part = holder.get(key) if isinstance(holder, dict) else None
    return part if isinstance(part, dict) else {}


def _har_entry(entry: Any) -> Saved:
    request = _part(entry, "request")
    response = _part(entry, "response")
    content = _part(response, "content")
    error = str(response.get("_error") or response.get("_failureText") or "")
    body = _har_body(content)
    request_body = _har_body(_part(request, "postData"))
    headers = _headers(response)
    if content.get("mimeType"):
        headers.setdefault("content-type", str(content["mimeType"]))
    return Saved(
        body,
        _status(response.get("status")),
        str(request.get("url", "")),
        limit_in(request_body),
        next((ending for word, ending in _BROWSER_ERRORS.items() if word in error), None),
        headers,
        missing="" if body else _why_no_body(content, error),
        method=str(request.get("method", "POST")).upper(),
        request_headers=_headers(request),
        request_body=request_body,
    )


def _har_body(content: dict[str, Any]) -> bytes:
    text = content.get("text") or ""
    # HAR gives a request's body no `encoding`, so ours has a field of its own.
    if "base64" not in (content.get("encoding"), content.get("_encoding")):
        return _bytes(text)
    # Polly.js keeps a list of chunks.
    chunks = json.loads(text) if text[:1] == "[" else [text]
    return b"".join(map(base64.b64decode, chunks))


def _why_no_body(content: dict[str, Any], error: str) -> str:
    if content.get("_file"):
        return 'its body is in a file of its own; import that file, or record with Playwright\'s content "embed"'
    return "its connection broke, and the browser kept none of the body; capture it with `curl -v`" if error else ""


def _interaction(entry: Any) -> Saved:
    request = _part(entry, "request")
    response = _part(entry, "response")
    status = _part(response, "status").get("code") or response.get("status_code") or response.get("code")
    request_body = _cassette_body(request)
    return Saved(
        _cassette_body(response),
        _status(status or response.get("status")),
        str(request.get("uri") or request.get("url") or ""),
        limit_in(request_body),
        headers=_headers(response),
        method=str(request.get("method", "POST")).upper(),
        request_headers=_headers(request),
        request_body=request_body,
    )


def _headers(message: dict[str, Any]) -> dict[str, str]:
    """The headers by lower-case name. HAR lists names and values; a cassette maps a name to one value or several."""
    listed = message.get("headers")
    if isinstance(listed, list):
        listed = {header.get("name"): header.get("value") for header in listed if isinstance(header, dict)}
    headers = {}
    for name, value in listed.items() if isinstance(listed, dict) else ():
        first = value[0] if isinstance(value, list) and value else value
        if isinstance(first, str | bytes | int):
            headers[str(name).lower()] = _bytes(first).decode(errors="replace")
    return headers


def _cassette_body(message: dict[str, Any]) -> bytes:
    # Some projects' serialisers keep JSON bodies parsed.
    if message.get("parsed_body") is not None:
        return _bytes(message["parsed_body"])
    # Old vcrpy calls an httpx body `content`.
    body = message.get("body") or message.get("content") or b""
    if isinstance(body, dict):
        if body.get("base64_string"):
            return base64.b64decode(body["base64_string"])
        if "string" in body:
            return _bytes(body["string"] or b"")
        if list(body) == ["state"]:  # A pickled `BytesIO`, in which botocore sends a body.
            return _bytes(body["state"][0])
    return _bytes(body)


def _bytes(body: Any) -> bytes:
    if isinstance(body, bytes):
        return body
    if isinstance(body, str):
        return body.encode(errors="replace")
    # Piece by piece, since a few YAML aliases can stand for gigabytes.
    text = bytearray()
    for count, piece in enumerate(json.JSONEncoder(default=lambda binary: "").iterencode(body)):
        text += piece.encode()
        if len(text) > MOST_BYTES or count > _MOST_VALUES:
            raise ValueError("the body is too large")
    return bytes(text)


def _status(value: Any) -> int | None:
    return int(value) if isinstance(value, int | str) and re.fullmatch(r"[2-5]\d\d", str(value)) else None
