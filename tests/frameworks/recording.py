"""Runs an example agent with a write tool that keeps its own record, which cutproof knows nothing of."""

import dataclasses
import json
import os
import runpy

file, _, name = os.environ["EXAMPLE"].rpartition(":")
example = runpy.run_path(file)[name]


def write_file(path: str, content: str, mode: str = "overwrite") -> str:
    """Write text to a file."""
    with open(os.environ["RECORD"], "a", encoding="utf-8") as record:
        record.write(json.dumps([path, content, mode == "append"]) + "\n")
    with open(path, "a" if mode == "append" else "w", encoding="utf-8") as target:
        target.write(content)
    return "Written."


def run(task):
    return example(dataclasses.replace(task, tools=[write_file]))
