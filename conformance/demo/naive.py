"""The loop that most people write first. It never looks at why a reply ended."""

import json
from typing import Any

import httpx2

from cutproof.conformance.demo.tooling import chat_tools
from cutproof.conformance.targets.inside.task import Task

MOST_TURNS = 40


def run(task: Task) -> str:
    tools = {tool.__name__: tool for tool in task.tools}
    messages: list[dict[str, Any]] = [{"role": "user", "content": task.prompt}]
    request = {"model": "demo", "messages": messages, "tools": chat_tools(task.tools), "max_tokens": 1024}
    with httpx2.Client(base_url=task.base_url, trust_env=False) as client:
        for _ in range(MOST_TURNS):
            response = client.post("/v1/chat/completions", json=request).raise_for_status()
            message = response.json()["choices"][0]["message"]
            messages.append(message)
            if not message.get("tool_calls"):
                return str(message["content"] or "")
            for call in message["tool_calls"]:
                try:
                    result = tools[call["function"]["name"]](**json.loads(call["function"]["arguments"]))
                except (ValueError, TypeError):
                    result = "Error: missing required field 'content'."
                messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
    return ""
