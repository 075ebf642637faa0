"""Runs the example agent that choice.json names, with a write tool whose own record cutproof knows nothing of.

One warm worker serves every example, since importing a framework takes longer than checking it.
"""

import dataclasses
import json
import os
import runpy
from functools import lru_cache
from pathlib import Path
from unittest.mock import patch

FOLDER = Path(os.environ["FOLDER"])


def write_file(path: str, content: str, mode: str = "overwrite") -> str:
    """Write text to a file."""
    with open(FOLDER / "record", "a", encoding="utf-8") as record:
        record.write(json.dumps([path, content, mode == "append"]) + "\n")
    with open(path, "a" if mode == "append" else "w", encoding="utf-8") as target:
        target.write(content)
    return "Written."


@lru_cache(1)
def example(choice):
    file, function, env = json.loads(choice)
    with patch.dict(os.environ, env):
        return runpy.run_path(file)[function]


def run(task):
    return example((FOLDER / "choice.json").read_text())(dataclasses.replace(task, tools=[write_file]))
