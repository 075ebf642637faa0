"""The player of a recording: every reply as it was recorded, but for the one that a plan cuts."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from cutproof.fakeserver.cutting.continuing import words_to_repeat
from cutproof.fakeserver.dialects.base import Dialect
from cutproof.fakeserver.feedback.counters import without_ids
from cutproof.fakeserver.feedback.history_diff import additions, new_messages, same_messages
from cutproof.fakeserver.journal import Exchange, MeantCall
from cutproof.fakeserver.player import IGNORED_ERRORS, MOST_REQUESTS, RECORDED, Account, Player, Scene
from cutproof.fakeserver.replay.cuts import FAMILY, Plan
from cutproof.fakeserver.replay.matching import Wording, call_word, renewed_ids, wording_of, words_in
from cutproof.fakeserver.replay.recording import RecordedExchange
from cutproof.fakeserver.replay.replies import RecordedReply
from cutproof.fakeserver.replay.retries import asks_for_the_rest, made_reply, shows, with_fresh_ids
from cutproof.fakeserver.replay.steps import Step, Steps, arguments_of, meant_calls, read_leniently
from cutproof.fakeserver.values import CannotCarry, HttpRequest, Rejection, Reply, Request, Wire
from cutproof.scenarios.format import Scenario, Turn
from cutproof.scenarios.loader import UNCUT

NO_CONSENT = "cutproof has no consent to make the calls of this reply."
NO_SUCH_STEP = "The recording has no reply left for this request."


@dataclass(frozen=True)
class ReplayCue:
    """One run through a recording."""

    steps: Steps
    plan: Plan | None = None
    """None for the uncut run."""
    wordings: dict[int, Wording] = field(default_factory=dict)
    """By step. The application's own requests in its uncut runs are nearer than the recorded ones."""
    results: dict[str, str] = field(default_factory=dict)
    """By the key of each call, what the uncut run answered to it."""
    answers: frozenset[str] = frozenset()
    """The keys of the calls that only carry an answer."""
    may_play: Callable[[Step, Scene], bool] = lambda step, scene: True
    goes_on_when_unsure: bool = True
    """How to take a retry that shows the cut text, in words that are not known: as asking for the rest, or for all."""

    @cached_property
    def scenario(self) -> Scenario:
        if self.plan and self.plan.ending != "clean":
            return self.plan.scenario
        summary = "The recorded run, with nothing cut."
        return Scenario(id=f"{FAMILY}/{self.steps.recording.name}{UNCUT}", summary=summary, turns=[Turn()])

    @property
    def prompt(self) -> str:
        recording = self.steps.recording
        prompt = recording.prompt
        if prompt is None:
            messages = (message for step in self.steps.steps for message in step.request.messages)
            prompt = next((message.text for message in messages if message.role == "user"), "")
        return prompt.replace(recording.workdir, "{workdir}") if recording.workdir else prompt

    def new_player(self, scene: Scene) -> "ReplayPlayer":
        return ReplayPlayer(self, scene)


class ReplayPlayer(Player):
    def __init__(self, cue: ReplayCue, scene: Scene) -> None:
        super().__init__(cue.scenario, scene.case_number, bounded=False)
        self._cue = cue
        self._scene = scene
        self._memory.recorded_signatures = cue.steps.signatures
        self._steps = [step for step in cue.steps.steps if not step.is_a_passing_failure]
        self._waiting = list(self._steps)
        self._served: list[Step] = []
        self._other_routes = list(cue.steps.other_routes)
        self._cut_step = next((step for step in self._steps if cue.plan and step.number == cue.plan.step), None)
        self._attempts: list[Exchange] = []
        """At the step that is cut."""
        self._wordings_after_the_cut: dict[int, Wording] = {}
        self._is_owed = False
        """That step's reply was cut, and has not been delivered whole since."""
        self._said = ""
        """Its text, as far as the application has it."""
        self._done: set[str] = set()
        """The keys of its calls that have run."""
        recorded_workdir = cue.steps.recording.workdir
        self._renewed = {recorded_workdir: scene.workdir} if recorded_workdir else {}
        """The work folder and the fresh ids of the recorded run, each with what this run has in its place."""
        self._requests_left = len(self._steps) + MOST_REQUESTS

    @property
    def runaway(self) -> bool:
        return self._requests_left < -IGNORED_ERRORS

    def end_conversation(self) -> None:
        self._requests_left = 0

    def account(self) -> Account:
        return Account(self._attempts[0].meant_calls if self._attempts else [], RECORDED)

    def _answer_model_request(self, dialect: Dialect, http: HttpRequest, exchange: Exchange) -> Wire:
        try:
            request = exchange.request = read_leniently(dialect, http, self._memory)
            problems = dialect.check_history(request, self._memory)
        except Rejection:
            if self._cue.steps.unreadable:
                return self._answer_other_route(http)
            raise
        # A problem is noted for the rules and never rejected, so that the run goes on as far as it can.
        exchange.problems = [
            one for one in problems if without_ids(one.message) not in self._cue.steps.accepted_problems
        ]
        exchange.kind = "main"
        step, is_retry = self._match(request)
        exchange.turn = step.number
        exchange.conversation = self.asking = step.conversation
        self._requests_left -= 1
        if self._requests_left < 0 or (is_retry and len(self._attempts) >= MOST_REQUESTS):
            self._requests_left = min(self._requests_left, 0)
            raise Rejection("runaway", f"cutproof ended this conversation after {MOST_REQUESTS} requests.")
        if not self._cue.may_play(step, self._scene):
            raise Rejection("bad_request", NO_CONSENT)
        if is_retry:
            reply, wire = self._retry(step, dialect, request, exchange)
        else:
            reply, wire = self._first_attempt(step, dialect, request, exchange)
        exchange.reply = reply
        _note_arrival(exchange.meant_calls, reply)
        if exchange.faulted:
            exchange.wasted_tokens = reply.output_tokens or 0
        if wire.status == 200:
            dialect.remember(request, reply, self._memory)
        return wire

    def _match(self, request: Request) -> tuple[Step, bool]:
        """The step that answers this request, and whether the request asks again for the reply that was cut."""
        wording = wording_of(request)
        if self._cut_step and self._attempts:
            return self._match_after(self._cut_step, request, wording)
        waiting = [step for step in self._waiting if _can_answer(step, request) and _has_the_same_wire(step, request)]
        if not waiting:
            raise Rejection("bad_request", NO_SUCH_STEP)
        return min(waiting, key=lambda step: self._wording(step).distance_to(wording)), False

    def _match_after(self, cut: Step, request: Request, wording: Wording) -> tuple[Step, bool]:
        """The same, once a reply has been cut."""
        # A later step was made from the whole of the cut reply, and so has words that the application never got.
        lost = words_in(cut.text + "".join(call.text for call in cut.calls))
        wording = wording.without(lost)
        if not self._wordings_after_the_cut:
            self._wordings_after_the_cut = {step.number: self._wording(step).without(lost) for step in self._steps}
        wordings = self._wordings_after_the_cut

        def distance(step: Step) -> int:
            return wordings[step.number].distance_to(wording)

        waiting = [step for step in self._waiting if _can_answer(step, request)]
        alike = [step for step in waiting if wordings[step.number].is_mostly_in(wording)]
        if self._is_owed and _can_answer(cut, request):
            # A step that answers the cut reply's calls cannot be next before those calls have arrived.
            unsent = {call_word(call.name, call.text) for call in cut.calls} - wording.frame
            alike = [step for step in alike if unsent.isdisjoint(wordings[step.number].frame)]
            alike = [step for step in alike if not (cut.calls and step.conversation == cut.conversation)]
            to_the_cut = distance(cut)
            may_be_a_retry = wordings[cut.number].is_mostly_in(wording) or shows(request, self._said)
            # An application may also start again from an earlier step.
            is_earlier = any(distance(step) < to_the_cut for step in self._served if _can_answer(step, request))
            if may_be_a_retry and not is_earlier and all(to_the_cut < distance(step) for step in alike):
                return cut, True
        # What follows from a cut may be like no step that is left. It gets the nearest reply all the same.
        candidates = alike or [step for step in self._steps if _can_answer(step, request)] or self._steps
        return min(candidates, key=distance), False

    def _wording(self, step: Step) -> Wording:
        if step.number not in self._cue.wordings:
            self._cue.wordings[step.number] = wording_of(step.request)
        return self._cue.wordings[step.number]

    def _recorded_reply(self, step: Step, exchange: Exchange, attempt: int = 0) -> RecordedReply:
        """The step's reply for this run, whose meaning is noted in the exchange."""
        reply = step.reply
        if exchange.request and not attempt:
            self._renewed |= renewed_ids(step, exchange.request)
        if any(old in part.text for old in self._renewed for part in reply.parts):
            reply = reply.substituted(self._renewed)
        if attempt:
            reply = with_fresh_ids(reply, attempt)
        exchange.meant_text = "".join(part.text for part in reply.parts if part.kind == "text")
        exchange.meant_calls = meant_calls(step, reply)
        for call in exchange.meant_calls:
            if call.key in self._cue.answers:
                call.role = "finish"
        return reply

    def _first_attempt(self, step: Step, dialect: Dialect, request: Request, exchange: Exchange) -> tuple[Reply, Wire]:
        is_new = any(step is waiting for waiting in self._waiting)
        self._waiting = [waiting for waiting in self._waiting if waiting is not step]
        recorded = self._recorded_reply(step, exchange, attempt=0 if is_new else len(self.journal))
        if is_new:
            self._served.append(step)
        else:
            # It only stands in, so nothing that follows is a retry of the step whose reply it borrows.
            exchange.conversation = self.asking = -len(self.journal)
            for call in exchange.meant_calls:
                call.key += f".{len(self.journal)}"
        if not _has_the_same_wire(step, request):
            return made_reply(dialect, request, self._new_id(), exchange.meant_text, exchange.meant_calls, False)
        if not (is_new and step is self._cut_step):
            return recorded.whole()
        self._attempts.append(exchange)
        self._is_owed = True
        return self._cut(step, recorded, request)

    def _cut(self, step: Step, recorded: RecordedReply, request: Request) -> tuple[Reply, Wire]:
        plan = self._cue.plan
        assert plan
        # A path or an id may have another length now.
        before = step.reply.parts[plan.part].text[: plan.kept]
        for old, new in self._renewed.items():
            before = before.replace(old, new)
        try:
            reply, wire = recorded.cut(request, plan.part, len(before), plan.ending, plan.closed)
        except CannotCarry as reason:
            self.skipped = str(reason)
            return recorded.whole()
        self._said = reply.text + reply.text_after
        return reply, wire

    def _retry(self, step: Step, dialect: Dialect, request: Request, exchange: Exchange) -> tuple[Reply, Wire]:
        plan = self._cue.plan
        first = self._attempts[0].request
        assert plan and first
        self._hear(self._attempts[-1], request, exchange)
        is_the_same = same_messages(first.messages, request.messages)
        recorded = self._recorded_reply(step, exchange, attempt=0 if is_the_same else len(self._attempts))
        self._attempts.append(exchange)
        self._is_owed = plan.forever
        whole_text = exchange.meant_text
        calls = [call for call in exchange.meant_calls if call.key not in self._done]
        said = self._said if self._goes_on(request, exchange, whole_text) else ""
        if not said and len(calls) == len(exchange.meant_calls) and _has_the_same_wire(step, request):
            return self._cut(step, recorded, request) if plan.forever else recorded.whole()
        quote = words_to_repeat(said, request) if said != whole_text else ""
        rest = whole_text[len(said) :]
        exchange.meant_calls = calls
        exchange.meant_text = quote + rest
        if plan.forever:
            rest = rest[: len(rest) // 4]
            self._said = said + rest
        return made_reply(dialect, request, self._new_id(), quote + rest, [] if plan.forever else calls, plan.forever)

    def _goes_on(self, request: Request, exchange: Exchange, whole_text: str) -> bool:
        """Whether the model leaves out the text that it has already sent."""
        assert self._cue.plan
        if not (self._said.strip() and whole_text.startswith(self._said)):
            return False
        if self._said == whole_text:
            return bool(exchange.meant_calls) and shows(request, self._said, "assistant")
        meaning = self._scene.phrases.read("\n".join(exchange.feedback))
        wanted = asks_for_the_rest(request, self._said, meaning, self._cue.plan.in_json_answer)
        exchange.is_unclear = wanted is None
        return self._cue.goes_on_when_unsure if wanted is None else wanted

    def _hear(self, last: Exchange, request: Request, exchange: Exchange) -> None:
        """Note what a retry tells the model, and which whole calls of the cut reply have run."""
        assert last.request and self._attempts[0].request
        added = additions(last, request.messages)
        for call in last.meant_calls:
            result = added.results.get(call.key)
            ran = self._scene.took_effect(call)
            if ran is None:
                usual = self._cue.results.get(call.key)
                ran = bool(result and usual) and without_ids(result or "") == without_ids(usual or "")
            if call.whole and ran and result is not None:
                self._done.add(call.key)
            elif result:
                exchange.feedback.append(result)
        exchange.feedback += added.said
        exchange.shows_cut_call = added.shows_cut_call
        others = [message for message in request.messages if message.role != "assistant"]
        standing = new_messages(self._attempts[0].request.messages, others)
        exchange.standing = list(dict.fromkeys(text for _, text in standing if text.strip()))

    def _new_id(self) -> str:
        return f"cutproof{next(self._serial):08d}"

    def _answer_other_route(self, http: HttpRequest) -> Wire:
        """The nearest recorded answer of this route, such as embeddings. Its prefix and its host may differ."""
        route = http.method, http.path.rstrip("/").rpartition("/")[2]
        asked = words_in(http.body.decode(errors="replace"))

        def distance(exchange: RecordedExchange) -> tuple[bool, int]:
            recorded = exchange.request.body
            return _inputs(recorded) != _inputs(http.body), len(asked ^ words_in(recorded.decode(errors="replace")))

        same_route = [
            exchange
            for exchange in self._other_routes
            if (exchange.request.method, exchange.request.path.rstrip("/").rpartition("/")[2]) == route
        ]
        if not same_route:
            return super()._answer_other_route(http)
        nearest = min(same_route, key=distance)
        # Of equal requests, such as polls, the next one gets the next answer.
        self._other_routes = [*(other for other in self._other_routes if other is not nearest), nearest]
        return Wire(nearest.status, list(nearest.headers), [nearest.body])


def _inputs(body: bytes) -> int:
    """How many texts a request wants embedded. An answer with another count of vectors would be our error."""
    values = arguments_of(body.decode(errors="replace"))
    given = values.get("input", values.get("requests"))
    return len(given) if isinstance(given, list) else 1


def _can_answer(step: Step, request: Request) -> bool:
    """False if the step calls a tool that was on offer then and is not now."""
    withdrawn = {tool.name for tool in step.request.tools} - {tool.name for tool in request.tools}
    return withdrawn.isdisjoint(call.name for call in step.calls)


def _has_the_same_wire(step: Step, request: Request) -> bool:
    return (step.request.dialect, step.request.stream) == (request.dialect, request.stream)


def _note_arrival(calls: list[MeantCall], reply: Reply) -> None:
    for call, sent in zip(calls, reply.calls, strict=False):
        call.id = sent.id
        call.state = sent.state
        call.arrived = sent.arguments
        call.whole = sent.state == "whole"
