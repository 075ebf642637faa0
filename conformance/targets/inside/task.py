"""What a Python agent is given."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from cutproof.conformance.targets.inside.stock_tools import STOCK_TOOL_NAMES, stock_tools
from cutproof.conformance.targets.inside.watching import F, Watcher


@dataclass(frozen=True)
class Task:
    prompt: str
    base_url: str
    """The fake provider, without `/v1`."""
    workdir: str
    tools: list[Callable[..., Any]]
    """Stock tools: `write_file`, `run_shell`, `ring_bell` and `record_order`."""
    _watcher: Watcher = field(repr=False)
    follow_up: str | None = None
    """The user's second message. Send it to the same conversation, however the first run ended."""

    def __getattribute__(self, name: str) -> Any:
        # An agent that never takes the stock tools can only offer a `write_file` of its own, which needs consent.
        if name == "tools":
            for tool in STOCK_TOOL_NAMES:
                self._watcher.announce("watch", tool)
        return super().__getattribute__(name)

    def watch(self, function: F) -> F:
        """Wrap one of your own tools, so that its runs are recorded."""
        return self._watcher.watch(function)

    def stub(self, function: F, *, returns: Any = None) -> F:
        """A stand-in for one of your own tools, which the fake may call. It records each call and never runs the body.

        It returns `returns`, or else a plain value of the annotated type.
        """
        return self._watcher.stub(function, returns)


class _Bench:
    """The watcher and the stock tools. A worker has one set, since an agent may keep the tools of its first task."""

    def __init__(self, effect_url: str) -> None:
        self.workdir = ""
        self.watcher = Watcher(effect_url)
        self.tools = [self.watcher.watch(tool, announce=False) for tool in stock_tools(lambda: self.workdir)]


@cache
def _bench(effect_url: str, run_folder: str) -> _Bench:
    """A later run in this process may get the same port, and must be told of the tools again."""
    return _Bench(effect_url)


def call_agent(agent: Callable[[Task], Any], job: dict[str, Any]) -> Any:
    bench = _bench(job["effect_url"], os.path.dirname(job["workdir"]))
    bench.workdir = job["workdir"]
    return agent(
        Task(job["prompt"], job["base_url"], job["workdir"], list(bench.tools), bench.watcher, job.get("follow_up"))
    )
