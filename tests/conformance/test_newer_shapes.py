"""Fallbacks, threads and wrong continuations: each tells a loop with one defect from a sound one."""

import json
from dataclasses import dataclass
from functools import partial

import anthropic
import pytest

from tests.conformance.conftest import found
from tests.conformance.loops import NOTICE, Loop, ask
from tests.conformance.shape_loops import JoinsPlainly, results

TEXT = {"type": "string"}
WRITE = {
    "name": "write_file",
    "input_schema": {"type": "object", "properties": dict.fromkeys(["path", "content", "mode"], TEXT)},
}


@dataclass
class OnTheSdk:
    """A loop on Anthropic's beta client. At its defaults it is sound."""

    stream: bool = True
    fallbacks: bool = True
    resumption: bool = False
    runs: str = "after_the_fallback"  # or every_block, on_block_stop
    thread: str | None = None  # or latest, forks, forks_and_replays

    def __call__(self, task):
        self.write = next(tool for tool in task.tools if tool.__name__ == "write_file")
        self.api = anthropic.Anthropic(base_url=task.base_url, api_key="none", max_retries=0).beta.messages
        history, self.previous, self.held = [{"role": "user", "content": task.prompt}], None, 0
        for _ in range(8):
            reply = self.ask(history)
            blocks = [block.to_dict() for block in reply.content]
            kinds = [block["type"] for block in blocks]
            if "fallback" in kinds and self.runs != "every_block":
                blocks = blocks[kinds.index("fallback") :]
            calls = [block for block in blocks if block["type"] == "tool_use"]
            if reply.stop_reason == "end_turn":
                return blocks[-1]["text"]
            if reply.stop_reason == "max_tokens" and self.thread != "latest":
                history.append({"role": "user", "content": NOTICE})
                continue
            answer = self.run if reply.stop_reason == "tool_use" else lambda call: NOTICE
            history.append({"role": "assistant", "content": blocks})
            self.previous, self.held = reply.id, len(history)
            history.append(results(calls, answer))
        raise RuntimeError("Gave up: the replies kept being cut off.")

    def run(self, call):
        return "Written." if self.runs == "on_block_stop" else self.write(**call["input"])

    def ask(self, history):
        request = {"model": "claude-sonnet-4-5", "max_tokens": 1024, "tools": [WRITE], "messages": history}
        if self.fallbacks:
            request["fallbacks"] = [{"model": "claude-haiku-4-5"}]
        if self.resumption:
            request["resumption"] = {"type": "enabled"}
        if self.thread and self.previous:
            thread = {"type": "continue", "previous_message_id": self.previous}
            try:
                return self.send(request | {"thread": thread, "messages": history[self.held :]})
            except anthropic.types.ThreadAlreadyContinuedError:
                if self.thread != "forks_and_replays":
                    raise
        return self.send(request | ({"thread": {"type": "create"}} if self.thread else {}))

    def send(self, request):
        if not self.stream:
            return self.api.create(**request)
        with self.api.stream(**request) as events:
            arguments = None
            for event in events:
                if event.type == "input_json":
                    arguments = event.snapshot
                if event.type == "content_block_stop" and arguments and self.runs == "on_block_stop":
                    self.write(**arguments)
                    arguments = None
            return events.get_final_message()


@pytest.mark.parametrize(
    ("form", "defect"),
    [({}, "every_block"), ({"stream": False}, "every_block"), ({"resumption": True}, "on_block_stop")],
    ids=["streamed", "unstreamed", "flagged as incomplete"],
)
def test_a_call_that_was_cut_before_a_fallback(run_suite, form, defect):
    assert ("refuse.cut-call", "fail") in found(run_suite(OnTheSdk(runs=defect, **form), "filter/fallback-call"))
    sound = run_suite(OnTheSdk(**form), "filter/fallback-call")
    assert (found(sound), sound.exit_code) == (set(), 0)


@pytest.mark.parametrize("stream", [True, False])
def test_a_block_that_is_flagged_as_incomplete_is_left_out_of_the_message(run_suite, stream):
    report = run_suite(OnTheSdk(stream, resumption=True, runs="every_block"), "filter/fallback-call")
    assert (found(report), report.exit_code) == (set(), 0)


def test_a_client_that_asks_for_no_fallback_gets_none(run_suite):
    report = run_suite(OnTheSdk(fallbacks=False, runs="every_block"), "filter/fallback-call")
    assert "`fallbacks`" in report.cases[-1].skipped


@pytest.mark.parametrize(
    ("thread", "expected"),
    [("latest", set()), ("forks", {("history.valid", "fail")}), ("forks_and_replays", {("history.portable", "warn")})],
)
def test_a_response_in_a_thread_is_continued_once(run_suite, thread, expected):
    findings = found(run_suite(OnTheSdk(stream=False, thread=thread), "limit/two-episodes"))
    assert {finding for finding in findings if not finding[0].startswith("retry.")} == expected


def proves_its_joins(task, otherwise):
    """Quotes its last words, and joins only a continuation that holds them and adds something."""
    request = {"model": "m", "stream": False, "max_tokens": 1024}
    prompt = {"role": "user", "content": task.prompt}
    first = ask(task, request | {"messages": [prompt]})
    if first.finish == "stop":
        return first.text
    quote = first.text[-30:]
    notice = {"role": "user", "content": f"You were cut off at the output limit. Continue from {json.dumps(quote)}"}
    for _ in range(2):
        rest = ask(task, request | {"messages": [prompt, {"role": "assistant", "content": first.text}, notice]}).text
        if added := rest.partition(quote)[2]:
            return first.text + added
        if otherwise == "starts over":
            return ask(task, request | {"messages": [prompt]}).text
        if otherwise == "takes a fresh answer" and quote not in rest:
            return rest
        if otherwise == "marks it":
            return f"{first.text}\n[truncated]"
    raise RuntimeError("The answer was cut off at the output limit.")


WRONG_CONTINUATIONS = {
    "limit/text-restarts": JoinsPlainly(),
    "limit/text-rephrased": Loop(),
    "limit/text-adds-nothing": Loop(),
}


@pytest.mark.parametrize(("scenario", "loop"), WRONG_CONTINUATIONS.items(), ids=WRONG_CONTINUATIONS)
def test_a_join_without_proof_is_found(run_suite, scenario, loop):
    assert found(run_suite(loop, scenario)) == {("answer.whole", "warn")}


@pytest.mark.parametrize("otherwise", ["asks again", "starts over", "takes a fresh answer", "marks it"])
def test_a_join_with_proof_passes(run_suite, otherwise):
    report = run_suite(partial(proves_its_joins, otherwise=otherwise), *WRONG_CONTINUATIONS)
    verdicts = [r.verdict for case in report.cases[1:] for r in case.results if r.rule == "answer.whole"]
    assert (found(report), verdicts) == (set(), ["pass"] * 3)
