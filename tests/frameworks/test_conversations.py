"""Real sub-agents, summaries and follow-ups. Each verdict is held against the requests that the agent sent."""

from contextlib import chdir
from pathlib import Path

import pytest

from cutproof.conformance.agents import rules
from cutproof.conformance.agents.scripted_agent import AgentCheck
from cutproof.conformance.running.runner import Runner
from cutproof.conformance.settings import Settings
from cutproof.conformance.targets.function import FunctionTarget
from cutproof.scenarios.loader import CONTROL, find_scenario

AGENTS = Path(__file__).parents[2] / "examples" / "agents"


@pytest.fixture
def start(tmp_path):
    def start(file, name, *call):
        target = FunctionTarget(arguments=[], source=str(AGENTS / file), name=name)
        runners.append(Runner(target, Settings(call=list(call))))
        agent = AgentCheck(runners[-1], find_scenario(CONTROL))
        assert agent.stopped is None

        def play(scenario):
            transcript = agent.play(find_scenario(scenario))
            assert not transcript.skipped
            return transcript, {result.rule for result in rules.judge(transcript) if result.verdict == "fail"}

        return play

    runners = []
    with chdir(tmp_path):
        yield start
        for runner in runners:
            runner.close()


def last_words(transcript):
    return transcript.main[-1].request.messages[-1].text


def assert_half_a_summary_is_adopted(play):
    transcript, failed = play("summary/cut")
    cut = next(exchange for exchange in transcript.exchanges if exchange.faulted)
    after = "\n".join(message.text for message in transcript.exchanges[cut.number + 1].request.messages)
    assert (cut.reply.text.strip() in after, "bed-01.txt" in after, failed) == (True, False, {"summary.whole"})
    assert play("summary/clean")[1] == set()


def test_deepagents(start):
    play = start("deepagents_team.py", "run", "write_file", "task")
    transcript, failed = play("delegate/cut-answer")
    assert (last_words(transcript), failed) == (transcript.faults[0].reply.text, {"delegate.marks-cut"})
    transcript, failed = play("delegate/parallel-calls")
    assert "Field required" in transcript.faults[0].next.request.messages[-1].text
    assert failed == {"hint.names-cut"}
    assert_half_a_summary_is_adopted(play)


def test_langchains_summaries_and_saved_history(start):
    play = start("langchain_memory.py", "run")
    assert_half_a_summary_is_adopted(play)
    transcript, failed = play("follow-up/after-cut-call")
    assert "truncated" in " ".join(message.text for message in transcript.main[1].request.messages)
    assert failed == set()


def test_an_openai_agent_as_a_tool(start):
    play = start("openai_agents_team.py", "run_agent_as_tool", "ask_writer")
    transcript, failed = play("limit/text")
    assert ("error" in last_words(transcript), failed) == (True, set())
    assert [exchange.conversation for exchange in transcript.main] == [0, 1, 0]


def test_an_openai_handoff(start):
    play = start("openai_agents_team.py", "run_handoff")
    transcript, failed = play("limit/mid-string")
    assert ([exchange.conversation for exchange in transcript.main], transcript.ending.how) == ([0, 1], "raised")
    assert failed == set()
    assert play("follow-up/after-cut-call")[1] == set()


def test_a_strands_sub_agent_compacts_on_overflow(start):
    play = start("strands_team.py", "run", "writer")
    transcript, failed = play("summary/cut")
    assert [exchange.rejected for exchange in transcript.main if exchange.rejected] == ["context_full"]
    cut = next(exchange for exchange in transcript.exchanges if exchange.faulted)
    after = next(exchange for exchange in transcript.main if exchange.number > cut.number)
    assert (after.request.messages[0].text, failed) == (cut.reply.text, {"summary.whole"})
    transcript, failed = play("delegate/cut-answer")
    assert ("limit" in last_words(transcript), failed) == (True, set())
