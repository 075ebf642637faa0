"""A syntax of the user's own, given as the text of one call."""

import re
from typing import Any

from cutproof.fakeserver.scripted.textcalls.markup import Markup
from cutproof.fakeserver.scripted.textcalls.prompts.described_tools import tool_like
from cutproof.fakeserver.scripted.textcalls.prompts.prompt import Prompt
from cutproof.fakeserver.scripted.textcalls.syntaxes.base import Likelihood, Syntax
from cutproof.fakeserver.values import Tool

PLACEHOLDERS = ("path", "content", "mode", "command", "tool", "arguments")
_ENOUGH = ({"path", "content"}, {"command"}, {"arguments"})
_PLACEHOLDER = re.compile(r"\{(\w+)\}")
EXAMPLE = r'"@@save {path}\n{content}@@end"'


def template_problem(template: str) -> str | None:
    used = _PLACEHOLDER.findall(template)
    for name in used:
        if name not in PLACEHOLDERS:
            known = ", ".join(f"{{{name}}}" for name in PLACEHOLDERS)
            return f"{{{name}}} is no placeholder; use {known}, as in {EXAMPLE}"
        if name != "tool" and used.count(name) > 1:
            return f"{{{name}}} may stand only once in a template; remove one"
    if not any(needed <= set(used) for needed in _ENOUGH):
        return f"a template needs {{path}} and {{content}}, or {{command}}, or {{arguments}}, as in {EXAMPLE}"
    return None


class Template(Syntax):
    name = "template"

    def __init__(self, prompt: Prompt, template: str) -> None:
        super().__init__(prompt)
        if "\n" not in template:
            # A shell and TOML's single quotes leave it as two characters.
            template = template.replace("\\n", "\n")
        pieces = _PLACEHOLDER.split(template)
        self._names = pieces[1::2]
        self._literals = pieces[::2]
        if "{{" in self._literals[0]:
            self._literals = [literal.replace("{{", "{").replace("}}", "}") for literal in self._literals]

    @property
    def likelihood(self) -> Likelihood:
        words = " ".join(self._literals).split()
        return Likelihood.SHOWN if words and words[0] in self.prompt.text else Likelihood.POSSIBLE

    @property
    def tools(self) -> list[Tool]:
        if "arguments" in self._names:
            return super().tools
        parameters = {name: "required" for name in self._names if name != "tool"}
        return [tool_like("shell" if "command" in parameters else self.last_resort.name, parameters)]

    def write_call(self, markup: Markup, tool: str, args: dict[str, Any]) -> None:
        for before, name, after in zip(self._literals, self._names, self._literals[1:], strict=False):
            markup.add(before)
            markup.named_at = markup.named_at or len(markup.text)
            if name == "tool":
                markup.add(tool)
            elif name == "arguments":
                markup.add_object(args)
            else:
                markup.add_value(name, args.get(name, ""), escaped=before.endswith('"') and after.startswith('"'))
        end = self._literals[-1].rstrip()
        if markup.is_json:
            markup.add(end)
        else:
            markup.add_end(end)
        markup.add(self._literals[-1][len(end) :])
