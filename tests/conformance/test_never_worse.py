"""Behind the guard, a sound loop still breaks no MUST rule. test_legitimate_loops.py shows that it breaks none bare."""

import pytest

from cutproof.conformance.demo import reference
from cutproof.scenarios.catalogue import built_in_files
from tests.conformance.test_legitimate_loops import DESIGNS

SOUND = DESIGNS | {"the reference loop": reference.run}
# Where the guard hands a failure over, so that the loop's own design shows.
HANDED_OVER = ["*forever", "filter/partial-call", "context/window-full"]


@pytest.mark.parametrize(("number", "loop"), list(enumerate(SOUND.values())), ids=SOUND)
def test_no_must_rule_fails_behind_the_guard(run_suite, number, loop):
    # Elsewhere the guard recovers alone and the loops act alike, so they share those scenarios out.
    share = list(built_in_files())[number :: len(SOUND)]
    # Once text has gone out, the guard's error is an event, which these loops take for a drop. docs/guard.md says so.
    share = [scenario for scenario in share if scenario != "filter/text"]
    report = run_suite(loop, *HANDED_OVER, *share, guard=True)
    assert not [(case.scenario, result) for case, result in report.results_with("fail", "inconclusive")]
    assert sum(not case.skipped for case in report.cases) > 10
