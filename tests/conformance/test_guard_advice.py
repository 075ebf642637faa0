"""What a report says of the guard comes true: broken loops of each kind are run bare, and then as it advises."""

from dataclasses import replace
from functools import partial

import pytest

from cutproof.conformance.reports.findings import guard_advice, ranking
from tests.conformance.branching_loops import Compacts, FollowsUp, Parent
from tests.conformance.extractors import Chain, Extractor
from tests.conformance.loops import Loop
from tests.conformance.shop import Shop, careless
from tests.conformance.text_loops import SPEECHES, TextLoop

CURED, ERROR, OWN = "cured", "error", "own change"
CONTINUED, BUFFERED = "cured by on_text_cut", "cured by on_text_cut and buffer"
NO_WAITING = {"backoff": 0}
REPAIRS = Extractor(on_cut="repair")
LOOPS = {
    "a writer that runs cut calls": (
        Loop(runs_cut="repaired"),
        {"limit/append-loses-mode": CURED, "limit/forever": CURED},
    ),
    "a silent writer": (
        Loop(stream=False, on_text="silent", strips_think=False),
        {
            "limit/text": CURED,
            "limit/text-twice": CURED,
            "limit/text-forever": ERROR,
            "limit/json-answer": CURED,
            "think/plain-block": OWN,
        },
    ),
    "a silent writer that streams": (Loop(on_text="silent"), {"limit/json-answer": "cured by buffer"}),
    "a writer that never stops": (Loop(retries=13), {"limit/forever": ERROR, "drop/forever": OWN}),
    "a writer that misleads": (Loop(notice="Missing required field: content"), {"limit/incident": CURED}),
    "a writer that retries a filter": (Loop(on_filter="retry"), {"filter/partial-call": ERROR}),
    "a writer that never resets": (Loop(resets=False), {"limit/four-episodes": CURED, "drop/503-episodes": OWN}),
    "a domain agent": (
        lambda task: careless(task, [task.stub(Shop().issue_refund)]),
        {"tools/issue_refund/before-amount_cents": CURED, "filter/text": ERROR, "filter/refusal": OWN},
    ),
    "a schema extractor": (REPAIRS, {"structured/inside-string": CONTINUED}),
    "a streamed extractor": (replace(REPAIRS, stream=True), {"structured/inside-string": BUFFERED}),
    "an extractor with an output tool": (replace(REPAIRS, asks_by="tool"), {"structured/inside-string": CURED}),
    "a prefilled extractor": (replace(REPAIRS, asks_by="prefill"), {"structured/inside-string": OWN}),
    "calls in XML": (
        TextLoop(SPEECHES["xml"], lenient=True),
        {"limit/mid-string": CONTINUED, "limit/forever": "error by on_text_cut"},
    ),
    "calls in streamed JSON": (
        TextLoop(SPEECHES["json-tags"], lenient=True, stream=True),
        {"limit/mid-string": BUFFERED, "drop/close": "cured by buffer", "drop/done-in-call": OWN},
    ),
    "a pipeline": (
        Chain(["{}"], unchecked=(1,)),
        {"limit/text": CONTINUED, "filter/text": OWN},
    ),
    "a sub-agent with tools": (Parent(Loop(on_text="silent")), {"delegate/cut-answer": CURED}),
    "a sub-agent with none": (
        Parent(Loop(on_text="silent"), child_has_tools=False),
        {"delegate/cut-answer": CONTINUED},
    ),
    "a summary with no tools": (Compacts(on_bad_summary="adopt"), {"summary/cut": CONTINUED}),
    "a follow-up that runs the cut call": (FollowsUp(leaves="pending"), {"follow-up/after-closed-call": CURED}),
    "a follow-up with a broken history": (FollowsUp(leaves="orphan"), {"follow-up/after-cut-call": ERROR}),
}


@pytest.fixture
def run_suite(run_suite):
    return partial(run_suite, call="*")


def claims(report):
    for finding in ranking.find(report):
        for case, cure in zip(finding.cases, finding.cures, strict=True):
            rules = {result.rule for one, result in (*finding.breaches, *finding.symptoms) if one is case}
            yield case.scenario, rules, cure, guard_advice.policy_for(finding.cures)


def in_words(cure):
    return " by ".join(filter(None, (cure.outcome, " and ".join(guard_advice.policy_for([cure])))))


def still_broken(report, scenario, rules):
    (case,) = (case for case in report.cases if case.scenario == scenario)
    assert not case.skipped
    return {result.rule for result in case.results if result.verdict not in ("pass", "skip")} & rules


@pytest.mark.parametrize("loop,expected", LOOPS.values(), ids=LOOPS)
def test_each_claim_comes_true(run_suite, loop, expected):
    made = list(claims(run_suite(loop, *expected)))
    assert {(scenario, in_words(cure)) for scenario, _, cure, _ in made} == set(expected.items())
    by_default = run_suite(loop, *expected, guard=True, policy=NO_WAITING)
    for scenario, rules, cure, policy in made:
        is_needed = cure.outcome == OWN or bool(cure.options)
        assert bool(still_broken(by_default, scenario, rules)) == is_needed, scenario
        if cure.options:
            assert not still_broken(run_suite(loop, scenario, guard=True, policy=policy), scenario, rules)


def test_a_guarded_run_is_offered_only_options_that_it_lacks(run_suite):
    def advice(loop, scenario, **flags):
        (finding,) = ranking.find(run_suite(loop, scenario, guard=True, **flags))
        return finding.advice

    pipeline = Chain(["{}"], unchecked=(1,))
    own_change = "This ran behind the guard: it needs a change of your own."
    assert advice(pipeline, "limit/text") == 'With on_text_cut = "continue", the guard cures this.'
    assert advice(pipeline, "limit/text", policy={"on_text_cut": "pass"}) == own_change
    assert advice(Parent(on_error="hide"), "delegate/filtered-answer") == own_change


@pytest.mark.parametrize("scenario", ["drop/error-first", "hint/three-kinds"])
def test_nothing_is_promised_where_the_guard_may_hand_a_fault_over(run_suite, scenario):
    (finding,) = ranking.find(run_suite(Loop(retries=0), scenario))
    assert finding.advice == "Only a run with --guard can tell if the guard cures this."
