"""pydantic-ai behind the guard's transport: cutproof check examples/guarded/pydantic_ai_agent.py:run"""

import httpx2
from pydantic_ai import Agent
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.providers.anthropic import AnthropicProvider

from cutproof.guard import AsyncGuardTransport


async def run(task):
    async with httpx2.AsyncClient(transport=AsyncGuardTransport(), timeout=600) as guarded:
        model = AnthropicModel("claude-sonnet-4-5", provider=AnthropicProvider(http_client=guarded))
        result = await Agent(model, tools=task.tools, model_settings={"max_tokens": 1024}).run(task.prompt)
    return result.output
