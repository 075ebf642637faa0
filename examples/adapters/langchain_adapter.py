"""LangChain's ChatOpenAI: cutproof certify examples/adapters/langchain_adapter.py:complete"""

import operator
from functools import reduce

from langchain_openai import ChatOpenAI

from cutproof import Observed, ObservedCall


def complete(call):
    model = ChatOpenAI(
        model="gpt-4o",
        base_url=f"{call.base_url}/v1",
        max_tokens=call.max_tokens,
        temperature=call.temperature,
        reasoning_effort=call.reasoning_effort,
        stream_usage=True,
        max_retries=0,
    ).bind_tools(call.tools)
    message = reduce(operator.add, model.stream(call.prompt)) if call.stream else model.invoke(call.prompt)
    calls = [ObservedCall(one["name"], one["args"]) for one in message.tool_calls]
    calls += [ObservedCall(one["name"], one["args"], flagged=True) for one in message.invalid_tool_calls]
    usage = message.usage_metadata or {}
    return Observed(message.response_metadata.get("finish_reason"), message.text, calls, usage.get("output_tokens"))
