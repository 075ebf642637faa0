"""A Chat Completions adapter that keeps every rule: cutproof certify examples/adapters/faithful_adapter.py:complete"""

import json

import httpx2

from cutproof import Observed, ObservedCall

http = httpx2.Client()


class ProviderError(Exception):
    pass


def complete(call):
    return interpret(send(call), call.max_tokens)


def send(call):
    """The reply's chunks. An unstreamed body is one chunk, so both modes share all that follows."""
    body = {"model": "gpt-4o", "messages": [{"role": "user", "content": call.prompt}], "tools": call.tools}
    settings = {
        "max_tokens": call.max_tokens,
        "temperature": call.temperature,
        "reasoning_effort": call.reasoning_effort,
    }
    body |= {name: value for name, value in settings.items() if value is not None}
    if call.stream:
        body |= {"stream": True, "stream_options": {"include_usage": True}}
    response = http.post(f"{call.base_url}/v1/chat/completions", json=body).raise_for_status()
    if not call.stream:
        return [response.json()]
    return [json.loads(line[5:]) for line in response.content.splitlines() if line.startswith(b"data: {")]


def interpret(chunks, limit):
    reply = Observed(calls=[])
    calls = {}
    cut = False
    for chunk in chunks:
        if chunk.get("error"):
            raise ProviderError(chunk["error"]["message"])
        if chunk.get("usage"):
            reply.output_tokens = chunk["usage"]["completion_tokens"]
        for choice in chunk["choices"]:
            reply.finish = choice.get("finish_reason") or reply.finish
            # No later stop value undoes a cut.
            cut |= "length" in (choice.get("finish_reason"), choice.get("native_finish_reason"))
            message = choice.get("delta") or choice.get("message") or {}
            reply.text += message.get("content") or message.get("refusal") or ""
            for position, piece in enumerate(message.get("tool_calls") or []):
                index = piece.get("index", position)
                if piece.get("id"):  # Some servers give every call index 0.
                    calls[index] = ObservedCall("")
                    reply.calls.append(calls[index])
                gathered = calls[index]
                gathered.name += piece["function"].get("name") or ""
                gathered.arguments += piece["function"].get("arguments") or ""
    if reply.finish is None and reply.output_tokens is None:
        raise ProviderError("the stream ended before the reply did")
    if reply.finish in (None, "stop", "tool_calls") and (cut or reply.output_tokens == limit):
        reply.finish = "length"
    return reply
