"""The certificate of a run that earned one: a JSON file, and an SVG badge beside it."""

import json
import re
import unicodedata
from collections import Counter
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

from cutproof.conformance.files import write_atomically
from cutproof.conformance.grouping import unique
from cutproof.conformance.redaction import Redactor
from cutproof.conformance.reports.grades import basis, grades
from cutproof.conformance.reports.rendering.escaping import one_line
from cutproof.conformance.reports.report import Case, Report, Result, by_subject_name
from cutproof.conformance.settings import Settings
from cutproof.scenarios.documents import DocumentError

KIND = "cutproof-certificate"
_MARKS = re.compile(rf'"kind":\s*"{KIND}"|class="{KIND}"'.encode())
_CENTRAL_RULE = {"check": "refuse.cut-call", "certify": "adapter.keeps-reason"}
_DOES_NOT_PROVE = {
    "check": "The model was scripted. That shows that the loop informs and retries, not that a real model recovers.",
    "certify": "The provider was scripted. That shows what survives the subject, not that a real provider sends these "
    "shapes, that a loop above it acts on them, or that a real model recovers.",
}
_LIMITS = (
    "It says nothing of other versions, settings, dialects or stream modes, nor of what was skipped.",
    "It is self-issued and unsigned. To verify it, run the same version of the suite and compare the digest.",
)
_LONGEST_LABEL = 48


def write_certificate(report: Report, settings: Settings) -> str:
    """Writes the certificate if the run earned one. Returns a line that says what was written, or why nothing was."""
    path = settings.certificate
    assert path
    badge = path.with_suffix(".svg.svg" if path.suffix == ".svg" else ".svg")
    reason = _why_not(report)
    if reason:
        removed = [str(file) for file in (path, badge) if _remove_if_ours(file)]
        note = f" Removed the outdated {' and '.join(removed)}." if removed else ""
        return one_line(f"No certificate: {reason}.{note}")
    content = _content(report, settings)
    # A device, such as /dev/stdout, has no place beside it.
    has_badge = path.is_file() or not path.exists()
    if has_badge and badge.exists() and not _is_ours(badge):
        raise DocumentError(f"{badge}: the badge would replace this file; give the certificate another name")
    write_atomically(path, json.dumps(content, indent=1, ensure_ascii=False) + "\n")
    if has_badge:
        write_atomically(badge, _badge(content))
    advice = "" if settings.subject_version else " It names no version; give one with --subject-version."
    written = f"{path} and {badge}" if has_badge else path
    return one_line(f"Certified: wrote {written}.{advice}")


def _why_not(report: Report) -> str | None:
    broken = [result for _, result in report.results_with("fail", "warn")]
    passed = {result.rule for _, result in report.results_with("pass")}
    obstacles = {
        "a rule was broken": any(map(report.fails, broken)),
        "the baseline excuses a result": any(result.excused for result in broken),
        "a part of the run did not take place": report.stopped,
        "a result is inconclusive": any(report.results_with("inconclusive")),
        "a tool was judged only by its results": any(case.weak_evidence for case in report.cases),
        "the run was shortened with --quick": report.quick,
        "scenarios were left out with --exclude": report.excluded,
        "the run was filtered with --scenario": report.filtered,
        "this is one shard; give --certificate to `cutproof merge`": report.shard and report.shard[1] > 1,
        "the baseline is stale": report.stale,
        "the reports ran different scenarios": not report.scenarios_digest,
        "the reports are of several subjects": len(by_subject_name(report.cases)) > 1,
        "no cut was judged": _CENTRAL_RULE[report.suite] not in passed,
    }
    for reason, applies in obstacles.items():
        if applies:
            return reason
    return None


def _content(report: Report, settings: Settings) -> dict[str, Any]:
    judged = [case for case in report.cases if case.verdict != "skip"]
    covered = Counter((case.dialect, case.stream, case.configuration) for case in judged)
    applied = {result.rule for _, result in report.results_with("pass", "warn")}
    redact = Redactor()
    return {
        "format": 1,
        "kind": KIND,
        "subject": redact(settings.subject or report.cases[0].subject_name),
        "subject_version": settings.subject_version,
        "suite": report.suite,
        "suite_version": report.cutproof,
        "scenarios_digest": report.scenarios_digest,
        "issued": datetime.now(UTC).date().isoformat(),
        "guard": report.guard,
        **({"policy": report.policy} if report.policy else {}),
        "strict": report.strict,
        "dialects": sorted({case.dialect for case in judged if case.dialect}),
        "covered": [
            {"dialect": dialect, "stream": stream, "configuration": configuration, "cases": count}
            for (dialect, stream, configuration), count in covered.items()
        ],
        "grades": grades(report.cases),
        "grades_rest_on": asdict(basis(report.cases)),
        "rules_not_applied": [rule for rule in report.rules if rule not in applied],
        "warnings": [_entry(case, result.message, result) for case, result in report.results_with("warn")],
        "skips": [_entry(case, case.skipped or "no rule applied") for case in report.cases if case.verdict == "skip"],
        "skipped_rules": _skipped_rules(judged),
        "does_not_prove": [_DOES_NOT_PROVE[report.suite], *_LIMITS],
    }


def _entry(case: Case, reason: str, result: Result | None = None) -> dict[str, str]:
    rule = {"rule": result.rule} if result else {}
    return {"scenario": case.scenario, "configuration": case.configuration, **rule, "reason": reason}


def _skipped_rules(cases: list[Case]) -> list[dict[str, Any]]:
    scenarios: dict[tuple[str, str], list[str]] = {}
    for case in cases:
        for result in case.results:
            if result.verdict == "skip":
                scenarios.setdefault((result.rule, result.message), []).append(case.scenario)
    return [{"rule": rule, "reason": why, "scenarios": unique(ids)} for (rule, why), ids in sorted(scenarios.items())]


def _badge(content: dict[str, Any]) -> str:
    subject = one_line(" ".join(filter(None, (content["subject"], content["subject_version"]))))
    status = f"cutproof {content['suite_version']} certified"
    if content["guard"]:
        status += " behind the guard"
    title = f"{subject}: {status} on {', '.join(content['dialects'])}"
    label = subject if len(subject) <= _LONGEST_LABEL else f"…{subject[1 - _LONGEST_LABEL :]}"
    svg = Element("svg", {"xmlns": "http://www.w3.org/2000/svg", "class": KIND, "role": "img", "aria-label": title})
    SubElement(svg, "title").text = title
    left = 0
    for words, colour in ((label, "#444d56"), (status, "#1a7f37")):
        # No font is at hand to measure, so the text is told how long to be.
        length = round(sum(11 if unicodedata.east_asian_width(char) in "WF" else 6.3 for char in words))
        SubElement(svg, "rect", x=str(left), width=str(length + 14), height="20", fill=colour)
        style = {"fill": "#fff", "font-family": "Verdana,DejaVu Sans,sans-serif", "font-size": "11"}
        SubElement(svg, "text", style, x=str(left + 7), y="14", textLength=str(length)).text = words
        left += length + 14
    svg.attrib |= {"width": str(left), "height": "20"}
    return tostring(svg, encoding="unicode") + "\n"


def _is_ours(file: Path) -> bool:
    try:
        return file.is_file() and bool(_MARKS.search(file.read_bytes()))
    except OSError:
        return False


def _remove_if_ours(file: Path) -> bool:
    if not _is_ours(file):
        return False
    try:
        file.unlink()
    except OSError as error:
        raise DocumentError(f"{file}: it is outdated, and cannot be removed: {error.strerror}") from None
    return True
