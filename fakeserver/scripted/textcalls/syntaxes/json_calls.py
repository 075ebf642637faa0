"""Calls as JSON objects: in tags, in a fence, or bare."""

import json
import re
from abc import abstractmethod
from functools import cached_property
from typing import Any

from cutproof.fakeserver.scripted.textcalls.markup import Markup
from cutproof.fakeserver.scripted.textcalls.prompts.described_tools import tool_like
from cutproof.fakeserver.scripted.textcalls.prompts.json_examples import ARGUMENTS, NAME, JsonExample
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
from cutproof.fakeserver.scripted.tools import roles
from cutproof.fakeserver.scripted.tools.loose_json import ShownObject
from cutproof.fakeserver.scripted.tools.words import plain
from cutproof.fakeserver.values import Tool

_USUAL_SHAPE = {"name": NAME, "arguments": ARGUMENTS}
_ANSWER_KEY = re.compile(r"(final)?(answer|response|result|reply)|final|done|finish")
_MARKS_UP_THE_PROMPT = re.compile(r"example|format|tools$|schema", re.IGNORECASE)


def write_shape(markup: Markup, shape: Any, tool: str, args: dict[str, Any]) -> None:
    """Add an example's JSON, with this tool and these arguments in place of its own."""
    text = json.dumps(shape, ensure_ascii=False).replace(json.dumps(NAME), json.dumps(tool, ensure_ascii=False))
    before, beside, after = text.partition(f"{json.dumps(ARGUMENTS)}: null")
    if beside:
        markup.add_name(before if args else before.removesuffix(", "))
        markup.add_members(args)
    else:
        before, _, after = text.partition(json.dumps(ARGUMENTS))
        markup.add(before)
        markup.add_object(args)
    markup.add_end(after)


class _Json(Syntax):
    @abstractmethod
    def _frame_after(self, before: str) -> Pair | None:
        """The frame that this text opens, if it is of this syntax."""

    @property
    def _usual_frame(self) -> Pair:
        return "", ""

    @cached_property
    def _examples(self) -> list[JsonExample]:
        """The calls that the prompt shows, those in a frame of this syntax first."""
        calls = [example for example in self.prompt.json_examples if not _finishes(example)]
        return sorted(calls, key=lambda example: self._frame_of(example) is None)

    def _frame_of(self, example: JsonExample) -> Pair | None:
        return self._frame_after(self.prompt.text[max(example.start - 80, 0) : example.start])

    @property
    def likelihood(self) -> Likelihood:
        if not self._examples:
            return Likelihood.POSSIBLE
        example = self._examples[0]
        is_a_call = ARGUMENTS not in example.shape or roles.find_writer(self.tools)
        return Likelihood.SHOWN if self._frame_of(example) and is_a_call else Likelihood.HINTED

    @property
    def frame(self) -> Pair:
        return (self._frame_of(self._examples[0]) if self._examples else None) or self._usual_frame

    @property
    def last_resort(self) -> Tool:
        """The usual writer, with the parameters of an example that shows a writer's and no name."""
        shown = (tool_like(USUAL_WRITER, e.arguments) for e in self._examples if isinstance(e.arguments, dict))
        return next(filter(roles.file_writer, shown), super().last_resort)

    def write_call(self, markup: Markup, tool: str, args: dict[str, Any]) -> None:
        own = [example for example in self.prompt.json_examples if example.tool == tool]
        shape = next((example.shape for example in own + self._examples), _USUAL_SHAPE)
        write_shape(markup, shape, tool, args)

    def answer(self) -> Markup | None:
        for shown in self.prompt.objects:
            for key in self._keys_for_an_answer(shown):
                if isinstance(shown.value[key], str):
                    markup = Markup(self.frame[0])
                    markup.add_object(shown.value | {key: ANSWER})
                    markup.add(self.frame[1])
                    return markup
        return super().answer()

    def _keys_for_an_answer(self, shown: ShownObject) -> list[str]:
        """The keys that would hold the answer, if the object is an example of how to end the run."""
        for example in self.prompt.json_examples:
            if example.start == shown.start:
                # LangChain's "Final Answer" is a label, and no tool.
                ends = example.tool == "Final Answer" or self.finishes(example.tool)
                return [key for key, value in example.shape.items() if ends and value == ARGUMENTS]
        return [key for key in shown.value if _ANSWER_KEY.fullmatch(plain(key))]


class JsonInTags(_Json):
    """`<tool_call>{"name": "write_file", "arguments": {…}}</tool_call>`"""

    name = "json-tags"

    def _frame_after(self, before: str) -> Pair | None:
        found = re.search(r"(?:<([\w:|-]+)>|\[([A-Z_]+)\])(\s*)$", before)
        if not found or _MARKS_UP_THE_PROMPT.search(found[1] or found[2]):
            return None
        closing = f"</{found[1]}>" if found[1] else f"[/{found[2]}]"
        space = "\n" if "\n" in found[3] else ""
        return found[0].strip() + space, space + closing if closing in self.prompt.text else ""

    @property
    def _usual_frame(self) -> Pair:
        return tag(closed_tag(self.prompt, r"\w*(?:call|use|action|json)\w*|tool") or "tool_call")


class JsonInFence(_Json):
    name = "json-fence"

    def _frame_after(self, before: str) -> Pair | None:
        found = re.search(r"(Action:\s*)?```([\w-]*)\s*$", before)
        return fence(found[2]) if found else None

    @property
    def _usual_frame(self) -> Pair:
        return fence(self.prompt.first(r"```(\w*(?:tool|json|action|call)\w*)") or "json")


class BareJson(_Json):
    """The object is the whole reply, or follows a label such as `TOOL_CALL:`."""

    name = "json"

    def _frame_after(self, before: str) -> Pair | None:
        if re.search(r"(```[\w-]*|[>\]]|Input:)\s*$", before):
            return None
        label = re.search(r"\b(?!JSON|ONLY|EXACTLY)([A-Z][A-Z_]{2,}:?|(?<=\n)Action:) *$", before)
        return f"{label[1]} " if label else "", ""


def _finishes(example: JsonExample) -> bool:
    return bool(roles.FINISHES.fullmatch(plain(example.tool)))
