"""The plumbing that the bundled loops share."""

import inspect
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

import httpx2
from pydantic import TypeAdapter


def chat_tools(functions: Iterable[Callable[..., Any]]) -> list[dict[str, Any]]:
    """Chat Completions tool definitions, from signatures and docstrings."""
    return [{"type": "function", "function": _describe(function)} for function in functions]


@cache
def http_client() -> httpx2.Client:
    """The one client of this process. Building a client costs more than a whole case."""
    return httpx2.Client(timeout=60, trust_env=False, headers={"authorization": "Bearer dummy"})


def _describe(function: Callable[..., Any]) -> dict[str, Any]:
    parameters = inspect.signature(function, eval_str=True).parameters.values()
    schema = {
        "type": "object",
        "properties": {p.name: _schema(Any if p.annotation is p.empty else p.annotation) for p in parameters},
        "required": [p.name for p in parameters if p.default is p.empty],
    }
    return {"name": function.__name__, "description": inspect.getdoc(function) or "", "parameters": schema}


@cache
def _schema(annotation: Any) -> dict[str, Any]:
    return TypeAdapter(annotation).json_schema()
