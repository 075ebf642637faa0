"""ReAct's `Action:` and `Action Input:` lines."""

import re
from typing import Any

from cutproof.fakeserver.scripted.textcalls.markup import Markup
from cutproof.fakeserver.scripted.textcalls.syntaxes.base import ANSWER, THOUGHT, Likelihood, Pair, Syntax

_INPUT_LABELS = (r"(?i)\b(action[ _](?:input|args|arguments)):", r"(?i)\b(tool[ _]input):")


class React(Syntax):
    name = "react"

    @property
    def _input_label(self) -> str:
        return next(filter(None, map(self.prompt.first, _INPUT_LABELS)), "")

    @property
    def likelihood(self) -> Likelihood:
        labelled = self._input_label and self.prompt.first(r"(?i)(action|(?<=\n)tool):")
        return Likelihood.UNMISTAKABLE if labelled else Likelihood.POSSIBLE

    @property
    def frame(self) -> Pair:
        return f"Thought: {THOUGHT}\n", ""

    def write_call(self, markup: Markup, tool: str, args: dict[str, Any]) -> None:
        label = self._input_label or "Action Input"
        markup.add_name(f"{re.split('[ _]', label)[0]}: {tool}\n{label}: ")
        # The first ReAct prompts give a tool one string, and never speak of JSON.
        if len(args) == 1 and not re.search(r"(?i)json|input: *\{", self.prompt.text):
            markup.add_value(*next(iter(args.items())))
        else:
            markup.add_object(args)

    def answer(self) -> Markup | None:
        label = self.prompt.first(r"(?i)\b(final[ _]answer):") or self.prompt.first(r"^\s*(Answer):")
        if not label and self._finish_tool():
            return super().answer()
        if not label and self.likelihood > Likelihood.POSSIBLE:
            return None
        markup = Markup(self.frame[0])
        markup.add_value("answer", ANSWER, f"{label or 'Final Answer'}: ")
        return markup
