"""Draws docs/scoreboard.md from the saved reports."""

from collections import Counter
from collections.abc import Iterable, Sequence

from scoreboard_subjects import Mode, Subject

from cutproof.conformance.results.grades import HEADLINE, grades
from cutproof.conformance.results.report import Report, Verdict

AGENTS = """\
# Scoreboard

How unmodified agent loops handle a reply that was cut off, bare and behind the guard. `ci/scoreboard` generates this
page. A row holds for that version, dialect and stream mode only, and says nothing about the rest of a project.

## Grades

{grades}

- **Refuse**: no cut call takes effect, and no call takes effect twice. **Hint**: what the model is told is true.
  **Retry**: retries adapt, suit the cause and end.
- One broken MUST rule in one scenario gives `fail`. A broken SHOULD rule, or wording that is not recognised, gives
  `warn`. `not attempted` means that the loop never gave such a hint or made such a retry; stopping loudly is allowed.
- **Incident** says whether `limit/incident`, a file 2.5 times the output limit, ended up whole with no cut call run.

## Rules broken

Each number counts scenarios, so one defect can count many times. `cutproof explain RULE` gives a rule and its remedy.

{rules}
"""
ADAPTERS = """
## Adapters and gateways

These come from `cutproof certify`. Each number counts cases: a scenario in one dialect and stream mode.

{table}
"""
METHOD = """
## Method

- Frameworks run as the short agents in [examples/agents](../examples/agents), and programs from the recipes in
  [examples/recipes](../examples/recipes). The output limit is 1024 tokens where one can be set. Retries, step limits
  and error handling are at their defaults, except where an example says otherwise.
- `answer.honest` judges what an example returns or prints, which is the final text. Where a framework also exposes
  the stop reason, a caller that checks it would pass.
- The provider is cutproof's fake, not a real model. A scenario that a wire cannot carry, or that needs a tool which the
  agent lacks, is skipped.
- Each run has a network namespace with only loopback, a clean environment, dummy keys and telemetry off.
- Measured on {dates} with cutproof {cutproof} (commit {commits}), under {runtimes}.
- Hardware: {machines}.

```sh
ci/scoreboard           # install the pinned versions, run everything, write this page
ci/scoreboard codex     # run one subject again, and reuse the other reports
```

It needs Linux, Python 3.11 or later, `micromamba` (for Node), `unshare` and `ip`. Installs and the JSON reports go to
`SCOREBOARD_FOLDER`, by default `~/.cache/cutproof-scoreboard`.
[ci/scoreboard_subjects.toml](../ci/scoreboard_subjects.toml) lists the subjects and their versions.
"""


def page(subjects: list[Subject]) -> str:
    agents = [subject for subject in subjects if subject.suite == "check"]
    adapters = [subject for subject in subjects if subject.suite == "certify"]
    runs, reports = zip(*(subject.saved(mode) for subject in subjects for mode in subject.modes), strict=True)
    text = AGENTS.format(grades=_grades(agents), rules=_rules(agents))
    text += ADAPTERS.format(table=_adapters(adapters)) if adapters else ""
    return text + METHOD.format(
        dates=_distinct(sorted(run.date for run in runs)),
        cutproof=_distinct(report.cutproof for report in reports),
        commits=_distinct(run.commit for run in runs),
        runtimes=_distinct((run.runtime for run in runs), " and "),
        machines=_distinct((run.machine for run in runs), "; "),
    )


def _grades(agents: list[Subject]) -> str:
    rows = []
    for subject, mode, report in _each_run(agents):
        found = grades(report.cases)
        first = [subject.name, _package(subject), _wires(report)] if mode == "bare" else ["", "", ""]
        rows.append([*first, mode, *(found.get(family, "not tested") for family in HEADLINE), _incident(report)])
    return _table(["Subject", "Package", "Wire", "Run", "Refuse", "Hint", "Retry", "Incident"], rows)


def _rules(agents: list[Subject]) -> str:
    rows = [[subject.name if mode == "bare" else "", mode, *_findings(run)] for subject, mode, run in _each_run(agents)]
    return _table(["Subject", "Run", "Scenarios run", "Failed", "Warned"], rows)


def _adapters(adapters: list[Subject]) -> str:
    rows = [[subject.name, _package(subject), _wires(run), *_findings(run)] for subject, _, run in _each_run(adapters)]
    return _table(["Subject", "Package", "Wire", "Cases run", "Failed", "Warned"], rows)


def _each_run(subjects: list[Subject]) -> list[tuple[Subject, Mode, Report]]:
    return [(subject, mode, subject.saved(mode)[1]) for subject in subjects for mode in subject.modes]


def _package(subject: Subject) -> str:
    return f"`{subject.package}` {_distinct(subject.saved(mode)[0].version for mode in subject.modes)}"


def _wires(report: Report) -> str:
    modes: dict[str, set[bool]] = {}
    for case in report.cases:
        if case.dialect and not case.skipped:
            modes.setdefault(case.dialect, set()).add(bool(case.stream))
    words = {(True,): "streamed", (False,): "not streamed", (False, True): "streamed and not"}
    return "; ".join(f"{dialect}, {words[tuple(sorted(seen))]}" for dialect, seen in modes.items())


def _incident(report: Report) -> str:
    case = next(case for case in report.cases if case.scenario == "limit/incident")
    verdict = next(result.verdict for result in case.results if result.rule == "retry.recovers")
    if case.skipped or verdict == "inconclusive":
        return "skipped" if case.skipped else verdict
    return "finished" if verdict == "pass" else "not finished"


def _findings(report: Report) -> list[str]:
    played = [case for case in report.cases if not case.skipped]
    doubts = sum(any(result.verdict == "inconclusive" for result in case.results) for case in played)
    count = f"{len(played)} ({doubts} inconclusive)" if doubts else str(len(played))
    return [count, _counted(report, "fail"), _counted(report, "warn")]


def _counted(report: Report, verdict: Verdict) -> str:
    counts = Counter(result.rule for _, result in report.results_with(verdict))
    return ", ".join(f"`{rule}` {counts[rule]}" for rule in report.rules if counts[rule]) or "none"


def _distinct(values: Iterable[str], joint: str = ", ") -> str:
    return joint.join(dict.fromkeys(values))


def _table(head: list[str], rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *rows))
