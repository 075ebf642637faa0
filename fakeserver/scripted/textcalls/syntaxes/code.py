"""Programs in a block: Python, whose tools are functions, and shell commands."""

import re
from functools import cached_property
from typing import Any, ClassVar

from cutproof.fakeserver.scripted.textcalls.markup import Markup
from cutproof.fakeserver.scripted.textcalls.prompts.described_tools import tool_like
from cutproof.fakeserver.scripted.textcalls.prompts.prompt import USUAL_WRITER
from cutproof.fakeserver.scripted.textcalls.syntaxes.base import (
    ANSWER,
    Likelihood,
    Pair,
    Syntax,
    closed_tag,
    fence,
    tag,
)
from cutproof.fakeserver.values import Tool
from cutproof.scenarios.jsontext import compact_json

_OPEN = "open"
_CONSTANTS = {"true": "True", "false": "False", "null": "None"}
_SAYS_THAT_IT_RUNS = re.compile(r"(?i)\b(executed?s?|(will|to|I|we) (be )?run|is run|observation|tools?|actions?)\b")


class _Block(Syntax):
    """A program in a fence or between tags. The patterns find the frame that the prompt shows."""

    languages: ClassVar[str] = ""
    tags: ClassVar[str] = ""
    usual_frame: ClassVar[Pair]

    @cached_property
    def _shown_frame(self) -> Pair | None:
        if self.languages and (language := self.prompt.first(rf"```({self.languages})\b")):
            return fence(language)
        name = self.tags and closed_tag(self.prompt, self.tags)
        return tag(name) if name else None

    @property
    def frame(self) -> Pair:
        return self._shown_frame or self.usual_frame

    @property
    def likelihood(self) -> Likelihood:
        if not self._shown_frame:
            return Likelihood.POSSIBLE
        return Likelihood.SHOWN if _SAYS_THAT_IT_RUNS.search(self.prompt.text) else Likelihood.HINTED


class _Python(_Block):
    shares_a_block = True

    @property
    def last_resort(self) -> Tool:
        if USUAL_WRITER in self.prompt.text:
            return super().last_resort
        return tool_like(_OPEN, {"path": "", "content": ""})

    def write_call(self, markup: Markup, tool: str, args: dict[str, Any]) -> None:
        if tool == _OPEN:
            # One line, so that no finished prefix of it empties the file.
            markup.add_name("with open(")
            markup.add_literal("path", args["path"], "")
            markup.add_literal("content", args.get("content"), ', "w", encoding="utf-8") as file: file.write(')
        else:
            markup.add_name(f"{tool}(")
            for index, (key, value) in enumerate(args.items()):
                opening = f"{', ' if index else ''}{key}="
                if isinstance(value, str):
                    markup.add_literal(key, value, opening)
                else:
                    markup.add_value(key, _as_python(value), opening)
        markup.add_end(")")

    def answer(self) -> Markup | None:
        if "final_answer(" not in self.prompt.text or not self.finishes("final_answer"):
            return super().answer()
        # By position, since examples show it so and few prompts name its parameter.
        markup = Markup(self.frame[0])
        markup.add_literal("answer", ANSWER, "final_answer(")
        markup.add_end(")")
        markup.add(self.frame[1])
        return markup


class PythonInTags(_Python):
    name = "python-tags"
    tags = r"code|\w*python\w*|py|execute|run|repl"
    usual_frame = tag("code")


class PythonInFence(_Python):
    name = "python-fence"
    languages = r"i?python\w*|py|tool_code|repl"
    usual_frame = fence("python")


class Shell(_Block):
    """A command in a fence or in tags. It writes a file with a here-document."""

    name = "shell"
    languages = r"\w*(?:bash|shell)\w*|sh"
    tags = f"{languages}|cmd|command"
    usual_frame = fence("bash")

    @property
    def tools(self) -> list[Tool]:
        return [tool_like("shell", {"command": ""})]

    def write_call(self, markup: Markup, tool: str, args: dict[str, Any]) -> None:
        markup.add_value("command", args.get("command", ""))


def _as_python(value: Any) -> str:
    """The value as Python. It is as long as its JSON, so that it can be cut at the same places."""
    return re.sub(r'"(?:[^"\\]|\\.)*"|\w+', lambda word: _CONSTANTS.get(word[0], word[0]), compact_json(value))
