"""Serves proxies on uvicorn, in this process or in several, and drains them."""

import asyncio
import os
import signal
import socket
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

import uvicorn
from starlette.types import Receive, Scope, Send

from cutproof.guard.log import log
from cutproof.guard.proxy.app import GuardProxy
from cutproof.guard.proxy.tally import Tally

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_RESTART_SECONDS = 0.5

Proxies = Mapping[socket.socket, GuardProxy]


class DrainingServer(uvicorn.Server):
    """A server that lets requests finish when it is stopped. Its owner handles the signals."""

    def __init__(self, proxies: Proxies, drain_seconds: float) -> None:
        self._listeners = list(proxies)
        self._by_port = {listener.getsockname()[1]: proxy for listener, proxy in proxies.items()}
        self._drain_seconds = drain_seconds
        self._deadline: float | None = None
        self.supervisor: int | None = None
        """The id of a parent process, without which this one stops."""
        config = uvicorn.Config(
            self._dispatch,
            interface="asgi3",
            lifespan="off",
            ws="none",
            log_config=None,
            log_level="error",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            date_header=False,
            # Longer than clients keep an idle connection, so that it is never closed under a new request.
            timeout_keep_alive=120,
        )
        super().__init__(config)

    def run_until_stopped(self) -> None:
        self.run(self._listeners)

    def stop(self, *, at_once: bool = False) -> None:
        """Take no more connections, and give the requests under way the time to drain."""
        if at_once or self._deadline is None:
            self._deadline = time.monotonic() + (0 if at_once else self._drain_seconds)
        self.should_exit = True

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield

    async def on_tick(self, counter: int) -> bool:
        if self.supervisor and os.getppid() != self.supervisor:
            self.stop()
        return await super().on_tick(counter)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        cutter = asyncio.create_task(self._cut_off_at_the_deadline())
        await super().shutdown(sockets)
        cutter.cancel()
        for proxy in self._by_port.values():
            await proxy.aclose()

    async def _cut_off_at_the_deadline(self) -> None:
        while self._deadline and time.monotonic() < self._deadline:
            await asyncio.sleep(0.05)
        unfinished = len(self.server_state.tasks)
        if unfinished:
            log.warning("the drain is over, and cuts off %d unfinished request(s)", unfinished)
        # To the proxy this is a client that has left. To the client it is a broken connection, and no clean end.
        for connection in list(self.server_state.connections):
            connection.transport.abort()

    async def _dispatch(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._by_port[scope["server"][1]](scope, receive, send)


def serve(proxies: Proxies, tally: Tally, *, workers: int, drain_seconds: float, ready: Callable[[], None]) -> None:
    """Run until SIGINT or SIGTERM. A second one ends the drain."""
    if workers > 1:
        _Supervisor(proxies, tally, drain_seconds).run(workers, ready)
        return
    server = DrainingServer(proxies, drain_seconds)
    for number in _STOP_SIGNALS:
        signal.signal(number, lambda *_: server.stop(at_once=server.should_exit))
    ready()
    server.run_until_stopped()


class _Supervisor:
    """Forks workers that share the listeners and the tally, and replaces one that dies."""

    def __init__(self, proxies: Proxies, tally: Tally, drain_seconds: float) -> None:
        self._proxies = proxies
        self._tally = tally
        self._drain_seconds = drain_seconds
        self._rows: dict[int, int] = {}
        """Each worker's row in the tally, by process id."""
        self._stopping = False

    def run(self, workers: int, ready: Callable[[], None]) -> None:
        # While they are blocked, no signal can reach a worker that has yet to set its handlers.
        awaited = {*_STOP_SIGNALS, signal.SIGCHLD}
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.pthread_sigmask(signal.SIG_BLOCK, {*awaited, signal.SIGUSR1})
        for row in range(workers):
            self._fork(row)
        ready()
        while self._rows:
            if signal.sigwait(awaited) == signal.SIGCHLD:
                self._reap()
            else:
                self._stop()

    def _stop(self) -> None:
        for listener in self._proxies:
            listener.close()
        for pid in self._rows:
            os.kill(pid, signal.SIGUSR1 if self._stopping else signal.SIGTERM)
        self._stopping = True

    def _reap(self) -> None:
        for pid in [pid for pid in self._rows if os.waitpid(pid, os.WNOHANG)[0]]:
            row = self._rows.pop(pid)
            if not (self._stopping or signal.sigpending() & set(_STOP_SIGNALS)):
                log.error("worker %d ended, and another takes its place", pid)
                time.sleep(_RESTART_SECONDS)
                self._fork(row)

    def _fork(self, row: int) -> None:
        supervisor = os.getpid()
        pid = os.fork()
        if pid:
            self._rows[pid] = row
            return
        try:
            self._work(row, supervisor)
        except Exception:
            log.exception("a worker failed")
        finally:
            os._exit(0)  # The rest of the stack is the supervisor's.

    def _work(self, row: int, supervisor: int) -> None:
        self._tally.write_as(row)
        server = DrainingServer(self._proxies, self._drain_seconds)
        server.supervisor = supervisor
        # A terminal signals the workers as well as the supervisor, so here a second signal means no more than one.
        for number in _STOP_SIGNALS:
            signal.signal(number, lambda *_: server.stop())
        signal.signal(signal.SIGUSR1, lambda *_: server.stop(at_once=True))
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        server.run_until_stopped()
