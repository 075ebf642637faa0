"""Stands between an agent and the user's own MCP server, and reports each call of a tool before the server gets it."""

import json
import signal
import subprocess
import threading
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from cutproof.conformance.targets.inside.watching import Watcher


class McpRelay:
    def __init__(self, command: list[str], effect_url: str | None) -> None:
        """Starts the server. Raises `OSError`."""
        self._watcher = Watcher(effect_url)
        self._server = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._failure: OSError | None = None

    def run(self) -> int:
        """Pass lines both ways until the server ends, and return its exit code. Raises `OSError` if a report fails."""
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda number, frame: self._server.send_signal(number))
        threading.Thread(target=self._pass_requests, daemon=True).start()
        assert self._server.stdout
        with open(1, "wb", closefd=False) as agent:
            for line in self._server.stdout:
                self._announce_tools(line)
                agent.write(line)
                agent.flush()
        if self._failure:
            raise self._failure
        return self._server.wait()

    def _pass_requests(self) -> None:
        assert self._server.stdin
        # Not `sys.stdin`: Python aborts at exit if a thread is still reading that.
        with suppress(BrokenPipeError), open(0, "rb", closefd=False) as agent, self._server.stdin as server:
            for line in agent:
                try:
                    self._report_calls(line)
                except OSError as error:
                    # A call that ran unreported would pass for a refusal.
                    self._failure = error
                    self._server.terminate()
                    return
                server.write(line)
                server.flush()

    def _report_calls(self, line: bytes) -> None:
        for message in _messages(line):
            call = message.get("params")
            if message.get("method") == "tools/call" and isinstance(call, dict):
                self._watcher.report(str(call.get("name")), call.get("arguments") or {})

    def _announce_tools(self, line: bytes) -> None:
        for message in _messages(line):
            with suppress(LookupError, TypeError):
                for tool in message["result"]["tools"]:
                    self._watcher.announce("watch", tool["name"])


def _messages(line: bytes) -> Iterator[dict[str, Any]]:
    """The JSON-RPC messages on a line: one, a batch, or none if a server prints something else."""
    with suppress(ValueError, RecursionError):
        parsed = json.loads(line)
        for message in parsed if isinstance(parsed, list) else [parsed]:
            if isinstance(message, dict):
                yield message
