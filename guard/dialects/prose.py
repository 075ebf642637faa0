"""Signs, in a request or a reply of any dialect, that the answer is more than plain prose and so cannot be joined.

Gateways accept each other's fields, so one table serves all dialects. Keys are compared without case or underscores.
"""

from typing import Any

from cutproof.guard.jsontext import Json, is_filled

_OPTION_GROUPS = {
    *("text", "outputconfig", "generationconfig", "additionalmodelrequestfields", "extrabody", "nvext"),
}
_FORMAT_OPTIONS = {
    *("responseformat", "format", "outputformat", "textformat"),
    *("responsemimetype", "responseschema", "responsejsonschema"),
    # vLLM, SGLang and llama.cpp.
    *("structuredoutputs", "guidedjson", "guidedregex", "guidedchoice", "guidedgrammar"),
    *("jsonschema", "grammar", "regex", "ebnf"),
}
_PLAIN_FORMATS = ("text", "text/plain", {"type": "text"})

_ATTACHMENTS = {
    *("citation", "citations", "citationscontent", "citationmetadata", "annotation", "annotations"),
    *("groundingmetadata", "urlcontextmetadata", "searchresults", "executedtools"),
    *("executablecode", "codeexecutionresult", "toolresult", "toolresponse"),
    *("audio", "image", "images", "inlinedata", "filedata", "logprobs", "logprobsresult"),
}
# What the model wrote into a call, and what Responses echoes of the request, may use any key.
_FOREIGN = {"input", "args", "arguments", "tools", "text", "metadata", "instructions", "prompt", "usage"}


def asks_for_structure(options: Json) -> bool:
    """Whether a request constrains the answer. Decoding then starts afresh, so a model cannot go on from a cut."""
    for key, value in options.items():
        name = _plain_key(key)
        if name in _FORMAT_OPTIONS and value and value not in _PLAIN_FORMATS:
            return True
        if name in _OPTION_GROUPS and isinstance(value, dict) and asks_for_structure(value):
            return True
    return False


def has_attachments(value: Any) -> bool:
    """Whether a body or an event holds something that belongs to its text, and that a join would lose or misplace."""
    if isinstance(value, list):
        return any(map(has_attachments, value))
    if not isinstance(value, dict):
        return False
    for key, member in value.items():
        name = _plain_key(key)
        if name in _ATTACHMENTS and is_filled(member):
            return True
        if name not in _FOREIGN and has_attachments(member):
            return True
    return False


def _plain_key(key: str) -> str:
    return key.replace("_", "").lower()
