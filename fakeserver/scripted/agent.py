"""What the fake knows about the agent when one is attached."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from cutproof.fakeserver.journal import MeantCall
from cutproof.scenarios.format import Call
from cutproof.scenarios.validation import Model

NO_SYNTAX = "none"
"""The `syntax` of an agent that takes no calls in text."""
Noun = Literal["agent", "adapter", "gateway"]


class ToolChoice(Model):
    """Names the agent's tool for a role, and its parameters where their names are unusual."""

    name: str
    path: str | None = None
    content: str | None = None
    command: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _a_name_is_enough(cls, choice: Any) -> Any:
        return {"name": choice} if isinstance(choice, str) else choice


class ToolSettings(Model):
    """`tools`, in a recipe or in pyproject.toml."""

    write: ToolChoice | None = None
    shell: ToolChoice | None = None
    no_args: ToolChoice | None = Field(default=None, alias="no-args")
    delegate: ToolChoice | None = None
    output: ToolChoice | None = None
    """The tool that only carries the structured answer."""
    call: list[str] = []
    """The agent's own tools that may really run."""

    @field_validator("call", mode="before")
    @classmethod
    def _one_name_is_enough(cls, names: Any) -> Any:
        return [names] if isinstance(names, str) else names

    @property
    def roles(self) -> dict[str, ToolChoice]:
        return {name.replace("_", "-"): value for name, value in self if isinstance(value, ToolChoice)}

    def calling(self, names: list[str]) -> Self:
        """These settings, with more tools that may really run."""
        return self.model_copy(update={"call": list(dict.fromkeys([*self.call, *names]))})

    def over(self, defaults: Self) -> Self:
        return defaults.model_copy(update={name: getattr(self, name) for name in self.model_fields_set})


@dataclass(frozen=True, slots=True)
class Guess:
    """What an agent is taken for, where its tools do not show it."""

    kind: str
    """The name of the only kind that may bind its requests."""
    syntax: str | None = None
    other_steps: tuple[str, ...] = ()
    """The form of answer of each request that gets a side reply. The one that is left over gets the scenario."""
    for_structured: "Guess | None" = None
    """The guess for `structured/*`, where the last step is prose and an earlier one is not."""


@dataclass(slots=True)
class SeenTools:
    """What the controls have shown of the tools that may be called, by name."""

    delegates: list[str] = field(default_factory=list)
    """A call of these opens another conversation. The first is preferred."""
    answers: set[str] = field(default_factory=set)
    """These get no result, so they only carry an answer."""
    finishes: set[str] = field(default_factory=set)
    """The loop does not end on text, and may end on one of these."""
    unfit: set[str] = field(default_factory=set)
    """The control did not work through these, so any other is preferred."""


@dataclass(slots=True)
class AttachedAgent:
    """The program that one case is played to. A fake that serves any client has none."""

    workdir: str
    took_effect: Callable[[MeantCall], bool | None] = lambda call: None
    """None where the call's effects cannot be observed."""
    watched: set[str] = field(default_factory=set)
    stubbed: set[str] = field(default_factory=set)
    """The watched tools whose bodies never run."""
    may_call: tuple[str, ...] = ()
    """The tools that the user allows to really run."""
    written_calls: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The arguments that the user's scenarios give each tool that they name."""
    seen: SeenTools = field(default_factory=SeenTools)
    virtual_files: bool = False
    """Its control showed that what it writes never reaches the work folder."""
    tools: dict[str, ToolChoice] = field(default_factory=dict)
    """The tool that the user names for each role."""
    finish: Call | None = None
    syntax: str | None = None
    """How it takes calls that are written in the text: a built-in's name, or a template."""
    guess: Guess | None = None
    case_number: int = 0
    """Part of every id. No provider repeats an id, and a warm agent or a guard may remember an earlier case's."""
    noun: Noun = "agent"
    """What the reason for a skip calls it."""
    picks_stream_mode: bool = True
    """False where it is told whether to stream, so that the other mode is no lack of its own."""

    @property
    def is_a_loop(self) -> bool:
        """Whether it runs tools. An adapter or a gateway only makes the one request that it is told to make."""
        return self.noun == "agent"
