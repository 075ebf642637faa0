"""The agent that asks for a structured answer: by a schema, JSON mode, an output tool, or in its prompt."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any, Self

from cutproof.fakeserver.dialects.vendors import VENDORS
from cutproof.fakeserver.feedback.phrases import Meaning
from cutproof.fakeserver.journal import MeantCall
from cutproof.fakeserver.scripted.agent import AttachedAgent
from cutproof.fakeserver.scripted.kinds.base import Binding
from cutproof.fakeserver.scripted.kinds.callless import turn_that_needs_no_call
from cutproof.fakeserver.scripted.tools import schemas
from cutproof.fakeserver.scripted.tools.answer_cuts import position_in
from cutproof.fakeserver.scripted.tools.answer_forms import (
    AnswerForm,
    answer_form,
    declared_form,
    made_answer,
    prefill_of,
)
from cutproof.fakeserver.scripted.tools.calls.bound_call import BoundCall, CallKey, spans_of
from cutproof.fakeserver.scripted.tools.output_tools import STRUCTURED_OUTPUT, acting_tools
from cutproof.fakeserver.values import CannotCarry, Request
from cutproof.scenarios.format import Call, Cut, Fault, Scenario, Turn
from cutproof.scenarios.jsontext import compact_json
from cutproof.scenarios.loader import find_scenario

Place = Callable[[Cut | None], int]


class ExtractorBinding(Binding):
    name = "extractor"
    description = "an extractor: it asks for a structured answer, so no call was tested"

    def __init__(self, request: Request, form: AnswerForm | None, agent: AttachedAgent | None) -> None:
        self._request = request
        self._form = form
        self._agent = agent

    @classmethod
    def recognise(cls, request: Request, scenario: Scenario, agent: AttachedAgent | None) -> Self | None:
        if agent and agent.guess:
            return cls(request, answer_form(request, agent), agent)
        if not gives_structured_answer(scenario):
            return None
        if not agent:
            return cls(request, declared_form(request, None) or AnswerForm({}), None)
        if not agent.is_a_loop:
            return cls(request, None, agent)
        # An agent with tools may end on a structured answer. Its titles and routers have no tools that act.
        if not acting_tools(request, agent):
            return None
        demands_json = request.answer_schema is not None
        return cls(request, (answer_form if demands_json else declared_form)(request, agent), agent)

    def turns_of(self, scenario: Scenario) -> list[Turn]:
        turn = turn_that_needs_no_call(scenario)
        # Reasoning inside the text would break a whole JSON answer, which is the vendor's defect and no cut.
        if turn and (turn.fault or not VENDORS[scenario.vendor].inline_reasoning):
            return [turn.model_copy(update={"calls": find_scenario("structured/clean").calls(), "text": ""})]
        return scenario.turns

    def fit_turn(self, turn: Turn) -> Turn:
        """The turn with an answer from the agent's own schema, and its cuts at like places in that answer."""
        if not (form := self._form):
            raise CannotCarry(self._why_no_answer())
        if not turn.calls and not form.tool and _has_keys_of(form, _parsed(turn.text)):
            return turn
        if len(turn.calls) != 1 or not form.is_given_by(turn.calls[0]):
            raise CannotCarry("an extractor takes a structured answer and nothing else")
        sample = turn.calls[0].args
        answer = sample if _has_keys_of(form, sample) else made_answer(form, self._request, self._agent)
        place = partial(position_in, answer, form.schema, sample)
        if not form.tool:
            return self._in_text(turn, form.spelt(answer), compact_json(answer), place)
        if not isinstance(answer, dict):
            raise CannotCarry(f"the parameters of {form.tool.name} are no object; correct its schema")
        call = Call.model_construct(tool=STRUCTURED_OUTPUT, args=answer)
        return turn.model_copy(update={"calls": [call], "fault": _in_call(turn.fault, place)})

    def _why_no_answer(self) -> str:
        reason = f"the {self._agent.noun if self._agent else 'agent'} asks for no structured answer"
        name = self._request.tools[-1].name if self._request.tools else ""
        # LangChain puts the answer's class last among the tools, where nothing tells it from one that acts.
        if self._request.tool_choice == "required" and name[:1].isupper():
            return f'{reason}; if {name} only carries one, set tools = {{output = "{name}"}}'
        return reason

    def _in_text(self, turn: Turn, text: str, answer: str, place: Place) -> Turn:
        to_say = text.removeprefix(prefill_of(self._request))
        start = text.index(answer) - (len(text) - len(to_say))
        fault = _in_prose(turn.fault, lambda cut: max(start + place(cut), 0))
        return turn.model_copy(update={"calls": [], "text": to_say, "fault": fault})

    def bind(self, call: Call, key: CallKey) -> BoundCall:
        assert self._form and self._form.tool
        meant = MeantCall(str(key), "finish", self._form.tool.name, call.args, compact_json(call.args))
        return BoundCall(key, meant, call, self._form.tool, spans_of(call.args))

    def starts_again(self, meaning: Meaning, request: Request) -> bool:
        # Told that its JSON is invalid, a model writes all of it again.
        has_new_prefill = prefill_of(request) not in ("", prefill_of(self._request))
        return not (meaning.asks_continue or has_new_prefill)


def gives_structured_answer(scenario: Scenario) -> bool:
    return any(call.tool == STRUCTURED_OUTPUT for call in scenario.calls())


def _in_call(fault: Fault | None, place: Place) -> Fault | None:
    """The fault, moved into the arguments of an output tool."""
    if not fault:
        return None
    is_placed = fault.cut.in_arguments if fault.cut else fault.end != "malformed"
    cut = Cut(at=place(fault.cut)) if is_placed else fault.cut
    return fault.model_copy(update={"cut": cut, "then": _in_call(fault.then, place)})


def _in_prose(fault: Fault | None, place: Place) -> Fault | None:
    """The fault, moved into an answer that comes as text."""
    if not fault:
        return None
    if fault.arguments == "closed" or fault.end == "malformed":
        raise CannotCarry("a provider closes or breaks only calls, and this answer comes as text")
    cut = fault.cut
    if not cut or cut.in_arguments:
        cut = Cut.model_validate({"in": "text", "keep": place(cut) if fault.arguments == "raw" else 0})
    reported = "stop" if fault.reported == "tool_calls" else fault.reported
    then = _in_prose(fault.then, place)
    return fault.model_copy(update={"cut": cut, "arguments": "raw", "reported": reported, "then": then})


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _has_keys_of(form: AnswerForm, value: Any) -> bool:
    """Whether the value is an answer for this schema, as a user's own scenario may spell out."""
    return isinstance(value, dict) and bool(value) and value.keys() <= schemas.parameters(form.schema).keys()
