"""Calls as XML tags."""

from functools import cached_property
from typing import Any, ClassVar

from cutproof.fakeserver.scripted.textcalls.markup import Markup
from cutproof.fakeserver.scripted.textcalls.prompts.described_tools import tool_like
from cutproof.fakeserver.scripted.textcalls.prompts.xml_examples import Tags, XmlExample
from cutproof.fakeserver.scripted.textcalls.syntaxes.base import Likelihood, Pair, Syntax
from cutproof.fakeserver.scripted.tools import roles


class Xml(Syntax):
    """`<write_file><path>a.txt</path><content>…</content></write_file>`"""

    name = "xml"
    shares_a_block = True
    usual: ClassVar[Tags] = Tags()

    @cached_property
    def _examples(self) -> list[XmlExample]:
        """The calls that the prompt shows. Those that write a file come first, since tags also serve its layout."""
        own = [one for one in self.prompt.xml_examples if one.tags and one.is_invoke == isinstance(self, Invoke)]
        return sorted(own, key=lambda example: not _writes(example))

    @property
    def likelihood(self) -> Likelihood:
        if not self._examples:
            return Likelihood.POSSIBLE
        return Likelihood.SHOWN if self._examples[0].is_invoke or _writes(self._examples[0]) else Likelihood.HINTED

    @property
    def frame(self) -> Pair:
        tags = self._tags_of("")
        opening, closing = tags.wrapper
        return (opening + tags.between, tags.between + closing) if opening else ("", "")

    def _tags_of(self, tool: str) -> Tags:
        own = [example for example in self._examples if example.tool == tool]
        return next((example.tags for example in own + self._examples if example.tags), self.usual)

    def write_call(self, markup: Markup, tool: str, args: dict[str, Any]) -> None:
        tags = self._tags_of(tool)
        opening, closing = (part.replace("{tool}", tool) for part in tags.call)
        if tags.path_attribute and "path" in args:
            markup.add_name(f"<{tool}")
            markup.add_value("path", args["path"], tags.path_attribute, '"')
            markup.add_value("content", args.get("content", ""), ">")
            markup.add_end(closing)
            return
        markup.add_name(opening)
        for key, value in args.items():
            before, after = (part.replace("{key}", key) for part in tags.parameter)
            markup.add_value(key, value, tags.between + before, after)
        if args:
            markup.add(tags.between + closing)
        else:
            markup.add_end(tags.between + closing)


class Invoke(Xml):
    """`<invoke name="write_file"><parameter name="path">a.txt</parameter>…</invoke>`"""

    name = "invoke"
    usual = Tags(
        ('<invoke name="{tool}">', "</invoke>"),
        ('<parameter name="{key}">', "</parameter>"),
        ("<function_calls>", "</function_calls>"),
    )


def _writes(example: XmlExample) -> bool:
    return roles.find_writer([tool_like(example.tool, example.arguments)]) is not None
