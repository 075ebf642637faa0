"""OpenAI Agents behind the guard's transport: cutproof check examples/guarded/openai_agents_agent.py:run"""

import httpx2
from agents import Agent, ModelSettings, OpenAIResponsesModel, Runner, function_tool
from openai import AsyncOpenAI

from cutproof.guard import AsyncGuardTransport


async def run(task):
    async with AsyncOpenAI(http_client=httpx2.AsyncClient(transport=AsyncGuardTransport())) as guarded:
        agent = Agent(
            name="gardener",
            model=OpenAIResponsesModel("gpt-4o", guarded),
            tools=[function_tool(tool) for tool in task.tools],
            model_settings=ModelSettings(max_tokens=1024),
        )
        return (await Runner.run(agent, task.prompt)).final_output
