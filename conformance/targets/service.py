"""A server that a recipe starts once and keeps from case to case: an application's service, or a gateway."""

import socket
import tempfile
from collections.abc import Callable
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from urllib.parse import urlsplit

from cutproof.conformance.observed.transcript import Ending
from cutproof.conformance.targets.base import Job, Site
from cutproof.conformance.targets.processes import Process
from cutproof.conformance.targets.recipe import fill
from cutproof.fakeserver.serving.server import listening_socket

_NOT_FOUND = 404
"""A lower status shows that the server is up, even if it wants a login."""


class Service:
    def __init__(self, launch: Callable[[Job, str], Process], site: Site, ready: str | None = None) -> None:
        """`launch` is given the placeholders and a home. With no `ready` URL, it is ready once it listens."""
        self.process: Process | None = None
        self.port = 0
        self._launch = launch
        self._site = site
        self._ready = ready
        self._status: int | None = None

    @property
    def is_running(self) -> bool:
        return self.process is not None and self.process.exit_code is None

    def start(self, job: Job) -> Ending | None:
        """Start it on a free port and wait until it is ready. Returns the ending of the case if it never is."""
        self.close()
        with listening_socket() as reserved:
            self.port = reserved.getsockname()[1]
        # A case's own work folder goes when the case ends, and the service stays.
        home = tempfile.mkdtemp(prefix="home-", dir=self._site.folder)
        values = {"prompt": "", "workdir": home, "port": self.port}
        try:
            process = self.process = self._launch(job | values, home)
        except OSError as error:
            return Ending("not_started", error=f"{error.filename}: {error.strerror}")
        how = process.wait(self._site.timeout, self._site.must_stop, self._is_ready)
        if how == "done":
            return None
        cause = self._why_not_ready(process.exit_code)
        self.close()
        return Ending("not_started", log=process.take_output(), error=cause)

    def _is_ready(self) -> bool:
        self._status = None
        try:
            if not self._ready:
                socket.create_connection(("127.0.0.1", self.port), timeout=1).close()
                return True
            url = urlsplit(fill(self._ready, {"port": str(self.port)}))
            with closing(HTTPConnection(url.netloc, timeout=min(self._site.timeout, 5))) as connection:
                connection.request("GET", url._replace(scheme="", netloc="").geturl())
                self._status = connection.getresponse().status
        except (OSError, HTTPException, ValueError):
            return False
        return self._status < _NOT_FOUND

    def _why_not_ready(self, exit_code: int | None) -> str:
        subject = "the service" if self._ready else "it"
        if exit_code is not None:
            return f"{subject} exited with {exit_code} and never listened on port {self.port}; see its output"
        if self._status:
            return f"the service answers {self._ready} with status {self._status}; give `ready` a URL that gets 200"
        return (
            f"in {self._site.timeout:g} s {subject} never listened on port {self.port}; "
            "make it listen on {port}, or if it is only slow, raise --timeout"
        )

    def close(self) -> None:
        if self.process:
            self.process.end()
            self.process = None
