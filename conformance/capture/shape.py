"""Classifies a captured reply: what ended it, what the provider claimed, and where it stopped."""

import re
from dataclasses import dataclass, replace
from typing import Literal

from cutproof.conformance.capture.captured import CapturedReply
from cutproof.conformance.wording import ENDS
from cutproof.guard import Call, Stop
from cutproof.guard.deciding.usage import UsageLevel, usage_level
from cutproof.guard.dialects import stops
from cutproof.guard.dialects.framing import DONE
from cutproof.guard.jsontext import is_unfinished
from cutproof.scenarios.format import End, FirstReported, Reported
from cutproof.scenarios.jsontext import members

Place = Literal[
    "before any content",
    "in reasoning",
    "in text",
    "after a whole call",
    "after a call's name",
    "between a call's values",
    "inside a call's value",
    "inside an escape in a call",
    "in a call whose arguments came closed",
    "in a call whose arguments came empty",
    "in a call that was left out",
    "in a call that is no JSON",
]
_STATED: dict[Stop | None, End] = {
    Stop.OUTPUT_LIMIT: "output_limit",
    Stop.WINDOW_FULL: "context_full",
    Stop.FILTERED: "filtered",
    Stop.MALFORMED: "malformed",
    Stop.PAUSED: "paused",
    Stop.ERROR: "error_event",
    Stop.LIMIT_REJECTED: "error_event",
}
_STRING = re.compile(r'"(?:[^"\\]|\\.)*+(")?', re.DOTALL)
_OPEN_ESCAPE = re.compile(r'(?:[^"\\]|\\[^u]|\\u\w{4})*+\\(u\w{0,3})?')


@dataclass(frozen=True, slots=True)
class Shape:
    end: End | Literal["complete"]
    place: Place | None = None
    reported: Reported | None = None
    """The provider's claim, where it is not the truth."""
    native: bool = False
    first_reported: FirstReported | None = None
    guessed: bool = False
    """Only the request's limit, which is not known, could tell this cut from a model's slip."""

    @property
    def masked(self) -> bool:
        return self.end != "malformed" and self.reported in ("stop", "tool_calls")

    def __str__(self) -> str:
        words = " ".join(filter(None, (ENDS[self.end], self.place if self.end != "malformed" else None)))
        if self.masked:
            return f"{words}, masked by a clean finish" + (" that a native field belies" if self.native else "")
        if self.reported == "http_error":
            return f"{words}, and came as an HTTP error"
        return words


def classify(capture: CapturedReply) -> Shape:
    reply = capture.reply
    if reply.status >= 400:
        if reply.stop in (Stop.OUTPUT_LIMIT, Stop.MALFORMED):
            return Shape("output_limit", "inside a call's value", "http_error")
        return Shape("http_error")
    place = _place(capture)
    if not reply.terminal and not (reply.error and reply.stop in (Stop.OUTPUT_LIMIT, Stop.FILTERED)):
        if not capture.streamed and capture.torn:
            return Shape("short_body", "inside a call's value")
        if reply.error:
            return Shape("error_event", place)
        return Shape(capture.ending or ("done_only" if _has_closing_marker(capture) else "eof"), place)
    if capture.streamed and not reply.raw_stop and not reply.output_tokens and _has_closing_marker(capture):
        return Shape("done_only", place)
    if reply.refusal and not reply.calls and not reply.text:
        return Shape("refused")
    claim = stops.classify(reply.raw_stop)
    if claim not in stops.CLEAN or (reply.stop not in stops.CLEAN and not reply.native_stop):
        end = _STATED.get(reply.stop, "unknown")
        if end == "output_limit" and place == "before any content":
            place = "in reasoning"  # Only hidden reasoning can use up a limit and show nothing.
        shape = Shape(end, "in a call that is no JSON" if end == "malformed" else place)
        last = _last_stop(capture)
        if (end == "output_limit" or end == "filtered") and last in (Stop.END, Stop.TOOL_CALLS):
            # Most clients keep the last value, so to them the cut is masked.
            return replace(shape, first_reported=end, reported="stop" if last is Stop.END else "tool_calls")
        return shape
    return _under_a_clean_finish(capture, place, claim)


def _has_closing_marker(capture: CapturedReply) -> bool:
    last = next((event.data for event in reversed(capture.events) if event.data is not None), {})
    return last is DONE or last.get("type") == "message_stop" or last.get("done") is True


def _last_stop(capture: CapturedReply) -> Stop | None:
    """The last stop value of a stream that gives several."""
    events = [event.data for event in capture.events]
    keys = ("stop_reason",) if capture.dialect == "anthropic" else ("finish_reason", "finishReason")
    said = [str(value) for key, value in members(events) if key in keys and stops.spelling_of(value)]
    return stops.classify(said[-1]) if capture.streamed and len(said) > 1 else None


def _under_a_clean_finish(capture: CapturedReply, place: Place, claim: Stop | None) -> Shape:
    reply = capture.reply
    last = reply.calls[-1] if reply.calls else None
    says_calls = claim is Stop.TOOL_CALLS or (bool(last) and capture.dialect != "openai-chat")
    if not last and claim is Stop.TOOL_CALLS and not reply.server_tools:
        place = "in a call that was left out"
    elif place == "before any content":
        place = "in reasoning"
    cut = Shape("output_limit", place, "tool_calls" if says_calls else "stop")
    if reply.stop not in stops.CLEAN:
        return replace(cut, end=_STATED.get(reply.stop, "unknown"), native=True)
    if last and not last.closed:
        return replace(cut, native=capture.dialect == "openai-responses")
    usage = usage_level(reply, capture.limit)
    if usage is UsageLevel.AT_LIMIT:
        whole_calls_only = capture.dialect in ("gemini", "ollama")
        closed = place == "after a whole call" and not whole_calls_only
        return replace(cut, place="in a call whose arguments came closed") if closed else cut
    breaks_off = last and last.arguments.strip() and not is_whole(last) and is_unfinished(last.arguments)
    if breaks_off and usage is UsageLevel.UNKNOWN:
        return replace(cut, guessed=True)
    if place == "in a call that was left out" and not reply.text.strip():
        return replace(cut, guessed=True)
    if not all(map(is_whole, reply.calls)):
        return Shape("malformed", "in a call that is no JSON", "tool_calls")
    return Shape("complete")


def is_whole(call: Call) -> bool:
    try:
        return call.freeform or call.parse() is not None
    except ValueError:
        return False


def _place(capture: CapturedReply) -> Place:
    reply = capture.reply
    if reply.text and not reply.calls:
        return "in text"
    if not reply.calls:
        return "in reasoning" if reply.reasoning else "before any content"
    call = reply.calls[-1]
    if not call.arguments.strip():
        return "after a call's name"
    if call.freeform:
        return "after a whole call" if call.closed and capture.dialect != "openai-chat" else "inside a call's value"
    if not is_whole(call):
        return _place_in(call.arguments)
    if not reply.terminal:
        return "after a whole call"
    if not call.parse():
        return "in a call whose arguments came empty"
    # On these wires, nothing tells a whole last call from one that the provider closed.
    ambiguous = capture.dialect == "openai-chat" or (
        not capture.streamed and capture.dialect in ("anthropic", "bedrock")
    )
    return "in a call whose arguments came closed" if ambiguous or not call.closed else "after a whole call"


def _place_in(prefix: str) -> Place:
    """Where unfinished JSON stops. Each whole string is first reduced to `s`, so its brackets do not count."""
    outline, quote, open_string = _STRING.sub(lambda string: "s" if string[1] else string[0], prefix).partition('"')
    outline = outline.strip()
    if quote and _OPEN_ESCAPE.fullmatch(open_string):
        return "inside an escape in a call"
    nested = outline.count("[") + outline.count("{") - outline.count("]") - outline.count("}") > 1
    between = outline.endswith(("{", ",") if quote else ("{", ",", ":", "s", "]", "}"))
    return "between a call's values" if between and not nested else "inside a call's value"
