"""Bedrock's `invoke` routes: Claude's own bodies and events, inside Bedrock's frames and with Bedrock's errors."""

from base64 import b64decode, b64encode
from urllib.parse import unquote

from cutproof.guard.dialects.anthropic.dialect import Anthropic
from cutproof.guard.dialects.anthropic.reader import read_hosted_request
from cutproof.guard.dialects.bedrock.dialect import Bedrock, BedrockErrors
from cutproof.guard.dialects.facts import RequestFacts
from cutproof.guard.dialects.framing import AwsEventStream
from cutproof.guard.jsontext import Json, dumps, loads


class Chunks(AwsEventStream):
    """Each of Claude's events is the base64 payload of a `chunk`. Bedrock's exceptions, which have no type, are not."""

    @staticmethod
    def decode(frame: bytes) -> Json | None:
        event = AwsEventStream.decode(frame)
        if event is None or "chunk" not in event:
            return event
        return {**loads(b64decode(event["chunk"]["bytes"], validate=True))}

    @staticmethod
    def encode(event: Json) -> bytes:
        if "type" in event:
            event = {"chunk": {"bytes": b64encode(dumps(event)).decode()}}
        return AwsEventStream.encode(event)


class ClaudeOnBedrock(BedrockErrors, Anthropic):
    name = "anthropic-bedrock"
    routes = ("/invoke", "/invoke-with-response-stream")
    path_holds = "/model/"
    framing = Chunks
    window_full_words = f"{Bedrock.window_full_words} {Anthropic.window_full_words}"

    @staticmethod
    def read_request(path: str, body: Json) -> RequestFacts:
        head, _, route = path.rpartition("/")
        return read_hosted_request(body, model=unquote(head.partition("/model/")[2]), stream=route != "invoke")
