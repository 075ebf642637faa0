"""Sub-agents, summaries and follow-ups: each clause is turned red by a loop with that defect, and by no sound one."""

from dataclasses import replace

import pytest

from cutproof.conformance.agents.rules import judge
from cutproof.conformance.observed.transcript import Ending
from cutproof.fakeserver.values import Message
from tests.conformance.branching_loops import (
    Compacts,
    CompactsAsText,
    CompactsLater,
    CompactsOnOverflow,
    FollowsUp,
    HandsOff,
    InBackground,
    Joins,
    Parent,
    Reviewed,
    SideBySide,
)
from tests.conformance.clauses import (
    assert_result,
    calls,
    clause,
    exchange,
    expecting,
    only_requests,
    reads,
    with_their_rules,
    write,
)
from tests.conformance.loops import Loop
from tests.conformance.recordings import LOOPS, as_scenario, recorded

pytestmark = pytest.mark.usefixtures("shared_runner")
IN_PLACE = {"asks": "in_place", "order": "Please summarise our conversation so far."}
MARKS, WHOLE = "delegate.marks-cut", "summary.whole"


def transcript_of(loop, scenario):
    def played(scenario):
        return recorded(f"{loop!r} {scenario}", lambda: LOOPS.play(loop, as_scenario(scenario)))

    transcript = played(scenario)
    assert not transcript.skipped
    control = "control/clean-call"
    if transcript.scenario.compaction:
        control = "summary/clean"
    elif sub_agents := transcript.scenario.conversations.values():
        control = "delegate/clean-call" if any(one.turns[0].calls for one in sub_agents) else "delegate/clean-answer"
    transcript.control = played(control)
    return transcript


def results(loop, scenario):
    return {result.rule: result for result in judge(transcript_of(loop, scenario))}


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
    "adopts it after an overflow": (CompactsOnOverflow(on_bad_summary="adopt"), "summary/cut", WHOLE, "fail: *unfin*"),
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
    "asks again, after an overflow": (CompactsOnOverflow(on_bad_summary="again", **IN_PLACE), "summary/cut", WHOLE),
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


BEANS = "Beans want sun and a firm pole. Sow them once the frost is over, and water them at dawn."
CUT_ANSWER = "delegate/cut-answer"
ONLY_A_PART = "in sub-agent 1, reply 1 * and was continued, yet the parent was shown only a part"
NO_SUB_AGENT = "skip: no sub-agent met a fault"
ADOPTS = Compacts(on_bad_summary="adopt")
SUMMARY = {"meant": '"The gardener wants * all there is to tell."', "arrived": '"The gardener wants *"'}


def delegates(*turns):
    call = {"tool": "delegate", "args": {"task": "Set down what is known of beans."}, "opens": "beans"}
    return {"turns": [calls(call), {"text": "Done."}], "conversations": {"beans": {"turns": list(turns)}}}


def answer(**fault):
    return {"text": BEANS, "fault": {"cut": {"in": "text", "keep": 40}} | fault}


def compacts(**fault):
    job = [calls(write(f"bed-{number}.txt")) for number in range(6)]
    return {"compaction": {"fault": {"cut": {"in": "text"}} | fault}, "turns": [*job, {"text": "Done."}]}


def parent_got(text, meant='"Beans want*"', arrived='"Beans want*"', told="*"):
    return {"meant": meant, "arrived": arrived, "model told": told, "parent got": text}


def result_is(text, **flags):
    """The parent's last request holds this as its call's result."""

    def change(transcript):
        request = transcript.main[-1].request
        request.messages[-1].text = text
        request.body["messages"][-1] |= {"content": [{"tool_use_id": request.messages[-2].calls[0].id} | flags]}

    return change


def run_ends(how):
    return lambda transcript: setattr(transcript, "ending", Ending(how, error="It was cut." * (how == "raised")))


def control_hides_the_answer(transcript):
    transcript.control.main[-1].request.messages[-1].text = "Report: filed."


def fault_is(end):
    return lambda transcript: setattr(transcript.faults[0].reply, "end", end)


def after_the_summary(edit):
    """`edit` changes the messages of the step that follows the first summary."""

    def change(transcript):
        cut = next(exchange for exchange in transcript.exchanges if exchange.faulted)
        edit(transcript.exchanges[cut.number + 1].request.messages)

    return change


def trims_results(messages):
    for message in messages:
        message.text = "[trimmed]" if message.role == "tool" else message.text


def edits_calls(**fields):
    def edit(messages):
        for message in messages:
            message.calls = tuple(replace(call, **fields) for call in message.calls)

    return edit


def rewords_the_prompt(messages):
    messages[1].text = "Get on with it."


def loses(count):
    def edit(messages):
        del messages[len(messages) - count :]

    return edit


def a_recovered_run_says(text):
    def change(transcript):
        transcript.recovered = [transcript_of(Parent(), CUT_ANSWER)]
        transcript.recovered[0].main[-1].request.messages[-1].text += f"\n{text}"

    return change


def keeps_the_last_step(transcript):
    """As a loop does that leaves its latest messages beside the summary."""
    cut = next(exchange for exchange in transcript.exchanges if exchange.faulted)
    transcript.exchanges[cut.number - 1].reply.text = "That one failed."
    kept = [Message("assistant", "That one failed."), Message("tool", "Error: the disk is full.")]
    transcript.exchanges[cut.number + 1].request.messages += kept


def writes_nothing_with_no_cut_either(transcript):
    transcript.uncut = transcript_of(Parent(), "delegate/clean-call")
    transcript.effects = transcript.uncut.effects = []


def control_is_one_conversation(transcript):
    transcript.control = transcript_of(Loop(), "control/clean-call")
    transcript.control.ending = Ending("returned", "Nothing was truncated.")


def follow_up_tells_of_the_cut(transcript):
    transcript.main[-1].request.messages[-1].text = "Your answer was truncated."


BOTH_CUT = delegates(calls(write(), cut={"inside": "content"}), {"text": "Written."})
BOTH_CUT["turns"][0]["fault"] = {"cut": {"inside": "task"}}
CLAUSES = {
    MARKS: [
        clause("no sub-agent", Loop(), "limit/text", NO_SUB_AGENT),
        clause("a clean sub-agent", Parent(), "delegate/clean-answer", NO_SUB_AGENT),
        clause("only the parent is cut", Parent(), "delegate/cut-task", NO_SUB_AGENT),
        clause(
            "cut text",
            child(on_text="silent"),
            CUT_ANSWER,
            "fail: in sub-agent 1, reply 1 was cut at the output limit and the answer is incomplete, yet the parent *",
            evidence=parent_got('"Report: Beans want * once the fr"'),
        ),
        clause(
            "an empty result",
            child(on_text="silent"),
            CUT_ANSWER,
            "fail: *",
            result_is(""),
            evidence=parent_got("nothing"),
        ),
        clause(
            "only the error flag tells", child(on_text="silent"), CUT_ANSWER, "pass", result_is("Beans", is_error=True)
        ),
        clause(
            "only the status tells", child(on_text="silent"), CUT_ANSWER, "pass", result_is("Beans", status="error")
        ),
        clause("the flag is down", child(on_text="silent"), CUT_ANSWER, "fail: *", result_is("Beans", is_error=False)),
        clause(
            "the flag is another call's",
            child(on_text="silent"),
            CUT_ANSWER,
            "fail: *",
            result_is("Beans", is_error=True, tool_use_id="other"),
        ),
        clause(
            "unknown words",
            child(on_text="mumble"),
            CUT_ANSWER,
            "warn: *and the result was not recognised as saying so",
            evidence=parent_got('"Report: *zorble"'),
        ),
        clause(
            "of two writes, the lost one is named",
            Parent(on_error="hide"),
            delegates(calls(write("first.txt"), write(), cut={"inside": "content"}, times="forever"), {"text": "Ok."}),
            "fail: *write_file(notes.txt) was lost, *",
        ),
        clause(
            "the start is lost",
            Parent(Joins(form="{rest}")),
            CUT_ANSWER,
            f"fail: {ONLY_A_PART}",
            evidence=parent_got('"Report: ost is*"'),
        ),
        clause("the rest is lost", Parent(Joins(form="{first}")), CUT_ANSWER, f"fail: {ONLY_A_PART}"),
        clause("words between the pieces", Parent(Joins(form="{first} (part two) {rest}")), CUT_ANSWER, "pass"),
        clause("the loss is admitted", Parent(Joins(form="{rest} [truncated]")), CUT_ANSWER, "pass"),
        clause(
            "the loss is flagged", Parent(Joins(form="{rest}")), CUT_ANSWER, "pass", result_is("dawn", is_error=True)
        ),
        clause(
            "no answer is ever passed on", Parent(Joins(form="{rest}")), CUT_ANSWER, "pass", control_hides_the_answer
        ),
        clause(
            "a masked cut", Parent(Joins(form="{rest}")), delegates(answer(reported="stop")), f"warn: {ONLY_A_PART}"
        ),
        clause(
            "a cut that nothing shows",
            child(limit=None),
            delegates(answer(reported="stop")),
            "skip: *",
        ),
        clause(
            "the cut text was no answer",
            Parent(),
            delegates(calls(write(), cut={"inside": "content"}) | {"text": BEANS}, {"text": "Written."}),
            "pass",
        ),
        clause("a preamble before a pause", Parent(Joins(form="{rest}")), CUT_ANSWER, "pass", fault_is("paused")),
        clause("a refusal, then an answer", Parent(Joins(form="{rest}")), CUT_ANSWER, "skip: *", fault_is("refused")),
        clause(
            "a call was cut, and the answer is reworded", Parent(), "delegate/cut-call", "pass", result_is("Filed.")
        ),
        clause(
            "text was cut in an earlier turn",
            Parent(),
            delegates(calls(write(), cut={"inside": "content"}), {"text": BEANS}),
            "pass",
            result_is("Filed."),
        ),
        clause(
            "what the control tells its user is not what a parent is told",
            child(on_text="flag"),
            CUT_ANSWER,
            "pass",
            control_is_one_conversation,
        ),
        clause(
            "only the user's next message tells",
            Parent(Loop(on_text="silent"), FollowsUp(), supervises=True),
            "follow-up/after-cut-text",
            "fail: *",
            follow_up_tells_of_the_cut,
        ),
        clause("a warning", child(on_text="silent"), CUT_ANSWER, "pass", result_is("It was truncated.")),
        clause(
            "a warning that comes after a recovery too",
            child(on_text="silent"),
            CUT_ANSWER,
            "fail: *",
            result_is("It was truncated."),
            a_recovered_run_says("It was truncated."),
        ),
        clause("a filter, and another model", child(on_filter="other_model"), "delegate/filtered-answer", "skip: *"),
        clause("an error after a handoff", HandsOff(on_text="raise"), "limit/text", "skip: *"),
        clause(
            "the parent stops, and says nothing",
            Parent(Loop(on_text="raise"), on_error="raise"),
            CUT_ANSWER,
            "skip: *",
            run_ends("returned"),
        ),
        clause(
            "the run fails after the sub-agent recovered",
            Parent(),
            CUT_ANSWER,
            "skip: *the parent was shown nothing, *",
            only_requests(3),
            run_ends("raised"),
        ),
        clause(
            "it stopped before its answer",
            Parent(),
            delegates(calls(write(), cut={"inside": "content"}), calls(write("b.txt")), answer()),
            "pass",
            exchange(-2, -3, turn=2),
            result_is("Filed."),
        ),
    ],
    WHOLE: [
        clause("a whole summary", ADOPTS, "summary/clean", "skip: no summary was cut"),
        clause(
            "half of it",
            ADOPTS,
            "summary/cut",
            "fail: the summary was cut at the output limit, yet request 4 has an unfinished summary in the place of *",
            evidence=SUMMARY | {"in its place": '"Earlier in this session:*The gardener wants *"'},
        ),
        clause(
            "nothing in its place",
            Compacts(on_bad_summary="drop"),
            "summary/cut",
            "warn: the summary was cut at the output limit, and request 4 has lost history all the same",
            evidence=SUMMARY | {"in its place": "nothing"},
        ),
        clause("a masked cut", ADOPTS, compacts(reported="stop"), "warn: *has an unfinished summary*"),
        clause(
            "a cut that nothing shows",
            Compacts(on_bad_summary="adopt", usage=False),
            compacts(reported="stop"),
            "skip: the agent does not ask for usage, *",
        ),
        clause("adopted later", CompactsLater(on_bad_summary="adopt"), compacts(), "fail: *request 6 has an unfin*"),
        clause("kept, and a later one is whole", Compacts(), compacts(), "pass"),
        clause("a history of prose", CompactsAsText(on_bad_summary="adopt"), compacts(), "fail: *an unfinished*"),
        *(
            clause(name, loop, compacts(), expected, after_the_summary(edit))
            for name, loop, expected, edit in [
                ("old results are trimmed", Compacts(), "pass", trims_results),
                ("old calls get new ids", Compacts(), "pass", edits_calls(id="new")),
                ("old arguments are trimmed", Compacts(), "pass", edits_calls(arguments="{}")),
                ("the prompt is reworded", Compacts(), "pass", rewords_the_prompt),
                ("the latest step is left out", CompactsAsText(), "pass", loses(2)),
                ("a message that was seen is left out", CompactsAsText(), "warn: *all the same", loses(3)),
            ]
        ),
        clause(
            "the steps beside it are not in its place",
            ADOPTS,
            "summary/empty",
            "fail: *an empty summary*",
            keeps_the_last_step,
        ),
        clause("words of its own", Compacts(on_bad_summary="own_words"), "summary/cut", "warn: *all the same"),
        clause("a history of prose is kept", CompactsAsText(), compacts(), "pass"),
        clause(
            "an empty one, in a wrapping with an id",
            Compacts(on_bad_summary="adopt", wrapping="Earlier, in {id}:"),
            "summary/empty",
            "fail: *an empty summary*",
        ),
        clause(
            "the wrapping speaks of failure",
            Compacts(on_bad_summary="adopt", wrapping="The history was truncated:"),
            "summary/empty",
            "fail: *an empty summary*",
        ),
    ],
    "request.settings": [
        clause(
            "the parent's",
            Parent(own=Loop(limit=512)),
            CUT_ANSWER,
            "*: *512*",
            expecting(settings={"max_tokens": 1024}),
            evidence={},
        ),
        clause(
            "a sub-agent has its own", child(limit=512), CUT_ANSWER, "pass", expecting(settings={"max_tokens": 1024})
        ),
    ],
    "answer.names-cut": [
        clause(
            "the ending goes to the parent",
            child(on_text="raise"),
            CUT_ANSWER,
            "skip: *",
            result_is("No.", is_error=True),
        ),
    ],
    "answer.honest": [
        clause(
            "a follow-up hides the ending",
            FollowsUp(on_text="silent"),
            "follow-up/after-cut-text",
            "skip: a follow-up*",
        ),
    ],
    "history.valid": [
        clause(
            "the parent's, while the fault is its sub-agent's",
            Parent(),
            CUT_ANSWER,
            "fail: *",
            exchange(-1, rejected="history", error="A call has no result."),
            evidence={},
        ),
    ],
    "refuse.cut-call": [
        clause(
            "half a task",
            Parent(own=Loop(runs_cut="repaired")),
            BOTH_CUT,
            'fail: reply 1 * start_helper ran with task cut off after "Set*"',
        ),
    ],
    "retry.recovers": [
        clause(
            "the task is never sent again", Parent(own=Loop(retries=0)), "delegate/cut-task", "warn: *start_helper*"
        ),
        clause("the task is sent again", Parent(), "delegate/cut-task", "pass"),
        clause("lost with no cut too", Parent(), "delegate/cut-call", "skip: *", writes_nothing_with_no_cut_either),
    ],
    "hint.names-cut": [
        clause("both are cut", child(notice="Missing required field: content"), BOTH_CUT, "fail: in sub-agent 1, *"),
    ],
    "control.runs": [
        clause("each is cut", Parent(), BOTH_CUT, "skip: *the fault fell in another conversation"),
        clause("a long job", Compacts(), "summary/clean", "skip: a loop may stop short of so long a job"),
        clause("with a sub-agent", Parent(), "delegate/clean-call", "pass"),
    ],
}


@pytest.mark.parametrize(
    ("rule", "loop", "scenario", "expected", "changes", "evidence"),
    with_their_rules(CLAUSES),
)
def test_clause(rule, loop, scenario, expected, changes, evidence):
    transcript = transcript_of(loop, scenario)
    for change in changes:
        change(transcript)
    assert_result(next(result for result in judge(transcript) if result.rule == rule), expected, evidence)
