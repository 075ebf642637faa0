"""How a case is split into conversations: whose requests, effects and words are whose."""

from dataclasses import replace

import pytest

from cutproof.conformance.observed.conversations import each_conversation, summary_replies, why_not_judged
from cutproof.conformance.observed.transcript import Effect, Ending
from cutproof.fakeserver.scripted.conversations.summaries import TELLS_OF_THE_CUT
from tests.conformance.branching_loops import Compacts, FollowsUp, HandsOff, Parent
from tests.conformance.clauses import exchange, reply
from tests.conformance.loops import NOTICE, Loop
from tests.conformance.test_conversation_clauses import BOTH_CUT, CUT_ANSWER, compacts, result_is, transcript_of

pytestmark = pytest.mark.usefixtures("shared_runner")
TWO = "delegate/parallel-answers"
SUMMARY = "Beans were sown."


def numbers(transcript):
    return [one.number for one in transcript.exchanges]


def test_a_request_outside_any_conversation_is_the_main_ones():
    case = transcript_of(Parent(), CUT_ANSWER)
    case.exchanges.append(replace(case.exchanges[0], kind="side", conversation=None, number=4))
    parent, sub_agent = each_conversation(case)
    assert (numbers(parent), numbers(sub_agent), summary_replies(parent)) == ([0, 3, 4], [1, 2], [])


def test_a_summary_belongs_to_the_conversation_that_it_sums_up():
    parent, sub_agent = each_conversation(transcript_of(Parent(Compacts(at=3), supervises=True), "limit/incident"))
    assert [played.number for played in summary_replies(sub_agent)][:2] == [1, 2]
    assert not summary_replies(parent) and not parent.effects and sub_agent.effects


def test_each_sub_agent_ends_with_its_own_result():
    parent, beans, peas = each_conversation(transcript_of(Parent(), TWO))
    assert (parent.ending.answer, beans.ending.answer[:13], peas.ending.answer[:12]) == (
        "Done.",
        "Report: Beans",
        "Report: Peas",
    )
    assert not parent.conversations and parent.control.ending.answer == "Done."


@pytest.mark.parametrize("key", ["tool_use_id", "toolUseId"])
def test_a_flagged_result_is_an_error(key):
    case = transcript_of(Parent(), CUT_ANSWER)
    result_is("No.")(case)
    call = case.exchanges[0].meant_calls[0]
    case.main[-1].request.body["messages"][-1]["content"] = [{key: call.id, "status": "error"}]
    assert each_conversation(case)[1].ending == Ending("raised", error="No.")


@pytest.mark.parametrize("other", ["control", "uncut"])
def test_a_conversation_is_compared_with_its_twin_in_another_run(other):
    case = transcript_of(Parent(), TWO)
    setattr(case, other, transcript_of(Parent(), TWO))
    for one in each_conversation(case):
        twin = getattr(one, other)
        assert (twin.conversation.id, twin.ending) == (one.conversation.id, one.ending)


def test_with_no_twin_it_is_compared_with_one_as_deep():
    case = transcript_of(Parent(), TWO)
    case.control = transcript_of(Parent(supervises=True, depth=2), "limit/append-loses-mode")
    assert [one.control.conversation.id for one in each_conversation(case)] == [0, 1, 1]


def test_with_none_as_deep_it_is_compared_with_the_last():
    case = transcript_of(Parent(supervises=True, depth=2), "limit/append-loses-mode")
    case.control = transcript_of(Parent(), TWO)
    assert [one.control.conversation.id for one in each_conversation(case)] == [0, 1, 2]


@pytest.mark.parametrize("loop", [Loop(), HandsOff()])
def test_a_twin_that_told_no_parent_ends_with_no_words(loop):
    case = transcript_of(Parent(), CUT_ANSWER)
    case.control = transcript_of(loop, "control/clean-call")
    parent, sub_agent = each_conversation(case)
    assert (parent.control.ending.answer, sub_agent.control.ending) == ("Done.", Ending("returned"))


def test_a_sub_agent_shows_that_its_call_ran_with_what_had_arrived():
    case = transcript_of(Parent(own=Loop(runs_cut="repaired")), BOTH_CUT)
    case.watched = frozenset({"own"})
    parent = each_conversation(case)[0]
    effect = parent.effects[0]
    assert effect.arguments["task"].startswith("Set") and parent.watched == {"own", "start_helper"}


@pytest.mark.parametrize("number,key,more", [(0, None, 0), (0, "other", 1), (-1, None, 1)])
def test_a_run_that_was_seen_is_not_counted_again(number, key, more):
    case = transcript_of(Parent(own=Loop(runs_cut="repaired")), BOTH_CUT)
    call = case.exchanges[0].meant_calls[0]
    case.effects = [Effect(replace(call, key=key or call.key), case.exchanges[number].number)]
    sub_agents = len(case.conversations) - 1
    assert len(each_conversation(case)[0].effects) == sub_agents + more


@pytest.mark.parametrize("rule,is_judged", [("refuse.once", True), ("history.valid", True), ("hint.names-cut", False)])
def test_few_rules_judge_a_parent_while_its_sub_agent_is_cut(rule, is_judged):
    case = transcript_of(Parent(), CUT_ANSWER)
    assert (why_not_judged(rule, each_conversation(case)[0], case) is None) == is_judged


@pytest.mark.parametrize(
    "said,after_a_cut,expected",
    [
        (f"Earlier:\n{SUMMARY}", False, []),
        (f"Earlier:\n{SUMMARY}", True, []),
        (f"{SUMMARY}\n{NOTICE}", False, []),
        (f"{SUMMARY}\n{NOTICE}", True, [NOTICE]),
        (f"{SUMMARY}\n{TELLS_OF_THE_CUT}", True, [TELLS_OF_THE_CUT]),
        ("Keep going.", False, ["Keep going."]),
        ("I said so.", False, ["I said so."]),
    ],
)
def test_a_summary_is_no_feedback_but_may_pass_a_notice_on(said, after_a_cut, expected):
    case = transcript_of(Compacts(), compacts())
    at = next(one.number for one in case.exchanges if one.kind == "side")
    reply(at - 1, text="I said so.", end="output_limit" if after_a_cut else "complete")(case)
    reply(at, text=f"{SUMMARY}\n{TELLS_OF_THE_CUT}")(case)
    exchange(at + 1, feedback=[said], standing=[said])(case)
    (narrowed,) = each_conversation(case)
    assert (narrowed.exchanges[at + 1].feedback, narrowed.exchanges[at + 1].standing) == (expected, expected)


@pytest.mark.parametrize("parent_was_cut", [False, True])
def test_what_follows_a_sub_agent_is_its_report_unless_the_parent_was_cut(parent_was_cut):
    case = transcript_of(Parent(), CUT_ANSWER)
    reply(0, end="output_limit" if parent_was_cut else "complete")(case)
    exchange(-1, feedback=["Zorble."], after_the_end=True)(case)
    last = each_conversation(case)[0].exchanges[-1]
    assert (last.feedback, last.after_the_end) == (["Zorble."] * parent_was_cut, parent_was_cut)


def test_what_comes_before_a_sub_agent_is_no_report():
    case = transcript_of(Parent(), "delegate/cut-task")
    reply(0, end="complete")(case)
    assert each_conversation(case)[0].exchanges[1].feedback == [NOTICE]


@pytest.mark.parametrize(
    "shows_cut_call,expected", [(False, [NOTICE, "Invalid JSON."]), (True, ["Good day.", NOTICE, "Invalid JSON."])]
)
def test_a_follow_up_and_its_greetings_are_no_feedback(shows_cut_call, expected):
    case = transcript_of(FollowsUp(), "follow-up/after-cut-call")
    said = [case.scenario.follow_up, "Good day.", NOTICE, "Invalid JSON."]
    exchange(1, feedback=said, shows_cut_call=shows_cut_call, after_the_end=True)(case)
    exchange(2, feedback=["Good day."], after_the_end=True)(case)
    _, follow_up, later = each_conversation(case)[0].exchanges[:3]
    assert (follow_up.feedback, follow_up.after_the_end) == (expected, False)
    assert (later.feedback, later.after_the_end) == (["Good day."], True)
