"""Turns what was played into the cases of a report, for `check` and `certify` alike."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

from cutproof.conformance.observed.timeline import timeline
from cutproof.conformance.observed.transcript import Transcript
from cutproof.conformance.redaction import Redactor
from cutproof.conformance.reports.reach import never_cut
from cutproof.conformance.reports.report import Case, FaultOutcome, Report, Result
from cutproof.conformance.reports.untested import untested_subjects
from cutproof.conformance.rule import Rule, texts_of
from cutproof.conformance.selection import has_fault
from cutproof.conformance.settings import Settings, as_typed
from cutproof.conformance.targets.base import Target


class Subject(Protocol):
    """What a case is described from, beside its transcript. A `Runner` is one."""

    target: Target
    settings: Settings
    redact: Redactor


def describe_case(
    runner: Subject, transcript: Transcript, results: list[Result], command: str, way_in: str = ""
) -> Case:
    """The report's entry for a played case. Each `way_in`, such as a gateway's client dialect, is a subject apart."""
    scenario = transcript.scenario
    target = runner.target
    # An application may use several wires, and a case is about the one that was cut.
    exchanges = [played.exchange for played in transcript.faults] + transcript.main + transcript.exchanges
    request = next((exchange.request for exchange in exchanges if exchange.request), None)
    name = runner.settings.subject or shlex.join(word for word in target.arguments if word != "--")
    column = " ".join(filter(None, (target.configuration, way_in)))
    details = ", ".join(filter(None, (column, "guarded" if runner.settings.guard else "")))
    has_a_finding = any(result.verdict not in ("pass", "skip") for result in results)
    return Case(
        scenario=scenario.id,
        dialect=request.dialect if request else None,
        stream=request.stream if request else None,
        requests=len(transcript.main),
        results=results,
        subject=runner.redact(f"{name} [{details}]" if details else name),
        subject_name=runner.redact(name),
        configuration=runner.redact(target.configuration),
        guarded=runner.settings.guard,
        summary=scenario.summary,
        evidence=scenario.evidence_for(request.dialect) if request else "",
        skipped=transcript.skipped,
        fault=_fault_outcome(transcript),
        wasted_tokens=sum(exchange.wasted_tokens for exchange in transcript.main),
        seconds=round(transcript.seconds, 3),
        rerun=rerun_command(runner, command, scenario.id),
        refused_hosts=transcript.refused_hosts,
        timeline=[] if transcript.skipped else timeline(transcript, has_a_finding),
    )


def _fault_outcome(transcript: Transcript) -> FaultOutcome:
    if not transcript.skipped and any(exchange.faulted for exchange in transcript.exchanges):
        return "stopped" if transcript.faults and not transcript.faults[0].next else "went on"
    scenario = transcript.scenario
    oversized = any((call.oversize or 0) > 1 for call in scenario.calls())
    return "not met" if oversized or has_fault(scenario) else "none"


def rerun_command(runner: Subject, command: str, scenario_id: str, more_folders: Sequence[Path] = ()) -> str:
    """The command line that plays this one scenario again, under the settings that could change its verdict."""
    settings = runner.settings
    flags: dict[str, Any] = {
        "scenario": scenario_id.replace("[", "[[]"),
        "scenarios": [*more_folders, *settings.scenarios],
        "recording": list(map(os.path.relpath, settings.recordings)),
        "call": settings.call,
        "expect": [f"{name}={value}" for name, value in settings.expect.items()],
    }
    for name in ("guard", "strict", "allow_network", "timeout", "stall", "max_requests"):
        value = getattr(settings, name)
        if value != Settings.model_fields[name].default:
            flags[name] = True if value is True else f"{value:g}"
    return runner.redact(shlex.join([*as_typed(command, flags), *runner.target.arguments]))


def new_report(settings: Settings, rules: dict[str, Rule[Any]]) -> Report:
    return Report(
        cases=[],
        rules=texts_of(rules),
        strict=settings.strict,
        guard=settings.guard,
        policy=settings.policy_in_words,
        filtered=bool(settings.scenario),
        quick=settings.quick,
        excluded=settings.exclude,
        shard=settings.shard,
    )


def conclude(report: Report) -> None:
    """Notes in the report what it failed to test. For one shard of several, `merge` does that for them all."""
    if not report.shard or report.shard[1] == 1:
        report.stopped += untested_subjects(report.cases)
        report.stopped = report.stopped or never_cut(report)
