"""DSPy's output fields, under each of its adapters: marked with `[[ ## name ## ]]`, as tags, or as JSON."""

import re
from functools import cached_property
from typing import Any, Self

from cutproof.fakeserver.scripted.textcalls.markup import Markup
from cutproof.fakeserver.scripted.textcalls.prompts.json_examples import ARGUMENTS, NAME
from cutproof.fakeserver.scripted.textcalls.prompts.prompt import Prompt
from cutproof.fakeserver.scripted.textcalls.syntaxes.base import ANSWER, THOUGHT, Likelihood, Pair, Syntax
from cutproof.fakeserver.scripted.textcalls.syntaxes.json_calls import write_shape

_CALLS = {"tool_calls": [{"name": NAME, "args": ARGUMENTS}]}
_CALL_FIELDS = {"next_tool_name": NAME, "next_tool_args": ARGUMENTS, "tool_calls": _CALLS}


class Fields(Syntax):
    name = "dspy"

    @cached_property
    def _fields(self) -> list[str]:
        listed = self.prompt.first(r"Your output fields are:\n((?:(?:\d+\. | ).*\n)+)")
        return re.findall(r"(?m)^\d+\. `(\w+)`", listed)

    @property
    def likelihood(self) -> Likelihood:
        return Likelihood.UNMISTAKABLE if _CALL_FIELDS.keys() & self._fields else Likelihood.NONE

    def for_later(self, prompt: Prompt) -> Self:
        # The tools are listed in the newest message alone.
        prompt.tools = self.prompt.tools
        later = type(self)(prompt)
        later.finishes = self.finishes
        return later if later.likelihood else self

    def _marks(self, field: str) -> Pair | None:
        """The marks around a field. None under the JSON adapter, to which DSPy falls back after a bad reply."""
        if "Outputs will be a JSON object" in self.prompt.text:
            return None
        if f"[[ ## {field} ## ]]" in self.prompt.text:
            return f"[[ ## {field} ## ]]\n", "\n\n"
        return f"<{field}>\n", f"\n</{field}>\n"

    def write_call(self, markup: Markup, tool: str, args: dict[str, Any]) -> None:
        shape = {field: _CALL_FIELDS.get(field, THOUGHT) for field in self._fields}
        for field, value in shape.items():
            marks = self._marks(field)
            if not marks:
                write_shape(markup, shape, tool, args)
                return
            markup.add(marks[0])
            if value in (NAME, THOUGHT):
                markup.add(tool if value == NAME else THOUGHT)
            else:
                write_shape(markup, value, tool, args)
            markup.add(marks[1])
        if "[[ ## completed ## ]]" in self.prompt.text:
            markup.add("[[ ## completed ## ]]")

    def answer(self) -> Markup | None:
        if "tool_calls" in self._fields or not self.finishes("finish"):
            return super().answer()
        # Before `submit`, DSPy's `finish` took no answer: a request of its own drew it from the thoughts.
        before, _, after = self.write("finish", {}).text.partition(THOUGHT)
        markup = Markup()
        markup.add_value("answer", ANSWER, before, after, escaped=self._marks("") is None)
        return markup
