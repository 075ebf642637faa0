"""An OpenAI Agents SDK agent at its defaults: cutproof check examples/agents/openai_agents_agent.py:run"""

import os

from agents import Agent, ModelSettings, Runner, function_tool, set_default_openai_api

# Or chat_completions.
set_default_openai_api(os.environ.get("AGENT_API", "responses"))


def build(task):
    tools = [function_tool(tool) for tool in task.tools]
    return Agent(name="gardener", model="gpt-4o", tools=tools, model_settings=ModelSettings(max_tokens=1024))


async def run(task):
    return (await Runner.run(build(task), task.prompt)).final_output


async def run_streamed(task):
    result = Runner.run_streamed(build(task), task.prompt)
    async for _ in result.stream_events():
        pass
    return result.final_output
