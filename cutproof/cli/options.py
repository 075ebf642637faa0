"""The flags that stand for settings, each listed once with the commands that take it."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

Command = TypeVar("Command", bound=Callable[..., None])

TargetWords = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="TARGET", help="agent.py:run, pkg.mod:run, recipe.yaml, or -- COMMAND...", show_default=False
    ),
]


@dataclass(frozen=True, slots=True)
class _Flag:
    spelling: str
    """The flag as it is typed. `--max-requests` sets `max_requests` in `Settings`."""
    kind: Any
    metavar: str | None
    commands: tuple[str, ...]
    help: str

    def parameter(self) -> inspect.Parameter:
        """The parameter that Typer reads. Its default is None, so that pyproject.toml can supply the value."""
        name = self.spelling.partition("/")[0].removeprefix("--").replace("-", "_")
        option = typer.Option(self.spelling, metavar=self.metavar, help=self.help, show_default=False)
        annotation = Annotated[self.kind | None, option]  # type: ignore[name-defined]
        return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


_CHECK = ("check",)
_SUITES = ("check", "certify")
_REPORTING = (*_SUITES, "merge")
_RUNNING = (*_SUITES, "sweep")

_FLAGS = (
    _Flag("--scenario", list[str], "GLOB", _SUITES, "Run only the matching ids. Repeatable."),
    _Flag("--exclude", list[str], "GLOB", _SUITES, "Leave out the matching ids. Repeatable."),
    _Flag("--quick/--no-quick", bool, None, _SUITES, "Run at most 25 cases, those likeliest to find a defect."),
    _Flag("--scenarios", list[Path], "DIR", _SUITES, "Add the scenario files in a folder."),
    _Flag("--recording", list[Path], "FILE", _CHECK, "Cut the replies of a recorded run: HAR or VCR. Repeatable."),
    _Flag("--call", list[str], "NAME", ("check", "sweep"), "Let this tool really run; '*' for all. Repeatable."),
    _Flag("--guard/--no-guard", bool, None, ("check", "sweep"), "Put the target behind the guard."),
    _Flag(
        "--expect",
        list[str],
        "NAME=VALUE",
        _CHECK,
        "Require this max_tokens, temperature or reasoning_effort in requests. Repeatable.",
    ),
    _Flag("--json", Path, "FILE", _REPORTING, "Write the full report as JSON."),
    _Flag("--junit", Path, "FILE", _REPORTING, "Write JUnit XML."),
    _Flag("--html", Path, "FILE", _REPORTING, "Write a self-contained HTML report."),
    _Flag("--markdown", Path, "FILE", _REPORTING, "Write a Markdown summary."),
    _Flag("--certificate", Path, "FILE", _REPORTING, "Write a certificate and its badge, if earned."),
    _Flag("--subject", str, "NAME", _SUITES, "The target's name in reports and certificates."),
    _Flag("--subject-version", str, "VERSION", _REPORTING, "The target's version, for a certificate."),
    _Flag("--baseline", Path, "FILE", _SUITES, "Excuse the failures that this file lists."),
    _Flag("--update-baseline", bool, None, _SUITES, "Make the baseline match this run."),
    _Flag("--strict/--no-strict", bool, None, _RUNNING, "Fail on warnings."),
    _Flag("--jobs", int, "N", _SUITES, "Cases at a time. Default: one per core, more while cases wait."),
    _Flag("--shard", str, "K/N", _SUITES, "Run part K of N. `cutproof merge` joins the reports."),
    _Flag("--timeout", float, "SECONDS", _RUNNING, "The time that a case may take. Default: 60."),
    _Flag("--stall", float, "SECONDS", _SUITES, "How long a stalled stream stays open. Default: 2."),
    _Flag("--max-requests", int, "N", _CHECK, "How often a loop may ask under endless cuts. Default: 12."),
    _Flag("--allow-network", bool, None, _RUNNING, "Let the target reach other hosts."),
)


def with_flags(command: Command) -> Command:
    """Shows Typer the flags that list this command, in place of its `**flags`."""
    signature = inspect.signature(command)
    own = [parameter for parameter in signature.parameters.values() if parameter.kind is not parameter.VAR_KEYWORD]
    shared = [flag.parameter() for flag in _FLAGS if command.__name__ in flag.commands]
    command.__signature__ = signature.replace(parameters=[*own, *shared])  # type: ignore[attr-defined]
    return command
