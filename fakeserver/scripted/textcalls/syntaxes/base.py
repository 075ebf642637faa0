"""What every syntax provides."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from enum import IntEnum
from typing import Any, ClassVar, Self

from cutproof.fakeserver.scripted.textcalls.markup import Markup
from cutproof.fakeserver.scripted.textcalls.prompts.prompt import Prompt, usual_writer
from cutproof.fakeserver.scripted.tools.output_tools import answer_arguments
from cutproof.fakeserver.values import Tool

ANSWER = "\0answer"
"""Stands for the answer in the markup that ends a run."""
THOUGHT = "I know what to do."
Pair = tuple[str, str]


class Likelihood(IntEnum):
    """How plainly a prompt shows a syntax."""

    NONE = 0
    POSSIBLE = 1
    """The prompt does not show it, but it has a usual form that can be tried."""
    HINTED = 2
    """The prompt shows its markup, perhaps for another purpose."""
    SHOWN = 3
    UNMISTAKABLE = 4


class Syntax(ABC):
    """One way to write calls, in the variant that a prompt shows."""

    name: ClassVar[str]
    shares_a_block: ClassVar[bool] = False
    """The calls of one reply stand together between one `frame`."""

    def __init__(self, prompt: Prompt) -> None:
        self.prompt = prompt
        self.finishes: Callable[[str], bool] = lambda name: False
        """Whether the tool of this name ends the run, and may be called."""

    @property
    @abstractmethod
    def likelihood(self) -> Likelihood: ...

    @property
    def tools(self) -> list[Tool]:
        return self.prompt.tools

    @property
    def last_resort(self) -> Tool:
        """What writes a file where none of `tools` may be called."""
        return usual_writer()

    @property
    def frame(self) -> Pair:
        """What stands before a call, and after it."""
        return "", ""

    def for_later(self, prompt: Prompt) -> Self:
        """The syntax of a later request of the same conversation."""
        return self

    @abstractmethod
    def write_call(self, markup: Markup, tool: str, args: dict[str, Any]) -> None: ...

    def write(self, tool: str, args: dict[str, Any], lead: str = "", first: bool = True, last: bool = True) -> Markup:
        """One call in its frame, after `lead`. `first` and `last` give its place among the calls of a reply."""
        markup = Markup(lead)
        if first or not self.shares_a_block:
            markup.add(self.frame[0])
        markup.named_at = len(markup.text)
        self.write_call(markup, tool, args)
        if last or not self.shares_a_block:
            markup.add(self.frame[1])
        return markup

    def answer(self) -> Markup | None:
        """The markup around `ANSWER`, for an agent that does not end on plain text."""
        tool = self._finish_tool()
        return self.write(tool.name, answer_arguments(tool, ANSWER)) if tool else None

    def _finish_tool(self) -> Tool | None:
        return next((tool for tool in self.tools if self.finishes(tool.name)), None)


def fence(language: str) -> Pair:
    return f"```{language}\n", "\n```"


def tag(name: str) -> Pair:
    return f"<{name}>\n", f"\n</{name}>"


def closed_tag(prompt: Prompt, names: str) -> str:
    """The first tag with one of these names that the prompt opens and also closes."""
    opened = re.findall(f"<({names})>", prompt.text)
    return next((name for name in opened if f"</{name}>" in prompt.text), "")
