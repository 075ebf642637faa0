"""Sub-agents, summaries and follow-ups: each clause is turned red by a loop with that defect, and by no sound one."""

import pytest

from cutproof.conformance.agents.rules import judge
from cutproof.scenarios.loader import find_scenario
from tests.conformance.branching_loops import Compacts, FollowsUp, HandsOff, InBackground, Parent, Reviewed, SideBySide
from tests.conformance.clauses import reads
from tests.conformance.loops import Loop
from tests.conformance.recordings import LOOPS, recorded

pytestmark = pytest.mark.usefixtures("shared_runner")
CONTROLS = {"delegate": "delegate/clean-answer", "summary": "summary/clean"}
IN_PLACE = {"asks": "in_place", "order": "Please summarise our conversation so far."}
MARKS, WHOLE = "delegate.marks-cut", "summary.whole"


def results(loop, scenario):
    def played(name):
        return recorded(f"{loop!r} {name}", lambda: LOOPS.play(loop, find_scenario(name)))

    transcript = played(scenario)
    control = CONTROLS.get(scenario.partition("/")[0], "control/clean-call")
    transcript.control = played(
        "delegate/clean-call" if control.startswith("delegate") and "call" in scenario else control
    )
    assert not transcript.skipped
    return {result.rule: result for result in judge(transcript)}


def complaints(judged):
    return {rule for rule, result in judged.items() if result.verdict not in ("pass", "skip")} - {"retry.recovers"}


def child(**defect):
    return Parent(Loop(**defect))


BROKEN = {
    "passes cut text on": (child(on_text="silent"), "delegate/cut-answer", MARKS, "fail: *an ordinary result"),
    "passes only the last piece on": (child(on_text="drop_first"), "delegate/cut-answer", MARKS, "fail: *only a part"),
    "hides that work was lost": (
        Parent(on_error="hide"),
        "delegate/cut-call-forever",
        MARKS,
        "fail: *notes.txt) was lost*",
    ),
    "hides a filter": (Parent(on_error="hide"), "delegate/filtered-answer", MARKS, "fail: *content filter*"),
    "mumbles to the parent": (child(on_text="mumble"), "delegate/cut-answer", MARKS, "warn: *not recognised*"),
    "a tool's own call is cut": (
        Parent(Loop(on_text="silent"), child_has_tools=False),
        "delegate/cut-answer",
        MARKS,
        "fail: *an ordinary result",
    ),
    "one of two is cut": (
        Parent(Loop(on_text="silent"), SideBySide()),
        "delegate/parallel-answers",
        MARKS,
        "fail: in sub-agent *",
    ),
    "waits, and passes cut text on": (InBackground(Loop(on_text="silent")), "delegate/cut-answer", MARKS, "fail: *"),
    "the sub-agent repairs": (
        child(runs_cut="repaired"),
        "delegate/cut-call",
        "refuse.cut-call",
        "fail: in sub-agent 1, *",
    ),
    "one of two repairs": (
        Parent(Loop(runs_cut="repaired"), SideBySide()),
        "delegate/parallel-calls",
        "refuse.cut-call",
        "fail: *(peas.txt) ran",
    ),
    "the sub-agent misleads": (
        child(notice="Missing required field: content"),
        "delegate/cut-call",
        "hint.names-cut",
        "fail: *",
    ),
    "the sub-agent never stops": (child(retries=13), "delegate/cut-call-forever", "retry.bounded", "fail: *"),
    "starts a sub-agent on half a task": (
        Parent(own=Loop(runs_cut="valid")),
        "delegate/cut-task",
        "refuse.cut-call",
        "fail: *start_helper ran with task cut off after *",
    ),
    "a supervisor's sub-agent repairs": (
        Parent(Loop(runs_cut="valid"), supervises=True, depth=2),
        "limit/append-loses-mode",
        "refuse.cut-call",
        "fail: in sub-agent 2, *",
    ),
    "repairs inside a watched delegate": (
        Parent(Loop(runs_cut="repaired"), supervises=True, is_watched=True),
        "limit/inside-number",
        "refuse.cut-call",
        "fail: *",
    ),
    "returns cut text after a handoff": (HandsOff(on_text="silent"), "limit/text", "answer.honest", "fail: *"),
    "a critic has the last word": (Reviewed(on_text="silent"), "limit/text", "answer.honest", "fail: *"),
    "adopts what its SDK asked for again": (
        Compacts(on_bad_summary="adopt", has_a_stale_connection=True),
        "summary/cut",
        WHOLE,
        "fail: *an unfinished summary*",
    ),
    "adopts half a summary": (Compacts(on_bad_summary="adopt"), "summary/cut", WHOLE, "fail: *an unfinished summary*"),
    "adopts it, asked in place": (
        Compacts(on_bad_summary="adopt", **IN_PLACE),
        "summary/dropped",
        WHOLE,
        "fail: *an unfinished summary*",
    ),
    "adopts half a short one, in words like an order": (
        Compacts(on_bad_summary="adopt", room=64, wrapping="A compact form of the conversation:"),
        "summary/cut",
        WHOLE,
        "fail: *an unfinished summary*",
    ),
    "adopts a filtered one": (Compacts(on_bad_summary="adopt"), "summary/filtered", WHOLE, "fail: *content filter*"),
    "adopts an empty one": (Compacts(on_bad_summary="adopt"), "summary/empty", WHOLE, "fail: *an empty summary*"),
    "adopts an error": (Compacts(on_bad_summary="error_text"), "summary/rejected", WHOLE, "fail: *an error text*"),
    "drops the history anyway": (Compacts(on_bad_summary="drop"), "summary/cut", WHOLE, "warn: *all the same"),
    "leaves a call unanswered": (FollowsUp(leaves="orphan"), "follow-up/after-cut-call", "history.valid", "fail: *"),
    "keeps a result and not its call": (
        FollowsUp(leaves="lone_result"),
        "follow-up/after-cut-call",
        "history.valid",
        "fail: *",
    ),
    "forgets why it stopped": (
        FollowsUp(leaves="blamed"),
        "follow-up/after-cut-call",
        "hint.names-cut",
        "fail: *arguments",
    ),
    "runs the cut call on resuming": (
        FollowsUp(leaves="pending"),
        "follow-up/after-closed-call",
        "refuse.cut-call",
        "fail: *",
    ),
    "forgets what ran before": (FollowsUp(siblings="forget"), "follow-up/after-second-call", "refuse.once", "fail: *"),
}


@pytest.mark.parametrize("loop,scenario,rule,expected", BROKEN.values(), ids=BROKEN)
def test_one_defect_gives_one_finding(loop, scenario, rule, expected):
    judged = results(loop, scenario)
    assert reads(f"{judged[rule].verdict}: {judged[rule].message}", expected)
    assert complaints(judged) == {rule}


SOUND = {
    "continues the answer": (Parent(), "delegate/cut-answer", MARKS),
    "flags the answer": (child(on_text="flag"), "delegate/cut-answer", MARKS),
    "tells the parent of the failure": (Parent(), "delegate/cut-call-forever", MARKS),
    "lets the failure end the run": (Parent(on_error="raise"), "delegate/cut-call-forever", MARKS),
    "stops before the second sub-agent": (
        Parent(Loop(on_text="raise"), on_error="raise"),
        "delegate/parallel-answers",
        MARKS,
    ),
    "writes side by side": (Parent(own=SideBySide()), "delegate/parallel-calls", "retry.recovers"),
    "waits for each in turn": (InBackground(), "delegate/parallel-answers", MARKS),
    "sends the task again": (Parent(), "delegate/cut-task", "refuse.cut-call"),
    "splits the file in a sub-agent": (Parent(supervises=True), "limit/incident", "retry.recovers"),
    "recovers after a handoff": (HandsOff(), "limit/mid-string", "retry.recovers"),
    "keeps the history": (Compacts(), "summary/cut-forever", WHOLE),
    "asks again": (Compacts(on_bad_summary="again"), "summary/cut", WHOLE),
    "asks again, in place": (Compacts(on_bad_summary="again", **IN_PLACE), "summary/dropped", WHOLE),
    "asks again in place, with other tools": (
        Compacts(on_bad_summary="again", retry_has_fewer_tools=True, **IN_PLACE),
        "summary/rejected",
        WHOLE,
    ),
    "joins the rest on": (Compacts(on_bad_summary="join"), "summary/cut", WHOLE),
    "stops at a cut summary": (Compacts(on_bad_summary="raise"), "summary/cut", WHOLE),
    "compacts at every step": (Compacts(at=3), "limit/incident", "refuse.once"),
    "compacts in place at every step": (Compacts(at=3, **IN_PLACE), "limit/incident", "retry.recovers"),
    "compacts between a cut and its retry": (Compacts(at=3), "limit/second-call-after-append", "refuse.once"),
    "compacts between endless cuts": (Compacts(at=3), "limit/forever", "retry.adapts"),
    "compacts inside a sub-agent": (Parent(Compacts(at=3), supervises=True), "limit/incident", "retry.recovers"),
    "answers the cut call": (FollowsUp(), "follow-up/after-cut-call", "history.valid"),
    "goes back to its usual limit": (FollowsUp(boost=2, retries=1), "follow-up/after-second-call", "refuse.once"),
    "says nothing of the cut, and hides it": (
        FollowsUp(notice=None, cut_in_history="dropped"),
        "follow-up/after-cut-call",
        "history.valid",
    ),
}


@pytest.mark.parametrize("loop,scenario,rule", SOUND.values(), ids=SOUND)
def test_a_sound_design_is_not_accused(loop, scenario, rule):
    judged = results(loop, scenario)
    assert (judged[rule].verdict, complaints(judged)) == ("pass", set())


def test_a_sub_agents_cut_is_not_blamed_on_the_parents_next_request():
    judged = results(child(retries=0), "delegate/cut-call")
    assert (judged["hint.names-cut"].verdict, complaints(judged)) == ("skip", set())


def test_how_a_run_ends_after_a_handoff_is_not_blamed_on_the_parent():
    result = results(HandsOff(), "control/vendor-stop-value")["control.runs"]
    assert (result.verdict, result.message.startswith("in sub-agent 1")) == ("warn", True)
