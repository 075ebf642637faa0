"""The fake provider on its own, for tests that make their own assertions."""

import os
import re
from typing import Any, Self

from cutproof.fakeserver.scripted.provider import Provider
from cutproof.fakeserver.serving.delivery import json_wire
from cutproof.fakeserver.serving.server import ServerThread
from cutproof.fakeserver.values import STALL_SECONDS, HttpRequest, Wire
from cutproof.scenarios.format import Scenario
from cutproof.scenarios.loader import CONTROL, find_scenario

ScenarioSource = str | os.PathLike[str] | Scenario | dict[str, Any]
_SECRET = re.compile(r"(.*[-_])?(api[-_]?key|authorization(_token)?|access_token)", re.IGNORECASE)


def _without_keys(value: Any) -> Any:
    """Headers are never kept, but a body can hold credentials too, such as those of a hosted MCP tool."""
    if isinstance(value, dict):
        return {
            k: "[removed]" if isinstance(v, str) and _SECRET.fullmatch(k) else _without_keys(v)
            for k, v in value.items()
        }
    return [_without_keys(item) for item in value] if isinstance(value, list) else value


class Playback:
    """One scenario, played to any client, with a journal."""

    def __init__(self, scenario: ScenarioSource = CONTROL) -> None:
        self.play(scenario)

    def play(self, scenario: ScenarioSource) -> Self:
        """Start afresh with a scenario: an id, a file, a `Scenario`, or the keys of one."""
        self._provider = Provider(Scenario(**scenario) if isinstance(scenario, dict) else find_scenario(scenario))
        return self

    @property
    def journal(self) -> list[dict[str, Any]]:
        """The latest 1000 requests, each with its body and the truth about its reply."""
        return [
            {**exchange.summary(), "body": _without_keys(exchange.request.body) if exchange.request else None}
            for exchange in list(self._provider.journal)
        ]

    def handle(self, http: HttpRequest) -> Wire:
        if http.path == "/_cutproof/journal":
            return json_wire({"format": 1, "scenario": self._provider.scenario.id, "requests": self.journal})
        if http.path == "/_cutproof/reset" and http.method == "POST":
            self.play(self._provider.scenario)
            return json_wire({"reset": True})
        return self._provider.handle(http)

    def too_big(self, http: HttpRequest) -> Wire:
        return self._provider.too_big(http)


class FakeLLM(Playback):
    """Serves a scenario on a real socket for the length of a `with` block."""

    base_url: str
    """Without `/v1`."""

    def __init__(
        self,
        scenario: ScenarioSource = CONTROL,
        *,
        host: str = "127.0.0.1",
        port: int = 0,
        stall: float = STALL_SECONDS,
    ) -> None:
        super().__init__(scenario)
        self._address = (host, port)
        self._stall = stall

    def __enter__(self) -> Self:
        self._server = ServerThread()
        try:
            self.base_url = self._server.serve(self, self._stall, *self._address)
        except OSError:
            self._server.close()
            raise
        return self

    def __exit__(self, *error: object) -> None:
        self._server.close()
