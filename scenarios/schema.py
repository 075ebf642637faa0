"""The JSON Schema of scenario files."""

import ast
import inspect
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from cutproof.scenarios import format


def json_schema() -> dict[str, Any]:
    schema = format.Scenario.model_json_schema()
    models = {**schema["$defs"], "Scenario": schema}
    for model, field, text in _field_docstrings():
        key = getattr(format, model).model_fields[field].alias or field
        if key in (properties := models[model]["properties"]):
            properties[key] = dict(sorted({**properties[key], "description": text}.items()))
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def _field_docstrings() -> Iterator[tuple[str, str, str]]:
    """Each field's model, name and docstring. pydantic could read them, but at import, which slows every command."""
    for node in ast.parse(inspect.getsource(format)).body:
        if isinstance(node, ast.ClassDef):
            for pair in pairwise(node.body):
                match pair:
                    case ast.AnnAssign(target=ast.Name(field)), ast.Expr(ast.Constant(str(text))):
                        yield node.name, field, inspect.cleandoc(text)
