"""JUnit XML: a suite for each subject, and a test for each case, each finding's worst case first."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from cutproof.conformance.reports.findings import ranking
from cutproof.conformance.reports.findings.ranking import Finding, words_of
from cutproof.conformance.reports.rendering import text
from cutproof.conformance.reports.rendering.escaping import one_line, plain
from cutproof.conformance.reports.report import Case, Report, Result

_COUNTS = {"failure": "failures", "error": "errors", "skipped": "skipped"}


def render(report: Report) -> str:
    root = Element("testsuites", name="cutproof", time=str(report.seconds))
    findings = [finding for finding in ranking.find(report) if not finding.excused]
    for subject, cases in report.subjects().items():
        root.append(_suite(report, subject, cases, findings))
    if report.stale or report.stopped:
        suite = SubElement(root, "testsuite", name="cutproof")
        for name, tag, messages in (("baseline", "failure", report.stale), ("control", "error", report.stopped)):
            if messages:
                test = SubElement(suite, "testcase", classname="cutproof", name=name)
                problem = SubElement(test, tag, message=one_line(messages[0].partition("\n")[0]))
                problem.text = plain("\n".join(messages))
    for element in (*root, root):
        element.set("tests", str(len(element.findall(".//testcase"))))
        for tag, attribute in _COUNTS.items():
            element.set(attribute, str(len(element.findall(f".//{tag}"))))
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'


def _suite(report: Report, subject: str, cases: list[Case], findings: list[Finding]) -> Element:
    suite = Element("testsuite", name=one_line(subject))
    properties = Element("properties")
    notes = []
    places: dict[int, int] = {}
    for number, finding in enumerate(findings, 1):
        places.setdefault(id(finding.case), number)
        if any(case.subject == subject for case in finding.cases):
            lines = [one_line(f"{text.title(finding)} ({text.extent(finding)})")]
            for label, value in text.essentials_and_rerun(finding).items():
                lines.append(one_line(f"{label}: {value}"))
            SubElement(properties, "property", name=f"finding {number}", value=" | ".join(lines))
            notes.append(f"finding {number}: " + "\n  ".join(lines))
    if notes:
        suite.append(properties)
    cases.sort(key=lambda case: places.get(id(case), len(findings) + 1))
    suite.extend(_test(report, case) for case in cases)
    notes += [*text.conditions(report), text.rests_on(cases), *text.scope(report, cases)]
    SubElement(suite, "system-out").text = plain("\n".join(notes))
    return suite


def _test(report: Report, case: Case) -> Element:
    name = f"{case.scenario}[{case.configuration}]" if case.configuration else case.scenario
    test = Element("testcase", classname=one_line(case.subject), name=one_line(name), time=str(case.seconds))
    failures = [result for result in case.results if report.fails(result)]
    doubts = [result for result in case.results if result.verdict == "inconclusive"]
    notes = [result for result in case.results if result.is_broken and not report.fails(result)]
    results = failures or doubts
    if results:
        message = one_line(f"{results[0].rule}: {results[0].message}")
        problem = SubElement(test, "failure" if failures else "error", message=message, type=one_line(results[0].rule))
        problem.text = plain(details(report, case, results))
    elif case.verdict == "skip":
        SubElement(test, "skipped", message=one_line(case.skipped or "no rule applied"))
    if notes:
        SubElement(test, "system-out").text = plain(details(report, case, notes))
    return test


def details(report: Report, case: Case, results: list[Result]) -> str:
    lines = []
    for result in results:
        excused = " (excused)" if result.excused else ""
        lines.append(f"{result.verdict.upper()}{excused} {result.rule}: {result.message}")
        rule = report.rules.get(result.rule)
        if rule and result.verdict != "inconclusive":
            rows = {
                "defect": words_of(result, report).defect,
                "rule": rule.sentence,
                **result.evidence,
                "remedy": rule.remedy,
            }
            lines += [f"  {label}: {value}" for label, value in rows.items()]
    return "\n".join([*lines, f"rerun: {case.rerun}"])
