"""Runs a program behind the guard so that the terminal, the signals and the exit code stay its own."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from threading import Thread
from typing import NoReturn

from cutproof.guard.proxy.serving import DrainingServer

_FORWARDED = ("SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGUSR1", "SIGUSR2", "SIGALRM", "SIGWINCH")


def run_program(command: list[str], environment: Mapping[str, str], server: DrainingServer) -> int:
    """The program's exit code, or the negative of the signal that ended it. Raises `OSError` if it cannot start."""
    if sys.platform == "win32":
        signal.signal(signal.SIGINT, lambda *_: None)  # The console sends it to the program too.
        with _in_the_background(server):
            return subprocess.call(command, env=environment)
    awaited = {signal.SIGCHLD, *(signal.Signals[name] for name in _FORWARDED)}
    signal.signal(signal.SIGCHLD, lambda *_: None)
    # The server's thread inherits this, which leaves every one of them to `_next_signal`.
    original_mask = signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
    # Python ignores these two, and a program would inherit that.
    defaults = (signal.SIGPIPE, signal.SIGXFSZ)
    pid = os.posix_spawnp(command[0], command, environment, setsigmask=original_mask, setsigdef=defaults)
    with _in_the_background(server):
        return _wait(pid, awaited)


def exit_like(code: int) -> NoReturn:
    """End as the program did. A shell stops a script if a program died of a signal, but not if it exited with 130."""
    if code < 0 and sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A core of this process would hold the program's keys.
        if -code != signal.SIGKILL:
            signal.signal(-code, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {-code})
        signal.raise_signal(-code)
    sys.exit(code)


@contextmanager
def _in_the_background(server: DrainingServer) -> Iterator[None]:
    thread = Thread(target=server.run_until_stopped, daemon=True)
    thread.start()
    try:
        yield
    finally:
        server.stop(at_once=True)
        thread.join()


def _wait(pid: int, awaited: set[signal.Signals]) -> int:
    while True:
        number, has_it = _next_signal(pid, awaited)
        if number != signal.SIGCHLD:
            if not has_it:
                os.kill(pid, number)
            continue
        changed, status = os.waitpid(pid, os.WNOHANG | os.WUNTRACED)
        if changed and not os.WIFSTOPPED(status):
            return os.waitstatus_to_exitcode(status)
        if changed and os.WSTOPSIG(status) == signal.SIGTSTP and _in_the_foreground():
            signal.raise_signal(signal.SIGTSTP)  # The program has suspended itself, and the shell watches only us.


def _next_signal(pid: int, awaited: set[signal.Signals]) -> tuple[int, bool]:
    """The next signal, and whether the program has had it too. Many programs quit on a second Ctrl-C."""
    if sys.platform == "darwin":
        number = signal.sigwait(awaited)
        return number, number in (signal.SIGINT, signal.SIGQUIT, signal.SIGWINCH) and _in_the_foreground()
    sent = signal.sigwaitinfo(awaited)
    # A terminal signals the whole process group, but tells only the leader of its session that it has hung up.
    from_terminal = sent.si_code > 0 and not (sent.si_signo == signal.SIGHUP and os.getsid(0) == os.getpid())
    return sent.si_signo, from_terminal or sent.si_pid == pid


def _in_the_foreground() -> bool:
    return any(os.isatty(stream) and _has_terminal(stream) for stream in range(3))


def _has_terminal(terminal: int) -> bool:
    try:
        return os.tcgetpgrp(terminal) == os.getpgrp()
    except OSError:
        return False
