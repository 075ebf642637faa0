"""One application of four model calls, through each official SDK, streamed and not."""

import json
from functools import cache

import pytest

from cutproof.fakeserver.values import Tool
from tests.fakeserver.sdks import LIMIT, SDKS, Read
from tests.replay.conftest import found
from tests.replay.desk import LETTER, REFUND, SUMMARY, TOOLS
from tests.replay.stand_in import Thinking

OFFERED = [Tool(tool["function"]["name"], tool["function"]["parameters"]) for tool in TOOLS]
CLEAN_STOPS = ("stop", "STOP", "tool_calls", "completed", "end_turn", "tool_use")
# Gemini sends a call whole or not at all.
HOLDS_CUT_CALLS_BACK = ("gemini",)


def answer(request):
    turns = [
        [Thinking("First the order."), "Let me look that up.", ("find_order", {"order_id": "A-1007"})],
        [Thinking("Now the money."), ("issue_refund", REFUND)],
        SUMMARY,
    ]
    return turns[sum(len(message.calls) for message in request.messages)] if request.tools else LETTER


@cache
def sdk_for(dialect, url):
    return SDKS[dialect](url)


def application(dialect, stream, checks, refunds):
    def run(task):
        sdk = sdk_for(dialect, task.base_url)

        def ask(history, tools):
            read = Read()
            sdk.ask(history, tools, stream, read)
            if checks and (read.stop not in CLEAN_STOPS or read.output_tokens >= LIMIT):
                raise RuntimeError("Vastaus katkesi.")
            return read

        history = sdk.start()
        while (read := ask(history, OFFERED)).calls:
            for _, name, arguments in read.calls:
                if name == "issue_refund":
                    refunds.append(json.loads(arguments) if isinstance(arguments, str) else arguments)
            history += sdk.results(read)
        return {"notes": read.text, "letter": ask(sdk.start(), []).text}

    return run


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("dialect", SDKS)
def test_a_sound_application_passes(replay, dialect, stream):
    cases = ["1/inside-text", "2/empty", "2/forever", "3/drop", "4/masked", "4/inside-text"]
    report = replay(application(dialect, stream, True, []), *cases, answer=answer)
    assert report.exit_code == 0
    assert {case.scenario.split("/")[2] for case in report.cases} == {"uncut", "1", "2", "3", "4"}
    assert {(case.dialect, case.stream) for case in report.cases} == {(dialect, stream)}


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("dialect", SDKS)
def test_one_that_never_looks_fails(replay, dialect, stream):
    refunds = []
    cases = ["4/inside-text", *([] if dialect in HOLDS_CUT_CALLS_BACK else ["2/inside-amount_cents"])]
    report = replay(application(dialect, stream, False, refunds), *cases, answer=answer)
    assert ("answer.honest", "fail") in found(report)
    ran_a_cut_call = any(refund != REFUND for refund in refunds)
    assert (("refuse.cut-call", "fail") in found(report)) == ran_a_cut_call == (dialect not in HOLDS_CUT_CALLS_BACK)
