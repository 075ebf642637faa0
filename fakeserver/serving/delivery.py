"""Puts a reply on the wire, with its drop if it has one, and says how much of it arrived."""

import re
from dataclasses import replace
from itertools import pairwise
from typing import Any, Literal

from pydantic_core import to_json

from cutproof.fakeserver.dialects.base import RARE_ENDS, Dialect
from cutproof.fakeserver.dialects.common.frames import sections
from cutproof.fakeserver.dialects.vendors import OPENAI
from cutproof.fakeserver.serving import exact
from cutproof.fakeserver.values import CannotCarry, Rejection, Reply, Request, Wire
from cutproof.scenarios.format import ExactWire, VendorName

JSON_TYPE = ("content-type", "application/json")
ENDINGS: dict[str, Literal["close", "reset", "stall"]] = {
    "close": "close",
    "short_body": "close",
    "reset": "reset",
    "stall": "stall",
}
SLOW_SECONDS = 0.6
_WIDE_CHARACTER = re.compile(rb"[\xc2-\xf4](?=[\x80-\xbf])")


def json_wire(payload: Any, status: int = 200) -> Wire:
    return Wire(status, [JSON_TYPE], [to_json(payload)])


def in_words(dialect: Dialect, rejection: Rejection, vendor: VendorName | None = None) -> Rejection:
    """The rejection in the provider's words. The fake model gives only the numbers of a limit that it rejects."""
    if rejection.message:
        return rejection
    asked, allowed, used = rejection.asked, rejection.allowed, rejection.input_tokens
    error = dialect.limit_errors[rejection.kind]
    if allowed < 0:
        error = dialect.limit_errors.get("prompt_too_long", error)
    variant = dialect.vendor(vendor) or OPENAI
    message = variant.limit_errors.get(rejection.kind, error.wording).format(
        asked=asked, allowed=allowed, over=allowed + 1, used=used, window=used + allowed, wanted=used + asked
    )
    return Rejection(rejection.kind, message, param=error.param, code=error.code)


def error_wire(dialect: Dialect, rejection: Rejection, vendor: VendorName | None = None) -> Wire:
    status = rejection.status
    rejection = in_words(dialect, rejection, vendor)
    envelope = dialect.envelope(status, rejection.message, rejection.param, rejection.code)
    if variant := dialect.vendor(vendor):
        envelope = variant.reshape_error(envelope, status)
    wire = json_wire(envelope, status)
    wire.headers += dialect.error_headers(status)
    # The SDKs' own backoff would only slow a case down.
    wire.headers.append(("retry-after-ms", "1") if status >= 500 or status == 429 else ("x-should-retry", "false"))
    return wire


def deliver(dialect: Dialect, request: Request, reply: Reply) -> tuple[Reply, Wire]:
    """The reply as it arrives, and its bytes. `reply` is used up. Raises `CannotCarry`."""
    if reply.wire and exact.is_meant_for(reply.wire, dialect, request):
        return _exactly(dialect, request, reply, reply.wire)
    reply.wire = None
    if reply.end == "http_error" or reply.reported == "http_error":
        return _as_error(dialect, reply)
    _check_rare_shapes(dialect, request, reply)
    reply = dialect.fit(request, reply)
    return _streamed(dialect, request, reply) if request.stream else _unstreamed(dialect, request, reply)


def _exactly(dialect: Dialect, request: Request, reply: Reply, given: ExactWire) -> tuple[Reply, Wire]:
    if given.status >= 400:
        reply = _lost_to_an_error(reply, given.status)
        wire = error_wire(dialect, Rejection("bad_request", "Replaced below.", status=given.status))
    elif given.streamed:
        wire = Wire(given.status, [("content-type", dialect.stream_type)], [], streamed=True)
        wire.ending = ENDINGS.get(reply.end, "complete")
        wire.ping = dialect.keep_alive if reply.pings else b""
    elif reply.dropped and reply.end not in ("error_event", "eof"):
        raise CannotCarry("a whole `body` cannot end in a broken connection")
    else:
        wire = Wire(given.status, [JSON_TYPE], [])
    reply, wire.frames = exact.render(given, request, reply)
    return reply, wire


def _check_rare_shapes(dialect: Dialect, request: Request, reply: Reply) -> None:
    for end, shape in RARE_ENDS.items():
        if end in (reply.end, reply.reported) and end not in dialect.rare_ends:
            raise dialect.refuse(shape)
    if reply.end == "done_only" and reply.dropped and not request.stream:
        raise dialect.refuse("a closing marker in an unstreamed reply")
    if reply.first_reported and not (request.stream and dialect.repeats_stop):
        raise dialect.refuse("two stop values" if request.stream else "two stop values in an unstreamed reply")


def _as_error(dialect: Dialect, reply: Reply) -> tuple[Reply, Wire]:
    error = (reply.status, "The service is unavailable.") if reply.end == "http_error" else dialect.cut_as_error
    if error is None:
        raise dialect.refuse("a cut that arrives as an HTTP error")
    status, message = error
    wire = error_wire(dialect, Rejection("bad_request", message, status=status), reply.vendor)
    return _lost_to_an_error(reply, status), wire


def _lost_to_an_error(reply: Reply, status: int) -> Reply:
    return Reply(reply.id, cut_in=reply.cut_in, end=reply.end, reported="http_error", status=status, output_tokens=None)


def _unstreamed(dialect: Dialect, request: Request, reply: Reply) -> tuple[Reply, Wire]:
    if not reply.dropped:
        return reply, json_wire(dialect.whole(request, reply))
    if reply.end != "error_event":
        body = to_json(dialect.whole(request, reply))
        # The stop value and the usage come last, so they never arrive.
        kept = len(body) // 2 if reply.stop_at_byte is None else min(reply.stop_at_byte, len(body) // 2)
        wire = Wire(200, [JSON_TYPE], [body[:kept]], ending=ENDINGS.get(reply.end, "complete"))
        wire.promised_length = None if reply.end == "eof" else len(body)
    elif dialect.errs_in_unstreamed_200:
        wire = json_wire(dialect.envelope(500, "The upstream provider failed during generation."))
    else:
        raise dialect.refuse("an error inside an unstreamed 200")
    calls = tuple(replace(call, state="raw", arguments="") for call in reply.calls)
    return replace(reply, reasoning="", text="", text_after="", calls=calls, output_tokens=None), wire


def _streamed(dialect: Dialect, request: Request, reply: Reply) -> tuple[Reply, Wire]:
    frames: list[bytes] = []
    spans = []
    for item in dialect.stream(request, reply):
        if isinstance(item, list):
            spans.append(range(len(frames), len(frames) + len(item)))
            frames += item
        else:
            frames.append(item)
    wire = Wire(200, [("content-type", dialect.stream_type)], frames, streamed=True)
    variant = dialect.vendor(reply.vendor)
    keep_alive = (variant and variant.keep_alive) or dialect.keep_alive
    if reply.dropped:
        wire.frames, whole_frames = _shortened(frames, reply)
        reply = _as_far_as(dialect, reply, spans, whole_frames)
        wire.ending = ENDINGS.get(reply.end, "complete")
        if reply.end == "error_event":
            wire.frames += dialect.stream_error(request, reply, whole_frames)
        elif reply.end == "done_only":
            wire.frames.append(dialect.closing_marker(request))
        if reply.pings and not keep_alive:
            raise dialect.refuse("keep-alives")
        wire.ping = keep_alive if reply.pings else b""
    _add_quirks_of_delivery(wire, reply, keep_alive)
    return reply, wire


def _add_quirks_of_delivery(wire: Wire, reply: Reply, keep_alive: bytes) -> None:
    if "keep_alive" in reply.quirks and keep_alive:
        for index in range(1, len(wire.frames) - 2, 4):
            wire.frames[index] += keep_alive
    if "split_bytes" in reply.quirks:
        body = b"".join(wire.frames)
        splits = [0, *(found.end() for found in _WIDE_CHARACTER.finditer(body)), len(body)]
        wire.frames = [body[start:end] for start, end in pairwise(splits)]
        wire.pause = 0.001
    if "slow" in reply.quirks:
        wire.pause = SLOW_SECONDS / max(len(wire.frames), 1)


def _shortened(frames: list[bytes], reply: Reply) -> tuple[list[bytes], int]:
    """The frames that are sent, and how many of them are whole."""
    frames = frames[: reply.stop_at_event]
    room = reply.stop_at_byte
    if room is not None:
        for index, frame in enumerate(frames):
            if room < len(frame):
                # A frame that lacks only its line ends is still readable, so it would not be a cut.
                return [*frames[:index], frame[: min(room, len(frame.rstrip()) - 1)]], index
            room -= len(frame)
    if reply.tear and frames:
        *whole, last = frames
        kept = len(last) * 3 // 4
        if reply.tear == "character":
            kept = max((found.end() for found in _WIDE_CHARACTER.finditer(last)), default=kept)
        return [*whole, last[:kept]], len(whole)
    return frames, len(frames)


def _as_far_as(dialect: Dialect, reply: Reply, spans: list[range], whole_frames: int) -> Reply:
    """What the first `whole_frames` carry of a reply. Each span holds the indexes of one part's frames."""
    arrived = replace(reply, reasoning="", text="", calls=(), text_after="", output_tokens=None)
    for part, span in zip(sections(reply), spans, strict=True):
        complete = whole_frames >= span.stop
        shown = max(whole_frames - span.start, 0)
        text = part.text if complete else "".join(part.pieces[:shown])
        if not part.call:
            setattr(arrived, part.kind, text)
        elif complete:
            arrived.calls += (part.call,)
        elif not dialect.whole_calls_only:
            arrived.calls += (replace(part.call, arguments=text, state="raw"),)
        if not complete:
            arrived.cut_in = part.kind
            break
    return arrived
