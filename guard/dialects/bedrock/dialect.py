"""The dialect itself: how to write a retry, a spliced reply and an error."""

from collections.abc import Sequence
from typing import ClassVar

from cutproof.guard.dialects.base import GAVE_UP, Answered, Role, with_delay_in_words
from cutproof.guard.dialects.bedrock.reader import BedrockReader, read_request
from cutproof.guard.dialects.blocks import BlockDialect
from cutproof.guard.dialects.framing import AwsEventStream
from cutproof.guard.dialects.splice import BlockSplice
from cutproof.guard.jsontext import Json, count, mapping, word

_ERROR_TYPES = {
    400: b"ValidationException",
    413: b"ValidationException",
    GAVE_UP: b"ModelErrorException",
    504: b"ModelTimeoutException",
}


class BedrockSplice(BlockSplice):
    def block_of(self, event: Json) -> int | None:
        [payload] = event.values()
        return count(payload.get("contentBlockIndex"))

    def move(self, event: Json, block: int) -> None:
        [payload] = event.values()
        payload["contentBlockIndex"] = block

    def starts_reply(self, event: Json) -> bool:
        return "messageStart" in event

    def opens_block(self, event: Json) -> bool:
        return "contentBlockStart" in event

    def closes_block(self, event: Json) -> bool:
        return "contentBlockStop" in event

    def text_of(self, event: Json) -> str | None:
        return _delta(event).get("text")

    def closing_events(self, block: int) -> list[Json]:
        return [{"contentBlockStop": {"contentBlockIndex": block}}]

    def without_thinking(self, events: list[Json]) -> list[Json]:
        return self.without_blocks(events, lambda event: "reasoningContent" in _delta(event))


class BedrockErrors:
    """Bedrock's errors and keep-alives, which are the same on all its routes."""

    # Bedrock has no keep-alive, but its clients skip an event that they do not know.
    keep_alive: ClassVar[bytes] = AwsEventStream.encode({"keepAlive": {}})

    def error_body(self, status: int, message: str, code: str) -> Json:
        return {"message": message}

    def error_headers(self, status: int) -> list[tuple[bytes, bytes]]:
        return [(b"x-amzn-errortype", _ERROR_TYPES.get(status, b"ServiceUnavailableException"))]

    def error_events(self, message: str, code: str) -> list[Json]:
        return [{"error": {"type": "validationException", "message": message}}]

    def with_retry_after(self, error: Json, seconds: float) -> Json:
        return with_delay_in_words(error, seconds)

    def provider_error_events(self, error: Json) -> list[Json]:
        # In a stream, an exception's name begins with a small letter.
        name = word(error.get("type")) or "serviceUnavailableException"
        message = word(error.get("message") or error.get("Message"))
        return [{"error": {"type": name[0].lower() + name[1:], "message": message}}]


class Bedrock(BedrockErrors, BlockDialect):
    name = "bedrock"
    routes = ("/converse", "/converse-stream")
    framing = AwsEventStream
    reader = BedrockReader
    splice = BedrockSplice
    window_full_words = "Input is too long for requested model."
    read_request = staticmethod(read_request)
    stop_key = "stopReason"

    def set_limit(self, body: Json, limit: int) -> None:
        body["inferenceConfig"] = {**body["inferenceConfig"], "maxTokens": limit}

    def message(self, role: Role, text: str) -> Json:
        return {"role": role, "content": [{"text": text}]}

    def thinks_adaptively(self, body: Json) -> bool:
        thinking = (body.get("additionalModelRequestFields") or {}).get("thinking") or {}
        return thinking.get("type") == "adaptive"

    def call_turn(self, text: str, reasoning: Sequence[Json], answered: Answered) -> list[Json]:
        said = [{"text": text}] if text else []
        calls = [{"toolUse": {"toolUseId": call.id, "name": call.name, "input": call.parse()}} for call, _ in answered]
        results = [{"toolResult": {"toolUseId": call.id, "content": [{"text": result}]}} for call, result in answered]
        return [{"role": "assistant", "content": [*reasoning, *said, *calls]}, {"role": "user", "content": results}]

    def blocks(self, document: Json) -> list[Json]:
        blocks: list[Json] = document["output"]["message"]["content"] if "output" in document else [_delta(document)]
        return blocks

    def is_thinking(self, block: Json) -> bool:
        return "reasoningContent" in block

    def is_call(self, block: Json) -> bool:
        return "toolUse" in block

    def cut_event(self, event: Json, stop_value: str | None) -> bool:
        if "messageStop" in event:
            event["messageStop"]["stopReason"] = stop_value or "max_tokens"
        return "messageStop" in event or "metadata" in event


def _delta(event: Json) -> Json:
    return mapping(event.get("contentBlockDelta", {}).get("delta"))
