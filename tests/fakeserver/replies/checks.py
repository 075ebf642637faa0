"""What must hold of every cut of a recorded reply."""

import json
from base64 import b64decode
from dataclasses import replace
from itertools import product

import pytest

from cutproof.fakeserver.replay.recording import RecordedExchange
from cutproof.fakeserver.replay.replies import read_reply
from cutproof.fakeserver.values import CannotCarry, HttpRequest, Request
from cutproof.scenarios.jsontext import members
from tests.fakeserver.replies.readers import read_with_sdk
from tests.fakeserver.wires import events

LIMIT = 4000
SHAPES = [(ending, False) for ending in ("limit", "clean", "masked", "drop", "filter")] + [("limit", True)]
STOPS = {
    "output_limit": {"length", "max_tokens", "max_output_tokens", "MAX_TOKENS"},
    "filtered": {"content_filter", "content_filtered", "refusal", "SAFETY"},
    "stop": {"stop", "end_turn", "completed", "STOP"},
    "tool_calls": {"tool_calls", "function_call", "tool_use", "completed", "STOP", "stop"},
    None: {None},
}
ABOUT_THE_END = ("stop", "finish", "done_reason", "status", "incomplete", "reason", "type", "token", "eval_count")


class Recorded:
    """A recorded reply with all that it takes to cut it and to read it again."""

    def __init__(self, dialect, streamed, headers, body, status=200):
        self.dialect = dialect
        self.request = Request(dialect.name, "m", streamed, [], [], limit=LIMIT)
        self.exchange = RecordedExchange(HttpRequest("POST", "/", "", {}, b"{}"), status, headers, body)
        self.reply = read_reply(dialect, self.request, self.exchange)

    def cut(self, part, kept, ending="limit", closed=False):
        return self.reply.cut(self.request, part, kept, ending, closed)

    def reread(self, wire):
        return read_reply(self.dialect, self.request, replace(self.exchange, body=b"".join(wire.frames)))

    def cuts(self):
        places = set()
        for index, part in enumerate(self.reply.parts):
            size = len(part.text)
            places |= {(index, kept) for kept in (0, 1, size // 2, size - 1) if 0 <= kept < max(size, 1)}
        return [(*place, *shape) for place, shape in product(sorted(places), SHAPES) if self._is_new(place, shape)]

    def _is_new(self, place, shape):
        return not shape[1] or (place[1] and self.reply.parts[place[0]].kind == "call")

    def check_as_read(self, reply, wire):
        read = read_with_sdk(self.dialect, wire)
        text = reply.text + reply.text_after
        assert read.text == text or read.text == json.loads(text)
        assert [name for name, _ in read.calls] == [call.name for call in reply.calls]
        for (_, arguments), call in zip(read.calls, reply.calls, strict=True):
            sent = call.arguments if isinstance(arguments, str) else json.loads(call.arguments)
            assert (arguments or "{}") == (sent or "{}")
        return read

    def check(self, part, kept, ending, closed):
        """Whether the wire has such a cut."""
        try:
            reply, wire = self.cut(part, kept, ending, closed)
        except CannotCarry:
            return False
        if reply.dropped and not wire.streamed:
            (body,) = wire.frames
            assert self.exchange.body.startswith(body)
            assert len(body) < wire.promised_length
            with pytest.raises((json.JSONDecodeError, UnicodeDecodeError)):
                json.loads(body)
            return True
        read = self.check_as_read(reply, wire)
        assert read.stop in STOPS[reply.reported]
        if reply.output_tokens is not None:
            assert read.output_tokens in (reply.output_tokens, None)
            assert (reply.output_tokens == LIMIT) == (ending in ("limit", "masked"))
        self._check_is_the_start(part, kept, reply, wire)
        if ending == "limit":
            self._check_twin(reply, wire, *self.cut(part, kept, "clean", closed))
        return True

    def _check_is_the_start(self, part, kept, reply, wire):
        again = self.reread(wire)
        recorded = self.reply.parts
        assert again.parts[:part] == recorded[:part]
        cut = again.parts[part:]
        is_closed = reply.calls and reply.calls[-1].state == "closed"
        if cut and not is_closed:
            assert cut == [replace(recorded[part], text=recorded[part].text[:kept])]
        assert cut or not kept or self.dialect.whole_calls_only
        if wire.streamed:
            # Until a frame is changed or left out, the frames are the recorded ones: they hold all but the last piece.
            pairs = zip(wire.frames, self.reply.whole()[1].frames, strict=False)
            same = next((count for count, (one, other) in enumerate(pairs) if one != other), len(wire.frames))
            through_first_change = self.reread(replace(wire, frames=wire.frames[: same + 1]))
            assert is_closed or [one.text for one in through_first_change.parts] == [one.text for one in again.parts]

    def _check_twin(self, reply, wire, twin, twin_wire):
        assert (twin.text, twin.calls, twin.end) == (reply.text, reply.calls, "complete")
        assert but_for_the_end(wire) == but_for_the_end(twin_wire)
        assert not any(value == "incomplete" for _, value in leaves(twin_wire))


def leaves(wire):
    found = events(b"".join(wire.frames))
    found = [json.loads(b64decode(event["chunk"]["bytes"])) if "chunk" in event else event for event in found]
    return [(key, value) for key, value in members(found) if not isinstance(value, dict | list)]


def but_for_the_end(wire):
    # Bedrock pads each frame under `p`.
    kept = [(key, value) for key, value in leaves(wire) if key != "p"]
    return [(key, value) for key, value in kept if not any(word in key.lower() for word in ABOUT_THE_END)]
