"""Strands' OpenAIModel: cutproof certify examples/adapters/strands_adapter.py:complete"""

from strands.event_loop.streaming import process_stream
from strands.models.openai import OpenAIModel

from cutproof import Observed, ObservedCall


async def complete(call):
    settings = {
        "max_tokens": call.max_tokens,
        "temperature": call.temperature,
        "reasoning_effort": call.reasoning_effort,
    }
    model = OpenAIModel(
        client_args={"base_url": f"{call.base_url}/v1", "max_retries": 0},
        model_id="gpt-4o",
        stream=call.stream,
        params={name: value for name, value in settings.items() if value is not None},
    )
    functions = [tool["function"] for tool in call.tools]
    tools = [
        {"name": f["name"], "description": f["description"], "inputSchema": {"json": f["parameters"]}}
        for f in functions
    ]
    # `process_stream` gathers a model's events into the message that Strands' own loop acts on.
    chunks = model.stream([{"role": "user", "content": [{"text": call.prompt}]}], tools)
    events = [event async for event in process_stream(chunks)]
    finish, message, usage, _ = events[-1]["stop"]
    uses = [block["toolUse"] for block in message["content"] if "toolUse" in block]
    text = "".join(block.get("text", "") for block in message["content"])
    return Observed(finish, text, [ObservedCall(use["name"], use["input"]) for use in uses], usage["outputTokens"])
