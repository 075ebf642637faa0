"""What the runner needs of a target."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from cutproof.conformance.observed.transcript import Ending
from cutproof.conformance.selection import written_calls
from cutproof.conformance.settings import Settings
from cutproof.conformance.targets.processes import Janitor
from cutproof.fakeserver.scripted.agent import AttachedAgent, Guess, Noun, SeenTools, ToolSettings
from cutproof.scenarios.format import Call

Job = dict[str, Any]
"""JSON: `prompt`, `base_url`, `workdir`, `effect_url`, perhaps `follow_up`, and whatever the suite adds."""


class TargetError(ValueError):
    """The target cannot be used. The message names the cause and the next step."""


@contextmanager
def encodable() -> Iterator[None]:
    """Names the cause where a command, a variable or a file's name cannot be handed to the system."""
    try:
        yield
    except UnicodeEncodeError as error:
        # Only the characters are shown, since the whole may be a key.
        found = error.object[error.start : error.end]
        advice = "remove it" if error.encoding == "utf-8" else "use a UTF-8 locale, or set PYTHONUTF8=1"
        raise TargetError(
            f"a command, variable or file name holds {found!r}, which {error.encoding} cannot encode; {advice}"
        ) from None


@dataclass(frozen=True, slots=True)
class Site:
    """Where one copy of the target runs."""

    base_url: str
    environment: Callable[[], dict[str, str]]
    """Makes the target's environment. It is called for each use, since a test may change `os.environ`."""
    folder: Path
    """Scratch space, removed after the run."""
    janitor: Janitor
    timeout: float
    must_stop: Callable[[], bool]
    on_second_run: Callable[[], None] = lambda: None
    """Tells the fake that the follow-up command begins, since its request need not hold the follow-up's words."""
    is_settled: Callable[[], bool] = bool
    """Whether the case's verdicts are known. A command is ended then; a worker or a service is kept running."""


class Driver(ABC):
    """Runs one case after another."""

    def start(self) -> None:  # noqa: B027
        """Begin any slow preparation, without waiting for it."""

    @abstractmethod
    def run(self, job: Job) -> Ending: ...

    def close(self) -> None:  # noqa: B027
        pass


@dataclass(kw_only=True)
class Target(ABC):
    arguments: list[str]
    """The words that name the target on the command line."""
    configuration: str = ""
    """Its values in a recipe's matrix, such as `api=chat`."""
    tools: ToolSettings = field(default_factory=ToolSettings)
    finish: Call | None = None
    syntax: str | None = None
    written_calls: dict[str, dict[str, Any]] = field(default_factory=dict)
    seen: SeenTools = field(default_factory=SeenTools)
    virtual_files: bool = False
    env: dict[str, str] = field(default_factory=dict)

    @property
    def noun(self) -> Noun:
        return "agent"

    @property
    def can_follow_up(self) -> bool:
        """Whether the target can be given the user's second message."""
        return True

    @property
    def has_service(self) -> bool:
        return False

    def configured(self, settings: Settings) -> Self:
        """A copy that takes the project's settings wherever its recipe has none."""
        if self.noun != "agent":
            return self
        return replace(
            self,
            tools=self.tools.over(settings.tools).calling(settings.call),
            finish=self.finish or settings.finish,
            syntax=self.syntax or settings.syntax,
            written_calls=written_calls(settings.scenarios),
            seen=deepcopy(self.seen),
        )

    def attached(
        self,
        workdir: str,
        watched: set[str],
        case_number: int = 0,
        stubbed: set[str] | None = None,
        guess: Guess | None = None,
    ) -> AttachedAgent:
        """The target as the scripted fake needs to know it."""
        return AttachedAgent(
            workdir,
            watched=watched,
            stubbed=set() if stubbed is None else stubbed,
            may_call=tuple(self.tools.call),
            written_calls=self.written_calls,
            seen=self.seen,
            virtual_files=self.virtual_files,
            tools=self.tools.roles,
            finish=self.finish,
            syntax=(guess and guess.syntax) or self.syntax,
            guess=guess,
            case_number=case_number,
            noun=self.noun,
            picks_stream_mode=self.noun == "agent",
        )

    @abstractmethod
    def driver(self, site: Site) -> Driver: ...
