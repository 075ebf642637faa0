"""Starts a target's processes, captures their output, and sees that none is left behind."""

import errno
import marshal
import os
import selectors
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Literal

MOST_OUTPUT_BYTES = 1024 * 1024
_MIDDLE = MOST_OUTPUT_BYTES // 2
_DYING_SECONDS = 2.0
_LONGEST_START_SECONDS = 60.0
_POLL_SECONDS = 0.2
"""How often a wait asks whether to stop. Output and exits are noticed at once."""


class Janitor:
    """Our end of `janitor.py`, which starts the processes of a run, and in the end removes them and `folder`."""

    def __init__(self, folder: Path) -> None:
        self._orders, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-I", "-S", Path(__file__).with_name("janitor.py"), folder],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                start_new_session=True,
            )

    def hand_over(self, descriptors: Sequence[int]) -> None:
        socket.send_fds(self._orders, [b"."], descriptors)

    def close(self) -> None:
        # A fork of this process may hold the socket too, so closing it is not enough.
        with self._orders, suppress(OSError):
            self._orders.shutdown(socket.SHUT_WR)
        self._process.wait()


class Output:
    """What a process printed on one stream. Past the limit, the middle is dropped."""

    def __init__(self) -> None:
        self._kept = bytearray()
        self._dropped = 0

    def add(self, chunk: bytes) -> None:
        self._kept += chunk
        excess = len(self._kept) - MOST_OUTPUT_BYTES
        if excess > 0:
            del self._kept[_MIDDLE : _MIDDLE + excess]
            self._dropped += excess

    def take(self) -> str:
        kept = self._kept
        dropped = self._dropped
        self._kept = bytearray()
        self._dropped = 0
        if dropped:
            kept[_MIDDLE:_MIDDLE] = b"\n[output shortened by %d bytes]\n" % dropped
        return kept.decode(errors="replace")


class Process:
    """A process group. Its standard input is empty unless a descriptor is given."""

    def __init__(
        self,
        command: Sequence[str],
        environment: dict[str, str],
        janitor: Janitor,
        cwd: str | None = None,
        stdin: int | None = None,
    ) -> None:
        """Raises `OSError`, and `UnicodeEncodeError` for text that the locale cannot pass on."""
        request = (
            [os.fsencode(word) for word in command],
            {os.fsencode(name): os.fsencode(value) for name, value in environment.items()},
            os.getcwdb(),
            os.fsencode(cwd) if cwd else None,
        )
        self.stdout = Output()
        self.stderr = Output()
        self._exit_code: int | None = None
        with ExitStack() as ours:
            self._selector = ours.enter_context(selectors.DefaultSelector())
            with ExitStack() as theirs:
                self._line, their_line = socket.socketpair()
                ours.enter_context(self._line)
                theirs.enter_context(their_line)
                if stdin is None:
                    stdin = theirs.enter_context(open(os.devnull, "r+b")).fileno()
                descriptors = [their_line.fileno(), stdin]
                for output in (self.stdout, self.stderr):
                    reading, writing = os.pipe()
                    ours.callback(os.close, reading)
                    theirs.callback(os.close, writing)
                    self.read_from(reading, output.add)
                    descriptors.append(writing)
                janitor.hand_over(descriptors)
                self._line.sendall(marshal.dumps(request))
                # macOS may lose a descriptor that is closed on its way, so ours stay open until the answer.
                self._pid = self._await_start(command[0])
            self._selector.register(self._line, selectors.EVENT_READ, None)
            self._opened = ours.pop_all()

    def _hear(self) -> list[str]:
        """The janitor's next message, or nothing if it is gone. Unbuffered, so that the selector sees the next."""
        with suppress(ConnectionError), self._line.makefile("rb", buffering=0) as line:
            return line.readline().decode().split()
        return []

    def _await_start(self, program: str) -> int:
        self._line.settimeout(_LONGEST_START_SECONDS)
        match self._hear():
            case ["started", pid]:
                return int(pid)
            case ["error", number, *name]:
                filename = os.fsdecode(bytes.fromhex(name[0])) if name else program
                raise OSError(int(number), os.strerror(int(number)), filename)
        raise OSError(errno.ESRCH, "the process that starts targets was ended", program)

    def _hear_exit(self) -> None:
        self._selector.unregister(self._line)
        message = self._hear()
        if message:
            self._exit_code = int(message[1])
        else:
            # The janitor is gone, so the process group has to be ended from here.
            with suppress(OSError):
                os.killpg(self._pid, signal.SIGKILL)
            self._exit_code = -signal.SIGKILL

    @property
    def exit_code(self) -> int | None:
        if self._exit_code is None:
            self._drain()
        return self._exit_code

    def take_output(self) -> str:
        """What it has printed, on either stream, since this was last called."""
        self._drain()
        return self.stdout.take() + self.stderr.take()

    def also_drain(self, other: "Process") -> None:
        """Read another process's output while waiting for this one, so that it never blocks on a full pipe."""
        self._selector.register(other._selector.fileno(), selectors.EVENT_READ, other)

    def read_from(self, descriptor: int, take: Callable[[bytes], None]) -> None:
        self._selector.register(descriptor, selectors.EVENT_READ, take)

    def wait(
        self, seconds: float, must_stop: Callable[[], bool], done: Callable[[], bool] = bool
    ) -> Literal["done", "exited", "timeout", "stopped"]:
        deadline = time.monotonic() + seconds
        while not done():
            # A child that it left running may hold the pipes open, so their end is not waited for.
            if self._exit_code is not None:
                self._drain()
                return "done" if done() else "exited"
            if must_stop():
                return "stopped"
            if time.monotonic() > deadline:
                return "timeout"
            self._read(_POLL_SECONDS)
        self._drain()
        return "done"

    def end(self) -> None:
        with self._opened:
            with suppress(OSError):
                self._line.shutdown(socket.SHUT_WR)
            self.wait(_DYING_SECONDS, must_stop=lambda: False)

    def _read(self, seconds: float) -> bool:
        ready = self._selector.select(seconds)
        for key, _ in ready:
            if key.fileobj is self._line:
                self._hear_exit()
                continue
            if isinstance(key.data, Process):
                key.data._read(0)
                continue
            with suppress(ConnectionError):
                chunk = os.read(key.fd, 1 << 16)
                if chunk:
                    key.data(chunk)
                    continue
            self._selector.unregister(key.fd)
        return bool(ready)

    def _drain(self) -> None:
        # Bounded, since something may still be writing. After `end` the selector is closed, and has no map.
        for _ in range(32):
            if not (self._selector.get_map() and self._read(0)):
                break
