"""The parent of every target's process. When cutproof ends, even by a kill, the janitor ends them all and exits.

On Linux it adopts their orphans, so its descendants are exactly the processes that targets started.
It runs as a script, and so imports nothing of ours. `processes.py` is the other end of its sockets:

- Its standard input carries a byte for each process to start, with four descriptors: a line, and the three streams.
- On the line comes the request. The answer is the process's id or the error, and later the exit code.
- The end of a line ends that process's group, and the end of standard input ends everything.
"""

import marshal
import os
import selectors
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress

_PR_SET_CHILD_SUBREAPER = 36
_LONGEST_CLEANING_SECONDS = 5.0


class _Parent:
    def __init__(self) -> None:
        self._selector = selectors.DefaultSelector()
        self._running: dict[int, tuple[subprocess.Popen[bytes], socket.socket]] = {}
        self._groups: dict[socket.socket, int] = {}

    def serve(self) -> None:
        orders = socket.socket(fileno=0)
        # A child's exit writes a byte to `bell`, which wakes the selector through `ear`.
        bell, ear = socket.socketpair()
        bell.setblocking(False)
        signal.set_wakeup_fd(bell.fileno(), warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        for source in (orders, ear):
            self._selector.register(source, selectors.EVENT_READ, source)
        with bell, ear:
            while True:
                for key, _ in self._selector.select():
                    if key.data is ear:
                        ear.recv(4096)
                        self._reap()
                    elif key.data is not orders:
                        self._end_group(key.data)
                    else:
                        _, descriptors, _, _ = socket.recv_fds(orders, 1, 4)
                        if not descriptors:
                            signal.set_wakeup_fd(-1)
                            return
                        self._start(*descriptors)

    def _start(self, line_descriptor: int, stdin: int, stdout: int, stderr: int) -> None:
        line = socket.socket(fileno=line_descriptor)
        try:
            with line.makefile("rb") as request:
                command, environment, here, cwd = marshal.load(request)
            os.chdir(here)
            process = subprocess.Popen(
                command, stdin=stdin, stdout=stdout, stderr=stderr, env=environment, cwd=cwd, start_new_session=True
            )
        except EOFError:
            line.close()
        except OSError as error:
            _tell(line, f"error {error.errno} {os.fsencode(error.filename or '').hex()}")
            line.close()
        else:
            self._running[process.pid] = process, line
            self._groups[line] = process.pid
            self._selector.register(line, selectors.EVENT_READ, line)
            _tell(line, f"started {process.pid}")
        finally:
            for descriptor in (stdin, stdout, stderr):
                os.close(descriptor)

    def _end_group(self, line: socket.socket) -> None:
        self._selector.unregister(line)
        with suppress(OSError):
            os.killpg(self._groups.pop(line), signal.SIGKILL)

    def _reap(self) -> bool:
        """Report each child that has exited, and return whether any is left."""
        while True:
            try:
                pid, status = os.waitpid(-1, os.WNOHANG)
            except ChildProcessError:
                return False
            if not pid:
                return True
            if pid in self._running:
                process, line = self._running.pop(pid)
                process.returncode = os.waitstatus_to_exitcode(status)
                _tell(line, f"exited {process.returncode}")

    def end_everything(self) -> None:
        for line in list(self._groups):
            self._end_group(line)
        # Each round's orphans become the next round's children. A child's id cannot be reused before it is reaped.
        deadline = time.monotonic() + _LONGEST_CLEANING_SECONDS
        while self._reap() and time.monotonic() < deadline:
            for child in _children():
                with suppress(OSError):
                    os.kill(child, signal.SIGKILL)
            time.sleep(0.002)


def _tell(line: socket.socket, message: str) -> None:
    with suppress(OSError):
        line.sendall(f"{message}\n".encode())


def _children() -> list[int]:
    """The ids of this process's children. The list is empty outside Linux."""
    found = []
    for name in filter(str.isdecimal, os.listdir("/proc") if sys.platform == "linux" else []):
        with suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as stat:
            # The parent's id is the second field after the program's name, which is in brackets.
            fields = stat.read().rpartition(b")")[2].split()
            if int(fields[1]) == os.getpid():
                found.append(int(name))
    return found


def _adopt_orphans() -> None:
    # A Python that was built without ctypes still ends each process group.
    with suppress(ImportError):
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))


def main(folder: str) -> None:
    if sys.platform == "linux":
        _adopt_orphans()
    parent = _Parent()
    try:
        parent.serve()
    finally:
        parent.end_everything()
        # Imported late, since the first target waits for this script to start.
        import shutil

        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
