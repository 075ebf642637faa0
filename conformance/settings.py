"""The settings of a run: `[tool.cutproof]` in pyproject.toml, under the command line's flags."""

import re
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, PrivateAttr, ValidationError, field_validator

from cutproof.conformance.environment import PROVIDERS
from cutproof.conformance.expectations import Expectations
from cutproof.fakeserver.feedback.phrases import built_in_phrases
from cutproof.fakeserver.scripted.agent import ToolSettings
from cutproof.fakeserver.scripted.textcalls.syntaxes import SyntaxSetting
from cutproof.fakeserver.values import STALL_SECONDS
from cutproof.scenarios.documents import DocumentError, describe, nearest
from cutproof.scenarios.format import Call
from cutproof.scenarios.validation import Model, slip

EXPECTABLE = {"max_tokens": int, "temperature": float, "reasoning_effort": str}
_one_or_many = BeforeValidator(lambda value: [value] if isinstance(value, str | Path) else value)


def as_typed(command: str, flags: dict[str, Any]) -> list[str]:
    """The command line that gives these flags, without its target."""
    words = ["cutproof", command]
    for name, value in flags.items():
        flag = name.replace("_", "-")
        if isinstance(value, bool):
            words.append(f"--{flag}" if value else f"--no-{flag}")
        elif value is not None and name != "target":
            for item in value if isinstance(value, list | tuple) else [value]:
                words += [f"--{flag}", str(item)]
    return words


def _as_flag(complaint: str) -> str:
    """A complaint that begins with a setting's name, with that name spelt as its flag."""
    name, colon, rest = complaint.partition(":")
    return "--" + name.replace("_", "-") + colon + rest


class Settings(Model):
    target: Annotated[list[str], _one_or_many] = []
    scenario: Annotated[list[str], _one_or_many] = []
    exclude: Annotated[list[str], _one_or_many] = []
    quick: bool = False
    scenarios: Annotated[list[Path], _one_or_many] = []
    recordings: Annotated[list[Path], _one_or_many] = []
    """Recorded runs to cut. If there are any, they take the place of the catalogue."""
    json_file: Path | None = Field(default=None, alias="json")
    junit: Path | None = None
    html: Path | None = None
    markdown: Path | None = None
    certificate: Path | None = None
    subject: str | None = None
    subject_version: str | None = None
    baseline: Path | None = None
    strict: bool = False
    guard: bool = False
    policy: dict[str, Any] = {}
    """The fields of the guard's `Policy`."""
    allow_network: bool = False
    providers: Annotated[list[str], _one_or_many] = list(PROVIDERS)
    """The providers whose variables are set for the target."""
    jobs: int | None = Field(default=None, ge=1, le=256)
    shard: tuple[int, int] | None = None
    timeout: float = Field(default=60.0, gt=0, allow_inf_nan=False)
    stall: float = Field(default=STALL_SECONDS, ge=0, allow_inf_nan=False)
    max_requests: int = Field(default=12, ge=1, lt=50)
    expect: dict[str, int | float | str] = {}
    phrases: dict[str, Annotated[list[Annotated[str, Field(min_length=2)]], _one_or_many]] = {}
    tools: ToolSettings = ToolSettings()
    call: Annotated[list[str], _one_or_many] = []
    """The tools under `--call`, which add to `tools.call`."""
    finish: Call | None = None
    syntax: SyntaxSetting | None = None
    _typed: list[str] = PrivateAttr(default=["cutproof", "check"])

    @property
    def typed(self) -> list[str]:
        """The command that started this run, without cutproof's target."""
        return self._typed

    @field_validator("shard", mode="before")
    @classmethod
    def _k_of_n(cls, shard: Any) -> Any:
        found = re.fullmatch(r"(\d+)/(\d+)", str(shard))
        if not found or not 1 <= int(found[1]) <= int(found[2]):
            raise slip(f"{shard!r} is not K/N with K from 1 to N, such as 1/4")
        return found.groups()

    @field_validator("expect", mode="before")
    @classmethod
    def _known_settings(cls, expect: Any) -> Any:
        if isinstance(expect, str | list):
            pairs = [expect] if isinstance(expect, str) else expect
            expect = {}
            for pair in pairs:
                name, _, value = str(pair).partition("=")
                expect[name] = value
        if not isinstance(expect, dict):
            return expect
        typed = {}
        for name, value in expect.items():
            if name not in EXPECTABLE:
                raise slip(f"{name!r} is none of {', '.join(EXPECTABLE)}")
            try:
                typed[name] = EXPECTABLE[name](str(value))
            except ValueError:
                raise slip(f"{name} needs a number, as in {name}=1") from None
            if value == "":
                raise slip(f"{name} needs a value, as in {name}=low")
        return typed

    @field_validator("phrases")
    @classmethod
    def _known_classes(cls, phrases: dict[str, list[str]]) -> dict[str, list[str]]:
        for name in phrases.keys() - built_in_phrases().keys():
            raise slip(f"no such class of phrases{nearest(name, built_in_phrases())}", name)
        return phrases

    @field_validator("providers")
    @classmethod
    def _known_providers(cls, providers: list[str]) -> list[str]:
        for name in set(providers) - PROVIDERS.keys():
            raise slip(f"{name!r} is none of {', '.join(PROVIDERS)}")
        return providers

    @field_validator("policy")
    @classmethod
    def _sound_policy(cls, table: dict[str, Any]) -> dict[str, Any]:
        # Most runs have no guard, and need not import it.
        from cutproof.guard.policy import Policy, PolicyError, fields_in

        try:
            fields = fields_in(table)
            Policy(**fields)
        except PolicyError as error:
            raise slip(error.complaint, error.field) from None
        return fields

    @property
    def policy_in_words(self) -> str | None:
        """The guard's policy as the reports name it, or None for a run without the guard."""
        if not self.guard:
            return None
        from cutproof.guard.policy import Policy

        return Policy(**self.policy).describe()

    @property
    def expectations(self) -> Expectations:
        return Expectations(dict(self.expect), self.max_requests, dict(self.phrases), self.guard)

    @classmethod
    def load(cls, flags: dict[str, Any], folder: Path | None = None, typed: list[str] | None = None) -> Self:
        """The nearest pyproject.toml's settings, overridden by the flags that were given."""
        settings = cls._from_project((folder or Path.cwd()).absolute()).overridden(flags)
        settings._typed = typed or as_typed("check", flags)
        return settings

    def overridden(self, flags: dict[str, Any]) -> Self:
        given = {name: value for name, value in flags.items() if value not in (None, [], ())}
        if "recording" in given:
            given["recordings"] = given.pop("recording")
        overrides = self._validate(given, _as_flag)
        update = {name: getattr(overrides, name) for name in overrides.model_fields_set}
        return self.model_copy(update=update | {"expect": self.expect | overrides.expect})

    @classmethod
    def _from_project(cls, folder: Path) -> Self:
        for parent in (folder, *folder.parents):
            file = parent / "pyproject.toml"
            if file.is_file():
                break
        else:
            return cls()
        try:
            table = tomllib.loads(file.read_text(encoding="utf-8-sig")).get("tool", {}).get("cutproof", {})
            keys = {name.replace("-", "_"): value for name, value in table.items()}
        except (OSError, ValueError, AttributeError) as error:
            raise DocumentError(
                f"{file}: it cannot be read as UTF-8 TOML with a [tool.cutproof] table: {error}"
            ) from None
        settings = cls._validate(keys, lambda text: f"{file}: tool.cutproof.{text}")
        paths: dict[str, Any] = {name: file.parent / value for name, value in settings if isinstance(value, Path)}
        for name in ("scenarios", "recordings"):
            paths[name] = [file.parent / path for path in getattr(settings, name)]
        return settings.model_copy(update=paths)

    @classmethod
    def _validate(cls, keys: dict[str, Any], locate: Callable[[str], str]) -> Self:
        try:
            return cls.model_validate(keys)
        except ValidationError as error:
            raise DocumentError("\n".join(locate(text) for _, text in describe(error, cls))) from None
