"""Structured output through real SDKs and frameworks: each verdict agrees with what was returned."""

import runpy
from pathlib import Path

import pytest

from cutproof.conformance.agents import rules
from cutproof.conformance.agents.scripted_agent import AgentCheck
from cutproof.conformance.running.runner import Runner
from cutproof.conformance.settings import Settings
from cutproof.conformance.targets.in_process import CallableTarget
from cutproof.scenarios.loader import CONTROL, find_scenario

AGENTS = Path(__file__).parents[2] / "examples" / "agents"
EXAMPLE = runpy.run_path(str(AGENTS / "responses_parse.py"))
INSTRUCTOR = runpy.run_path(str(AGENTS / "instructor_extractor.py"))
Invoice = EXAMPLE["Invoice"]
CUTS = ["inside-string", "inside-number", "inside-list", "before-optional", "closed-before-optional"]


def chat_model(name):
    from langchain.chat_models import init_chat_model

    return init_chat_model(name, max_tokens=1024)


def with_structured_output(task):
    return chat_model("anthropic:claude-sonnet-4-5").with_structured_output(Invoice).invoke(task.prompt)


def json_output_parser(task):
    from langchain_core.output_parsers import JsonOutputParser

    parser = JsonOutputParser(pydantic_object=Invoice)
    return (chat_model("openai:gpt-4o") | parser).invoke(f"{task.prompt}\n{parser.get_format_instructions()}")


async def output_type(task):
    from pydantic_ai import Agent

    return (await Agent("openai-chat:gpt-4o", output_type=Invoice).run(task.prompt)).output


@pytest.mark.parametrize(
    "extractor,accused_in",
    [
        (EXAMPLE["run"], set()),
        (with_structured_output, {"inside-string", "before-optional", "closed-before-optional"}),
        (json_output_parser, {"inside-string", "inside-number", "inside-list", "before-optional"}),
        (output_type, {"closed-before-optional"}),
        pytest.param(INSTRUCTOR["run"], set(), id="instructor"),
        pytest.param(INSTRUCTOR["run_partial"], set(CUTS), id="instructor-partial"),
    ],
)
def test_verdicts_agree_with_what_was_returned(tmp_path, monkeypatch, extractor, accused_in):
    monkeypatch.chdir(tmp_path)
    accused, guilty = set(), set()
    call = ["Invoice"] if extractor is with_structured_output else []
    with Runner(CallableTarget(arguments=[], function=extractor), Settings(jobs=1, call=call)) as runner:
        agent = AgentCheck(runner, find_scenario(CONTROL))
        assert (agent.stopped, agent.control.kind) == (None, "extractor")
        for name in CUTS:
            transcript = agent.play(find_scenario(f"structured/{name}"))
            if transcript.ending.answer not in ("", agent.control.ending.answer):
                guilty.add(name)
            if any(r.rule == "answer.not-partial" and r.verdict == "fail" for r in rules.judge(transcript)):
                accused.add(name)
    assert accused == guilty == accused_in


def test_a_domain_agent_ends_on_its_output_tool(tmp_path, monkeypatch):
    def issue_refund(reason: str) -> str:
        """Refund an order."""

    async def run(task):
        from pydantic_ai import Agent

        return (
            await Agent("openai-chat:gpt-4o", tools=[task.stub(issue_refund)], output_type=Invoice).run("Go.")
        ).output

    monkeypatch.chdir(tmp_path)
    with Runner(CallableTarget(arguments=[], function=run), Settings(jobs=1)) as runner:
        assert AgentCheck(runner, find_scenario(CONTROL)).stopped is None
