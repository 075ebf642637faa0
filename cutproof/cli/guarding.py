"""The two ways in which `cutproof guard` runs, once its flags have been read."""

import os
import socket
import sys
from contextlib import suppress
from functools import cache, partial
from typing import NoReturn
from urllib.parse import urlsplit

import typer

from cutproof.cli.errors import stop, stopping_on
from cutproof.conformance.reports.rendering.escaping import visible
from cutproof.fakeserver.serving.server import listening_socket
from cutproof.guard import Limits, Policy
from cutproof.guard.proxy.app import GuardProxy
from cutproof.guard.proxy.base_urls import rerouted, through_the_guard
from cutproof.guard.proxy.codex import with_codex_rerouted
from cutproof.guard.proxy.logs import json_line
from cutproof.guard.proxy.program import exit_like, run_program
from cutproof.guard.proxy.room import Room
from cutproof.guard.proxy.serving import DrainingServer, serve
from cutproof.guard.proxy.summary import summary_facts, summary_text
from cutproof.guard.proxy.tally import Tally
from cutproof.guard.proxy.upstream import is_loopback, parse_upstream


class Summary:
    def __init__(self, policy: Policy, *, as_json: bool) -> None:
        self._policy = policy
        self._as_json = as_json

    def show(self, tally: Tally) -> None:
        if self._as_json:
            _say(json_line("info", "summary", summary_facts(tally, self._policy)))
        else:
            _say(summary_text(tally, self._policy))


def serve_until_stopped(
    upstream: str, address: tuple[str, int], policy: Policy, limits: Limits, *, workers: int, drain_seconds: float
) -> Tally:
    if workers > 1 and not hasattr(os, "fork"):
        stop("--workers needs a system that can fork; run one proxy for each port instead")
    tally = Tally(workers)
    with stopping_on(ValueError):
        app = GuardProxy(upstream, policy, limits, tally, Room())
    host, port = address
    target = urlsplit(upstream)
    if target.port == port and is_loopback(target.hostname or ""):
        stop(f"the upstream is this proxy itself; give --port another value than {port}")
    listener = _listen(host, port)
    url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"

    def announce() -> None:
        print(f"{'Observing' if policy.observe else 'Guarding'} {upstream} on {url}")
        print(f"Policy: {visible(policy.describe())}", flush=True)

    serve({listener: app}, tally, workers=workers, drain_seconds=drain_seconds, ready=announce)
    return tally


def run_behind_the_guard(
    command: list[str], upstream: str | None, policy: Policy, limits: Limits, summary: Summary
) -> NoReturn:
    tally = Tally()
    room = Room()
    proxies = {}

    @cache
    def address_for(origin: str) -> str:
        app = GuardProxy(origin, policy, limits, tally, room)
        listener = _listen("127.0.0.1", 0)
        proxies[listener] = app
        return f"127.0.0.1:{listener.getsockname()[1]}"

    reroute = partial(rerouted, address_for=address_for)

    def warn(message: str) -> None:
        _say(f"cutproof guard: {message}")

    if upstream is not None:
        with stopping_on(ValueError):
            parse_upstream(upstream)
    environment = through_the_guard(os.environ, reroute, warn, upstream)
    command = with_codex_rerouted(command, os.environ, reroute, warn, upstream)
    try:
        code = run_program(command, environment, DrainingServer(proxies, drain_seconds=0))
    except (OSError, ValueError) as error:
        # A shell's codes: not found, and found but not runnable.
        missing = isinstance(error, FileNotFoundError | ValueError)
        reason = "command not found" if missing else getattr(error, "strerror", error)
        _say(f"error: cannot run {visible(command[0])}: {reason}")
        raise typer.Exit(127 if missing else 126) from None
    summary.show(tally)
    exit_like(code)


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = listening_socket(host, port)
        listener.listen(1024)
    except (OSError, TypeError, UnicodeError) as error:
        stop(f"cannot listen on {host} port {port}: {getattr(error, 'strerror', None) or error}")
    return listener


def _say(text: str) -> None:
    """Standard output may be a program's. A terminal that has gone must not change its exit code."""
    with suppress(OSError):
        if sys.stderr:
            print(text, file=sys.stderr, flush=True)
