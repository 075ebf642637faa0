"""The fake model: one conversation, played by something that reacts to what it is told."""

from dataclasses import replace

from cutproof.fakeserver.feedback.history_diff import same_messages
from cutproof.fakeserver.feedback.phrases import Phrases
from cutproof.fakeserver.journal import Exchange, MeantCall
from cutproof.fakeserver.player import MOST_REQUESTS
from cutproof.fakeserver.scripted.agent import AttachedAgent
from cutproof.fakeserver.scripted.kinds.base import Binding
from cutproof.fakeserver.scripted.model.attempt import Attempt
from cutproof.fakeserver.scripted.model.cutting import Draft
from cutproof.fakeserver.scripted.model.drafting import TAIL_CHARS, draft_turn
from cutproof.fakeserver.scripted.model.endings import add_quirks, end_draft
from cutproof.fakeserver.scripted.model.listening import Heard, Listener
from cutproof.fakeserver.scripted.model.progress import Progress
from cutproof.fakeserver.scripted.model.script import DEFAULT_CEILING, bind_script
from cutproof.fakeserver.scripted.tools.calls.bound_call import BoundCall
from cutproof.fakeserver.values import BYTES_PER_TOKEN, Rejection, Reply, Request
from cutproof.scenarios.format import Fault, Scenario

ENOUGH = 2.5
"""How far a limit must rise to end an `until_adapted` fault whose reply is not really oversized."""


class FakeModel:
    """Each request goes through `hear`, `admit`, `answer` and `remember`, unless it is rejected on the way."""

    def __init__(
        self,
        scenario: Scenario,
        first: Request,
        binding: Binding,
        agent: AttachedAgent | None,
        phrases: Phrases,
        key_prefix: str = "",
    ) -> None:
        self.binding = binding
        self.last: Exchange | None = None
        """The latest exchange that got a reply."""
        self.requests = 0
        self.most_requests = MOST_REQUESTS
        self._scenario = scenario
        self._first = first
        self._first_limit = first.limit or DEFAULT_CEILING
        self._listener = Listener(first, agent, phrases)
        self._progress = Progress(bind_script(scenario, binding, self._first_limit, key_prefix))
        self._told_of_cut = False
        self._wrong_continuation: str | None = None
        """What the model will say if it is asked to go on now."""
        self._went_on_wrongly = False
        """The last reply was that: it ended cleanly, but did not finish the turn."""

    @property
    def intended(self) -> list[MeantCall]:
        """The calls that would finish the job, in order, as last planned."""
        return [call.meant for turn in self._progress.script for call in turn.calls.values()]

    @property
    def faulted(self) -> bool:
        return self.last is not None and self.last.faulted

    @property
    def finished(self) -> bool:
        at_end = self._progress.at_last_turn and self.last is not None and not self._left_the_turn_open
        return at_end or self.requests > self.most_requests

    @property
    def _left_the_turn_open(self) -> bool:
        return self.faulted or self._went_on_wrongly

    def rehearse(self) -> list[Reply]:
        """The script's faulty and exact replies. Delivering them early shows whether the wire can carry them."""
        replies = []
        for bound in self._progress.script:
            draft = bound.first_draft()
            for fault in bound.turn.faults():
                replies.append(end_draft(draft, fault, self._first, self._scenario.vendor))
            if bound.turn.wire:
                replies.append(end_draft(draft, None, self._first, self._scenario.vendor))
                add_quirks(replies[-1], bound.turn, self._first)
        return replies

    def interject(self, call: BoundCall) -> None:
        """Make a call that the scenario could not foresee, before its next turn."""
        self._progress.insert_next(call)

    def start_second_run(self) -> None:
        """The user has written again. If the first run ended on a fault, that fault is now over."""
        self.requests = 0
        self.most_requests = MOST_REQUESTS
        if self.faulted:
            self._progress.faults.clear()

    def hear(self, request: Request) -> Heard:
        self.requests += 1
        return self._listener.hear(self.last, request) if self.last else Heard()

    def admit(self, request: Request) -> None:
        """Reject what a provider would, and a loop that does not stop."""
        if self.requests > self.most_requests:
            raise Rejection("runaway", f"cutproof ended this conversation after {self.most_requests} requests.")
        if self._scenario.raised_limit != "accepted" and (request.limit or 0) > self._first_limit:
            raise Rejection(
                "limit_too_large" if self._scenario.raised_limit == "too_large" else "context_full",
                asked=request.limit or 0,
                allowed=self._first_limit,
                input_tokens=self._scenario.input_tokens or 1000,
            )

    def answer(self, request: Request, heard: Heard, reply_id: str) -> Attempt:
        replay = False
        if self.last and self._left_the_turn_open:
            self._after_fault(self.last, heard, request)
        elif self.last and self.last.request and same_messages(self.last.request.messages, request.messages):
            replay = True
        elif self.last:
            self._advance(request)
        attempt = self._attempt(request, heard, reply_id)
        attempt.replay = replay
        return attempt

    def _attempt(self, request: Request, heard: Heard, reply_id: str) -> Attempt:
        self._went_on_wrongly = self._wrong_continuation is not None and bool(self._progress.said)
        if self._went_on_wrongly:
            fault = None
            draft = Draft(reply_id, "", self._wrong_continuation or "", {}, "")
        else:
            fault = self._next_fault(request)
            draft = draft_turn(self._progress, self.binding, request, reply_id, fault)
        self._wrong_continuation = fault.goes_on_with if fault else None
        if self._falls_back_on_a_prefill(request):
            draft.calls = {}
        return self._attempt_from(draft, end_draft(draft, fault, request, self._scenario.vendor), request)

    def _attempt_from(self, draft: Draft, reply: Reply, request: Request) -> Attempt:
        add_quirks(reply, self._progress.current.turn, request)
        if len(draft.calls) != len(self._progress.current.turn.calls):
            reply.wire = None  # Its slots are for calls that have since been done or split.
        return Attempt(
            reply,
            turn=self._progress.current.number,
            text=draft.text + draft.text_after,
            calls=[replace(call.meant, id=draft.sent(n).id) for n, call in draft.calls.items()],
            replay=False,
            after_the_end=self._progress.after_the_end,
        )

    def remember(self, exchange: Exchange, delivered: Reply) -> None:
        self.last = exchange
        self._progress.said_before = self._progress.said
        if not self._went_on_wrongly:
            self._progress.said += delivered.text

    def _falls_back_on_a_prefill(self, request: Request) -> bool:
        if "fallback_in_prose" not in self._progress.current.turn.quirks or request.model == self._first.model:
            return False
        return bool(self._progress.said) and request.messages[-1].role == "assistant"

    def _advance(self, request: Request) -> None:
        self._listener.turn_start = request
        self._progress.advance()

    def _after_fault(self, last: Exchange, heard: Heard, request: Request) -> None:
        progress = self._progress
        meaning = self._listener.meaning(heard)
        self._told_of_cut |= (meaning.names_cut or meaning.advises_pieces) and not meaning.forbids_resend
        attempted = {call.key: call for call in last.meant_calls}
        for number, bound in list(progress.owed.items()):
            call = attempted.get(bound.meant.key)
            if call and self._listener.is_done(call, heard):
                del progress.owed[number]
        if self.binding.starts_again(meaning, request):
            progress.said = ""
        elif not _is_in_the_history(progress.said, request):
            # A loop may throw away a continuation that broke, and keep what came before it.
            progress.said = progress.said_before if _is_in_the_history(progress.said_before, request) else ""
        if progress.current.calls and not progress.owed:
            self._advance(request)

    def _next_fault(self, request: Request) -> Fault | None:
        faults = self._progress.faults
        if not faults:
            if self._told_of_cut and self._too_big(request):
                self._split(request)
            return None
        fault, times = faults[0]
        if times == "until_adapted":
            return None if self._adapts(request) else fault
        if isinstance(times, int):
            faults.popleft()
            if times > 1:
                faults.appendleft((fault, times - 1))
        return fault

    def _adapts(self, request: Request) -> bool:
        """End the turn's faults if the loop has made room, or has told the model to write less."""
        has_room = self._has_room(request)
        if not (has_room or self._told_of_cut):
            return False
        self._progress.faults.clear()
        if not has_room or any(map(self.binding.is_too_long, self._progress.owed.values())):
            self._split(request)
        return True

    def _has_room(self, request: Request) -> bool:
        """Whether the loop has changed the reasoning effort, or raised the limit enough for the reply to fit."""
        if self._progress.current.turn.reasoning and request.effort != self._first.effort:
            return True
        limit = request.limit or DEFAULT_CEILING
        if limit <= self._first_limit or self._too_big(request):
            return False
        oversized = any(call.written.oversize for call in self._progress.owed.values())
        return oversized or limit >= ENOUGH * self._first_limit

    def _too_big(self, request: Request) -> bool:
        size = sum(len(call.meant.arguments.encode()) for call in self._progress.owed.values())
        return size > (request.limit or DEFAULT_CEILING) * BYTES_PER_TOKEN

    def _split(self, request: Request) -> None:
        self._progress.split_largest_write(self.binding, min(request.limit or DEFAULT_CEILING, self._first_limit))


def _is_in_the_history(said: str, request: Request) -> bool:
    tail = said.strip()[-TAIL_CHARS:]
    return any(tail in message.text for message in request.messages[1:])
