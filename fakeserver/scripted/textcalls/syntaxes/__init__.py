"""The ways to write a call in text. A new one is a `Syntax`, listed here."""

from typing import Annotated

from pydantic import AfterValidator

from cutproof.fakeserver.scripted.agent import NO_SYNTAX
from cutproof.fakeserver.scripted.textcalls.prompts.prompt import Prompt
from cutproof.fakeserver.scripted.textcalls.syntaxes.base import Syntax
from cutproof.fakeserver.scripted.textcalls.syntaxes.code import PythonInFence, PythonInTags, Shell
from cutproof.fakeserver.scripted.textcalls.syntaxes.edits import SearchReplace, WholeFile
from cutproof.fakeserver.scripted.textcalls.syntaxes.fields import Fields
from cutproof.fakeserver.scripted.textcalls.syntaxes.json_calls import BareJson, JsonInFence, JsonInTags
from cutproof.fakeserver.scripted.textcalls.syntaxes.react import React
from cutproof.fakeserver.scripted.textcalls.syntaxes.tags import Invoke, Xml
from cutproof.fakeserver.scripted.textcalls.syntaxes.template import EXAMPLE, Template, template_problem
from cutproof.scenarios.documents import nearest
from cutproof.scenarios.validation import slip

_IN_ORDER: tuple[type[Syntax], ...] = (
    Fields,
    Xml,
    Invoke,
    JsonInTags,
    JsonInFence,
    BareJson,
    React,
    PythonInTags,
    PythonInFence,
    SearchReplace,
    WholeFile,
    Shell,
)
BUILT_IN = {syntax.name: syntax for syntax in _IN_ORDER}
"""Of two that are equally likely, the earlier is tried first."""


def syntax_for(setting: str, prompt: Prompt) -> Syntax:
    return BUILT_IN[setting](prompt) if setting in BUILT_IN else Template(prompt, setting)


def _checked(setting: str) -> str:
    if "{" in setting:
        if problem := template_problem(setting):
            raise slip(problem)
    elif setting not in (*BUILT_IN, NO_SYNTAX):
        choices = f"one of {', '.join(BUILT_IN)}, or a template such as {EXAMPLE}"
        raise slip(f"{setting!r} is no syntax; give {choices}{nearest(setting, BUILT_IN)}")
    return setting


SyntaxSetting = Annotated[str, AfterValidator(_checked)]
