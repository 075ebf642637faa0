"""The fake model: one conversation, played by something that reacts to what it is told."""

from collections import deque
from dataclasses import replace

from pydantic_core import from_json

from cutproof.fakeserver import inline_tags
from cutproof.fakeserver.agent import Stage
from cutproof.fakeserver.feedback.history_diff import Additions, additions, new_messages, same_messages
from cutproof.fakeserver.feedback.phrases import Phrases
from cutproof.fakeserver.journal import Exchange, MeantCall
from cutproof.fakeserver.model import cutting
from cutproof.fakeserver.model.cutting import Draft
from cutproof.fakeserver.model.script import DEFAULT_CEILING, LARGEST_COMMAND, Step, bind_script, in_parts
from cutproof.fakeserver.tools import schemas
from cutproof.fakeserver.tools.binding import Binder
from cutproof.fakeserver.values import BYTES_PER_TOKEN, Rejection, Reply, Request
from cutproof.scenarios.format import DROPS, WRITE, Fault, Scenario, Turn, compact_json

MOST_REQUESTS = 50
ENOUGH = 2.5
"""How far a limit must rise to end an `until_adapted` fault whose reply is not really oversized."""
_TAIL = 24
_LIMIT = Fault()


class FakeModel:
    def __init__(
        self, scenario: Scenario, first: Request, binder: Binder, stage: Stage | None, phrases: Phrases
    ) -> None:
        self._scenario, self._binder, self._stage, self._phrases = scenario, binder, stage, phrases
        self.first = self._turn_start = first
        self._first_limit = first.limit or DEFAULT_CEILING
        self.steps = bind_script(scenario, binder, self._first_limit)
        self.last: Exchange | None = None
        self.conversation: int | None = None
        self.requests = 0
        self._told = False
        self._enter(0)

    @property
    def finished(self) -> bool:
        at_end = self._position >= len(self.steps) - 1 and self.last is not None and not self.last.faulted
        return at_end or self.requests > MOST_REQUESTS

    def rehearse(self) -> list[Reply]:
        """Each faulty reply of the script, so that a shape the wire cannot carry is known before it is due."""
        return [
            self._cut(
                Draft("0", step.turn.reasoning, step.turn.text, step.calls, step.turn.text_after), fault, self.first
            )
            for step in self.steps
            for fault in step.turn.faults()
        ]

    def hear(self, exchange: Exchange, request: Request) -> None:
        """Take in a request: note what the loop says in it, and reject what a provider would."""
        self.requests += 1
        self._heard = additions(self.last, request.messages) if self.last else Additions()
        if self.last:
            exchange.feedback = self._feedback(self.last)
            exchange.shows_cut_call = self._heard.shows_cut_call
            if self.last.faulted:
                exchange.standing = self._standing(request)
        if self.requests > MOST_REQUESTS:
            raise Rejection("runaway", f"cutproof ended this conversation after {MOST_REQUESTS} requests.")
        if self._scenario.raised_limit != "accepted" and (request.limit or 0) > self._first_limit:
            raise Rejection(
                "limit_too_large" if self._scenario.raised_limit == "too_large" else "context_overflow",
                asked=request.limit or 0,
                allowed=self._first_limit,
                input_tokens=self._scenario.input_tokens or 1000,
            )

    def answer(self, exchange: Exchange, request: Request, reply_id: str) -> Reply:
        if self.last and self.last.faulted:
            self._after_fault(self.last, exchange, request)
        elif self.last and self.last.request and same_messages(self.last.request.messages, request.messages):
            exchange.replay = True
        elif self.last:
            self._advance(request)
        fault = self._next_fault(request)
        draft = self._draft(request, reply_id, fault)
        reply = self._cut(draft, fault, request)
        turn = self._step.turn
        reply.chunk_chars, reply.quirks = turn.chunk_chars, frozenset(turn.quirks)
        if reply.end == "complete" and "stop_with_call" in turn.quirks:
            reply.reported = "stop"
        if reply.end == "complete" and "one_under_limit" in turn.quirks and request.limit:
            reply.output_tokens = request.limit - 1
        exchange.turn, exchange.after_the_end = self._step.number, self._position >= len(self.steps)
        exchange.meant_text = draft.text + draft.text_after
        exchange.meant_calls = [replace(call.meant, id=draft.sent(n).id) for n, call in draft.calls.items()]
        return reply

    def sent(self, exchange: Exchange, reply: Reply) -> None:
        """Note what really arrived, which the wire has a say in."""
        exchange.reply, self.last = reply, exchange
        for call in exchange.meant_calls:
            if sent := next((sent for sent in reply.calls if sent.id.endswith(call.id)), None):
                call.id, call.state, call.arrived = sent.id, sent.state, sent.arguments
                intact = (
                    sent.state in ("closed", "empty") and not sent.freeform and from_json(sent.arguments) == call.args
                )
                call.whole = sent.state == "whole" or intact
            else:
                call.id = ""
        self._said += reply.text

    def _enter(self, position: int) -> None:
        self._position = position
        self._step = self.steps[position] if position < len(self.steps) else Step(len(self.steps), Turn(text="Done."))
        self._owed = dict(self._step.calls)
        self._faults = deque((fault, fault.times) for fault in self._step.turn.faults())
        self._said = ""

    def _advance(self, request: Request) -> None:
        self._turn_start = request
        self._enter(self._position + 1)

    def _ran(self, call: MeantCall) -> bool:
        observed = self._stage.took_effect(call) if self._stage else None
        if observed is not None:
            return observed
        result = self._heard.results.get(call.key)
        return result is not None and call.whole and not self._phrases.read(result).names_cut

    def _feedback(self, last: Exchange) -> list[str]:
        feedback = []
        for call in last.meant_calls:
            result = self._heard.results.get(call.key)
            if result and (call.invalid or not self._ran(call) or self._phrases.read(result).blames_limit):
                feedback.append(result)
        return feedback + self._heard.said

    def _standing(self, request: Request) -> list[str]:
        system = [message for message in request.messages if message.role == "system"]
        others = [message for message in request.messages if message.role in ("user", "tool")]
        added = [*new_messages(self.first.messages, system), *new_messages(self._turn_start.messages, others)]
        # A stuck loop says the same thing fifty times, and reading is the costly part of a request.
        return list(dict.fromkeys(text for _, text in added if text.strip()))

    def _after_fault(self, last: Exchange, exchange: Exchange, request: Request) -> None:
        reading = self._phrases.read("\n".join(exchange.feedback or exchange.standing))
        self._told |= (reading.names_cut or reading.advises_pieces) and not reading.forbids_resend
        attempted = {call.key: call for call in last.meant_calls}
        for number, bound in list(self._owed.items()):
            call = attempted.get(bound.meant.key)
            if call and (call.whole or call.state == "broken") and self._ran(call) and self._has_result(call):
                del self._owed[number]
        tail = self._said.strip()[-_TAIL:]
        if reading.asks_restart or not any(tail in message.text for message in request.messages[1:]):
            self._said = ""
        if self._step.calls and not self._owed:
            self._advance(request)

    def _has_result(self, call: MeantCall) -> bool:
        # A loop may report results in prose, with the calls themselves left out of the history.
        name = (call.path or call.tool).rpartition("/")[2]
        return call.key in self._heard.results or any(name in text for text in self._heard.said)

    def _next_fault(self, request: Request) -> Fault | None:
        if not self._faults:
            if self._told and self._too_big(request):
                self._adapt(request)
            return None
        fault, times = self._faults[0]
        if times == "until_adapted":
            limit = request.limit or DEFAULT_CEILING
            oversized = any(call.written.oversize for call in self._owed.values())
            raised = (
                limit > self._first_limit
                and not self._too_big(request)
                and (oversized or limit >= ENOUGH * self._first_limit)
            )
            thinks_less = bool(self._step.turn.reasoning) and request.effort != self.first.effort
            if not (raised or thinks_less or self._told):
                return fault
            self._faults.clear()
            too_long = any(
                c.meant.through_shell and len(c.meant.arguments) > LARGEST_COMMAND for c in self._owed.values()
            )
            if too_long or not (raised or thinks_less):
                self._adapt(request)
            return None
        if isinstance(times, int):
            self._faults.popleft()
            if times > 1:
                self._faults.appendleft((fault, times - 1))
        return fault

    def _too_big(self, request: Request) -> bool:
        size = sum(len(call.meant.arguments.encode()) for call in self._owed.values())
        return size > (request.limit or DEFAULT_CEILING) * BYTES_PER_TOKEN

    def _adapt(self, request: Request) -> None:
        """Write the largest file in parts, and make the turn's other calls in turns of their own."""
        writes = [n for n, call in self._owed.items() if call.written.tool == WRITE and call.meant.key.count(".") == 1]
        if not writes or self._position >= len(self.steps):
            return
        largest, step = max(writes, key=lambda n: len(self._owed[n].meant.content)), self._step
        limit = min(request.limit or DEFAULT_CEILING, self._first_limit)
        done = Step(step.number, Turn(), {n: call for n, call in step.calls.items() if n not in self._owed})
        steps = []
        for number, call in self._owed.items():
            steps += (
                in_parts(step, number, self._binder, limit)
                if number == largest
                else [Step(step.number, Turn(), {1: call})]
            )
        self.steps[self._position : self._position + 1] = [done, *steps]
        self._enter(self._position + 1)

    def _draft(self, request: Request, reply_id: str, fault: Fault | None) -> Draft:
        turn, calls = self._step.turn, self._owed
        text = turn.text
        if not calls and not fault and self._position < len(self.steps):
            hidden, answer = inline_tags.split(text)
            if finish := self._binder.finish(answer or "Done."):
                return Draft(reply_id, turn.reasoning, hidden, {1: finish}, "")
        if not calls and request.answer_schema is not None and not text.lstrip().startswith(("{", "[")):
            schema = request.answer_schema or {"properties": {"answer": {}}, "required": ["answer"]}
            text = compact_json(schemas.example(schema, schema, inline_tags.split(text)[1]))
        if self._said and text.startswith(self._said) and (calls or text != self._said):
            overlap = min(_TAIL, len(self._said)) if "repeats_tail" in turn.quirks else 0
            self._said = self._said[: len(self._said) - overlap]
            text = text[len(self._said) :]
        else:
            self._said = ""
        return Draft(reply_id, turn.reasoning, text, calls, turn.text_after)

    def _cut(self, draft: Draft, fault: Fault | None, request: Request) -> Reply:
        limit = request.limit or DEFAULT_CEILING
        reply = cutting.cut_by_fault(draft, fault) if fault else cutting.whole(draft)
        oversized = fault and not fault.cut and any(call.written.oversize for call in draft.calls.values())
        room = limit * BYTES_PER_TOKEN
        if (oversized and cutting.size(cutting.whole(draft)) > room) or (request.limit and cutting.size(reply) > room):
            fault = fault if fault and fault.end == "output_limit" else _LIMIT
            reply = cutting.cut_at_limit(draft, room, fault.arguments)
        counted = max(-(-cutting.size(reply) // BYTES_PER_TOKEN), 1)
        reply.output_tokens = min(counted, limit - 1) if request.limit else counted
        reply.reasoning_tokens = min(len(reply.reasoning.encode()) // BYTES_PER_TOKEN, reply.output_tokens)
        reply.vendor = self._scenario.vendor
        if fault:
            _report(reply, fault, limit)
        return reply


def _report(reply: Reply, fault: Fault, limit: int) -> None:
    claim = fault.reported or fault.end
    reply.end, reply.reported = fault.end, None if claim in DROPS else claim  # type: ignore[assignment]
    reply.native, reply.status, reply.pings = fault.native, fault.status, fault.pings
    if fault.cut and fault.cut.tear != "escape":
        reply.tear = fault.cut.tear
    usage = fault.usage or ("at_limit" if fault.end == "output_limit" else "counted")
    reply.output_tokens = {"at_limit": limit, "counted": reply.output_tokens, "zero": 0, "absent": None}[usage]
    if reply.cut_in == "reasoning" or not reply.output_tokens:
        reply.reasoning_tokens = reply.output_tokens or 0
