"""One case while it is played: its player, and what is seen of the application meanwhile. It needs no socket."""

import time
from dataclasses import replace
from typing import Any

from cutproof.conformance.expectations import Expectations
from cutproof.conformance.observed.transcript import Ending, Transcript
from cutproof.conformance.running.observer import Observer
from cutproof.conformance.running.settling import Backoff, Settling, is_endless
from cutproof.fakeserver.journal import MeantCall
from cutproof.fakeserver.player import Cue, Scene
from cutproof.fakeserver.replay.recording import RecordedExchange
from cutproof.fakeserver.scripted.tools.roles import same_tool
from cutproof.fakeserver.values import HttpRequest, Wire

_MOST_EXCHANGES = 2000


class AnnouncedTools:
    """The tools whose runs an application reports. A warm one announces each tool once, so this outlives a case."""

    def __init__(self) -> None:
        self.watched: set[str] = set()
        self.stubbed: set[str] = set()

    def take(self, report: dict[str, Any]) -> bool:
        """Notes the announcement of a tool. Returns False for any other report."""
        if report.keys() == {"watch"}:
            self.watched.add(str(report["watch"]))
        elif report.keys() == {"stub"}:
            self.watched.add(str(report["stub"]))
            self.stubbed.add(str(report["stub"]))
        else:
            return False
        return True


class LiveCase:
    """Takes the requests of one case, and looks for effects before each main one is answered. It takes no lock."""

    def __init__(
        self,
        cue: Cue,
        workdir: str,
        expectations: Expectations | None = None,
        tools: AnnouncedTools | None = None,
        case_number: int = 0,
        settling: Settling | None = None,
    ) -> None:
        self.refused_hosts: list[str] = []
        self._scenario = cue.scenario
        self._workdir = workdir
        self._expectations = expectations or Expectations()
        self._tools = tools or AnnouncedTools()
        self._settling = settling
        self._observer = Observer(workdir, cue.scenario.files)
        self._traffic: list[RecordedExchange] = []
        self._first_http: dict[int | None, HttpRequest] = {}
        """The first request of each conversation."""
        self._backoff = Backoff()
        self._outwaited = False
        self._looked = False
        self._began = time.monotonic()
        watched, stubbed = self._tools.watched, self._tools.stubbed
        scene = Scene(workdir, self._took_effect, watched, stubbed, case_number, self._expectations.phrases)
        self.player = cue.new_player(scene)

    @property
    def settled(self) -> bool:
        """Whether the agent has asked for what the scenario cannot give, so that every rule will skip the case."""
        return self._settling is not None and self.player.skipped is not None

    @property
    def runaway(self) -> bool:
        return self.player.runaway or len(self.player.journal) > _MOST_EXCHANGES

    def outwaits(self, timeout: float) -> bool:
        """Whether the agent backs off so far that this timeout would end the case before it could fail."""
        self._outwaited = self._outwaited or self._backoff.outlasts(timeout, self._expectations.most_requests)
        return self._outwaited

    def handle(self, http: HttpRequest) -> Wire:
        self._looked = False
        wire = self.player.handle(http)
        exchange = self.player.journal[-1]
        http = replace(http, headers={})
        self._traffic.append(RecordedExchange(http, wire.status, wire.headers, b"".join(wire.frames)))
        # A side request may overlap a running tool, whose file would then be seen half written.
        if exchange.kind == "main":
            self._look()
            if is_endless(self._scenario):
                self._backoff.note(exchange)
            self._first_http.setdefault(exchange.conversation, http)
            if exchange.reply:
                self._observer.expect(exchange)
                self._end_if_going_round(exchange.conversation)
        return wire

    def take_report(self, report: dict[str, Any]) -> None:
        """Takes the announcement of a tool, or the news that one was entered."""
        if not self._tools.take(report):
            self._observer.report(report, watched=report.get("watched") is True)

    def transcript(self, ending: Ending) -> Transcript:
        """The whole case, once the application has ended."""
        self._observer.look()
        timed_out_in_a_wait = ending.how == "timeout" and self._backoff.is_under_way()
        if timed_out_in_a_wait or (ending.how == "stopped" and self._outwaited):
            ending = replace(ending, how="backing_off")
        account = self.player.account()
        first_http = list(self._first_http.values())
        return Transcript(
            self._scenario,
            self._workdir,
            list(self.player.journal),
            ending,
            effects=self._observer.effects,
            files=self._observer.files,
            intended=account.intended,
            kind=account.kind,
            watched=frozenset(self._tools.watched),
            stubbed=frozenset(self._tools.stubbed),
            watched_runs=self._observer.watched_runs,
            posts_effects=self._observer.posted,
            refused_hosts=self.refused_hosts,
            skipped=account.skipped,
            traffic=self._traffic,
            first_http=next(iter(first_http), None),
            sub_agents_http=first_http[1:] if account.supervised else [],
            conversations=account.conversations,
            seconds=time.monotonic() - self._began,
            expectations=self._expectations,
        )

    def _end_if_going_round(self, conversation: int | None) -> None:
        """Ends a conversation that is known to be endless, with the error that its last request would have got."""
        most_requests = self._expectations.most_requests
        if self._settling and len(self.player.journal) > most_requests:
            own = [exchange for exchange in self.player.journal if exchange.conversation == conversation]
            if self._settling.goes_round(own, self._workdir, most_requests):
                self.player.end_conversation()

    def _look(self) -> None:
        if not self._looked:
            self._looked = True
            self._observer.look(self.player.asking)

    def _took_effect(self, call: MeantCall) -> bool | None:
        """True if the call was seen to run, False if a run would have been seen, and else None."""
        self._look()
        if any(effect.call.key == call.key for effect in self._observer.effects):
            return True
        if call.writes_a_file or any(same_tool(call.tool, name) for name in self._tools.watched):
            return False
        return None
