"""One request's prompt, read once for all syntaxes."""

import re
from functools import cached_property
from itertools import takewhile
from typing import Self

from cutproof.fakeserver.scripted.textcalls.prompts.described_tools import (
    described_tools,
    tool_like,
    tools_in_sentences,
)
from cutproof.fakeserver.scripted.textcalls.prompts.json_examples import JsonExample, json_examples
from cutproof.fakeserver.scripted.textcalls.prompts.xml_examples import XmlExample, xml_examples
from cutproof.fakeserver.scripted.tools.loose_json import ShownObject, objects_in
from cutproof.fakeserver.values import Request, Tool

MOST_CHARACTERS = 200_000
USUAL_WRITER = "write_file"
"""What is called where a prompt shows no tool, or only this name. It is also the stock tool's."""
_PLACEHOLDER = re.compile(r"\W|^$|^(the_?|your_?)?(tool|function|action)?_?(name)?(_?here)?\d?$", re.IGNORECASE)


class Prompt:
    def __init__(self, text: str) -> None:
        self.text = text[:MOST_CHARACTERS]

    @classmethod
    def of(cls, request: Request) -> Self:
        """The text of every message, since a first request may show its examples as earlier turns."""
        return cls("\n\n".join(message.text for message in request.messages))

    @classmethod
    def standing(cls, request: Request) -> Self:
        """The text of the messages before the model's first reply."""
        opening = takewhile(lambda message: message.role != "assistant", request.messages)
        return cls("\n\n".join(message.text for message in opening))

    def first(self, pattern: str) -> str:
        """The first group of the first match, or nothing."""
        found = re.search(pattern, self.text, re.MULTILINE)
        return found[1] if found else ""

    @cached_property
    def objects(self) -> list[ShownObject]:
        return objects_in(self.text)

    @cached_property
    def json_examples(self) -> list[JsonExample]:
        return list(json_examples(self.objects))

    @cached_property
    def xml_examples(self) -> list[XmlExample]:
        return list(xml_examples(self.text))

    @cached_property
    def tools(self) -> list[Tool]:
        """The tools that it describes, or calls in an example."""
        found = [tool for tool in described_tools(self.text, self.objects) if not _is_placeholder(tool.name)]
        examples: list[JsonExample | XmlExample] = [*self.xml_examples, *self.json_examples]
        found += [
            tool_like(example.tool, example.arguments)
            for example in examples
            if isinstance(example.arguments, dict) and not _is_placeholder(example.tool)
        ]
        found += tools_in_sentences(self.text)
        by_name: dict[str, Tool] = {}
        for tool in found:
            # `write_file()` in a sentence says nothing of its parameters.
            if tool.name not in by_name or not by_name[tool.name].schema["properties"]:
                by_name[tool.name] = tool
        return list(by_name.values())


def _is_placeholder(name: str) -> bool:
    return bool(_PLACEHOLDER.search(name.replace("-", "_").replace(".", "_")))


def usual_writer(name: str = USUAL_WRITER) -> Tool:
    return tool_like(name, {"path": "", "content": ""})
