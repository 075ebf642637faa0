"""Saves a transcript as JSON and loads it, so that it can be judged again later or elsewhere."""

import json
from base64 import urlsafe_b64encode
from dataclasses import fields, is_dataclass
from functools import cache
from typing import Any

from pydantic import BaseModel, ConfigDict, TypeAdapter

from cutproof.conformance.observed.transcript import Transcript
from cutproof.conformance.redaction import redacted


def to_json(transcript: Transcript) -> str:
    """With its control, and with no keys."""
    return json.dumps(_plain(transcript, transcript.secrets))


def from_json(text: str) -> Transcript:
    # Unlike pydantic's parser, `json` takes the halves of surrogate pairs that a loop may send after a cut.
    (transcript,) = _loader().validate_python([json.loads(text)])
    return transcript


@cache
def _loader() -> TypeAdapter[list[Transcript]]:
    # Pydantic takes a config for a list of dataclasses, but not for a dataclass.
    return TypeAdapter(list[Transcript], config=ConfigDict(val_json_bytes="base64"))


def _plain(value: Any, secrets: tuple[str, ...]) -> Any:
    if is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in fields(value) if field.name != "secrets"}
    match value:
        case str():
            return redacted(value, secrets)
        case bytes():
            text = redacted(value.decode(errors="surrogateescape"), secrets)
            return urlsafe_b64encode(text.encode(errors="surrogateescape")).decode()
        case dict() | BaseModel():
            return {_plain(key, secrets): _plain(item, secrets) for key, item in dict(value).items()}
        case list() | tuple():
            return [_plain(item, secrets) for item in value]
        case set() | frozenset():
            return _plain(sorted(value), secrets)
    return value
