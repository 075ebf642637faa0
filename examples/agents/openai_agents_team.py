"""Supervisors on the OpenAI Agents SDK: cutproof check examples/agents/openai_agents_team.py:run_handoff"""

import os
from contextlib import suppress

from agents import Agent, ModelSettings, Runner, SQLiteSession, function_tool, set_default_openai_api

# Or chat_completions.
set_default_openai_api(os.environ.get("AGENT_API", "responses"))


def agent(name, **abilities):
    return Agent(name=name, model="gpt-4o", model_settings=ModelSettings(max_tokens=1024), **abilities)


def writer(task):
    return agent("writer", tools=[function_tool(tool) for tool in task.tools])


async def converse(lead, task):
    session = SQLiteSession("garden")
    if task.follow_up:
        with suppress(Exception):
            await Runner.run(lead, task.prompt, session=session)
    return (await Runner.run(lead, task.follow_up or task.prompt, session=session)).final_output


async def run_handoff(task):
    return await converse(agent("triage", handoffs=[writer(task)]), task)


async def run_agent_as_tool(task):
    """This one needs --call ask_writer. A handoff is the SDK's own tool, and needs no consent."""
    return await converse(agent("lead", tools=[writer(task).as_tool("ask_writer", "Ask the writer agent.")]), task)
