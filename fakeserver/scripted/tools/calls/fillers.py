"""Values for the required parameters that a scenario says nothing about."""

import re
from typing import Any

from cutproof.fakeserver.scripted.tools import examples, schemas
from cutproof.fakeserver.values import Tool

_OVERWRITES = ("create", "overwrite", "write", "rewrite", "replace", "w")


def fillers_for(tool: Tool, given: set[str], workdir: str | None) -> dict[str, Any]:
    if not (missing := [name for name in schemas.required(tool.schema) if name not in given]):
        return {}
    known = schemas.parameters(tool.schema)
    values = {}
    for name in missing:
        schema = known.get(name, {})
        values[name] = examples.minimal(schema, tool.schema)
        if overwrite := next((word for word in _OVERWRITES if word in schemas.choices(schema)), None):
            values[name] = overwrite
        elif name == "mode" and values[name] == "ok":
            values[name] = "overwrite"
        elif workdir and values[name] == "ok" and re.search("cwd|dir", name.lower()):
            values[name] = workdir
    return values
