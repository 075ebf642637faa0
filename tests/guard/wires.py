"""Replies written out by hand in each dialect, so that a test can bend one part of them."""

import json

from cutproof.guard.dialects import DIALECTS
from cutproof.guard.dialects.framing import DONE

ARGUMENTS = {"path": "a", "content": "MARK"}
CLEAN = {"openai-responses": "completed", "anthropic": "end_turn", "bedrock": "end_turn", "gemini": "STOP"}
CUT = {
    "openai-responses": "max_output_tokens",
    "anthropic": "max_tokens",
    "bedrock": "max_tokens",
    "gemini": "MAX_TOKENS",
}
FILTER = {"anthropic": "refusal", "bedrock": "content_filtered", "gemini": "RECITATION"}


def clean(dialect):
    return CLEAN.get(dialect, "stop")


def cut(dialect):
    return CUT.get(dialect, "length")


def filtered(dialect):
    return FILTER.get(dialect, "content_filter")


def framed(dialect, events):
    return b"".join(map(DIALECTS[dialect].framing.encode, events))


def in_reads(body):
    """A server-sent stream as it really arrives: one frame a read."""
    *frames, rest = body.split(b"\n\n")
    return [*(frame + b"\n\n" for frame in frames), rest]


def reply(dialect, stream, *endings, text="Hello.", call=False):
    """Each ending is a stop value and a count of output tokens. Only a stream can hold more than one."""
    written = _WRITERS[dialect](stream, endings, text, call)
    return framed(dialect, written) if stream else json.dumps(written).encode()


def chunk(delta, finish=None, **more):
    return {"id": "c", "choices": [{"index": 0, "delta": delta, "finish_reason": finish, **more}]}


def fragment(arguments, name="write_file", **more):
    return {"function": {"name": name, "arguments": arguments}, **more}


def function_call(arguments, **more):
    return {"type": "function_call", "id": "fc", "call_id": "c", "name": "write_file", "arguments": arguments, **more}


def candidate(*parts, **more):
    return {"candidates": [{"content": {"role": "model", "parts": list(parts)}, **more}]}


def _chat(stream, endings, text, call):
    calls = {"tool_calls": [fragment(json.dumps(ARGUMENTS), id="c", index=0)]} if call else {}
    if not stream:
        [(stop, tokens)] = endings
        choice = {"message": {"content": text, **calls}, "finish_reason": stop}
        return {"choices": [choice], "usage": {"completion_tokens": tokens}}
    ends = [{**chunk({}, stop), "usage": {"completion_tokens": tokens}} for stop, tokens in endings]
    return [chunk({"content": text}), chunk(calls), *ends, DONE]


def _responses(stream, endings, text, call):
    item = function_call(json.dumps(ARGUMENTS))
    output = [{"type": "message", "content": [{"type": "output_text", "text": text}]}, *[item] * call]
    ends = []
    for stop, tokens in endings:
        state = {"status": stop}
        if stop not in (None, "completed"):
            state = {"status": "incomplete", "incomplete_details": {"reason": stop}}
        ends.append({"id": "r", "output": output, "usage": {"output_tokens": tokens}, **state})
    if not stream:
        return ends[0]
    return [
        {"type": "response.output_text.delta", "output_index": 0, "delta": text},
        *[{"type": "response.output_item.done", "output_index": 1, "item": item}] * call,
        *({"type": f"response.{end['status'] or 'completed'}", "response": end} for end in ends),
    ]


def _anthropic(stream, endings, text, call):
    use = {"type": "tool_use", "id": "c", "name": "write_file", "input": ARGUMENTS}
    if not stream:
        [(stop, tokens)] = endings
        content = [{"type": "text", "text": text}, *[use] * call]
        return {"content": content, "stop_reason": stop, "usage": {"output_tokens": tokens}}
    use_events = [
        {"type": "content_block_start", "index": 1, "content_block": use},
        {"type": "content_block_stop", "index": 1},
    ]
    return [
        {"type": "message_start", "message": {"id": "m", "content": []}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": text}},
        {"type": "content_block_stop", "index": 0},
        *use_events * call,
        *(
            {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": tokens}}
            for stop, tokens in endings
        ),
        {"type": "message_stop"},
    ]


def _gemini(stream, endings, text, call):
    parts = [{"text": text}, *[{"functionCall": {"name": "write_file", "args": ARGUMENTS}}] * call]
    ends = [
        {**candidate(*([] if stream else parts), finishReason=stop), "usageMetadata": {"candidatesTokenCount": tokens}}
        for stop, tokens in endings
    ]
    return [*map(candidate, parts), *ends] if stream else ends[0]


def _bedrock(stream, endings, text, call):
    use = {"toolUseId": "c", "name": "write_file"}
    if not stream:
        [(stop, tokens)] = endings
        content = [{"text": text}, *[{"toolUse": {**use, "input": ARGUMENTS}}] * call]
        return {"output": {"message": {"content": content}}, "stopReason": stop, "usage": {"outputTokens": tokens}}
    use_events = [
        {"contentBlockStart": {"contentBlockIndex": 1, "start": {"toolUse": use}}},
        {"contentBlockDelta": {"contentBlockIndex": 1, "delta": {"toolUse": {"input": json.dumps(ARGUMENTS)}}}},
        {"contentBlockStop": {"contentBlockIndex": 1}},
    ]
    events = [{"contentBlockDelta": {"contentBlockIndex": 0, "delta": {"text": text}}}, *use_events * call]
    for stop, tokens in endings:
        events += [{"messageStop": {"stopReason": stop}}, {"metadata": {"usage": {"outputTokens": tokens}}}]
    return events


def _ollama(stream, endings, text, call):
    calls = {"tool_calls": [fragment(ARGUMENTS)]} if call else {}
    ends = [{"done": True, "done_reason": stop, "eval_count": tokens, "message": {}} for stop, tokens in endings]
    if not stream:
        return {**ends[0], "message": {"content": text, **calls}}
    return [{"done": False, "message": {"content": text}}, {"done": False, "message": calls}, *ends]


_WRITERS = {
    "openai-chat": _chat,
    "openai-responses": _responses,
    "anthropic": _anthropic,
    "gemini": _gemini,
    "bedrock": _bedrock,
    "ollama": _ollama,
}
