"""Watches the work folder and takes in reported runs. Effects are seen here, never taken on the agent's word."""

import os
import stat
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from cutproof.conformance.observed.transcript import Effect
from cutproof.conformance.running.attribution import FileChange, ToolRun, attribute
from cutproof.fakeserver.journal import Exchange
from cutproof.fakeserver.scripted.tools.roles import same_tool
from cutproof.scenarios.format import DELEGATE

_MOST_FILE_BYTES = 64 * 1024 * 1024
_CLOCK_TICK_NS = 50_000_000
Signature = tuple[int, int, int]
"""When a file was last written, its size and its inode."""


class Observer:
    def __init__(self, workdir: str, files: dict[str, str]) -> None:
        self.effects: list[Effect] = []
        self.files: dict[str, bytes] = {}
        self.posted = False
        self.watched_runs: list[tuple[str, dict[str, Any]]] = []
        self._signatures: dict[str, Signature | None] = {}
        self._replies: list[Exchange] = []
        self._runs: list[ToolRun] = []
        for name, text in files.items():
            path = Path(workdir, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text.encode())
            self._track(str(path))

    def expect(self, exchange: Exchange) -> None:
        """Starts to watch the files of a reply that is about to be sent."""
        self._replies.append(exchange)
        for call in exchange.meant_calls:
            if call.path and call.path not in self._signatures:
                if not call.invalid:
                    # Not every write tool makes folders.
                    with suppress(OSError):
                        os.makedirs(os.path.dirname(call.path), exist_ok=True)
                self._track(call.path)

    def report(self, body: dict[str, Any], watched: bool) -> None:
        # A watched tool that calls another one is still one run, unless a sub-agent has asked for the other.
        """Takes the news that a tool was entered, from one of our wrappers (`watched`) or from the agent's own POST."""
        # A watched tool that calls another one is still one run, unless a sub-agent has asked for the other.
        outer = body.get("inside")
        if watched and outer and not self._has_delegated_to(str(outer)):
            return
        arguments = body.get("arguments", body.get("args", body))
        name = body.get("tool", body.get("name", ""))
        run = ToolRun(str(name), arguments if isinstance(arguments, dict) else {}, watched)
        self._runs.append(run)
        if watched:
            self.watched_runs.append((run.tool, run.arguments))
        else:
            self.posted = True

    def _has_delegated_to(self, tool: str) -> bool:
        for exchange in self._replies:
            for call in exchange.meant_calls:
                if call.role == DELEGATE and same_tool(call.tool, tool):
                    return True
        return False

    def look(self, asking: int | None = None) -> None:
        """Notes the effects since the last look. `asking` is the conversation whose tools have finished."""
        busy = self._busy_paths(asking)
        runs = [run for run in self._runs if busy.isdisjoint(map(str, run.arguments.values()))]
        self._runs = [run for run in self._runs if run not in runs]
        changes = []
        for path, known in self._signatures.items():
            if path not in busy and _signature(path) != known:
                before = self.files.get(path)
                self._track(path)
                changes.append(FileChange(path, before, self.files.get(path)))
        if changes or runs:
            self.effects += attribute(self._replies, changes, runs)

    def _busy_paths(self, asking: int | None) -> set[str]:
        """The files that another conversation's tools may be half-way through."""
        if asking is None:
            return set()
        latest = {exchange.conversation: exchange for exchange in self._replies}
        own: set[str] = set()
        others: set[str] = set()
        for conversation, exchange in latest.items():
            paths = own if conversation == asking else others
            paths.update(call.path for call in exchange.meant_calls if call.path)
        return others - own

    def _track(self, path: str) -> None:
        self.files.pop(path, None)
        found = _signature(path)
        if found:
            with suppress(OSError), open(path, "rb") as file:
                self.files[path] = file.read(_MOST_FILE_BYTES)
                # File times are coarse, so a quick rewrite with the same bytes would leave no trace.
                if time.time_ns() - found[0] < _CLOCK_TICK_NS:
                    os.utime(path, ns=(found[0], found[0] - 20 * _CLOCK_TICK_NS))
        self._signatures[path] = _signature(path)


def _signature(path: str) -> Signature | None:
    try:
        found = os.stat(path)
    except (OSError, ValueError):
        return None
    return (found.st_mtime_ns, found.st_size, found.st_ino) if stat.S_ISREG(found.st_mode) else None
