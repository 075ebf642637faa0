import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

from cutproof.conformance.reports.merging import merge
from cutproof.conformance.reports.rendering.certificate import write_certificate
from cutproof.conformance.reports.report import Case, Report, Result
from cutproof.conformance.settings import Settings
from cutproof.scenarios.documents import DocumentError

FILE, BADGE = Path("proof.json"), Path("proof.svg")


def report(verdict="pass", excused=False, subject="agent.py:run", **keys):
    results = [Result(rule="refuse.cut-call", verdict="pass"), Result(rule="x.y", verdict=verdict, excused=excused)]
    cases = [
        Case(scenario="limit/mid-string", dialect="anthropic", stream=True, subject=subject, results=results),
        Case(scenario="limit/shell-command", subject=subject, skipped="no shell tool", results=[]),
    ]
    return Report(**{"cases": cases, "scenarios_digest": "sha256:abc"} | keys)


def write(report, **keys):
    return write_certificate(report, Settings(certificate=FILE, **keys))


def test_it_names_what_was_and_was_not_shown():
    assert "--subject-version" in write(report("warn", subject="agent.py:run [guarded]", guard=True))
    certificate = json.loads(FILE.read_text())
    assert (certificate["format"], certificate["subject"], certificate["guard"]) == (1, "agent.py:run", True)
    assert (certificate["scenarios_digest"], certificate["dialects"]) == ("sha256:abc", ["anthropic"])
    assert [(skip["scenario"], skip["reason"]) for skip in certificate["skips"]] == [
        ("limit/shell-command", "no shell tool")
    ]
    assert [warning["rule"] for warning in certificate["warnings"]] == ["x.y"]
    assert "not that a real model recovers" in certificate["does_not_prove"][0]
    assert "behind the guard" in BADGE.read_text()


@pytest.mark.parametrize(
    ("unearned", "words"),
    [
        (report("fail"), "a rule was broken"),
        (report("warn", strict=True), "a rule was broken"),
        (report("fail", excused=True), "baseline excuses"),
        (report("inconclusive"), "inconclusive"),
        (report(filtered=True), "filtered"),
        (report(shard=(1, 2)), "one shard"),
        (merge([report(shard=(1, 2))]), "did not take place"),
        (merge([report(), report(subject="other.py:run")]), "several subjects"),
        (merge([report(), report(scenarios_digest="sha256:def")]), "different scenarios"),
        (report(cases=[]), "no cut was judged"),
    ],
)
def test_a_run_that_earns_none_leaves_none(unearned, words):
    write(report())
    assert words in write(unearned)
    assert not FILE.exists()
    assert not BADGE.exists()


def test_all_shards_together_earn_one():
    assert write(merge([report(shard=(1, 2)), report(shard=(2, 2))])).startswith("Certified")


def test_a_name_stays_text_in_the_badge():
    name = '</text><script>alert("x")</script>&\x1b'
    write(report(subject=name), subject=name, subject_version="1")
    svg = ElementTree.parse(BADGE).getroot()
    assert {element.tag.partition("}")[2] for element in svg} == {"title", "rect", "text"}
    assert "<script>" in svg[0].text


def test_other_peoples_files_are_left_alone():
    FILE.write_text("{}")
    BADGE.write_text("<svg/>")
    write(report("fail"))
    with pytest.raises(DocumentError, match="would replace"):
        write(report())
    assert (FILE.read_text(), BADGE.read_text()) == ("{}", "<svg/>")
