"""Judges each case in rule_clauses/."""

from typing import get_args

import pytest

from cutproof.conformance.agents import rules
from cutproof.conformance.agents.rules import RULES, judge
from cutproof.conformance.observed import evidence as wording
from cutproof.scenarios.format import End
from tests.conformance import test_conversation_clauses
from tests.conformance.clauses import (
    assert_result,
    result_of,
    with_their_rules,
)
from tests.conformance.recordings import transcript_of
from tests.conformance.rule_clauses import CLAUSES

pytestmark = pytest.mark.usefixtures("shared_runner")
# These quote no reply.
WITHOUT_EVIDENCE = {"request.settings"}


@pytest.mark.parametrize(
    ("rule", "loop", "scenario", "expected", "changes", "evidence"),
    with_their_rules(CLAUSES),
)
def test_clause(rule, loop, scenario, expected, changes, evidence):
    transcript = transcript_of(loop, scenario)
    for change in changes:
        change(transcript)
    # `judge` has clauses of its own, for a run that was skipped, cut short or over before its fault.
    unfinished = transcript.skipped or transcript.ending.how not in ("returned", "raised", "exited")
    needs_judge = unfinished or (not transcript.faults and rule in ("control.runs", "refuse.cut-call"))
    result = result_of(RULES[rule], transcript, judge if needs_judge else None)
    assert_result(result, expected, {} if rule in WITHOUT_EVIDENCE else evidence)


def test_every_rule_has_clauses():
    beyond_one_conversation = {rule for _, _, rule, _ in test_conversation_clauses.BROKEN.values()}
    assert CLAUSES.keys() | beyond_one_conversation == rules.RULES.keys()


def test_every_ending_has_words():
    assert wording.ENDS.keys() == {"complete", *get_args(End)}


def test_long_evidence_loses_its_middle():
    assert wording.clip("a" * 200) == "a" * 200
    assert wording.clip("a" * 150 + "b" * 51) == "a" * 100 + " … " + "a" * 49 + "b" * 51
    assert wording.quoted(b"\xff" + b"a" * 160) == '"\ufffd' + "a" * 79 + " … " + "a" * 80 + '"'
