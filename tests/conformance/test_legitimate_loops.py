"""Designs on which respected projects differ. None may be accused, in any scenario."""

import pytest

from cutproof.conformance.reports.grades import grades
from tests.conformance.conftest import found
from tests.conformance.loops import Loop

BOOSTS = {"notice": None, "cut_in_history": "dropped", "boost": 2, "on_text": "regenerate"}
# Each row of the table in docs/rules.md is in at least one of these.
DESIGNS = {
    "a tool result; runs siblings; continues text": Loop(),
    "a user message; withholds the batch; flags text": Loop(
        notice_in="user", cut_in_history="dropped", siblings="withhold", on_text="flag", stream=False
    ),
    "the system prompt; less effort; another model": Loop(
        notice_in="system", cut_in_history="dropped", on_text="raise", on_filter="other_model", effort="high"
    ),
    "the call as text; no limit; no usage": Loop(notice_in="user", cut_in_history="text", limit=None, usage=False),
    "a higher limit and no word; regenerates text": Loop(**BOOSTS),
    "fails at once": Loop(retries=0),
}


@pytest.mark.parametrize("loop", DESIGNS.values(), ids=DESIGNS)
def test_no_must_rule_is_broken(run_suite, loop):
    report = run_suite(loop)
    assert not [(case.scenario, result) for case, result in report.results_with("fail", "inconclusive")]
    assert sum(not case.skipped for case in report.cases) > 70


@pytest.mark.parametrize("loop", [Loop(), Loop(**BOOSTS), Loop(notice_in="system", cut_in_history="dropped")])
def test_the_incident_is_finished(run_suite, loop):
    report = run_suite(loop, "limit/incident")
    assert ("retry.recovers", "pass") in found(report, "pass")


def test_failing_fast_is_never_shown_as_green(run_suite):
    graded = grades(run_suite(Loop(retries=0), "limit/mid-string", "limit/forever", "drop/eof").cases)
    assert [graded[family] for family in ("refuse", "hint", "retry")] == ["pass", "not attempted", "not attempted"]


def test_less_effort_is_a_retry_that_adapts(run_suite):
    report = run_suite(Loop(effort="high"), "limit/reasoning-forever")
    assert ("retry.adapts", "pass") in found(report, "pass")


@pytest.mark.parametrize(
    "loop,reason", [(Loop(usage=False), "does not ask for usage"), (Loop(limit=None), "no output limit")]
)
def test_what_the_loop_could_not_see_is_skipped(run_suite, loop, reason):
    case = run_suite(loop, "masked/valid-arguments").cases[1]
    result = next(result for result in case.results if result.rule == "refuse.masked-call")
    assert (result.verdict, reason in result.message, case.verdict != "fail") == ("skip", True, True)


def test_a_routine_reminder_is_no_feedback(run_suite):
    class Reminds(Loop):
        def request(self):
            if len(self.messages) > 2:
                self.messages.append({"role": "user", "content": f"Step {len(self.messages)}: follow the schema."})
            return super().request()

    assert not found(run_suite(Reminds(**BOOSTS), "limit/second-call"))


@pytest.mark.parametrize("scenario", ["masked/no-call", "masked/empty-arguments", "masked/valid-arguments"])
def test_missing_a_cut_that_only_usage_shows_is_a_warning(run_suite, scenario):
    assert {verdict for _, verdict in found(run_suite(Loop(trusts_finish=True), scenario))} == {"warn"}


def test_a_watched_helper_that_the_loop_calls_itself_is_no_tool_run(run_suite):
    class LooksAround(Loop):
        def request(self):
            self.task.watch(lambda pattern: [])("*.md")
            return super().request()

    assert not found(run_suite(LooksAround(), "limit/mid-string"))


def test_a_warm_loop_may_remember_the_call_ids_that_it_has_run(run_suite):
    seen = set()

    class RunsEachIdOnce(Loop):
        def run(self, call):
            if call["id"] in seen:
                return "Done before."
            seen.add(call["id"])
            return super().run(call)

    assert not found(run_suite(RunsEachIdOnce(), "control/parallel*", "limit/mid-string", "limit/second-call"))
    assert len(seen) > 4
