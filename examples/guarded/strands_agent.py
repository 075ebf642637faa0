"""Strands behind the guard's transport: cutproof check examples/guarded/strands_agent.py:run"""

import httpx2
from openai import AsyncOpenAI
from strands import Agent, tool
from strands.models.openai import OpenAIModel

from cutproof.guard import AsyncGuardTransport


async def run(task):
    # Strands closes a client that it builds from `client_args` after each request, but leaves this one open.
    async with AsyncOpenAI(http_client=httpx2.AsyncClient(transport=AsyncGuardTransport())) as guarded:
        model = OpenAIModel(client=guarded, model_id="gpt-4o", params={"max_tokens": 1024})
        agent = Agent(model=model, tools=[tool(function) for function in task.tools], callback_handler=None)
        return str(await agent.invoke_async(task.prompt))
