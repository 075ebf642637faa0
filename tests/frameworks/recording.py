"""Runs the example agent that choice.json names, with tools whose own record cutproof knows nothing of.

One warm worker serves every example, since importing a framework takes longer than checking it.
"""

import dataclasses
import json
import os
import runpy
from functools import lru_cache
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

from cutproof.guard import install

FOLDER = Path(os.environ["FOLDER"])


def write_file(path: str, content: str, mode: str = "overwrite") -> str:
    """Write text to a file."""
    note(path, content, mode == "append")
    with open(path, "a" if mode == "append" else "w", encoding="utf-8") as target:
        target.write(content)
    return "Written."


@lru_cache(1)
def example(choice):
    file, function, env = json.loads(choice)
    installation = install()
    if not env.get("INSTALL"):
        installation.uninstall()
    with patch.dict(os.environ, env):
        return runpy.run_path(file)[function]


def note(*run):
    with open(FOLDER / "record", "a", encoding="utf-8") as record:
        record.write(json.dumps(run, default=str) + "\n")


def issue_refund(order_id: str, reason: str, amount_cents: int | None = None) -> str:
    """Refund an order."""
    note("issue_refund", order_id, reason, amount_cents)
    return f"Refunded {amount_cents or 'all'} of order {order_id}."


def run_with_own_tool(task):
    """The refund really runs, in place of the example's stub or the stock tools."""
    choice = (FOLDER / "choice.json").read_text()
    file, _, env = json.loads(choice)
    if file.endswith("deepagents_agent.py"):
        return run_noting_virtual_writes(example(choice), task)
    tool = task.watch(issue_refund) if env.get("WATCH") else issue_refund

    def stub(function):
        return tool if function.__name__ == tool.__name__ else function

    return example(choice)(SimpleNamespace(prompt=task.prompt, tools=[tool], stub=stub))


def run_noting_virtual_writes(agent, task):
    from deepagents.backends import StateBackend

    def write(self, file_path, content, real=StateBackend.write):
        note("write_file", content)
        return real(self, file_path, content)

    with patch.object(StateBackend, "write", write):
        return agent(task)


def run(task):
    return example((FOLDER / "choice.json").read_text())(dataclasses.replace(task, tools=[write_file]))
