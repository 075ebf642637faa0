"""What keeps a rerun from reaching a provider, changing a cassette, counting as a test or going on for ever."""

import ctypes
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import thread as thread_pools
from contextlib import ExitStack, contextmanager
from multiprocessing.process import BaseProcess
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from urllib.parse import urlsplit

import anyio
import pytest

from cutproof.in_pytest.places import package_of

_REPORTING_HOOKS = ("pytest_runtest_logreport", "pytest_exception_interact", "pytest_warning_recorded")
_BACK_OFF = ("openai", "anthropic", "groq", "botocore")
_PROBES = ("uname", "file", "git", "ldconfig", "sysctl", "lscpu", "ver")
"""Libraries run these to learn about the machine. None asks a model."""


class Stopped(BaseException):
    """Ends a rerun that has hung or that asks for ever. No `except Exception` of the application's catches it."""


def hear_subprocesses(patch: pytest.MonkeyPatch, started: Callable[[], None]) -> None:
    def hear(owner: object, name: str) -> None:
        original = getattr(owner, name)

        def start(*arguments: Any, **options: Any) -> Any:
            command = arguments[1] if len(arguments) > 1 else None
            program = command[0] if isinstance(command, list | tuple) and command else command
            if Path(str(program)).name not in _PROBES:
                started()
            return original(*arguments, **options)

        patch.setattr(owner, name, start)

    hear(subprocess.Popen, "__init__")
    hear(BaseProcess, "start")
    hear(os, "system")


def keep_off_the_record(stack: ExitStack, config: pytest.Config) -> None:
    """Reports, as those of subtests, cassettes, snapshots and coverage stay as the tests' own runs left them."""
    patch = stack.enter_context(pytest.MonkeyPatch.context())
    if "coverage" in sys.modules and (coverage := sys.modules["coverage"].Coverage.current()):
        coverage.stop()
        stack.callback(coverage.start)
    call_hook = config.pluginmanager._inner_hookexec

    def call_unless_reporting(name: str, *rest: Any) -> Any:
        return [] if name in _REPORTING_HOOKS else call_hook(name, *rest)

    patch.setattr(config.pluginmanager, "_inner_hookexec", call_unless_reporting)
    if snapshots := getattr(sys.modules.get("inline_snapshot._global_state"), "state", None):
        patch.setattr(snapshots(), "active", False)
    if syrupy := getattr(config, "_syrupy", None):
        patch.setattr(syrupy, "register_request", lambda assertion: None)
    if vcr := sys.modules.get("vcr.cassette"):
        patch.setattr(vcr.Cassette, "_save", lambda cassette, force=False: None)
    if recording := sys.modules.get("pytest_recording._vcr"):
        # Its mode `rewrite` begins by deleting the cassette.
        patch.setattr(recording, "os", SimpleNamespace(**vars(os) | {"remove": lambda path: None}), raising=False)


def refuse_connections(patch: pytest.MonkeyPatch, origins: Collection[str]) -> None:
    """A request that no driver takes, such as a GET or an upload, must not reach the provider either."""
    urls = [urlsplit(origin) for origin in origins]
    providers = {(url.hostname, url.port or (443 if url.scheme == "https" else 80)) for url in urls}
    look_up, connect = socket.getaddrinfo, socket.socket.connect

    def check(host: Any, port: Any) -> None:
        if (host.decode() if isinstance(host, bytes) else host, port) in providers:
            raise ConnectionRefusedError(f"cutproof lets no rerun connect to {host}:{port}")

    def checked_look_up(host: Any, port: Any, *rest: Any, **options: Any) -> Any:
        check(host, port)
        return look_up(host, port, *rest, **options)

    def checked_connect(own: socket.socket, address: Any) -> None:
        if isinstance(address, tuple):
            check(*address[:2])
        connect(own, address)

    patch.setattr(socket, "getaddrinfo", checked_look_up)
    patch.setattr(socket.socket, "connect", checked_connect)


def skip_backoffs(patch: pytest.MonkeyPatch) -> None:
    """An SDK waits half a second before it asks again after a drop, which is longer than most tests take."""
    sleep, sleep_async = time.sleep, anyio.sleep

    def needed(seconds: float) -> float:
        return 0 if package_of(sys._getframe(2)) in _BACK_OFF else seconds

    async def wait_async(delay: float) -> None:
        await sleep_async(needed(delay))

    patch.setattr(time, "sleep", lambda seconds: sleep(needed(seconds)))
    patch.setattr(anyio, "sleep", wait_async)


@contextmanager
def time_limit(seconds: float, is_over: Callable[[], bool]) -> Iterator[None]:
    """After that long, and then each second, ask `is_over`. If so, stop this thread and those that it has started."""
    if not hasattr(signal, "setitimer") or threading.current_thread() is not threading.main_thread():
        yield
        return
    started: list[threading.Thread] = []
    start = threading.Thread.start

    def start_as_daemon(thread: threading.Thread) -> None:
        # One that hangs must not keep the process from ending.
        thread.daemon = True
        started.append(thread)
        start(thread)

    def stop(number: int, frame: object) -> None:
        if not is_over():
            return
        for thread in filter(threading.Thread.is_alive, started):
            vars(thread_pools)["_threads_queues"].pop(thread, None)
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread.ident or 0), ctypes.py_object(SystemExit))
        raise Stopped

    before = signal.signal(signal.SIGALRM, stop)
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(threading.Thread, "start", start_as_daemon)
            signal.setitimer(signal.ITIMER_REAL, seconds, 1)
            yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
