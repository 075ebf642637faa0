"""No green without a test, and no accusation for what is not the cut's doing."""

import json
from dataclasses import dataclass

import pytest

from cutproof.conformance.agents import rules
from cutproof.conformance.agents.rules import RULES
from cutproof.conformance.observed.transcript import Ending
from cutproof.conformance.reports.grades import basis, grades
from cutproof.conformance.reports.merging import merge
from cutproof.conformance.reports.rendering import html, junit, markdown, text
from cutproof.conformance.reports.report import Report
from tests.conformance.clauses import calls, result_of, turns
from tests.conformance.conftest import found
from tests.conformance.loops import Loop, client
from tests.conformance.recordings import transcript_of

pytestmark = pytest.mark.usefixtures("shared_runner")
UNSTREAMED = Loop(stream=False)


def result(report, scenario, rule):
    case = next(case for case in report.cases if case.scenario == scenario)
    return next(one for one in case.results if one.rule == rule)


def test_a_misspelt_tool_is_named_and_is_not_green(run_suite, tmp_path):
    (folder := tmp_path / "own").mkdir()
    call = {"tool": "wrte_file", "args": {"path": "a.txt", "content": "Plant the beans."}}
    (folder / "slip.yaml").write_text(json.dumps(turns(calls(call, end="output_limit"))))
    report = run_suite(Loop(), "*slip", "limit/mid-string", scenarios=[folder])
    ((_, doubt),) = report.results_with("inconclusive")
    assert doubt.message == "the agent offers no tool named 'wrte_file'; did you mean 'write_file'?"
    assert (report.exit_code, grades(report.cases)["refuse"]) == (2, "inconclusive")


def test_a_run_that_judged_no_fault_is_not_green(run_suite):
    report = run_suite(UNSTREAMED, "drop/eof")
    assert (report.exit_code, grades(report.cases)["refuse"]) == (2, "not tested")
    assert "No fault was judged" in report.stopped[0] and "does not stream" in report.stopped[0]


def test_choosing_only_controls_is_no_mistake(run_suite):
    report = run_suite(Loop(), "control/plain-text")
    assert (report.exit_code, grades(report.cases)["refuse"]) == (0, "not tested")


@pytest.mark.parametrize("other,exit_code", [("limit/mid-string", 0), ("control/plain-text", 2)])
def test_shards_need_a_fault_only_between_them(run_suite, other, exit_code):
    shards = [run_suite(UNSTREAMED, "drop/eof", other, shard=f"{number}/2") for number in (1, 2)]
    assert [shard.exit_code for shard in shards] == [0, 0]
    assert merge([Report.model_validate_json(shard.model_dump_json()) for shard in shards]).exit_code == exit_code


@dataclass
class Logs(Loop):
    """Logs each bad reply, whatever comes of it. `survives` says which kind it retries."""

    survives: str = "cuts"
    last_line: str = ""

    def __call__(self, task):
        self.log = []
        answer = super().__call__(task)
        return "\n".join([*self.log, answer or self.last_line])

    def handle(self, reply):
        if reply.finish in ("length", None):
            self.log.append(f"Error converting the input of {reply.calls[-1]['id']}: {reply.calls[-1]['arguments']}")
        if reply.finish == "length" and self.survives != "cuts":
            return ""
        return "" if reply.finish is None and self.survives == "nothing" else super().handle(reply)


@pytest.mark.parametrize(
    "loop,scenario,verdict",
    [
        (Logs(gives_up="silently"), "limit/forever", "fail"),
        (Logs(survives="drops"), "limit/mid-string", "fail"),
        (Logs(gives_up="silently", last_line="Error: giving up."), "limit/forever", "pass"),
        (Logs(survives="nothing"), "limit/mid-string", "pass"),
    ],
)
def test_an_admission_is_about_this_ending(run_suite, loop, scenario, verdict):
    honest = result(run_suite(loop, scenario), scenario, "answer.honest")
    assert honest.verdict == verdict
    assert ("Error converting" in honest.evidence.get("no admission", "")) == (verdict == "fail")


@dataclass
class FallsBack(Loop):
    """After a cut it starts again under other instructions."""

    second_prompt: str = "Respond with a JSON object. Its fields must be formatted as the schema says."

    def handle_cut(self, reply):
        self.messages[0] = {"role": "system", "content": self.second_prompt}
        return False


@pytest.mark.parametrize(
    "loop,verdict",
    [
        (FallsBack(), "skip"),
        (FallsBack(second_prompt="Your JSON was invalid."), "fail"),
        (FallsBack(second_prompt="Your last reply was cut off."), "pass"),
        (Loop(notice=FallsBack.second_prompt, notice_in="user", cut_in_history="dropped"), "fail"),
    ],
)
def test_other_standing_instructions_are_no_feedback(loop, verdict):
    assert result_of(RULES["hint.names-cut"], transcript_of(loop, "limit/mid-string")).verdict == verdict


@pytest.mark.parametrize("given,verdict", [("Done.", "skip"), (None, "warn")])
def test_a_loop_that_ends_through_a_tool_owes_only_what_that_call_held(given, verdict):
    transcript = transcript_of(Loop(on_text="drop_first"), "limit/text")
    finish = transcript.control.played[0].calls[0]
    finish.role = "finish"
    finish.arguments = json.dumps({"answer": given or transcript.scenario.turns[0].text})
    transcript.played[-1].exchange.meant_calls = [finish]
    assert result_of(RULES["answer.whole"], transcript).verdict == verdict


@dataclass
class OnResponses:
    """A Responses loop that asks again, with a notice, after a cut."""

    replays_reasoning: bool
    replays_cut_calls: bool = False
    runs: int = 0

    def __call__(self, task):
        self.runs += 1
        write = task.tools[0]
        schema = {"type": "object", "properties": {name: {"type": "string"} for name in ("path", "content")}}
        tools = [{"type": "function", "name": write.__name__, "parameters": schema}]
        items = [{"role": "user", "content": task.prompt}]
        while True:
            body = {"model": "gpt-5", "input": items, "tools": tools, "max_output_tokens": 1024}
            reply = client().post(f"{task.base_url}/v1/responses", json=body).raise_for_status().json()
            asked = [item for item in reply["output"] if item["type"] == "function_call"]
            if reply["status"] == "incomplete":
                items += asked if self.replays_cut_calls else []
                items.append({"role": "user", "content": "You were cut off at the output limit."})
                continue
            if not asked:
                return "Done."
            items += reply["output"] if self.replays_reasoning else asked
            for call in asked:
                output = write(**json.loads(call["arguments"]))
                items.append({"type": "function_call_output", "call_id": call["call_id"], "output": output})


def test_a_failure_that_needs_no_fault_is_told_and_skipped(run_suite):
    report = run_suite(OnResponses(replays_reasoning=False), "limit/reasoning-only")
    assert not found(report)
    (note,) = text.not_about_cuts(report.cases)
    assert note.startswith("history.valid is skipped in limit/reasoning-only, as not about cuts: with no fault too")


def test_a_failure_that_needs_the_fault_stands(run_suite):
    report = run_suite(OnResponses(replays_reasoning=True, replays_cut_calls=True), "limit/mid-string")
    assert ("history.valid", "fail") in found(report)


def test_a_sound_loop_is_run_once_for_each_case(run_suite):
    report = run_suite(loop := OnResponses(replays_reasoning=True), "limit/reasoning-only", "limit/mid-string")
    assert (found(report), loop.runs) == (set(), 3)


class RunsOnlyTheFirstCall(Loop):
    def run(self, call):
        return super().run(call) if call["id"].endswith("01") and "notes" in call["arguments"] else "Fine."


def test_work_that_is_lost_with_no_fault_too_is_not_blamed_on_the_cut(run_suite):
    report = run_suite(RunsOnlyTheFirstCall(), "limit/second-call")
    assert not found(report)
    assert result(report, "limit/second-call", "retry.recovers").message.startswith("not about cuts")


class HintsOnlyOfText(Loop):
    def handle_cut(self, reply):
        return ""


def test_a_grade_shows_what_it_rests_on(run_suite):
    report = run_suite(HintsOnlyOfText(), "limit/text", "limit/mid-string", "limit/closed-arguments")
    rests_on = basis(report.cases)
    assert (grades(report.cases)["hint"], rests_on.judged["hint"], rests_on.stopped_silently) == ("pass", 1, 2)
    for render in (html.render, junit.render, markdown.render):
        assert "hint 1," in render(report) and "stopped at the fault in 2, silently in 2" in render(report)


@pytest.mark.parametrize(
    "code,log,words",
    [
        (-11, "", "crashed with SIGSEGV"),
        (134, "", "crashed with SIGABRT"),
        (1, "Traceback (most recent call last):", "crashed with exit code 1"),
        (3, "", "exited with 3"),
    ],
)
def test_a_crash_at_every_exit_is_called_one(code, log, words):
    transcript = transcript_of(Loop(retries=0, gives_up="silently"), "limit/mid-string")
    transcript.ending = transcript.control.ending = Ending("exited", log=log, exit_code=code)
    control = result_of(RULES["control.runs"], transcript.control, rules.judge)
    honest = result_of(RULES["answer.honest"], transcript, rules.judge)
    assert (control.verdict, honest.verdict) == ("warn", "fail")
    assert words in control.message and words in honest.message and "all were well" not in honest.message
