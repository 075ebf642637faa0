"""Draws docs/scoreboard.md from the saved reports."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Sequence

from scoreboard_subjects import Fix, Scoreboard, Subject

from cutproof.conformance.reports.findings.ranking import find
from cutproof.conformance.reports.grades import HEADLINE, grades
from cutproof.conformance.reports.report import WORST_FIRST, Case, Report

PAGE = """\
# Scoreboard

How unmodified agents handle a reply that was cut off, bare and behind the guard. `ci/scoreboard` generates this page.
A row holds for that version, dialect and stream mode only, and says nothing about the rest of a project.

{headline}

## Before and after a real fix

Each of these projects fixed a defect of this sort by itself. The same check ran on a release from each side of the fix.
A table's first row is a scenario that plays the defect. The others are all the [rules](rules.md) whose counts changed,
with the number of cases that break them.

{fixes}

## Agents

| Column | Says |
| --- | --- |
| Kind | How the agent acts on a reply: see [kinds of agent](check.md#kinds-of-agent) |
| Refuse, Hint, Retry | No cut call takes effect; the model is told the truth; retries adapt and end |
| Incident | Whether a file 2.5 times the output limit ends up whole. It needs an agent that writes files |
| Failed | The cases that break a MUST rule, of those played. One defect can fail many cases |
| Worst finding | The most harmful [finding](ci.md#findings) that fails the run, or else the worst warning |
| Guarded | As Failed, behind the guard. Every other column is of the bare agent |

One broken MUST rule in one case gives `fail`. A broken SHOULD rule, or wording that is not recognised, gives `warn`.
A dash means that there was nothing to grade: a loop that stops loudly need not hint or retry, and a quick
run may leave the incident out.

{agents}

## Behind the guard

{guarded}

These still fail:

{still_failing}

- If a request has no tools, the guard hands over a reply that ends in a filter, an unknown stop value or only
  `[DONE]`. So it does not protect a summary, an answer or a call in text from those.
- An agent may answer the guard's own error by asking again. Once text has gone out, the error for a filter is an event
  in the stream, and Hermes takes that for a network drop. It stops at the same filter bare, and under
  `on_filter = "pass"`.
- An agent may swallow the guard's error, as pi does after a full window.
- An outage that outlasts the guard's retries reaches the agent, whose own retries then add to them.
- The guard also hands over a paused turn, which the client must resume. `pause/*` is played to every agent on a
  dialect that has pauses, although one that offers no server tool may never meet them on Anthropic's API.

## Adapters and gateways

These pass a provider's reply on to a loop, so `cutproof certify` checks that a cut is still visible afterwards. Each
scenario is played streamed and not, and for the proxy between several dialects.

{adapters}

## Method

- Frameworks run as the short agents in [examples/agents](../examples/agents), and programs from the recipes in
  [examples/recipes](../examples/recipes). Most examples set an output limit of 1024 tokens. Retries, step limits and
  error handling are at their defaults, except where an example says otherwise.
- A subject that is marked "quick" is slow to start, so it runs with `--quick`: a sample of the scenarios, which may
  miss a defect. The rest run whole.
- `answer.honest` judges what an example returns or prints, which is the final text. Where a framework also exposes
  the stop reason, a caller that checks it would pass.
- The provider is cutproof's fake, not a real model. A scenario that a wire cannot carry, or that needs a tool which the
  agent lacks, is skipped.
- A language model reviewed a sample: each subject's findings, with a line of evidence for each, and some whole cases.
  It also read the change behind each Python project's fix. No project's maintainers have reviewed these results.
- A case is inconclusive if it outlasts four minutes. aider's backoff does against endless drops. LiteLLM 1.99.0 can
  deadlock in its HTTP client when an abandoned stream is collected.
- Each run has a network namespace with only loopback, a clean environment, dummy keys and telemetry off.
- Measured on {dates} with cutproof {cutproof} (commit {commits}), under {runtimes}.
- Hardware: {machines}.

```sh
ci/scoreboard           # install the pinned versions, run everything, write this page
ci/scoreboard codex     # run one subject again, and reuse the other reports
```

It needs Linux, Python 3.11 or later, `micromamba` (for Node), `unshare` and `ip`. Installs and the JSON reports, which
hold every case and its evidence, go to `SCOREBOARD_FOLDER`, by default `~/.cache/cutproof-scoreboard`.
[ci/scoreboard_subjects.toml](../ci/scoreboard_subjects.toml) lists the subjects and their versions.
"""
SECTIONS = {
    "loops": "Frameworks, with a tool that writes files",
    "programs": "Programs",
    "kinds": "Domain tools, structured output, and calls in text",
    "teams": "Sub-agents and summaries",
}
NOTHING = "-"
WIDTH = 120


def page(scoreboard: Scoreboard) -> str:
    subjects = list(scoreboard.subjects.values())
    agents = [subject for subject in subjects if subject.section in SECTIONS]
    adapters = [subject for subject in subjects if subject.section == "adapters"]
    runs = [subject.run(mode) for subject in subjects for mode in subject.modes]
    return PAGE.format(
        headline=_headline(agents, scoreboard.fixes),
        fixes="\n\n".join(_fix(scoreboard, fix) for fix in scoreboard.fixes),
        agents="\n\n".join(_section(scoreboard, section) for section in SECTIONS),
        guarded=_guarded(agents),
        still_failing=_still_failing(agents),
        adapters=f"{_introductions(scoreboard, adapters)}\n\n{_adapters(adapters)}",
        dates=_distinct(sorted(run.date for run in runs)),
        cutproof=_distinct(subject.report(mode).cutproof for subject in subjects for mode in subject.modes),
        commits=_distinct(run.commit for run in runs),
        runtimes=_distinct((run.runtime for run in runs), " and "),
        machines=_distinct((run.machine for run in runs), "; "),
    )


def _headline(agents: list[Subject], fixes: list[Fix]) -> str:
    bare, guarded = ([len(_failed(agent.report(mode))) for agent in agents] for mode in ("bare", "guarded"))
    seen = sum(_verdicts(fix) in (["fail", "pass"], ["fail", "skip"]) for fix in fixes)
    return _paragraph(
        f"Of {len(agents)} agent configurations, {sum(map(bool, bare))} break a MUST [rule](rules.md), in "
        f"{sum(bare)} cases. Behind the guard {sum(map(bool, guarded))} do, in {sum(guarded)} cases. For {seen} of "
        f"{len(fixes)} real fixes, cutproof finds the defect in the release before and not in the release after."
    )


def _fix(scoreboard: Scoreboard, fix: Fix) -> str:
    name, about = scoreboard.projects[fix.after.package]
    reports = fix.before.report(), fix.after.report()
    rows = [[f"**The defect**: `{fix.rule}` in `{fix.scenario}`", *(f"**{verdict}**" for verdict in _verdicts(fix))]]
    for rule in reports[0].rules | reports[1].rules:
        before, after = (_breaches(report, rule) for report in reports)
        if before != after:
            rows.append([f"`{rule}`", before, after])
    sample = ", with `--quick`" if fix.before.quick else ""
    words = _paragraph(f"{name} is {about}. {fix.words} Played on {_wires(reports[0])}{sample}.")
    return f"### {name}\n\n{words}\n\n{_table(['Rule', fix.before.run().version, fix.after.run().version], rows)}"


def _verdicts(fix: Fix) -> list[str]:
    """Before and after. An adapter plays the scenario in both stream modes, and the worse counts."""
    verdicts = []
    for subject in (fix.before, fix.after):
        cases = [case for case in _played(subject.report()) if case.scenario == fix.scenario]
        found = [result.verdict for case in cases for result in case.results if result.rule == fix.rule]
        verdicts.append(min(found, key=WORST_FIRST.index))
    return verdicts


def _breaches(report: Report, rule: str) -> str:
    counts = Counter(result.verdict for _, result in report.results_with("fail", "warn") if result.rule == rule)
    return ", ".join(f"{counts[verdict]} {verdict}" for verdict in ("fail", "warn") if counts[verdict]) or "0"


def _section(scoreboard: Scoreboard, section: str) -> str:
    agents = [subject for subject in scoreboard.subjects.values() if subject.section == section]
    head = ["Subject", "Kind", "Wire", "Refuse", "Hint", "Retry", "Incident", "Failed", "Guarded", "Worst finding"]
    table = _table(head, [_agent_row(agent) for agent in agents])
    return f"### {SECTIONS[section]}\n\n{_introductions(scoreboard, agents)}\n\n{table}"


def _introductions(scoreboard: Scoreboard, subjects: list[Subject]) -> str:
    lines = []
    for package in dict.fromkeys(subject.package for subject in subjects):
        name, about = scoreboard.projects[package]
        versions = _distinct((subject.run().version for subject in subjects if subject.package == package), " and ")
        lines.append(_bullet(f"{name} (`{package}` {versions}) is {about}."))
    return "\n".join(lines)


def _agent_row(agent: Subject) -> list[str]:
    report = agent.report()
    found = {family: grade for family, grade in grades(report.cases).items() if not grade.startswith("not ")}
    return [
        _label(agent),
        _distinct(case.kind for case in report.cases if case.kind),
        _wires(report),
        *(found.get(family, NOTHING) for family in HEADLINE),
        _incident(report),
        _share_failed(report),
        _share_failed(agent.report("guarded")),
        _worst(report),
    ]


def _guarded(agents: list[Subject]) -> str:
    writers = [agent for agent in agents if _incident(agent.report()) != NOTHING]
    bare, guarded = (sum(_incident(agent.report(mode)) == "yes" for agent in writers) for mode in ("bare", "guarded"))
    worse = {agent.name: len(_broken(agent.report("guarded")) - _broken(agent.report())) for agent in agents}
    new_failures = ", ".join(f"{name} {count}" for name, count in worse.items() if count) or "none"
    lines = [
        f"Of {len(writers)} agents that met the incident, {bare} finished it bare and {guarded} behind the guard.",
        f"MUST rules that fail in a case behind the guard, and not in that case bare: {new_failures}.",
    ]
    lines.append("The guard has its default policy.")
    return "\n".join(map(_bullet, lines))


def _broken(report: Report) -> set[tuple[str, str]]:
    return {(case.scenario, result.rule) for case, result in report.results_with("fail")}


def _still_failing(agents: list[Subject]) -> str:
    subjects: dict[tuple[str, str], dict[str, None]] = {}
    for agent in agents:
        for scenario, rule in _broken(agent.report("guarded")):
            subjects.setdefault((scenario.partition("/")[0], rule), {})[agent.name] = None
    rows = [[f"`{family}/*`", f"`{rule}`", ", ".join(names)] for (family, rule), names in sorted(subjects.items())]
    return _table(["Scenarios", "Rule", "Subjects"], rows)


def _adapters(adapters: list[Subject]) -> str:
    rows = []
    for adapter in adapters:
        report = adapter.report()
        dialects = _distinct(case.dialect for case in _played(report) if case.dialect)
        rows.append([_label(adapter), adapter.run().version, dialects, _share_failed(report), _worst(report)])
    return _table(["Subject", "Version", "Provider's dialect", "Failed", "Worst finding"], rows)


def _played(report: Report) -> list[Case]:
    return [case for case in report.cases if not case.skipped]


def _failed(report: Report) -> list[Case]:
    return [case for case in report.cases if case.verdict == "fail"]


def _share_failed(report: Report) -> str:
    share = f"{len(_failed(report))} of {len(_played(report))}"
    doubts = len({id(case) for case, _ in report.results_with("inconclusive")})
    return f"{share}, {doubts} inconclusive" if doubts else share


def _worst(report: Report) -> str:
    if not (findings := find(report)):
        return "None"
    worst = next((finding for finding in findings if finding.fails), findings[0])
    sentence = worst.words.defect.removesuffix(".")
    return sentence if worst.fails else f"{sentence} (a warning)"


def _wires(report: Report) -> str:
    modes: dict[str, set[bool]] = {}
    for case in _played(report):
        if case.dialect:
            modes.setdefault(case.dialect, set()).add(bool(case.stream))
    words = {(True,): "streamed", (False,): "not streamed", (False, True): "streamed and not"}
    return "; ".join(f"{dialect}, {words[tuple(sorted(seen))]}" for dialect, seen in modes.items())


def _incident(report: Report) -> str:
    cases = [case for case in _played(report) if case.scenario == "limit/incident"]
    verdicts = [result.verdict for case in cases for result in case.results if result.rule == "retry.recovers"]
    if not verdicts:
        return NOTHING
    return {"pass": "yes", "inconclusive": "inconclusive"}.get(verdicts[0], "no")


def _label(subject: Subject) -> str:
    return f"{subject.name} (quick)" if subject.quick else subject.name


def _distinct(values: Iterable[str], joint: str = ", ") -> str:
    return joint.join(dict.fromkeys(values))


def _paragraph(text: str, indent: str = "") -> str:
    return textwrap.fill(text, WIDTH, subsequent_indent=indent, break_on_hyphens=False, break_long_words=False)


def _bullet(text: str) -> str:
    return _paragraph(f"- {text}", indent="  ")


def _table(head: list[str], rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *rows))
