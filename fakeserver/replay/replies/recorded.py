"""A recorded reply, whole or cut, as bytes and as the neutral `Reply` that says what they hold."""

from dataclasses import replace

from cutproof.fakeserver.dialects.base import Dialect
from cutproof.fakeserver.replay.recording import RecordedExchange
from cutproof.fakeserver.replay.replies.anthropic import AnthropicLayout
from cutproof.fakeserver.replay.replies.arguments import closed_prefix, parsed, raw_prefix
from cutproof.fakeserver.replay.replies.bedrock import BedrockLayout
from cutproof.fakeserver.replay.replies.chat import ChatLayout
from cutproof.fakeserver.replay.replies.frames import split
from cutproof.fakeserver.replay.replies.gemini import GeminiLayout
from cutproof.fakeserver.replay.replies.layout import Ending, Layout, Part, PlacedPart, text_of
from cutproof.fakeserver.replay.replies.ollama import OllamaLayout
from cutproof.fakeserver.replay.replies.responses import ResponsesLayout
from cutproof.fakeserver.replay.replies.rewriting import cut_frames, substituted_body
from cutproof.fakeserver.values import BYTES_PER_TOKEN, CannotCarry, Reply, Request, SentCall, Wire

LAYOUTS: dict[str, type[Layout]] = {
    "openai-chat": ChatLayout,
    "openai-responses": ResponsesLayout,
    "anthropic": AnthropicLayout,
    "gemini": GeminiLayout,
    "bedrock": BedrockLayout,
    "ollama": OllamaLayout,
}
# A shorter id, such as `call_1`, may stand by chance inside other text.
_SHORTEST_UNIQUE_ID = 8
_COUNT_HEADER = "x-amzn-bedrock-output-token-count"


def read_reply(dialect: Dialect, request: Request, exchange: RecordedExchange) -> "RecordedReply":
    """The reply of a recorded exchange, whatever its bytes are."""
    return RecordedReply(dialect, request, exchange)


class RecordedReply:
    def __init__(self, dialect: Dialect, request: Request, exchange: RecordedExchange) -> None:
        self._dialect = dialect
        self._request = request
        self._exchange = exchange
        self._layout = layout = LAYOUTS[dialect.name](split(exchange.body), request.stream)
        self._unread = exchange.body[sum(len(frame.raw) for frame in layout.frames) :]
        self.id = layout.id
        self.parts = [Part(p.kind, text_of(p.pieces), p.call_id, p.name, p.freeform) for p in layout.parts]
        """In wire order, as far as they could be read."""
        ids = [layout.id, *layout.item_ids, *(part.call_id for part in self.parts)]
        self.ids = list(dict.fromkeys(filter(None, ids)))
        self._whole = self._up_to(len(self.parts))
        self.obstacle = layout.obstacle
        """Why it cannot be cut."""
        if not 200 <= exchange.status < 300:
            self.obstacle = f"it has the status {exchange.status}"
        elif not self.obstacle and any(call.state == "broken" for call in self._whole.calls):
            self.obstacle = "the arguments of one of its calls were no JSON when it was recorded"

    def whole(self) -> tuple[Reply, Wire]:
        """The reply exactly as it was recorded."""
        frames = [frame.raw for frame in self._layout.frames]
        return replace(self._whole), self._wire([*frames, self._unread] if self._unread else frames)

    def cut(self, request: Request, part: int, kept: int, ending: Ending, closed: bool = False) -> tuple[Reply, Wire]:
        """The reply up to `kept` characters of `parts[part]`, in answer to `request`. Raises `CannotCarry`."""
        if self.obstacle:
            raise CannotCarry(self.obstacle)
        if request.usage_visible != self._request.usage_visible and isinstance(self._layout, ChatLayout):
            # The guard asks for usage where the application does not.
            counts = request.size // BYTES_PER_TOKEN, _size(self._whole) // BYTES_PER_TOKEN
            exchange = replace(self._exchange, body=self._layout.body_with_usage(request.usage_visible, *counts))
            return RecordedReply(self._dialect, request, exchange).cut(request, part, kept, ending, closed)
        if kept and kept >= len(self.parts[part].text):
            part += 1
            kept = 0
        reply = self._up_to(part)
        arrived = ""
        if part < len(self.parts):
            arrived = self._add_cut_part(reply, self._layout.parts[part], kept, ending, closed)
        self._end(reply, request, ending)
        if reply.dropped and not self._layout.streamed:
            return self._short_body(reply)
        wire = self._wire(cut_frames(self._layout, request, reply, part, arrived))
        wire.headers = [(key, str(reply.output_tokens) if key == _COUNT_HEADER else old) for key, old in wire.headers]
        return reply, wire

    def substituted(self, changes: dict[str, str]) -> "RecordedReply":
        """The same reply with strings replaced everywhere, even where a stream splits them over pieces."""
        short = {old: new for old, new in changes.items() if old in self.ids and len(old) < _SHORTEST_UNIQUE_ID}
        others = {old: new for old, new in changes.items() if old and old not in short}
        body = substituted_body(self._layout, others, short) + self._unread
        return RecordedReply(self._dialect, self._request, replace(self._exchange, body=body))

    def _wire(self, frames: list[bytes]) -> Wire:
        status = self._exchange.status
        return Wire(status, list(self._exchange.headers), frames, streamed=self._layout.streamed and status < 300)

    def _up_to(self, count: int) -> Reply:
        """A complete reply of the first `count` parts."""
        layout = self._layout
        reply = Reply(
            self.id,
            native=layout.shows_native_stop,
            input_tokens=layout.input_tokens,
            output_tokens=layout.output_tokens,
            reasoning_tokens=layout.reasoning_tokens,
            status=self._exchange.status,
        )
        for placed, part in zip(layout.parts[:count], self.parts, strict=False):
            if part.kind == "call":
                reply.calls += (_whole_call(placed),)
                reply.reported = "tool_calls"
            else:
                _add_prose(reply, placed, part.text)
        return reply

    def _add_cut_part(self, reply: Reply, part: PlacedPart, kept: int, ending: Ending, closed: bool) -> str:
        """Add what arrives of the part that is cut, and return its text."""
        if part.kind != "call":
            arrived = text_of(part.pieces)[:kept]
            _add_prose(reply, part, arrived, is_cut=True)
            return arrived
        reply.cut_in = "call"
        call = self._cut_call(part, kept, ending, closed) if kept else None
        if call is None:
            return ""
        reply.calls += (call,)
        return call.arguments

    def _cut_call(self, part: PlacedPart, kept: int, ending: Ending, closed: bool) -> SentCall | None:
        """The call as this wire delivers it, or None where the provider would drop it."""
        dialect = self._dialect
        if not part.divisible:
            raise dialect.refuse(f"half a call to {part.name}")
        call = raw_prefix(_whole_call(part), kept)
        if closed and call.arguments.lstrip().startswith("{") and not call.freeform:
            if dialect.name == "gemini":
                raise dialect.refuse("part of a call: a call arrives whole or not at all")
            return closed_prefix(call)
        if not part.is_object:
            return call
        if ending == "masked":
            raise dialect.refuse("broken arguments under a clean stop value")
        return None if dialect.whole_calls_only else replace(call, arguments=call.finished, state="closed")

    def _end(self, reply: Reply, request: Request, ending: Ending) -> None:
        """Fill in the truth, the provider's claim and the usage."""
        reply.reported = "tool_calls" if reply.calls else "stop"
        if ending == "drop":
            reply.end = "eof"
            reply.reported = None
            reply.output_tokens = None
        elif ending == "filter":
            if self._dialect.name == "ollama":
                raise self._dialect.refuse("a filtered stop")
            reply.end = reply.reported = "filtered"
        elif ending == "limit":
            reply.end = reply.reported = "output_limit"
        elif ending == "masked":
            if not reply.native and not (request.limit and reply.output_tokens is not None):
                raise CannotCarry("with no limit or no usage, nothing shows a cut under a clean stop value")
            reply.end = "output_limit"
        if reply.output_tokens is None:
            return
        unsent = max(_size(self._whole) - _size(reply), 0) // BYTES_PER_TOKEN
        reply.output_tokens = max(reply.output_tokens - unsent, _size(reply) // BYTES_PER_TOKEN, 1)
        if request.limit:
            under = min(reply.output_tokens, request.limit // 2)
            reply.output_tokens = request.limit if reply.end == "output_limit" else under
        reply.reasoning_tokens = min(reply.reasoning_tokens, reply.output_tokens)

    def _short_body(self, reply: Reply) -> tuple[Reply, Wire]:
        """An unstreamed body that stops short. No client can read any of it."""
        body = self._exchange.body
        padding = len(body) - len(body.lstrip())
        wire = self._wire([body[: padding + len(body.strip()) // 2]])
        wire.ending = "close"
        wire.promised_length = len(body)
        calls = tuple(replace(call, state="raw", arguments="") for call in reply.calls)
        return replace(reply, end="close", reasoning="", text="", text_after="", calls=calls), wire


def _whole_call(part: PlacedPart) -> SentCall:
    text = text_of(part.pieces)
    call = SentCall(part.call_id, part.name, text, freeform=part.freeform, namespace=part.namespace)
    if not part.freeform:
        call.arguments = text or "{}"
        call.state = "broken" if parsed(call.arguments) is ValueError else "whole"
    return call


def _add_prose(reply: Reply, part: PlacedPart, text: str, is_cut: bool = False) -> None:
    if part.kind == "other":
        return
    field = "text_after" if part.kind == "text" and reply.calls else part.kind
    setattr(reply, field, getattr(reply, field) + text)
    if is_cut:
        reply.cut_in = field


def _size(reply: Reply) -> int:
    return len(reply.reasoning + reply.text + reply.text_after) + sum(len(call.arguments) for call in reply.calls)
