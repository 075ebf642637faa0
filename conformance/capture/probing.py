"""Provokes a cut at a live endpoint, and learns how it is signalled and whether it may be replayed."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal

from cutproof.conformance.adapters.gateway_client import NO_SUCH_ROUTE
from cutproof.conformance.capture.captured import CapturedReply, CaptureError, read_capture
from cutproof.conformance.capture.endpoint import BudgetSpent, Endpoint
from cutproof.conformance.capture.faithful import imitate
from cutproof.conformance.capture.shape import Shape, classify
from cutproof.conformance.wording import clip
from cutproof.fakeserver.dialects import DIALECTS
from cutproof.fakeserver.values import Tool
from cutproof.guard import read_reply
from cutproof.scenarios.format import DROPS, DialectName

Signal = Literal["honest", "masked", "error", "not cut", "not served", "failed"]
History = Literal["accepted", "rejected", "unknown"]
SEEN_A_CUT: tuple[Signal, ...] = ("honest", "masked", "error")

_TEXT = {"type": "string"}
_SCHEMA = {"type": "object", "properties": {"path": _TEXT, "content": _TEXT}, "required": ["path", "content"]}
_TOOL = Tool("write_file", _SCHEMA, "Write text to a file.")
_CUT_ARGUMENTS = '{"path": "story.txt", "content": "Once upon a'
_WHOLE_ARGUMENTS = _CUT_ARGUMENTS + ' time."}'
_CALL_ID = "call00001"


@dataclass(frozen=True, slots=True)
class Sighting:
    """How an endpoint answered one request that was meant to be cut."""

    stream: bool
    signal: Signal
    detail: str
    scenario: str | None = None
    """As YAML."""


@dataclass(slots=True)
class Survey:
    """All that was learnt about one dialect of an endpoint."""

    dialect: DialectName
    sightings: list[Sighting] = field(default_factory=list)
    history: History = "unknown"
    history_detail: str = "not tried"


def probe(endpoint: Endpoint, model: str, limit: int) -> Iterator[Survey]:
    answered = False
    for dialect in endpoint.dialects:
        survey = _DialectProbe(endpoint, dialect, model, limit, answered).run()
        answered |= survey.sightings[0].signal not in ("not served", "failed")
        yield survey


class _DialectProbe:
    def __init__(self, endpoint: Endpoint, dialect: DialectName, model: str, limit: int, key_works: bool) -> None:
        self._endpoint = endpoint
        self._dialect = dialect
        self._model = model
        self._limit = limit
        self._key_works = key_works
        self._forces_tool = True
        self._renames_limit = False
        self._answers_plainly: bool | None = None

    def run(self) -> Survey:
        survey = Survey(self._dialect)
        with suppress(BudgetSpent):
            for stream in (False, True):
                sighting = self._provoke(stream)
                survey.sightings.append(sighting)
                if sighting.signal in ("not served", "failed") and not stream:
                    return survey
            survey.history_detail = "the budget was spent"
            survey.history, survey.history_detail = self._replay()
        return survey

    def _provoke(self, stream: bool) -> Sighting:
        def seen(signal: Signal, detail: str, scenario: str | None = None) -> Sighting:
            return Sighting(stream, signal, self._endpoint.redact(detail), scenario)

        status, content, broken = self._endpoint.post(self._dialect, self._body(stream, forced=self._forces_tool))
        if status in (401, 403) and not self._key_works:
            # The server's own words often quote a part of the key.
            name = self._endpoint.key_variable
            cause = f"rejected the key in {name}" if self._endpoint.has_key else f"wants a key, and {name} is not set"
            raise CaptureError(f"{self._endpoint.address} {cause} (HTTP {status}); --key-env names another variable")
        if status in (401, 403):
            return seen("not served", f"HTTP {status}")
        if 300 <= status < 400:
            return seen("not served", f"HTTP {status}; redirects are not followed")
        reply = read_reply(self._dialect, content, streamed=stream, status=status, broken=broken)
        capture = CapturedReply(self._dialect, stream, reply, self._limit)
        shape = classify(capture)
        error = clip(self._endpoint.redact(reply.error or ""))
        if shape.end == "http_error":
            if status in NO_SUCH_ROUTE:
                return seen("not served", f"HTTP {status}: {error}")
            if status < 500:
                return self._provoke(stream) if self._adapt_to(error) else seen("failed", f"HTTP {status}: {error}")
            if not self._works_without_a_cut():
                return seen("failed", f"HTTP {status}, also to a request that provokes no cut call")
            return seen("error", f"HTTP {status}, while a request with no tool is answered", _imitation(capture, shape))
        if status < 400:
            try:
                capture = read_capture(content, limit=self._limit)
            except CaptureError:
                return seen("failed", "the connection broke" if broken else f"HTTP {status}, but no model reply")
            if capture.dialect != self._dialect:
                return seen("not served", f"the reply is in {capture.dialect}")
            shape = classify(capture)
        tokens = "no usage" if reply.output_tokens is None else f"{reply.output_tokens} of {self._limit} tokens"
        stop = f"HTTP {status}" if status >= 400 else f"stop value {clip(reply.raw_stop or 'none', 40)}, {tokens}"
        signal = _signal(shape)
        advice = "; a higher --limit may reach the call" if shape.place in ("in reasoning", "in text") else ""
        scenario = _imitation(capture, shape) if signal in SEEN_A_CUT else None
        return seen(signal, f"the reply {shape} ({stop}){advice}", scenario)

    def _adapt_to(self, error: str) -> bool:
        """Whether the next request can avoid this error. Some models reject `max_tokens`, or a forced tool."""
        if self._dialect == "openai-chat" and "max_completion_tokens" in error and not self._renames_limit:
            self._renames_limit = True
        elif "tool_choice" in error and self._forces_tool:
            self._forces_tool = False
        else:
            return False
        return True

    def _works_without_a_cut(self) -> bool:
        if self._answers_plainly is None:
            body = self._body(False, forced=False, prompt="Say yes.")
            del body["tools"]
            self._answers_plainly = self._refusal(body) is None
        return self._answers_plainly

    def _replay(self) -> tuple[History, str]:
        refusal = self._refusal(self._history(whole=False))
        if not refusal:
            return "accepted", ""
        if self._refusal(self._history(whole=True)):
            return "unknown", f"{refusal}, but a whole call is refused too"
        return "rejected", f"{refusal}, while a whole call is accepted"

    def _refusal(self, body: dict[str, Any]) -> str | None:
        """The status of the error that a request gets, or None. The error's words may quote the model."""
        status, content, broken = self._endpoint.post(self._dialect, body)
        reply = read_reply(self._dialect, content, streamed=False, status=status, broken=broken)
        # This answer may be cut too, which some servers report as an error, and that is no refusal.
        shape = classify(CapturedReply(self._dialect, False, reply))
        return f"HTTP {status}" if shape.end == "http_error" or shape.end in DROPS else None

    def _body(self, stream: bool, *, forced: bool, prompt: str = "") -> dict[str, Any]:
        # No two prompts are alike, so that no cache answers.
        words = 2000 + 100 * sum(self._endpoint.sent.values())
        prompt = prompt or f"Call write_file to save a long story about a lighthouse, of {words} words, in story.txt."
        _, body = DIALECTS[self._dialect].sample(prompt, [_TOOL], stream, self._limit)
        body["model"] = self._model
        if forced:
            body["tool_choice"] = {"type": "any"} if self._dialect == "anthropic" else "required"
        if self._renames_limit:
            body["max_completion_tokens"] = body.pop("max_tokens")
        if self._dialect == "openai-responses":
            body["store"] = False
        return body

    def _history(self, *, whole: bool) -> dict[str, Any]:
        """A request that replays a call of our own, so that no error can quote what the model wrote."""
        body = self._body(False, forced=False)
        name = _TOOL.name
        arguments = _WHOLE_ARGUMENTS if whole else _CUT_ARGUMENTS
        result = "It was not written. Answer with one word."
        if self._dialect == "openai-responses":
            body["input"] += [
                {"type": "function_call", "call_id": _CALL_ID, "name": name, "arguments": arguments},
                {"type": "function_call_output", "call_id": _CALL_ID, "output": result},
            ]
        elif self._dialect == "anthropic":
            # Messages carries objects, so a cut call is replayed as the keys that were finished.
            given = {"path": "story.txt"} | ({"content": "Once upon a time."} if whole else {})
            body["messages"] += [
                {"role": "assistant", "content": [{"type": "tool_use", "id": _CALL_ID, "name": name, "input": given}]},
                {"role": "user", "content": [{"type": "tool_result", "tool_use_id": _CALL_ID, "content": result}]},
            ]
        else:
            call = {"id": _CALL_ID, "type": "function", "function": {"name": name, "arguments": arguments}}
            body["messages"] += [
                {"role": "assistant", "content": None, "tool_calls": [call]},
                {"role": "tool", "tool_call_id": _CALL_ID, "content": result},
            ]
        return body


def _signal(shape: Shape) -> Signal:
    if shape.masked:
        return "masked"
    if shape.reported == "http_error" or shape.end in DROPS:
        return "error"
    return "honest" if shape.end in ("output_limit", "context_full") else "not cut"


def _imitation(capture: CapturedReply, shape: Shape) -> str | None:
    with suppress(CaptureError):
        return imitate(capture, shape).yaml
    return None
