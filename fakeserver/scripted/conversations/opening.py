"""Opens conversations. Each gets a model of its own, which plays an ordinary scenario of one conversation."""

from collections.abc import Callable
from typing import Any

from cutproof.fakeserver.feedback.history_diff import additions
from cutproof.fakeserver.scripted.agent import AttachedAgent
from cutproof.fakeserver.scripted.conversations.conversation import Assignment, Conversation, Delegation
from cutproof.fakeserver.scripted.kinds import BindingFinder
from cutproof.fakeserver.scripted.kinds.base import Binding
from cutproof.fakeserver.scripted.kinds.writer import WriterBinding
from cutproof.fakeserver.scripted.model.script import CLOSING_TEXT
from cutproof.fakeserver.scripted.model.scripted import FakeModel
from cutproof.fakeserver.scripted.tools import consent, roles
from cutproof.fakeserver.scripted.tools.calls.bound_call import CallKey
from cutproof.fakeserver.scripted.tools.delegates import (
    Delegate,
    arguments_with_task,
    as_delegate,
    call_that_waits,
    find_delegate,
)
from cutproof.fakeserver.values import CannotCarry, Request
from cutproof.scenarios.format import DELEGATE, TASK, Call, Fault, Scenario, SubAgent, Turn

ModelFactory = Callable[[Scenario, Request, Binding, str], FakeModel]
"""Makes a conversation's model. Its last argument is the prefix of the calls' keys. Raises `CannotCarry`."""

_WHOLE_JOB = "Take over stage {depth} of the garden work, and report back."
_FOR_ANY_CLIENT: dict[str, Any] = {"needs": [], "dialects": [], "raised_limit": "accepted"}
_ALONE: dict[str, Any] = {"conversations": {}, "compaction": None, "follow_up": None}


class Opener:
    def __init__(self, scenario: Scenario, agent: AttachedAgent | None, new_model: ModelFactory) -> None:
        self.scenario = scenario
        self.agent = agent
        self.bindings = BindingFinder(scenario, agent)
        """Recognises the requests of the main conversation."""
        self._new_model = new_model
        self._next_id = 0

    def main(self, request: Request) -> Conversation | None:
        """The conversation that the request begins, or None if it is no loop's. Raises `CannotCarry`."""
        if not (self.bindings.find(request) or self._can_delegate(request)):
            return None
        return self._open(self.scenario, request, self.bindings, None)

    def sub_agent(self, delegation: Delegation, request: Request) -> Conversation:
        scenario = delegation.assignment.scenario
        return self._open(scenario, request, BindingFinder(scenario, self.agent), delegation)

    def summary(self, parent: Conversation, request: Request, turn: Turn) -> Conversation:
        scenario = Scenario(id=self.scenario.id, vendor=self.scenario.vendor, turns=[turn])
        model = self._model_of_a_summary(scenario, request)
        return Conversation(self._take_id(), "summary", scenario, request, model, parent=parent)

    def start_again(self, summary: Conversation) -> None:
        summary.model = self._model_of_a_summary(summary.scenario, summary.first)

    def wait_for(self, delegation: Delegation, request: Request) -> None:
        """Makes the parent's next call one that waits for the report, if the sub-agent works in the background."""
        result = additions(delegation.exchange, request.messages).results.get(delegation.call.key, "")
        call = call_that_waits(consent.open_tools(request.tools, self.agent), result)
        if call:
            bound = WriterBinding(request.tools, self.agent).bind(call, delegation.assignment.key._replace(part=0))
            bound.meant.role = "wait"
            delegation.parent.model.interject(bound)

    def _model_of_a_summary(self, scenario: Scenario, request: Request) -> FakeModel:
        # With no tools to bind, the model answers in text.
        return self._new_model(scenario, request, WriterBinding([], None), "")

    def _take_id(self) -> int:
        self._next_id += 1
        return self._next_id - 1

    def _can_delegate(self, request: Request) -> bool:
        openers = self.scenario.opening_calls()
        if openers:
            return any(self._delegate_for(call, request) for call in openers)
        return self._may_supervise(request)

    def _may_supervise(self, request: Request) -> bool:
        agent = self.agent
        return bool(agent and agent.is_a_loop and request.tools and find_delegate(request, agent))

    def _open(
        self, scenario: Scenario, request: Request, bindings: BindingFinder, started_by: Delegation | None
    ) -> Conversation:
        parent = started_by.parent if started_by else None
        binding = bindings.find(request)
        # A sub-agent needs no tool to answer in text.
        needs_tools = parent is None or any(turn.calls for turn in scenario.turns)
        supervises = not binding and needs_tools and not scenario.opening_calls() and self._may_supervise(request)
        if supervises:
            scenario = _through_a_sub_agent(scenario, parent.depth + 2 if parent else 1)
        # A call is known by its key wherever it is observed, so each sub-agent counts its turns from its own thousand.
        prefix = f"{self._next_id}00" if parent else ""
        own, assignments = self._own_turns(scenario, request, prefix)
        model = self._new_model(own, request, binding or WriterBinding(request.tools, self.agent), prefix)
        if assignments:
            for call in model.intended:
                if call.key in assignments:
                    call.role = DELEGATE
        return Conversation(
            self._take_id(),
            "sub-agent" if parent else "main",
            own,
            request,
            model,
            bindings=bindings if binding else None,
            assignments=assignments,
            supervises=supervises,
            parent=parent,
            started_by=started_by,
        )

    def _own_turns(self, scenario: Scenario, request: Request, prefix: str) -> tuple[Scenario, dict[str, Assignment]]:
        """The scenario without its other conversations, and the assignments among its calls by key."""
        if not scenario.has_more_conversations:
            return scenario, {}
        if self.agent and not self.agent.is_a_loop:
            raise CannotCarry(f"it is about an agent's conversations, and the {self.agent.noun} makes one call")
        assignments: dict[str, Assignment] = {}
        turns = []
        for turn_number, turn in enumerate(scenario.turns, 1):
            calls = []
            fault = turn.fault
            for number, call in enumerate(turn.calls, 1):
                if not call.opens:
                    calls.append(call)
                    continue
                assignment = self._assignment(scenario, call, request, CallKey(turn_number, number, prefix))
                assignments[str(assignment.key)] = assignment
                if assignment.delegate.hands_off and len(turn.calls) > 1:
                    raise CannotCarry(f"{assignment.delegate.tool.name} is a handoff, which is made on its own")
                calls.append(_for_the_tool(call, assignment, request))
                if call.tool == DELEGATE:
                    fault = _in_the_task(fault, assignment.delegate)
            turns.append(turn.model_copy(update={"calls": calls, "fault": fault}))
        changes = {"turns": turns} | _ALONE
        if assignments and not any(turn.fault for turn in turns):
            # The scenario's demands on the client are for the sub-agent, which meets the fault.
            changes |= _FOR_ANY_CLIENT
        return scenario.model_copy(update=changes), assignments

    def _assignment(self, scenario: Scenario, call: Call, request: Request, key: CallKey) -> Assignment:
        assert call.opens
        delegate = self._delegate_for(call, request)
        if not delegate and call.tool != DELEGATE:
            raise CannotCarry(f"the agent offers no tool named {call.tool}")
        if not delegate:
            raise CannotCarry("the agent offers no tool that passes a task to another agent and may be called")
        task = max((value for value in call.args.values() if isinstance(value, str)), key=len, default="")
        turns = scenario.conversations[call.opens].turns
        return Assignment(key, delegate, task, scenario.model_copy(update={"turns": turns}))

    def _delegate_for(self, call: Call, request: Request) -> Delegate | None:
        if call.tool == DELEGATE:
            return find_delegate(request, self.agent)
        tool = roles.by_name(request.tools, call.tool)
        return as_delegate(tool) if tool else None


def _through_a_sub_agent(scenario: Scenario, depth: int) -> Scenario:
    """The scenario as one delegation, whose sub-agent plays all its turns."""
    name = f"stage {depth}"
    call = Call(tool=DELEGATE, args={TASK: _WHOLE_JOB.format(depth=depth)}, opens=name)
    conversations = scenario.conversations | {name: SubAgent(turns=scenario.turns)}
    turns = [Turn(calls=[call]), Turn(text=CLOSING_TEXT)]
    return scenario.model_copy(update={"turns": turns, "conversations": conversations})


def _for_the_tool(call: Call, assignment: Assignment, request: Request) -> Call:
    """The scenario's call that opens a conversation, as a plain call of the agent's own tool."""
    if call.tool != DELEGATE:
        return call.model_copy(update={"opens": None})
    delegate = assignment.delegate
    return Call(tool=delegate.tool.name, args=arguments_with_task(delegate, assignment.task, request))


def _in_the_task(fault: Fault | None, delegate: Delegate) -> Fault | None:
    """The fault, with the tool's own name for the parameter `task`."""
    if not fault:
        return None
    cut = fault.cut
    for place in ("inside", "before_key"):
        if cut and getattr(cut, place) == TASK:
            if not delegate.task:
                raise CannotCarry(f"{delegate.tool.name} takes no task to cut")
            cut = cut.model_copy(update={place: delegate.task})
    return fault.model_copy(update={"cut": cut, "then": _in_the_task(fault.then, delegate)})
