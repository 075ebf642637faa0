"""Starts a target's processes, captures their output, and sees that none is left behind."""

import os
import selectors
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

MOST_OUTPUT_BYTES = 1024 * 1024
MARKER = "CUTPROOF_RUN"
_DYING_SECONDS = 2.0
_POLL_SECONDS = 0.05


class Janitor:
    def __init__(self, folder: Path) -> None:
        self.marker = {MARKER: f"{os.getpid()}-{folder.name}"}
        script = Path(__file__).with_name("janitor.py")
        self._process = subprocess.Popen(
            [sys.executable, "-I", "-S", script, f"{MARKER}={self.marker[MARKER]}", folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            bufsize=0,
            env={name: value for name, value in os.environ.items() if name != MARKER},
            start_new_session=True,
        )

    def tell(self, line: str) -> None:
        assert self._process.stdin
        with suppress(OSError, ValueError):
            self._process.stdin.write(f"{line}\n".encode())

    def close(self) -> None:
        self._process.communicate()


class Capture:
    """The head and the tail of a stream."""

    def __init__(self) -> None:
        self._kept, self._dropped = bytearray(), 0

    def add(self, chunk: bytes) -> None:
        self._kept += chunk
        if (excess := len(self._kept) - MOST_OUTPUT_BYTES) > 0:
            del self._kept[MOST_OUTPUT_BYTES // 2 : MOST_OUTPUT_BYTES // 2 + excess]
            self._dropped += excess

    def take(self) -> str:
        kept, dropped = self._kept, self._dropped
        self._kept, self._dropped = bytearray(), 0
        if dropped:
            kept[MOST_OUTPUT_BYTES // 2 : MOST_OUTPUT_BYTES // 2] = b"\n[output shortened by %d bytes]\n" % dropped
        return kept.decode(errors="replace")


class Process:
    """A process group whose standard input is closed."""

    def __init__(
        self,
        command: Sequence[str],
        environment: dict[str, str],
        janitor: Janitor,
        cwd: str | None = None,
        pass_fds: Sequence[int] = (),
    ) -> None:
        self._janitor, self.stdout, self.stderr = janitor, Capture(), Capture()
        self._popen = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=environment | janitor.marker,
            cwd=cwd,
            pass_fds=pass_fds,
            start_new_session=True,
        )
        janitor.tell(f"+{self._popen.pid}")
        self._selector = selectors.DefaultSelector()
        for pipe, capture in ((self._popen.stdout, self.stdout), (self._popen.stderr, self.stderr)):
            assert pipe
            self.read_from(pipe.fileno(), capture.add)

    @property
    def exit_code(self) -> int | None:
        return self._popen.poll()

    def take_output(self) -> str:
        """What it has printed, on either stream, since this was last called."""
        return self.stdout.take() + self.stderr.take()

    def read_from(self, descriptor: int, take: Callable[[bytes], None]) -> None:
        self._selector.register(descriptor, selectors.EVENT_READ, take)

    def wait(
        self, seconds: float, must_stop: Callable[[], bool], done: Callable[[], bool] = bool
    ) -> Literal["done", "exited", "timeout", "stopped"]:
        deadline = time.monotonic() + seconds
        while not done():
            # A child that it left running may hold the pipes open, so their end is not waited for.
            if self.exit_code is not None:
                self._drain()
                return "done" if done() else "exited"
            if must_stop():
                return "stopped"
            if time.monotonic() > deadline:
                return "timeout"
            if self._selector.get_map():
                self._read(_POLL_SECONDS)
            else:
                with suppress(subprocess.TimeoutExpired):
                    self._popen.wait(_POLL_SECONDS)
        self._drain()
        return "done"

    def end(self) -> None:
        with suppress(OSError):
            os.killpg(self._popen.pid, signal.SIGKILL)
        # Ctrl-C inside Popen.poll can leave its lock held, and an unbounded wait would then never return.
        with suppress(subprocess.TimeoutExpired):
            self._popen.wait(_DYING_SECONDS)
        self._janitor.tell(f"-{self._popen.pid}")
        self._drain()
        self._selector.close()
        for pipe in (self._popen.stdout, self._popen.stderr):
            assert pipe
            pipe.close()

    def _read(self, seconds: float) -> bool:
        ready = self._selector.select(seconds)
        for key, _ in ready:
            with suppress(ConnectionError):
                if chunk := os.read(key.fd, 1 << 16):
                    key.data(chunk)
                    continue
            self._selector.unregister(key.fd)
        return bool(ready)

    def _drain(self) -> None:
        # Bounded, since something may still be writing.
        for _ in range(32):
            if not self._read(0):
                break
