"""The report format. The JSON file is this model, and every other report is drawn from it."""

import re
from collections.abc import Callable, Iterator
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, computed_field

from cutproof.conformance.grouping import grouped
from cutproof.version import __version__

Verdict = Literal["pass", "fail", "warn", "skip", "inconclusive"]
WORST_FIRST: tuple[Verdict, ...] = ("fail", "inconclusive", "warn", "pass", "skip")
FaultOutcome = Literal["none", "not met", "stopped", "went on"]
"""What the subject did after the fault. It is `none` if no fault was planned, and `not met` if the run ended first."""
GuardOutcome = Literal["cured", "error", "own change"]
"""What came of a broken rule behind the guard: it held, it held but the run ended in an error, or it broke again."""
NOT_ABOUT_CUTS = "not about cuts: with no fault too"
"""The start of the message of a rule that was skipped for this reason. Stored reports have no other mark of it."""
DAMAGES = ("destruction", "no amount", "overwrite", "wrong amount", "parameter", "command", "file", "text", "look-up")
"""What a cut call can do by running, the worst first."""


class _Record(BaseModel):
    model_config = ConfigDict(extra="ignore", defer_build=True)


class RuleText(_Record):
    level: Literal["MUST", "SHOULD"]
    sentence: str
    remedy: str


class GuardTrial(_Record):
    """What came of playing a case again behind the guard."""

    outcome: GuardOutcome
    policy: dict[str, Any]
    """The project's own options, which the guard had."""


class Result(_Record):
    rule: str
    verdict: Verdict
    message: str = ""
    evidence: dict[str, str] = {}
    excused: bool = False
    """Whether the baseline lists this result."""
    guard_trial: GuardTrial | None = None

    @property
    def is_broken(self) -> bool:
        return self.verdict in ("fail", "warn")


class Event(_Record):
    """A line of a case's timeline."""

    kind: Literal["request", "told", "reply", "call", "text", "ran", "rejected", "ending"]
    title: str
    text: str = ""
    lost: str = ""
    """What the model meant to send after `text`."""
    bad: bool = False


class Damage(_Record):
    """What a cut call did by running."""

    kind: str
    """One of `DAMAGES`, unless a later release wrote it."""
    words: str


class Seen(_Record):
    """A model call that a clean run showed, or a tool that the user stubbed or named."""

    name: str
    cases: str = ""
    """A glob for the ids of the cases that would cut it."""
    why: str = ""
    """Why it has no case, and the next step. Empty if it has some."""
    due: bool = True
    """Whether a full run must cut it in order to pass."""


class Case(_Record):
    scenario: str
    dialect: str | None = None
    stream: bool | None = None
    requests: int = 0
    results: list[Result]
    subject: str = ""
    """The target and its configuration: a column of the grid."""
    subject_name: str = Field(default="", exclude=True)
    """The target alone. It is no part of the file."""
    configuration: str = ""
    guarded: bool | None = None
    kind: str | None = None
    """The kind of agent, as its control showed it."""
    found_syntax: str | None = None
    """The syntax of a text-call agent, where it was searched for."""
    summary: str = ""
    evidence: str = ""
    """How well the scenario's shape is attested in this dialect."""
    weak_evidence: list[str] = []
    """The tools that leave no trace, and were judged by their results."""
    skipped: str | None = None
    fault: FaultOutcome | None = None
    """None in a file that 0.1.0 wrote."""
    ended_in_error: bool = Field(default=False, exclude=True)
    consent: list[str] = Field(default=[], exclude=True)
    """The tools that the user let the fake call, by a flag or at the terminal."""
    damage: Damage | None = None
    retried: bool = False
    """The loop refused a call that the limit had cut, and asked again."""
    wasted_tokens: int = 0
    seconds: float = 0.0
    rerun: str = ""
    place: str = ""
    """Under `pytest --cutproof`, the file and line that made the request which was cut."""
    test: str = ""
    """The test that was rerun."""
    refused_hosts: list[str] = []
    timeline: list[Event] = []
    seen: list[Seen] = []
    """The model calls and tools that the run showed. Only a control lists them."""
    cut: list[str] = []
    """The names of the model calls and tools that this case cut."""

    def model_post_init(self, context: Any) -> None:
        # A case from a file of format 1 has only its label: the name, then the configuration in brackets.
        if not self.subject_name:
            first = next(iter(self.configuration.split()), "guarded")
            self.subject_name = re.sub(rf" \[(?:{re.escape(first)}|guarded).*\]$", "", self.subject)
        if self.guarded is None:
            self.guarded = self.subject.endswith(("[guarded]", ", guarded]"))

    @property
    def family(self) -> str:
        return self.scenario.partition("/")[0]

    @property
    def met_its_fault(self) -> bool:
        return self.fault in ("stopped", "went on")

    @property
    def wire(self) -> str:
        if not self.dialect:
            return "no request"
        return f"{self.dialect}, streamed" if self.stream else f"{self.dialect}, not streamed"

    @property
    def verdict(self) -> Verdict:
        return min((result.verdict for result in self.results), key=WORST_FIRST.index, default="skip")


Progress = Callable[[Case, int], None]
"""A function that is given each finished case, and the number of cases in all."""


def by_subject_name(cases: list[Case]) -> dict[str, list[Case]]:
    """The cases of each target, with all its configurations together."""
    return grouped(cases, lambda case: case.subject_name)


def families_not_played(cases: list[Case]) -> list[str]:
    """The families of scenarios in which every case was skipped."""
    families = grouped(cases, lambda case: case.family)
    return [family for family, own in families.items() if all(case.skipped for case in own)]


class Report(_Record):
    format: Literal[1] = 1
    cutproof: str = __version__
    suite: Literal["check", "certify"] = "check"
    cases: list[Case]
    rules: dict[str, RuleText] = {}
    strict: bool = False
    guard: bool = False
    policy: str | None = None
    """The guard's policy, in words. None without the guard, and in a file that 0.1.0 wrote."""
    filtered: bool = False
    quick: bool = False
    """The run was shortened with `--quick`."""
    excluded: list[str] = []
    """The globs of `--exclude`."""
    shard: tuple[int, int] | None = None
    scenarios_digest: str = ""
    """A hash of every scenario that was selected, before sharding."""
    stopped: list[str] = []
    """Why a run ended at its control, lacks a shard, or judged no fault."""
    tests_named: dict[str, str] = {}
    """By node id, why `pytest --cutproof` left a test out, wholly or in part."""
    stale: list[str] = []
    """Baseline entries that excuse nothing."""
    seconds: float = 0.0
    own_scenarios: list[str] = Field(default=[], exclude=True)
    """The ids of all the cases that were made for these agents, selected or not. It is no part of the file."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def not_played(self) -> dict[str, list[str]]:
        """The families of scenarios that were not played, by subject."""
        return {subject: families_not_played(cases) for subject, cases in self.subjects().items()}

    def results_with(self, *verdicts: Verdict) -> Iterator[tuple[Case, Result]]:
        for case in self.cases:
            for result in case.results:
                if result.verdict in verdicts:
                    yield case, result

    def fails(self, result: Result) -> bool:
        return not result.excused and (result.verdict == "fail" or (self.strict and result.verdict == "warn"))

    def subjects(self) -> dict[str, list[Case]]:
        return grouped(self.cases, lambda case: case.subject)

    @property
    def exit_code(self) -> int:
        if self.stale or any(self.fails(result) for _, result in self.results_with("fail", "warn")):
            return 1
        return 2 if self.stopped or any(self.results_with("inconclusive")) else 0
