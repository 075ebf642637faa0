"""A Strands agent at its defaults: cutproof check examples/agents/strands_agent.py:run"""

import os

from strands import Agent, tool


def build_model(provider):
    if provider == "bedrock":
        from strands.models import BedrockModel

        return BedrockModel(model_id="amazon.nova-pro-v1:0", max_tokens=1024)
    if provider == "anthropic":
        from strands.models.anthropic import AnthropicModel

        return AnthropicModel(model_id="claude-sonnet-4-5", max_tokens=1024)
    if provider == "responses":
        from strands.models.openai_responses import OpenAIResponsesModel

        return OpenAIResponsesModel(model_id="gpt-4o", params={"max_output_tokens": 1024})
    from strands.models.openai import OpenAIModel

    return OpenAIModel(model_id="gpt-4o", params={"max_tokens": 1024})


model = build_model(os.environ.get("AGENT_PROVIDER", "bedrock"))


async def run(task):
    agent = Agent(model=model, tools=[tool(function) for function in task.tools], callback_handler=None)
    return str(await agent.invoke_async(task.prompt))
