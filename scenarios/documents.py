"""Reads a user's YAML file into a model, and names every slip in it by file and line."""

import difflib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

M = TypeVar("M", bound=BaseModel)
Location = Sequence[str | int]


class DocumentError(ValueError):
    """A file that cannot be used. The message has a line for each slip."""


def nearest(word: str, choices: Iterable[str]) -> str:
    close = difflib.get_close_matches(word, list(choices), n=1, cutoff=0.5)
    return f"; did you mean {close[0]!r}?" if close else ""


def load_document(path: Path, model: type[M]) -> M:
    # The parser is slow to import, and most commands read no file of the user's.
    from cutproof.scenarios.yaml_text import MOST_BYTES, YamlSlip, line_of, parse_yaml

    try:
        with path.open("rb") as file:
            root, content = parse_yaml(file.read(MOST_BYTES + 1), getattr(model, "as_typed", ()))
    except OSError as error:
        raise DocumentError(f"{path}: {error.strerror}") from None
    except YamlSlip as slip:
        raise DocumentError(f"{path}:{slip}") from None
    if not isinstance(content, dict):
        raise DocumentError(f"{path}:1: expected keys and values, such as `{_first_required(model)}:`")
    try:
        return model.model_validate(content)
    except ValidationError as error:
        slips = sorted({(line_of(root, where), text) for where, text in describe(error, model)})
        raise DocumentError("\n".join(f"{path}:{line}: {text}" for line, text in slips)) from None


def describe(error: ValidationError, model: type[BaseModel]) -> list[tuple[Location, str]]:
    slips: dict[Location, str] = {}
    for detail in error.errors():
        where = (*detail["loc"], *detail.get("ctx", {}).get("where", ()))
        # A union reports once for each of its members, under a label that is no key of the file.
        where = tuple(step for step in where if not (isinstance(step, str) and "[" in step))
        name = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in where).lstrip(".")
        explanation = _explain(detail, model)
        slips.setdefault(where, f"{name}: {explanation}" if name else explanation)
    return list(slips.items())


def _explain(detail: ErrorDetails, model: type[BaseModel]) -> str:
    if detail["loc"] == ("format",) and type(detail["input"]) is not int:
        return "expected the number 1, without quotes"
    if detail["loc"] == ("format",):
        return f"format {detail['input']!r} is not one that this release reads; it reads format 1"
    if detail["type"] == "extra_forbidden":
        keys = _keys_at(model, detail["loc"][:-1])
        return "unknown key" + (nearest(str(detail["loc"][-1]), keys) or f"; the keys here are {', '.join(keys)}")
    if detail["input"] is None:
        return "has no value; give one or remove the key"
    if detail["type"] == "literal_error":
        choices = detail["ctx"]["expected"].split("'")[1::2]
        return f"{detail['input']!r} is not one of {', '.join(choices)}{nearest(str(detail['input']), choices)}"
    if detail["type"] == "string_type" and isinstance(detail["input"], int | float | dict):
        return "should be text; put the value in quotes"
    return {"missing": "is required", "model_type": "should be keys and values"}.get(detail["type"], detail["msg"])


def _first_required(model: type[BaseModel]) -> str:
    return next(name for name, field in model.model_fields.items() if field.is_required())


def _model_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next((found for inner in get_args(annotation) if (found := _model_in(inner))), None)


def _keys_at(model: type[BaseModel], where: Location) -> list[str]:
    for step in where:
        if isinstance(step, str) and step in model.model_fields:
            model = _model_in(model.model_fields[step].annotation) or model
    return [field.alias or name for name, field in model.model_fields.items() if not field.exclude]
