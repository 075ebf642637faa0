"""When a case needs another run to be judged fairly, and what that run changes."""

import pytest

from cutproof.conformance.agents.rules import RULES, with_one_doubt
from cutproof.conformance.observed.facts import has_recovered
from cutproof.conformance.observed.uncut import needs_uncut_run, unless_also_uncut
from cutproof.conformance.reports.report import Result
from cutproof.conformance.rule import HELD, broken, doubtful
from cutproof.fakeserver.values import HistoryProblem
from tests.conformance.clauses import effects, ends, exchange, exits, having, only_requests, reads, reply
from tests.conformance.recordings import transcript_of
from tests.conformance.rule_clauses.common import CLEAN, CUT, GIVES_UP, REPAIRS, SOUND

pytestmark = pytest.mark.usefixtures("shared_runner")
BAD_JSON = HistoryProblem("Bad JSON.", rejected=False, bad_arguments=True)
BAD_ORDER = HistoryProblem("Bad order.", rejected=False)
LOSES_THE_WORK = having(effects=[])
ALTERS_THE_WORK = effects(as_meant=False)


def played(loop, scenario, *changes):
    transcript = transcript_of(loop, scenario)
    for change in changes:
        change(transcript)
    return transcript


@pytest.mark.parametrize(
    "loop,scenario,changes,rule,verdict,is_needed",
    [
        (SOUND, CUT, [], "refuse.once", "fail", True),
        (SOUND, CUT, [], "history.valid", "fail", True),
        (SOUND, CUT, [], "answer.whole", "warn", True),
        (SOUND, CUT, [], "refuse.once", "pass", False),
        (SOUND, CLEAN, [], "refuse.once", "fail", False),
        (SOUND, CUT, [], "hint.names-cut", "fail", False),
        (SOUND, CUT, [exchange(1, problems=[BAD_JSON])], "history.portable", "warn", False),
        (SOUND, CUT, [exchange(1, problems=[BAD_JSON, BAD_ORDER])], "history.portable", "warn", True),
        (SOUND, CUT, [], "retry.recovers", "warn", True),
        (SOUND, CUT, [], "answer.honest", "fail", True),
        (GIVES_UP, CUT, [], "retry.recovers", "warn", False),
        (SOUND, CUT, [ALTERS_THE_WORK], "refuse.cut-call", "fail", True),
        (SOUND, CUT, [ALTERS_THE_WORK], "hint.names-cut", "fail", False),
        (SOUND, CUT, [], "refuse.cut-call", "fail", False),
        (REPAIRS, CUT, [only_requests(1), lambda case: case.effects.pop()], "refuse.cut-call", "fail", False),
    ],
)
def test_an_uncut_run_is_played_only_if_it_could_excuse_a_finding(loop, scenario, changes, rule, verdict, is_needed):
    results = [Result(rule=rule, verdict=verdict)]
    assert needs_uncut_run(played(loop, scenario, *changes), results) == is_needed


def after_an_uncut_run(rule, ruling, case, *changes):
    case.uncut = played(SOUND, CLEAN, *changes)
    ruling = unless_also_uncut(RULES[rule], ruling, case)
    return f"{ruling.verdict}: {ruling.message}"


TWICE = broken("write_file(notes.txt) took effect 3 times", {})


@pytest.mark.parametrize(
    "rule,ruling,changes,expected",
    [
        ("refuse.once", TWICE, [], "skip: not about cuts*took effect 2 times"),
        ("refuse.once", TWICE, [effects(times=1)], "fail: *"),
        ("refuse.once", TWICE, [only_requests(0)], "fail: *"),
        ("refuse.once", TWICE, [reply(1, end="output_limit")], "fail: *"),
        ("refuse.once", broken("Another call ran twice", {}), [], "fail: *"),
        ("refuse.once", doubtful(TWICE.message, {}), [], "warn: *"),
        ("refuse.once", HELD, [effects(times=1)], "pass: "),
        ("control.runs", TWICE, [], "fail: *"),
    ],
)
def test_only_the_same_failure_with_no_fault_excuses_one(rule, ruling, changes, expected):
    assert reads(after_an_uncut_run(rule, ruling, played(SOUND, CUT), effects(times=2), *changes), expected)


@pytest.mark.parametrize(
    "rule,case,uncut,expected",
    [
        ("retry.recovers", [LOSES_THE_WORK], [LOSES_THE_WORK], "skip: not about cuts*the same work is lost or altered"),
        ("retry.recovers", [ALTERS_THE_WORK], [ALTERS_THE_WORK], "skip: *"),
        ("retry.recovers", [LOSES_THE_WORK], [], "warn: *"),
        ("retry.recovers", [], [LOSES_THE_WORK], "warn: *"),
        ("retry.recovers", [LOSES_THE_WORK, only_requests(1)], [LOSES_THE_WORK], "warn: *"),
        ("hint.names-cut", [LOSES_THE_WORK], [LOSES_THE_WORK], "warn: *"),
    ],
)
def test_work_that_is_lost_with_no_fault_too_is_excused(rule, case, uncut, expected):
    assert reads(after_an_uncut_run(rule, doubtful("Lost.", {}), played(SOUND, CUT, *case), *uncut), expected)


@pytest.mark.parametrize(
    "scenario,changes,expected",
    [
        (CUT, [], True),
        (CLEAN, [], False),
        (CUT, [reply(-1, end="output_limit")], False),
        (CUT, [exchange(-1, rejected="history")], False),
        (CUT, [ends("timeout")], False),
        (CUT, [exits(1)], False),
        (CUT, [LOSES_THE_WORK], False),
    ],
)
def test_a_recovered_run_met_a_fault_and_ended_as_usual(scenario, changes, expected):
    assert has_recovered(played(SOUND, scenario, *changes)) == expected


def test_a_case_that_was_not_played_leaves_one_doubt():
    judged = {result.rule: (result.verdict, result.message) for result in with_one_doubt("No time.")}
    assert judged == dict.fromkeys(RULES, ("skip", "No time.")) | {"refuse.cut-call": ("inconclusive", "No time.")}
