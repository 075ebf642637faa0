"""The recipe format: a command with the environment and the files that it needs."""

import re
from collections.abc import Mapping
from itertools import product
from pathlib import PurePosixPath
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, field_validator, model_validator

from cutproof.fakeserver.scripted.agent import ToolSettings
from cutproof.fakeserver.scripted.textcalls.syntaxes import SyntaxSetting
from cutproof.scenarios.format import Call
from cutproof.scenarios.validation import Model, slip

PLACEHOLDERS = ("prompt", "base_url", "workdir", "home", "port", "effect_url", "recipe_dir", "python")
_PLACEHOLDER = re.compile(r"\{(\w+)\}")


Text = Annotated[str, Field(pattern=r"^[^\x00]*$")]
Words = Annotated[list[Text], Field(min_length=1)]


def fill(text: str, values: Mapping[str, str]) -> str:
    """The text with its placeholders filled in one pass, so that a value which looks like one stays as it is."""
    return _PLACEHOLDER.sub(lambda found: values.get(found[1], found[0]), text)


class ServiceSettings(Model):
    command: Words
    ready: Text
    """A URL that answers once the service can take requests."""

    @field_validator("ready")
    @classmethod
    def _is_on_its_own_port(cls, ready: str) -> str:
        # Each worker has a copy of the service, and on one fixed port a case would drive another worker's.
        if not re.match(r"http://[^/]+:\{port\}", ready):
            raise slip("give a URL such as http://127.0.0.1:{port}/health, and make the service listen on {port}")
        return ready


class Recipe(Model):
    as_typed: ClassVar = ("command", "follow_up", "service", "env", "files", "cwd", "matrix")
    """The keys whose values reach a program, so that `3.10` and `007` are text."""

    format: Literal[1] = 1
    command: Words
    """The program and its arguments. No shell reads them."""
    follow_up: Words | None = None
    """A second command, which goes on with the conversation in the same folders. Its `{prompt}` is the new message."""
    service: ServiceSettings | None = None
    """A server that is started once for each worker. `command` drives it."""
    env: dict[Annotated[str, Field(pattern=r"^[^=\x00]+$")], Text] = {}
    files: dict[str, Text] = {}
    """Written before each case, under `{home}` or `{workdir}`."""
    cwd: Text | None = None
    matrix: dict[str, Words] = {}
    """The suite runs once for each combination. Each key is a placeholder."""
    tools: ToolSettings = ToolSettings()
    finish: Call | None = None
    """The call that ends a loop which does not end on text."""
    syntax: SyntaxSetting | None = None
    """How the agent takes calls that are written in the text."""

    @model_validator(mode="after")
    def _stays_in_its_folders(self) -> Self:
        for key in self.matrix:
            if key in PLACEHOLDERS or not key.isidentifier():
                raise slip(f"{key!r} cannot be a placeholder; choose another name", "matrix", key)
        for name, values in product(self.files, self.combinations()):
            parts = PurePosixPath(fill(name, values)).parts
            if not parts or parts[0].startswith(("/", "~")) or ".." in parts or parts in (("{home}",), ("{workdir}",)):
                raise slip("give a file under {home} or {workdir}, without '..'", "files", name)
            rest = "/".join(parts).removeprefix("{home}/").removeprefix("{workdir}/")
            if set(_PLACEHOLDER.findall(rest)).intersection(PLACEHOLDERS):
                raise slip("a path may only begin with a placeholder: {home}/ or {workdir}/", "files", name)
        return self

    def combinations(self) -> list[dict[str, str]]:
        return [dict(zip(self.matrix, values, strict=True)) for values in product(*self.matrix.values())]
