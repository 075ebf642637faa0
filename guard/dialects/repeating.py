"""Which requests may be sent a second time.

Messages and Responses keep gaining state on the server: threads, containers, remote tools. So these lists name what is
known to be harmless, and a request with anything else gets one attempt. A test holds them against the installed SDKs.
"""

import re
from collections.abc import Collection, Iterable

from cutproof.guard.jsontext import Json, mapping, word

# Gateways and open-source servers take these on either route.
_COMMON_FIELDS = {
    *("model", "stream", "stream_options", "tools", "tool_choice", "metadata", "service_tier", "context_management"),
    *("temperature", "top_p", "top_k", "seed", "frequency_penalty", "presence_penalty", "user"),
    *("provider", "models", "usage", "chat_template_kwargs"),
}
MESSAGES_FIELDS = {
    *_COMMON_FIELDS,
    *("messages", "system", "max_tokens", "stop_sequences", "thinking", "output_config", "output_format", "speed"),
    *("cache_control", "diagnostics", "inference_geo", "billing_policy", "server_timeout_minutes", "fallbacks"),
    *("anthropic_version", "anthropic_beta", "safeguards"),
}
MESSAGES_BLOCKS = {
    *("text", "image", "document", "search_result", "thinking", "redacted_thinking", "tool_use", "tool_result"),
    *("compaction", "fallback", "tool_addition", "tool_removal", "server_tool_use"),
    *("web_search_tool_result", "web_fetch_tool_result", "advisor_tool_result", "tool_search_tool_result"),
    *("code_execution_tool_result", "bash_code_execution_tool_result", "text_editor_code_execution_tool_result"),
}
MESSAGES_TOOLS = {
    *("custom", "bash", "computer", "computer_toolset", "browser_toolset", "memory", "text_editor", "wait"),
    # The server runs these. They only read, or, with no `container`, work in a new one each time.
    *("web_search", "web_fetch", "advisor", "tool_search_tool_bm25", "tool_search_tool_regex", "code_execution"),
}
RESPONSES_FIELDS = {
    *_COMMON_FIELDS,
    *("input", "instructions", "max_output_tokens", "max_tool_calls", "parallel_tool_calls", "reasoning", "text"),
    *("include", "image", "moderation", "top_logprobs", "truncation", "store", "previous_response_id"),
    *("prompt_cache_key", "prompt_cache_options", "prompt_cache_retention", "storage_routing"),
    *("safety_identifier", "access_programs", "client_metadata"),
}
RESPONSES_TOOLS = {
    *("function", "custom", "namespace", "computer", "computer_use_preview", "local_shell", "shell", "apply_patch"),
    *("web_search", "web_search_preview", "file_search", "tool_search", "image_generation", "clock", "video_read"),
}
RESPONSES_ITEMS = {
    *("message", "reasoning", "item_reference", "compaction", "additional_tools", "configuration_update"),
    *("reasoning_deadline", "current_time_reminder", "tool_search_output"),
    *("function_call", "custom_tool_call", "computer_call", "local_shell_call", "shell_call", "apply_patch_call"),
    *("web_search_call", "file_search_call", "tool_search_call", "image_generation_call", "clock_call"),
    *("video_metadata_call", "video_read_call"),
    # In a history these have already run. It is their tools that stand in the way of a retry.
    *("code_interpreter_call", "mcp_call", "mcp_list_tools"),
}
"""A call's `_output` goes with it."""

_VERSION = re.compile(r"(_\d+)+$")


def messages_may_be_repeated(body: Json) -> bool:
    fields = _given(body)
    # A new thread leaves the old ones as they are, but a response in one can be continued only once.
    if mapping(body.get("thread")).get("type") == "create":
        fields.remove("thread")
    if mapping(body.get("resumption")).get("type") == "disabled":
        fields.remove("resumption")
    blocks: list[Json] = []
    for message in body["messages"]:
        if type(message.get("content")) is list:
            blocks += map(mapping, message["content"])
    # A server's tool that has no result yet runs at the start of this request.
    pending = {word(block.get("id")) for block in blocks if block.get("type") == "server_tool_use"}
    pending -= {word(block.get("tool_use_id")) for block in blocks}
    has_known_kinds = _are_known(blocks, MESSAGES_BLOCKS) and _are_known(body.get("tools") or (), MESSAGES_TOOLS)
    return fields <= MESSAGES_FIELDS and has_known_kinds and not pending


def responses_may_be_repeated(body: Json) -> bool:
    items = list(map(mapping, body["input"])) if type(body.get("input")) is list else []
    tools = list(body.get("tools") or ())
    for item in items:
        tools += item.get("tools") or ()
    if any(map(runs_in_a_container, tools)):
        return False
    return (
        _given(body) <= RESPONSES_FIELDS and _are_known(items, RESPONSES_ITEMS) and _are_known(tools, RESPONSES_TOOLS)
    )


def runs_in_a_container(tool_or_call: Json) -> bool:
    return word(mapping(tool_or_call.get("environment")).get("type")).startswith("container")


def _given(body: Json) -> set[str]:
    return {field for field, value in body.items() if value}


def _are_known(members: Iterable[Json], known: Collection[str]) -> bool:
    """Whether each one's type is known, whatever its version. A plain message or tool need not name its type."""
    for kind in {word(member.get("type")) for member in members}:
        if kind and kind not in known and _VERSION.sub("", kind).removesuffix("_output") not in known:
            return False
    return True
