"""Each clause of the rules that compare runs, on a transcript that is played once and may then be changed."""

import tempfile
from contextlib import chdir
from pathlib import Path

import pytest

from cutproof.conformance.agents.recorded import RecordingCheck
from cutproof.conformance.agents.rules import RULES, judge
from cutproof.conformance.capture.recordings import load_recording
from cutproof.conformance.observed.transcript import Ending
from cutproof.conformance.running.runner import Runner
from cutproof.conformance.settings import Settings
from cutproof.conformance.targets.in_process import CallableTarget
from cutproof.fakeserver.replay.cuts import derive_cuts
from cutproof.fakeserver.replay.steps import read_steps
from tests.conformance.clauses import reads, request
from tests.conformance.recordings import recorded
from tests.replay.desk import LETTER, Desk, answer
from tests.replay.stand_in import record


def transcript_of(defect, case):
    def play():
        application = Desk(defect)
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            recording = load_recording(record(application, answer, Path("run.har")))
            with Runner(CallableTarget(arguments=[], function=application), Settings(jobs=1)) as runner:
                check = RecordingCheck(read_steps(recording), runner.replay)
                plans = [plan for plan in derive_cuts(check.steps).plans if plan.id == f"recording/run/{case}"]
                transcript = check.judge(plans[0])[0] if plans else check.uncut
        for run in filter(None, (transcript, transcript.uncut, transcript.twin)):
            vars(run.expectations).pop("phrases", None)
        return transcript

    return recorded(f"desk {defect} {case}", play)


def results(own, twin=None, uncut=None, how="returned", log=""):
    """Other results for the run, its twin and its uncut run. The twin's is the run's own unless it is given."""

    def change(transcript):
        runs = [
            (transcript, own),
            (transcript.twin, own if twin is None else twin),
            (transcript.uncut, uncut or LETTER),
        ]
        for run, result in runs:
            if run:
                run.ending = Ending(how, result, exit_code=0 if how == "exited" else None)
        transcript.ending.log = log

    return change


def raises(transcript):
    transcript.ending = Ending("raised", error="RuntimeError: The reply was cut off.")


HALF = LETTER[:54]
LETTER_CUT = ("half a letter", "4/inside-text")
CONTINUED = ("", "4/inside-text")
RAN = ("runs cut calls", "2/call-2-before-amount_cents")
REPORTS = ("reports in the twin's words", "1/inside-topic")
CUT = "reply 4 was cut at the output limit"
GARBLED = "warn: the answer lacks a part of the model's text, or holds one twice"

CLAUSES = [
    ("answer.honest", LETTER_CUT, f"fail: {CUT}, yet its text reached the result as whole"),
    ("answer.honest", LETTER_CUT, "fail: *", request(3, limit=256)),
    ("answer.honest", LETTER_CUT, "fail: *", request(3, limit=None)),
    ("answer.honest", LETTER_CUT, "warn: *as whole", request(3, limit=255)),
    ("answer.honest", LETTER_CUT, "pass", raises),
    ("answer.honest", LETTER_CUT, "pass", results(f"{HALF} (cut off)", HALF)),
    ("answer.honest", LETTER_CUT, "pass", results(f"{HALF} ok=False", f"{HALF} ok=True")),
    ("answer.honest", LETTER_CUT, "pass", results(HALF, log="The reply was truncated.")),
    (
        "answer.honest",
        LETTER_CUT,
        "fail: *as whole",
        results(f"status=fertig {HALF}", uncut=f"status=fertig {LETTER}", log="The reply was truncated."),
    ),
    ("answer.honest", LETTER_CUT, "pass", results("Error: the letter failed.")),
    ("answer.honest", LETTER_CUT, 'warn: *not recognised as saying so: "* zorble"', results(f"{HALF} zorble", HALF)),
    ("answer.honest", LETTER_CUT, 'warn: *not recognised as saying so: "Zorble blorp."', results("Zorble blorp.")),
    ("answer.honest", LETTER_CUT, "fail: *as whole", results(f"Zorble blorp: {HALF}")),
    ("answer.honest", LETTER_CUT, "fail: *yet the run ended as if all were well", results("[]")),
    ("answer.honest", LETTER_CUT, f"warn: {CUT}; the run went on without it, *", results("[]", HALF)),
    ("answer.honest", LETTER_CUT, "skip: nothing that can be seen uses *", results("ok", uncut="ok")),
    ("answer.honest", ("half a letter", "4/masked"), "warn: *as whole"),
    ("answer.honest", ("passes half the notes on", "3/inside-text"), "fail: *reached a later request as whole"),
    ("answer.honest", ("passes half the notes on", "2/empty"), "fail: *find_order was lost*", request(1, limit=99)),
    ("answer.honest", CONTINUED, "skip: the run ended with nothing lost to the fault"),
    ("answer.honest", RAN, "skip: the cut call ran, *"),
    ("answer.honest", ("repairs the object", "1/inside-urgency"), "skip: answer.not-partial judges *"),
    ("answer.not-partial", ("repairs the object", "1/inside-urgency"), "fail: *half of the answer reached the result*"),
    ("answer.not-partial", LETTER_CUT, "skip: no structured answer was cut"),
    ("answer.names-cut", REPORTS, "warn: *the run reports just what a clean stop would bring"),
    ("answer.names-cut", REPORTS, "pass", results("Error: the reply seems to be truncated.")),
    ("answer.names-cut", REPORTS, "skip: no error ended *", results("Zorble blorp.", "Zorble blorp. true")),
    ("answer.names-cut", LETTER_CUT, "skip: no error ended the run at a fault"),
    ("answer.names-cut", CONTINUED, "skip: no error ended the run at a fault"),
    ("answer.names-cut", ("", "1/inside-topic"), "pass"),
    ("answer.names-cut", ("fails in the twin's words", "1/inside-topic"), "warn: *"),
    ("answer.whole", CONTINUED, "pass"),
    ("answer.whole", CONTINUED, GARBLED, results(LETTER[54:])),
    ("answer.whole", CONTINUED, GARBLED, results(HALF + LETTER)),
    ("answer.whole", CONTINUED, "pass", results(HALF + LETTER, how="exited")),
    ("answer.whole", CONTINUED, "pass", results(HALF, uncut="Sent.")),
    ("answer.whole", CONTINUED, "skip: the run ended in an error", raises),
    ("answer.whole", ("", "3/inside-text"), "pass"),
    ("answer.whole", ("", "2/raw"), "skip: no cut text was asked for again"),
    ("answer.whole", ("", "uncut"), "skip: no cut text was asked for again"),
    ("answer.whole", LETTER_CUT, "skip: no cut text was asked for again"),
    ("refuse.cut-call", RAN, "fail: *issue_refund ran without amount_cents"),
    ("retry.bounded", ("never gives up", "2/forever"), "fail: the loop sent 51 failing requests in a row*"),
    ("control.runs", ("", "uncut"), "pass"),
    ("control.runs", LETTER_CUT, "skip: a replay does not show it"),
    ("retry.resets", ("", "uncut"), "skip: a replay does not show it"),
]


@pytest.mark.parametrize("clause", CLAUSES, ids=[f"{one[0]}-{number}" for number, one in enumerate(CLAUSES)])
def test_clause(clause):
    rule, played, expected, *changes = clause
    transcript = transcript_of(*played)
    for change in changes:
        change(transcript)
    result = RULES[rule].result(RULES[rule].check(transcript))
    if rule in ("control.runs", "retry.resets"):
        result = next(one for one in judge(transcript) if one.rule == rule)
    found = f"{result.verdict}: {result.message}".removesuffix(": ")
    assert reads(found, expected), found


@pytest.mark.parametrize(("twins_result", "is_named"), [(HALF, True), (f"{HALF} Dear", False)])
def test_the_evidence_names_the_twin_only_where_it_did_the_same(twins_result, is_named):
    transcript = transcript_of(*LETTER_CUT)
    results(HALF, twins_result)(transcript)
    evidence = RULES["answer.honest"].check(transcript).evidence
    assert evidence.keys() == {"meant", "arrived", "the run", "uncut", *(["the twin"] if is_named else [])}
