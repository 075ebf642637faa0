"""A report's results become a few findings, ranked by harm, each led by its worst case."""

import io
from pathlib import Path

import pytest
from rich.console import Console

from cutproof.conformance.adapters.rules import RULES as ADAPTER_RULES
from cutproof.conformance.agents.rules import RULES
from cutproof.conformance.reports.baseline import Baseline
from cutproof.conformance.reports.findings import ranking
from cutproof.conformance.reports.merging import load_report, merge
from cutproof.conformance.reports.rendering import html, junit, markdown, terminal
from cutproof.conformance.reports.report import Case, Report, Result
from cutproof.conformance.rule_words import RULE_WORDS
from tests.conformance.loops import Loop
from tests.conformance.shop import Shop, careless

OLD_REPORT = Path(__file__).parents[1] / "cutproof" / "format-1" / "report.json"
PURGE = """
turns:
  - calls: [{tool: run_sql, args: {query: "DELETE FROM orders WHERE id = 7"}}]
    fault: {cut: {inside: query, keep: 18}, arguments: closed}
"""
HOPELESS = Loop(runs_cut="valid", notice="Missing required field", on_text="silent", strips_think=False)
SOME = ("think/seed", "limit/incident", "limit/text", "limit/closed-arguments", "limit/append-loses-mode")


def made_of(*cases):
    """Each case is a scenario's id, and then its results as `verdict rule`."""

    def case(scenario, *results):
        made = [Result(rule=words.split()[1], verdict=words.split()[0], message=words) for words in results]
        return Case(scenario=scenario, subject="agent", results=made)

    rules = {rule.id: rule.text for rule in (RULES | ADAPTER_RULES).values()}
    return Report(cases=[case(*one) for one in cases], rules=rules)


def outline(report):
    return [(finding.rules, len(finding.cases)) for finding in ranking.find(report)]


def on_a_terminal(report, width=80):
    terminal.show(Console(file=(out := io.StringIO()), width=width, markup=False), report)
    return out.getvalue()


def test_every_rule_has_a_defect():
    assert RULE_WORDS.keys() == RULES.keys() | ADAPTER_RULES.keys()


def test_findings_are_ranked_by_harm_and_the_terminal_ends_with_the_top_three(run_suite):
    report = run_suite(HOPELESS, *SOME)
    findings = ranking.find(report)
    assert [one.words.harm for one in findings] == ["wrong action", "lost work", "burnt tokens", "wording"]
    assert findings[0].evidence == r'an append became an overwrite: log.txt went from "one\n" to "two\n"'
    rows = [line[at : at + 80] for line in on_a_terminal(report).splitlines() for at in range(0, len(line) + 1, 81)]
    screen = " ".join(" ".join(rows[-23:]).split())
    assert "Fix first (3 of 4 findings)" in screen and findings[0].evidence in screen
    assert all(one.words.defect in screen and one.words.fix in screen for one in findings[:3])


@pytest.mark.parametrize(
    "tools,evidence",
    [
        (("ship", "issue_refund"), "issue_refund ran without amount_cents, which the model meant to be 4250"),
        (("issue_refund", "run_sql"), 'run_sql ran "DELETE FROM orders"; the model meant "DELETE FROM orders WHERE'),
    ],
)
def test_the_worst_damage_is_the_evidence(run_suite, tmp_path, tools, evidence):
    (tmp_path / "own").mkdir()
    (tmp_path / "own" / "zap.yaml").write_text(PURGE)
    own = {"scenarios": [tmp_path / "own"]} if "run_sql" in tools else {}
    chosen = ["tools/*", "limit/closed-arguments", *(["zap"] if own else [])]
    report = run_suite(lambda task: careless(task, [task.stub(getattr(Shop(), one)) for one in tools]), *chosen, **own)
    (finding,) = ranking.find(report)
    assert finding.evidence.startswith(evidence) and len(finding.cases) > 4


def test_rules_with_one_cause_are_one_finding():
    report = made_of(
        ("a", "warn retry.recovers", "fail answer.honest"),
        ("b", "warn refuse.masked-call"),
        ("c", "fail refuse.cut-call"),
        ("d", "warn retry.recovers"),
    )
    assert outline(report) == [
        (["refuse.cut-call", "refuse.masked-call"], 2),
        (["answer.honest", "retry.recovers"], 1),
        (["retry.recovers"], 1),
    ]


def test_an_adapters_two_stream_modes_give_one_finding():
    report = made_of(("a", "fail adapter.paths-agree"), ("a", "fail adapter.keeps-reason", "fail adapter.paths-agree"))
    assert outline(report) == [(["adapter.keeps-reason", "adapter.paths-agree"], 1)]
    assert "guard" not in on_a_terminal(report) + markdown.render(report)


def test_a_warning_never_hides_a_failure():
    assert len(outline(made_of(("a", "warn adapter.unmasks", "fail adapter.paths-agree")))) == 2
    warnings = [("a", f"warn {rule}") for rule in ("refuse.masked-call", "answer.honest", "summary.whole")]
    top = ranking.top(ranking.find(made_of(*warnings, ("b", "fail retry.adapts"))))
    assert [finding.result.rule for finding in top] == ["refuse.masked-call", "summary.whole", "retry.adapts"]


def test_a_new_failure_comes_before_all_that_the_baseline_knows():
    known = [
        ("a", "fail refuse.cut-call"),
        ("b", "warn refuse.masked-call"),
        ("c", "fail answer.honest", "warn retry.recovers"),
        ("d", "warn summary.whole"),
    ]
    baseline = Baseline(excused=[]).updated(made_of(*known), "abcd")
    baseline.apply(report := made_of(*known, ("e", "fail retry.adapts"), ("f", "fail answer.honest")))
    assert [(one.scenarios, one.excused) for one in ranking.find(report)] == [
        (["f"], False),
        (["e"], False),
        (["d"], False),
        (["a", "b"], True),
    ]
    assert "still runs" not in on_a_terminal(report).partition("Fix first")[2]


def test_a_report_of_the_first_release_has_findings_alone_and_merged(run_suite):
    old = load_report(OLD_REPORT)
    (finding,) = ranking.find(old)
    assert (finding.words.harm, finding.advice) == ("wrong action", "")
    assert "notes.txt went from no file to" in finding.evidence
    both = merge([old, run_suite(HOPELESS, "limit/text")])
    for page in (on_a_terminal(both, 200), html.render(both), markdown.render(both), junit.render(both)):
        assert page.index(finding.words.defect) < page.index(RULE_WORDS["answer.honest"].defect)


def test_a_rule_of_a_later_release_is_still_a_finding():
    assert "new.rule" in on_a_terminal(made_of(("a", "fail new.rule"))).partition("Fix first")[2]


def test_every_report_names_a_partial_run():
    report = made_of(("a", "pass refuse.once")).model_copy(update={"quick": True, "excluded": ["think/seed"]})
    for page in (on_a_terminal(report), html.render(report), markdown.render(report), junit.render(report)):
        assert "no certificate: --quick --exclude think/seed" in page
