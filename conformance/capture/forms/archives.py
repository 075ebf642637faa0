"""Reads files of many exchanges: HAR, and the cassettes of vcrpy, Ruby's VCR and their relatives."""

import base64
import json
import re
from collections.abc import Callable
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode

from cutproof.conformance.capture.forms.saved import MOST_BYTES, CaptureError, Saved, limit_in
from cutproof.scenarios.format import Drop

_YAML_CASSETTE = re.compile(r"^(?:http_)?interactions:", re.MULTILINE)
_JSON_ARCHIVE = re.compile(r'\s*\{\s*"(?:log|(?:http_)?interactions|version|recorded_with)"\s*:')
_BROWSER_ERRORS: dict[str, Drop] = {"RESET": "reset", "TIMED_OUT": "stall", "ERR_": "close"}
_MOST_VALUES = 1_000_000


class _Constructor(SafeConstructor):
    """Cassettes tag values with Python's and Ruby's classes. They are read as plain data, and nothing is built."""


def _untagged(constructor: SafeConstructor, node: Node) -> Any:
    if isinstance(node, ScalarNode):
        return base64.b64decode(node.value) if str(node.tag).endswith(("binary", "bytes")) else node.value
    if isinstance(node, MappingNode):
        return constructor.construct_mapping(node, deep=True)
    return constructor.construct_sequence(node, deep=True)


_Constructor.add_constructor(None, _untagged)
_Constructor.add_constructor("tag:yaml.org,2002:timestamp", _untagged)
_Constructor.add_constructor("tag:yaml.org,2002:value", _untagged)


def read_archive(text: str) -> list[Saved] | None:
    """None if the text is in neither form."""
    if _JSON_ARCHIVE.match(text):
        document = _json(text)
    elif _YAML_CASSETTE.search(text):
        document = _yaml(text)
    else:
        return None
    if "log" in document:
        return _each(_part(document, "log").get("entries"), _har_entry, "HAR file")
    key = next((key for key in ("interactions", "http_interactions") if key in document), None)
    return _each(document[key], _interaction, "VCR cassette") if key else None


def _json(text: str) -> dict[str, Any]:
    try:
        return dict(json.loads(text))
    except json.JSONDecodeError as error:
        raise CaptureError(f"it begins as a HAR file or a cassette, but line {error.lineno} is not JSON") from None
    except (ValueError, RecursionError):
        raise CaptureError("it begins as a HAR file or a cassette, but is too deep or large to read") from None


def _yaml(text: str) -> dict[str, Any]:
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _Constructor
    yaml.allow_duplicate_keys = True
    try:
        return dict(yaml.load(text))
    except (YAMLError, ValueError, TypeError, RecursionError) as error:
        mark = error.problem_mark if isinstance(error, MarkedYAMLError) else None
        where = f"line {mark.line + 1}" if mark else "part of it"
        raise CaptureError(f"it looks like a VCR cassette, but {where} is not valid YAML") from None


def _each(entries: Any, read: Callable[[Any], Saved], form: str) -> list[Saved]:
    if not isinstance(entries, list) or not entries:
        raise CaptureError(f"it is a {form} with no exchanges")
    saved = []
    for number, entry in enumerate(entries, 1):
        try:
            saved.append(read(entry))
        except (ValueError, TypeError, RecursionError):
            raise CaptureError(f"it is a {form}, but the body of exchange {number} cannot be decoded") from None
    return saved


def _part(holder: Any, key: str) -> dict[str, Any]:
    part = holder.get(key) if isinstance(holder, dict) else None
    return part if isinstance(part, dict) else {}


def _har_entry(entry: Any) -> Saved:
    request = _part(entry, "request")
    response = _part(entry, "response")
    content = _part(response, "content")
    text = content.get("text") or ""
    error = str(response.get("_error") or response.get("_failureText") or "")
    return Saved(
        base64.b64decode(text) if content.get("encoding") == "base64" else _bytes(text),
        _status(response.get("status")),
        str(request.get("url", "")),
        limit_in(_part(request, "postData").get("text")),
        next((ending for word, ending in _BROWSER_ERRORS.items() if word in error), None),
        missing="" if text else _why_no_body(content, error),
    )


def _why_no_body(content: dict[str, Any], error: str) -> str:
    if content.get("_file"):
        return 'its body is in a file of its own; import that file, or record with Playwright\'s content "embed"'
    return "its connection broke, and the browser kept none of the body; capture it with `curl -v`" if error else ""


def _interaction(entry: Any) -> Saved:
    request = _part(entry, "request")
    response = _part(entry, "response")
    status = _part(response, "status").get("code") or response.get("status_code") or response.get("code")
    headers = {str(name).lower(): value for name, value in _part(response, "headers").items()}
    encoding = headers.get("content-encoding")
    return Saved(
        _body(response),
        _status(status or response.get("status")),
        str(request.get("uri") or request.get("url") or ""),
        limit_in(_body(request)),
        encoding="br" if encoding in ("br", ["br"]) else "",
    )


def _body(message: dict[str, Any]) -> bytes:
    # Old vcrpy calls an httpx body `content`, and some projects' serialisers keep JSON bodies parsed.
    body = message.get("parsed_body") or message.get("body") or message.get("content") or b""
    if isinstance(body, dict) and body.get("base64_string"):
        return base64.b64decode(body["base64_string"])
    return _bytes(body["string"] or b"") if isinstance(body, dict) and "string" in body else _bytes(body)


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
