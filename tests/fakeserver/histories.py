"""Pieces of requests in each dialect."""

from cutproof.fakeserver.dialects import DIALECTS
from cutproof.fakeserver.scripted.preview import PROMPT

HISTORY_KEY = dict.fromkeys(DIALECTS, "messages") | {"openai-responses": "input", "gemini": "contents"}
_SCHEMA = {"type": "object", "properties": {"n": {"type": "integer", "minimum": 1}}, "required": ["n"]}
MORE_SETTINGS = {
    "openai-chat": {
        "temperature": 0.5,
        "reasoning_effort": "low",
        "stream_options": {"include_usage": True},
        "tool_choice": {"type": "function", "function": {"name": "write_file"}},
        "response_format": {"type": "json_schema", "json_schema": {"schema": _SCHEMA}},
    },
    "openai-responses": {
        "temperature": 0.5,
        "instructions": "Be brief.",
        "reasoning": {"effort": "low", "summary": "auto"},
        "include": ["reasoning.encrypted_content"],
        "conversation": {"id": "conv_1"},
        "previous_response_id": None,
        "text": {"format": {"type": "json_schema", "schema": _SCHEMA}},
    },
    "anthropic": {
        "temperature": 0.5,
        "system": [{"type": "text", "text": "Be brief."}],
        "thinking": {"type": "enabled", "budget_tokens": 1024},
        "tool_choice": {"type": "any"},
        "thread": {"previous_message_id": None},
        "output_config": {"effort": "low", "format": {"schema": _SCHEMA}},
    },
    "gemini": {
        "system_instruction": {"parts": [{"text": "Be brief."}]},
        "toolConfig": {"functionCallingConfig": {"mode": "ANY"}},
        "generationConfig": {
            "temperature": 0.5,
            "max_output_tokens": 256,
            "thinkingConfig": {"thinkingLevel": "LOW", "includeThoughts": True},
            "responseMimeType": "application/json",
            "responseSchema": _SCHEMA,
        },
    },
    "bedrock": {
        "system": [{"text": "Be brief."}],
        "inferenceConfig": {"maxTokens": 256, "temperature": 0.5},
        "additionalModelRequestFields": {"thinking": {"budget_tokens": 1024}},
    },
    "ollama": {"think": "low", "format": _SCHEMA, "options": {"num_predict": 256, "temperature": 0.5}},
}


def user(dialect, text=PROMPT):
    if dialect == "gemini":
        return {"role": "user", "parts": [{"text": text}]}
    return {"role": "user", "content": [{"text": text}] if dialect == "bedrock" else text}


def call(dialect, arguments="{}"):
    function = {"name": "write_file", "arguments": arguments}
    return {
        "openai-chat": {"role": "assistant", "tool_calls": [{"id": "c1", "type": "function", "function": function}]},
        "openai-responses": {"type": "function_call", "id": "fc_1", "call_id": "c1", **function},
        "anthropic": assistant({"type": "tool_use", "id": "c1", "name": "write_file", "input": {}}),
        "gemini": {"role": "model", "parts": [{"functionCall": {"name": "write_file", "args": {}}}]},
        "bedrock": assistant({"toolUse": {"toolUseId": "c1", "name": "write_file", "input": {}}}),
        "ollama": {"role": "assistant", "tool_calls": [{"function": {"name": "write_file", "arguments": {}}}]},
    }[dialect]


def result(dialect, call_id="c1"):
    return {
        "openai-chat": {"role": "tool", "tool_call_id": call_id, "content": "ok"},
        "openai-responses": {"type": "function_call_output", "call_id": call_id, "output": "ok"},
        "anthropic": {"role": "user", "content": [{"type": "tool_result", "tool_use_id": call_id, "content": "ok"}]},
        "gemini": {"role": "user", "parts": [{"functionResponse": {"name": "write_file", "response": {"out": "ok"}}}]},
        "bedrock": {"role": "user", "content": [{"toolResult": {"toolUseId": call_id, "content": [{"text": "ok"}]}}]},
        "ollama": {"role": "tool", "content": "ok"},
    }[dialect]


def assistant(*blocks):
    return {"role": "assistant", "content": list(blocks)}
