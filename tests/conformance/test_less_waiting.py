"""Cases that are not started, or are ended early, have the verdicts that they would have had."""

import json
import sys
import time
from http.client import HTTPException
from unittest.mock import patch

import pytest

from cutproof.conformance.agents import check as checking
from cutproof.conformance.settings import Settings
from cutproof.conformance.targets.naming import find_targets
from tests.conformance.branching_loops import FollowsUp
from tests.conformance.clauses import calls, turns, write
from tests.conformance.loops import Loop
from tests.conformance.shape_loops import Counts
from tests.cutproof import agent

ENDLESS = ("limit/forever", "limit/raise-rejected", "limit/incident", "follow-up/after-cut-call")
SPINS = {"retries": 99, "notice": None, "cut_in_history": "dropped"}


def is_large(reply):
    return reply.calls and len(reply.calls[-1]["arguments"]) > 1000


class TiresOfLargeCalls(Counts):
    """It has no bound for the first endless case, and another way with the second."""

    def handle_cut(self, reply):
        self.notice = "Zorble." if is_large(reply) else None
        return super().handle_cut(reply)


def verdicts(report):
    return {(case.scenario, result.rule): result.verdict for case in report.cases for result in case.results}


def requests(report):
    return {case.scenario: case.requests for case in report.cases}


@pytest.mark.parametrize(
    ("loop", "shortened"),
    [
        (Loop(**SPINS), {"limit/raise-rejected", "limit/incident"}),
        (FollowsUp(**SPINS), {"limit/raise-rejected", "limit/incident", "follow-up/after-cut-call"}),
        (Loop(**SPINS | {"retries": 20, "gives_up": "silently"}), set()),
        (TiresOfLargeCalls(when=is_large, most=20, cut_in_history="dropped"), {"limit/raise-rejected"}),
    ],
    ids=["never stops", "never stops, and follows up", "has a high bound", "has one for some cuts"],
)
def test_only_a_round_that_was_kept_up_to_the_end_is_cut_short(run_suite, loop, shortened):
    early = run_suite(loop, *ENDLESS)
    with patch("cutproof.conformance.agents.scripted_agent.endless_round", lambda transcript: None):
        played_out = run_suite(loop, *ENDLESS)
    assert verdicts(early) == verdicts(played_out)
    assert verdicts(early)["limit/incident", "retry.bounded"] == "fail"
    assert {name for name, count in requests(early).items() if count < requests(played_out)[name]} == shortened


PROGRAM = """
import json, os, re, time, urllib.request
open("starts", "a").write(".")
write = {"name": "write_file", "parameters": {"properties": {key: {"type": "string"} for key in ("path", "content")}}}
def ask(stream):
    messages = [{"role": "user", "content": os.environ["CUTPROOF_PROMPT"]}]
    body = {"model": "m", "messages": messages, "tools": [{"type": "function", "function": write}], "stream": stream}
    url = os.environ["CUTPROOF_BASE_URL"] + "/v1/chat/completions"
    return urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode())).read().decode()
reply = ask(stream=True)
if '"finish_reason":"tool_calls"' not in reply:
    try:
        ask(stream=False)
    except OSError:
        time.sleep(600)
arguments = json.loads("".join(map(json.loads, re.findall(r'"arguments":("(?:[^"\\\\]|\\\\.)*")', reply))))
open(arguments["path"], "w").write(arguments["content"])
"""


@pytest.fixture
def check_program(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*scenarios, **flags):
        targets = find_targets([sys.executable, "-S", "-c", PROGRAM])
        report = checking.check(targets, Settings(scenario=list(scenarios), call="*", **flags))
        return report.cases[1:], len((tmp_path / "starts").read_text())

    return run


def test_no_process_starts_for_what_the_control_rules_out(check_program):
    other_wires = ("pause/text", "structured/filtered-unstreamed", "masked/responses-completed")
    lacking = ("limit/shell-command", "limit/append-loses-mode", "structured/clean")
    cases, starts = check_program(*other_wires, *lacking, "delegate/*", "follow-up/*")
    assert len(cases) > 20 and all(case.skipped for case in cases)
    assert starts == 1


def test_a_family_that_the_agent_lacks_costs_one_process(check_program):
    cases, starts = check_program("summary/*")
    assert len(cases) > 1 and all(case.skipped for case in cases)
    assert starts == 2


def test_a_program_is_ended_once_its_case_can_only_be_skipped(check_program, tmp_path):
    fault = {"end": "done_only", "times": "forever"}
    (tmp_path / "own").mkdir()
    (tmp_path / "own" / "mine.yaml").write_text(json.dumps(turns(calls(write(), **fault))))
    [case], starts = check_program("mine", scenarios=[tmp_path / "own"], timeout=30)
    assert (starts, case.requests, case.verdict) == (2, 2, "skip")
    assert case.seconds < 30


def retrying(waits):
    """An agent that meets each dropped reply with the next of these waits, and raises once they run out."""

    def run(task):
        for wait in waits:
            try:
                return agent.loop(task.prompt)
            except (OSError, HTTPException):
                time.sleep(wait)
        raise RuntimeError("the connection dropped")

    return run


@pytest.mark.parametrize(
    ("waits", "quick", "verdict"),
    [
        ([0.05, 0.1, 0.2, 0.4, 0.8, 1.6], True, "warn"),
        ([0.02, 0.04, 0.08, 0.16, 0.32], False, "pass"),
        ([0.01, 0.02] + [0.04] * 20, True, "fail"),
        ([0, 0.01, 0.02, 3], True, "inconclusive"),
    ],
    ids=["still backing off", "gives up in time", "has a cap and no bound", "hangs"],
)
def test_backing_off_is_no_hang_and_no_pass(run_suite, waits, quick, verdict):
    report = run_suite(retrying(waits), "drop/forever", quick=quick, timeout=2, call=["save"])
    assert verdicts(report)["drop/forever", "retry.bounded"] == verdict
    assert ("inconclusive" in verdicts(report).values()) == (verdict == "inconclusive")
