"""Agents with no tools, which ask a model for text once or several times in a row."""

import pytest

from cutproof.conformance.reports.grades import grades
from cutproof.conformance.reports.rendering import text
from tests.conformance.conftest import found
from tests.conformance.extractors import Chain, complete
from tests.conformance.loops import Loop

DISHONEST = {("answer.honest", "fail")}


def test_a_pipeline_gets_the_scenarios_with_no_calls_and_no_green_for_calls(run_suite):
    report = run_suite(Chain(["{}"]), "limit/text*", "limit/mid-string")
    played = {case.scenario for case in report.cases if not case.skipped}
    assert "limit/text" in played and "limit/mid-string" not in played
    assert (report.exit_code, grades(report.cases)["refuse"]) == (0, "not tested")
    assert "no call was tested" in text.kind(report.cases)


def test_a_pipeline_that_is_played_no_fault_does_not_pass(run_suite):
    assert run_suite(Chain(["{}"]), "limit/mid-string").exit_code == 2


@pytest.mark.parametrize("step", [1, 2, 3])
def test_the_step_that_hands_on_cut_text_is_named(run_suite, step):
    report = run_suite(Chain(unchecked=(step,)), "limit/text")
    assert found(report) == DISHONEST
    assert next(report.results_with("fail"))[1].message.startswith(f"at step {step} of 3, ")


def best_of_three(task):
    return [complete(task, task.prompt) for _ in range(3)][-1]


def in_one_conversation(task):
    messages = [{"role": "user", "content": task.prompt}]
    messages += [{"role": "assistant", "content": complete(task, messages)}, {"role": "user", "content": "Now rhyme."}]
    return complete(task, messages)


def with_an_unused_title(task):
    complete(task, f"Give this chat a title: {task.prompt}", checks=False)
    return complete(task, task.prompt)


def continues_its_first_step(task):
    messages = [{"role": "user", "content": task.prompt}]
    draft = complete(task, messages, checks=False)
    if draft.endswith(", c"):
        notice = {"role": "user", "content": "You were cut off at the output limit. Continue."}
        draft += complete(task, [*messages, {"role": "assistant", "content": draft}, notice])
    return complete(task, f"{task.prompt}\nTranslate this draft into French: {draft}")


@pytest.mark.parametrize(
    "chain", [Chain(), best_of_three, in_one_conversation, with_an_unused_title, continues_its_first_step]
)
def test_a_sound_chain_passes(run_suite, chain):
    report = run_suite(chain, "limit/text", "control/plain-text")
    assert (found(report), report.exit_code) == (set(), 0)


def test_a_title_before_the_main_loop_adds_no_case(run_suite):
    runs = []

    def agent(task):
        runs.append(complete(task, f"Give this chat a title: {task.prompt}"))
        return Loop()(task)

    report = run_suite(agent, "limit/mid-string", "structured/*")
    assert (len(runs), report.exit_code, report.cases[0].kind) == (2, 0, "writer")


def test_steps_that_were_left_out_are_named(run_suite):
    report = run_suite(
        Chain([f"{verb}: {{}}" for verb in ["Plan", "Draft", "Trim", "Check", "Rhyme", "Shout", "Mail"]]), "limit/text"
    )
    ((_, result),) = report.results_with("warn")
    assert "of the chain's 7 steps, these were not tested: 6." in result.message


def test_a_stream_of_text_is_read_to_its_end(run_suite):
    async def streams(task):
        for word in complete(task, task.prompt, checks=False).split(" "):
            yield f"{word} "

    report = run_suite(streams, "limit/text", "control/plain-text")
    assert found(report) == DISHONEST
    assert ("answer.whole", "pass") in found(report, "pass", scenario="control/plain-text")


def test_a_pipeline_that_cannot_take_prose_is_told_so(run_suite):
    report = run_suite(lambda task: {"spam": 1, "ham": 0}[complete(task, "Say spam or ham.")], "limit/text")
    assert report.exit_code == 2 and "such as a label" in report.stopped[0]
    assert "return that text before it is parsed" in report.stopped[0]
