"""The dialect itself: how to write a retry, a spliced reply and an error."""

from collections.abc import Sequence
from itertools import takewhile

from cutproof.guard.dialects.base import GAVE_UP, Answered, Dialect, Role, TextSlot, with_delay_in_words
from cutproof.guard.dialects.bedrock.reader import BedrockReader, read_request
from cutproof.guard.dialects.framing import AwsEventStream
from cutproof.guard.dialects.splice import BlockSplice
from cutproof.guard.jsontext import Json, count, mapping, word

_ERROR_TYPES = {400: b"ValidationException", 413: b"ValidationException", 504: b"ModelTimeoutException"}
_ERROR_TYPES[GAVE_UP] = b"ModelErrorException"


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


class Bedrock(Dialect):
    name = "bedrock"
    routes = ("/converse", "/converse-stream")
    framing = AwsEventStream
    reader = BedrockReader
    splice = BedrockSplice
    # Bedrock has no keep-alive, but its clients skip an event that they do not know.
    keep_alive = AwsEventStream.encode({"keepAlive": {}})
    window_full_words = "Input is too long for requested model."
    read_request = staticmethod(read_request)
    signs_reasoning = True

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

    def text_slots(self, document: Json) -> list[TextSlot]:
        holders = document["output"]["message"]["content"] if "output" in document else [_delta(document)]
        return [(holder, "text") for holder in holders if "text" in holder]

    def carry_reasoning(self, earlier: Json, body: Json) -> None:
        if thinking := [block for block in earlier["output"]["message"]["content"] if "reasoningContent" in block]:
            self.drop_thinking(body)
            body["output"]["message"]["content"][:0] = thinking

    def drop_thinking(self, body: Json) -> None:
        message = body["output"]["message"]
        message["content"] = [block for block in message["content"] if "reasoningContent" not in block]

    def cut_body(self, body: Json, stop_value: str | None) -> None:
        message = body["output"]["message"]
        message["content"] = list(takewhile(lambda block: "toolUse" not in block, message["content"]))
        body["stopReason"] = stop_value or "max_tokens"

    def cut_event(self, event: Json, stop_value: str | None) -> bool:
        if "messageStop" in event:
            event["messageStop"]["stopReason"] = stop_value or "max_tokens"
        return "messageStop" in event or "metadata" in event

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


def _delta(event: Json) -> Json:
    return mapping(event.get("contentBlockDelta", {}).get("delta"))
