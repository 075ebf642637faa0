"""Messages as Bedrock and Vertex serve it. Both name the model in the path."""

import base64
import re

from cutproof.fakeserver.dialects.anthropic import Anthropic
from cutproof.fakeserver.dialects.base import Frames, Json
from cutproof.fakeserver.dialects.bedrock import Bedrock, frame
from cutproof.fakeserver.dialects.common.fields import maybe, need
from cutproof.fakeserver.dialects.common.frames import event
from cutproof.fakeserver.values import Reply, Request

_VERTEX_ROUTE = re.compile(r"/publishers/anthropic/models/(?!count-tokens:)([^/]+):(?:rawPredict|streamRawPredict)$")
_BEDROCK_ROUTE = re.compile(r"/model/(.+)/(invoke|invoke-with-response-stream)$")
# Other makers' models take other bodies on these routes. Any other name, such as an ARN, may stand for Claude.
_OTHER_MAKERS = re.compile(r"\b(ai21|amazon|cohere|deepseek|meta|mistral|openai|qwen|stability|twelvelabs|writer)\.")
_CONVERSE = Bedrock()


class ClaudeOnVertex(Anthropic):
    def serves(self, path: str) -> bool:
        return bool(_VERTEX_ROUTE.search(path))

    def model_and_mode(self, path: str, body: Json) -> tuple[str, bool]:
        need(body, "anthropic_version", str)
        return _VERTEX_ROUTE.findall(path)[0], bool(maybe(body, "stream", bool))


class ClaudeOnBedrock(Anthropic):
    """Claude's events inside Bedrock's binary frames, with Bedrock's errors."""

    stream_type = Bedrock.stream_type
    keep_alive = b""

    def serves(self, path: str) -> bool:
        route = _BEDROCK_ROUTE.search(path)
        return route is not None and not _OTHER_MAKERS.search(route[1])

    def model_and_mode(self, path: str, body: Json) -> tuple[str, bool]:
        need(body, "anthropic_version", str)
        model, method = _BEDROCK_ROUTE.findall(path)[0]
        return model, method != "invoke"

    def envelope(self, status: int, message: str, param: str | None = None, code: str | None = None) -> Json:
        return _CONVERSE.envelope(status, message)

    def error_headers(self, status: int) -> list[tuple[str, str]]:
        return _CONVERSE.error_headers(status)

    def stream(self, request: Request, reply: Reply) -> Frames:
        for item in super().stream(request, reply):
            if isinstance(item, list):
                yield [_chunk(piece) for piece in item]
            elif item == event("message_stop"):
                yield _chunk(event("message_stop", **{"amazon-bedrock-invocationMetrics": _metrics(reply)}))
            else:
                yield _chunk(item)

    def closing_marker(self, request: Request) -> bytes:
        return _chunk(super().closing_marker(request))

    def stream_error(self, request: Request, reply: Reply, sent: int) -> list[bytes]:
        return _CONVERSE.stream_error(request, reply, sent)


def _chunk(server_sent_event: bytes) -> bytes:
    payload = server_sent_event.partition(b"\ndata: ")[2].rstrip()
    return frame("event", "chunk", {"bytes": base64.b64encode(payload).decode(), "p": "abcd"})


def _metrics(reply: Reply) -> Json:
    counts = {"inputTokenCount": reply.input_tokens, "outputTokenCount": reply.output_tokens or 0}
    return {**counts, "invocationLatency": 1, "firstByteLatency": 1}
