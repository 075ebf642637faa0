"""Tells which form a file has, and gives the responses in it."""

import json
import re

from cutproof.conformance.capture.forms.archives import exchanges_in, parse_archive
from cutproof.conformance.capture.forms.curl import read_curl
from cutproof.conformance.capture.forms.saved import CaptureError, Saved, decompressed

_AS_HAR = "export it as HAR"
# How each kind of file begins, what it is, and what to do about it.
_UNREADABLE = {
    rb"\xd4\xc3\xb2\xa1|\xa1\xb2\xc3\xd4|\n\r\r\n": ("a packet capture", "save the response body from it"),
    rb"\d+:\d+:(?:type|version|websocket|response);": ("a mitmproxy flow file", _AS_HAR),
    rb"PK\x03\x04": ("a zip archive, such as Fiddler's or Playwright's", f"unpack it, or {_AS_HAR}"),
    rb"\x80[\x02-\x05]": ("a Python pickle", "save model_dump_json() instead"),
    rb"\s*(?:== Info:|=> Send header)": ("the output of `curl --trace`", "use `curl -v` or `curl -i`"),
    rb"\s*(?:[A-Z]\w+\(\w+=|\{'\w+': |\w+=(?:'|\[|None))": ("a printed Python object", "save its model_dump_json()"),
    rb"(?i:\s*<(?:!doctype html|html))": ("an HTML page", "give the response body as it came"),
}


def text_of(content: bytes) -> str:
    """The file's text, without the code fence that a copy from an issue or a chat has. Lines keep their numbers."""
    text = content.decode(json.detect_encoding(content), errors="replace")
    opening, _, rest = text.strip().partition("\n")
    return "\n" + rest.removesuffix("```") if opening.startswith("```") and rest.endswith("\n```") else text


def responses_in(content: bytes) -> list[Saved]:
    content = decompressed(content)
    # A Bedrock stream, or a gzipped body after curl's head, would be spoilt by decoding.
    is_binary = b"-type\x07" in content or b"\n\x1f\x8b" in content
    for sign, (form, advice) in _UNREADABLE.items():
        if re.match(sign, content):
            raise CaptureError(f"it is {form}, which cannot be read; {advice}")
    if not is_binary:
        text = text_of(content)
        exchanges = exchanges_in(parse_archive(text))
        if exchanges:
            return exchanges
        content = text.encode()
    return read_curl(content) or [Saved(content)]
