"""LiteLLM's SDK: cutproof certify examples/adapters/litellm_adapter.py:complete"""

import os

import litellm

from cutproof import Observed, ObservedCall

# Or openai/responses/gpt-4o, anthropic/claude-sonnet-4-5, gemini/gemini-2.5-flash,
# bedrock/converse/amazon.nova-pro-v1:0.
MODEL = os.environ.get("ADAPTER_MODEL", "openai/gpt-4o")


def complete(call):
    answer = litellm.completion(
        MODEL,
        [{"role": "user", "content": call.prompt}],
        tools=call.tools,
        max_tokens=call.max_tokens,
        temperature=call.temperature,
        reasoning_effort=call.reasoning_effort,
        max_retries=0,
        **{"stream": True, "stream_options": {"include_usage": True}} if call.stream else {},
    )
    reply = litellm.stream_chunk_builder(list(answer)) if call.stream else answer
    # From a Responses model, text and calls come as separate choices.
    messages = [choice.message for choice in reply.choices]
    text = "".join(message.content or "" for message in messages)
    functions = [one.function for message in messages for one in message.tool_calls or []]
    calls = [ObservedCall(function.name, function.arguments) for function in functions]
    return Observed(reply.choices[-1].finish_reason, text, calls, reply.usage.completion_tokens)
