"""Vertex's `rawPredict` routes, which differ from Anthropic's own only in the request."""

from urllib.parse import unquote

from cutproof.guard.dialects.anthropic.dialect import Anthropic
from cutproof.guard.dialects.anthropic.reader import read_hosted_request
from cutproof.guard.dialects.facts import RequestFacts
from cutproof.guard.jsontext import Json


class ClaudeOnVertex(Anthropic):
    name = "anthropic-vertex"
    routes = (":rawPredict", ":streamRawPredict")
    path_holds = "/publishers/anthropic/"

    @staticmethod
    def read_request(path: str, body: Json) -> RequestFacts:
        model = unquote(path).rpartition("/")[2].rpartition(":")[0]
        return read_hosted_request(body, model=model, stream=bool(body.get("stream")))
