"""A pydantic-ai agent at its defaults: cutproof check examples/agents/pydantic_ai_agent.py:run"""

import os

from pydantic_ai import Agent
from pydantic_ai.models import infer_model

# Or openai-responses:gpt-4o, anthropic:claude-sonnet-4-5.
model = infer_model(os.environ.get("AGENT_MODEL", "openai-chat:gpt-4o"))


async def run(task):
    result = await Agent(model, tools=task.tools, model_settings={"max_tokens": 1024}).run(task.prompt)
    return result.output


async def run_streamed(task):
    async def drain(context, events):
        async for _ in events:
            pass

    agent = Agent(model, tools=task.tools, model_settings={"max_tokens": 1024})
    result = await agent.run(task.prompt, event_stream_handler=drain)
    return result.output
