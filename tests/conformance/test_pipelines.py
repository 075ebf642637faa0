"""Agents with no tools, which ask a model for text once or several times in a row."""

from functools import partial

import pytest

from cutproof.conformance.reports.grades import grades
from cutproof.conformance.reports.rendering import text
from tests.conformance.conftest import found
from tests.conformance.extractors import Chain, Extractor, complete
from tests.conformance.loops import Loop, ask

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
    report = run_suite(Chain(unchecked=(step,)), "limit/text", "recording/*")
    assert found(report, "fail") == DISHONEST
    blamed = {case.scenario.rpartition("/")[0] for case, _ in report.results_with("fail")}
    assert blamed == {"limit" if step == 3 else f"recording/control/{step}"}


def best_of_three(task):
    return [complete(task, task.prompt) for _ in range(3)][-1]


def in_one_conversation(task):
    messages = [{"role": "user", "content": task.prompt}]
    messages += [{"role": "assistant", "content": complete(task, messages)}, {"role": "user", "content": "Now rhyme."}]
    return complete(task, messages)


def with_an_unused_title(task):
    complete(task, f"Give this chat a title: {task.prompt}", checks=False)
    return complete(task, task.prompt)


def starts_over(task):
    try:
        return Chain()(task)
    except RuntimeError:
        return Chain()(task)


@pytest.mark.parametrize("chain", [Chain(), best_of_three, in_one_conversation, with_an_unused_title, starts_over])
def test_a_sound_chain_passes(run_suite, chain):
    report = run_suite(chain, "limit/text", "control/plain-text", "recording/*/inside-text")
    assert (found(report), report.exit_code) == (set(), 0)


def test_a_title_before_the_main_loop_adds_no_case(run_suite):
    runs = []

    def agent(task):
        runs.append(complete(task, f"Give this chat a title: {task.prompt}"))
        return Loop()(task)

    report = run_suite(agent, "limit/mid-string", "structured/*")
    assert (len(runs), report.exit_code, report.cases[0].kind) == (2, 0, "writer")


def test_a_long_chain_has_every_step_cut(run_suite):
    verbs = ["Plan", "Draft", "Trim", "Check", "Rhyme", "Shout", "Mail"]
    report = run_suite(Chain([f"{verb} this: {{}}" for verb in verbs], unchecked=(6,)), "recording/control/6/*")
    assert found(report, "fail") == DISHONEST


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


def reads_rows(task, checks_empty_text):
    reply = ask(task, {"model": "m", "messages": [{"role": "user", "content": task.prompt}], "stream": False})
    if reply.finish != "stop" and (reply.text or checks_empty_text):
        raise RuntimeError(f"The text was cut off: {reply.finish}")
    return {"status": "processed", "rows": [line for line in reply.text.splitlines() if "|" in line]}


@pytest.mark.parametrize("scenario", ["limit/reasoning-only", "drop/empty-body"])
def test_a_pipeline_meets_the_faults_that_need_no_call(run_suite, scenario):
    assert found(run_suite(partial(reads_rows, checks_empty_text=False), scenario)) == DISHONEST
    assert run_suite(partial(reads_rows, checks_empty_text=True), scenario).exit_code == 0


def test_an_extractor_meets_them_too(run_suite):
    assert run_suite(Extractor(on_cut="defaults"), "limit/reasoning-only").exit_code == 1
    sound = run_suite(Extractor(), "limit/reasoning-only", "control/deepseek", "control/minimax")
    assert (found(sound), sound.exit_code) == (set(), 0)


def wants_a_full_stop(task):
    text = complete(task, task.prompt)
    if text[-1].isascii() and text[-1] not in ".!?":
        raise RuntimeError("The text was cut off.")
    return text


def test_a_whole_answer_may_end_in_a_url_a_word_or_a_table_row(run_suite):
    report = run_suite(wants_a_full_stop, "control/ends-in-*")
    assert [result.rule for _, result in report.results_with("fail")] == ["control.runs"] * 3
    assert not found(run_suite(Chain(["{}"]), "control/*"), "fail")
