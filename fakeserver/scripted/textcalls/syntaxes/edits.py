"""Edits to files, with no tool's name: search-and-replace blocks, and whole files in a fence."""

import re
from typing import Any

from cutproof.fakeserver.scripted.textcalls.markup import Markup
from cutproof.fakeserver.scripted.textcalls.prompts.prompt import usual_writer
from cutproof.fakeserver.scripted.textcalls.syntaxes.base import Likelihood, Syntax
from cutproof.fakeserver.values import Tool

OLD_CONTENT = "\0old"
"""The argument that holds what the file has before the edit."""
_SEARCH = r"([<-]{5,9} (?:SEARCH|ORIGINAL)>?)"
_REPLACE = r"([>+]{5,9} (?:REPLACE|UPDATED))"


class _Edit(Syntax):
    @property
    def tools(self) -> list[Tool]:
        return [usual_writer("edit")]


class SearchReplace(_Edit):
    name = "search-replace"

    @property
    def likelihood(self) -> Likelihood:
        if self.prompt.first(_SEARCH):
            # A tool of an agent that writes tags may take such blocks too.
            return Likelihood.SHOWN if self.prompt.first(r"(<diff>)") else Likelihood.UNMISTAKABLE
        return Likelihood.HINTED if self.prompt.first("(SEARCH/REPLACE)") else Likelihood.POSSIBLE

    def write_call(self, markup: Markup, tool: str, args: dict[str, Any]) -> None:
        example = re.search(rf"(?m)^(.*)\n(.*)\n{_SEARCH}$", self.prompt.text)
        fence_first = bool(example and example[1].startswith("```"))
        fence_second = not example or example[2].startswith("```")
        old = args.get(OLD_CONTENT, "")
        search = self.prompt.first(_SEARCH) or "<<<<<<< SEARCH"
        markup.add_name("```\n" if fence_first and not fence_second else "")
        markup.add_value("path", args["path"], closing="\n```\n" if fence_second else "\n")
        if "content" in args:
            searched = old and old.removesuffix("\n") + "\n"
            markup.add_value("content", args["content"], f"{search}\n{searched}=======\n")
        else:
            markup.add(search)
        markup.end_line()
        markup.add_end(self.prompt.first(_REPLACE) or ">>>>>>> REPLACE")
        markup.add("\n```\n" if fence_first or fence_second else "\n")


class WholeFile(_Edit):
    """The path on a line of its own, then the file in a fence."""

    name = "whole-file"

    @property
    def likelihood(self) -> Likelihood:
        listing = self.prompt.first(r"^(\S+[./]\w+)\n```\w*\n(?![<-]{5})")
        return Likelihood.SHOWN if listing and self.prompt.first(r"(?i)(file listing|entire file)") else Likelihood.NONE

    def write_call(self, markup: Markup, tool: str, args: dict[str, Any]) -> None:
        markup.add_value("path", args["path"], closing="\n")
        markup.add_value("content", args.get("content", ""), "```\n")
        markup.end_line()
        markup.add("```\n")
