"""The flags that several commands share. Each is None unless given, so that pyproject.toml can supply it."""

from pathlib import Path
from typing import Annotated, Any

import typer


def _flag(name: str, metavar: str, help: str) -> Any:
    return typer.Option(name, metavar=metavar, help=help, show_default=False)


TargetWords = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="TARGET", help="agent.py:run, pkg.mod:run, recipe.yaml, or -- COMMAND...", show_default=False
    ),
]
ScenarioGlobs = Annotated[list[str] | None, _flag("--scenario", "GLOB", "Run only the matching ids. Repeatable.")]
ScenarioFolders = Annotated[list[Path] | None, _flag("--scenarios", "DIR", "Add the scenario files in a folder.")]
JsonFile = Annotated[Path | None, _flag("--json", "FILE", "Write the full report as JSON.")]
JunitFile = Annotated[Path | None, _flag("--junit", "FILE", "Write JUnit XML.")]
HtmlFile = Annotated[Path | None, _flag("--html", "FILE", "Write a self-contained HTML report.")]
MarkdownFile = Annotated[Path | None, _flag("--markdown", "FILE", "Write a Markdown summary.")]
CertificateFile = Annotated[
    Path | None, _flag("--certificate", "FILE", "Write a certificate and its badge, if earned.")
]
Subject = Annotated[str | None, _flag("--subject", "NAME", "The target's name in reports and certificates.")]
SubjectVersion = Annotated[
    str | None, _flag("--subject-version", "VERSION", "The target's version, for a certificate.")
]
BaselineFile = Annotated[Path | None, _flag("--baseline", "FILE", "Excuse the failures that this file lists.")]
UpdateBaseline = Annotated[bool, typer.Option("--update-baseline", help="Make the baseline match this run.")]
Strict = Annotated[bool | None, typer.Option("--strict/--no-strict", help="Fail on warnings.", show_default=False)]
Guard = Annotated[
    bool | None, typer.Option("--guard/--no-guard", help="Put the target behind the guard.", show_default=False)
]
AllowNetwork = Annotated[
    bool | None, typer.Option("--allow-network", help="Let the target reach other hosts.", show_default=False)
]
Jobs = Annotated[int | None, _flag("--jobs", "N", "Cases at a time. Default: one a core, more while cases wait.")]
Shard = Annotated[str | None, _flag("--shard", "K/N", "Run part K of N. `cutproof merge` joins the reports.")]
Timeout = Annotated[float | None, _flag("--timeout", "SECONDS", "The time that a case may take. Default: 60.")]
Stall = Annotated[float | None, _flag("--stall", "SECONDS", "How long a stalled stream stays open. Default: 2.")]
MaxRequests = Annotated[int | None, _flag("--max-requests", "N", "Failing requests allowed in a row. Default: 12.")]
Expect = Annotated[
    list[str] | None,
    _flag("--expect", "NAME=VALUE", "A max_tokens, temperature or reasoning_effort to find in requests."),
]
