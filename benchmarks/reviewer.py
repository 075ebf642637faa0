"""An application whose run can be made long, and a stand-in provider to record it against.

It reviews a manual page by page, with one model call for each. Its prompt is the number of pages and the manual's size.
"""

import http.client
import json
from pydoc_data.topics import topics

from upstream import read_body, serve

MANUAL = "\n".join(topics.values())
NOTE = {
    "name": "note_page",
    "description": "Keep a note on one page of the manual.",
    "parameters": {
        "type": "object",
        "properties": {"page": {"type": "integer"}, "note": {"type": "string"}, "urgent": {"type": "boolean"}},
        "required": ["page", "note"],
    },
}


def note_page(page: int, note: str, urgent: bool = False) -> str:
    return "Noted."


def run(task):
    pages, size = task.prompt.split()
    keep_note = task.stub(note_page, returns="Noted.")
    connection = http.client.HTTPConnection(task.base_url.removeprefix("http://"))
    messages = [{"role": "system", "content": MANUAL[: int(size)]}, {"role": "user", "content": pages}]
    request = {"model": "m", "messages": messages, "tools": [{"type": "function", "function": NOTE}]}
    while True:
        connection.request("POST", "/v1/chat/completions", json.dumps(request), {"content-type": "application/json"})
        message = json.load(connection.getresponse())["choices"][0]["message"]
        messages.append(message)
        if not message.get("tool_calls"):
            return message["content"]
        for call in message["tool_calls"]:
            result = keep_note(**json.loads(call["function"]["arguments"]))
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})


async def provider(scope, receive, send):
    messages = json.loads(await read_body(receive))["messages"]
    page = len(messages) // 2
    passage = " ".join(MANUAL[page * 400 : (page + 1) * 400].split())
    if page < int(messages[1]["content"]):
        function = {"name": "note_page", "arguments": json.dumps({"page": page + 100, "note": passage, "urgent": True})}
        calls = [{"id": f"call_{page}", "type": "function", "function": function}]
        choice = {"message": {"role": "assistant", "content": None, "tool_calls": calls}, "finish_reason": "tool_calls"}
    else:
        choice = {
            "message": {"role": "assistant", "content": f"I have read it all. {passage}"},
            "finish_reason": "stop",
        }
    usage = {"prompt_tokens": 500, "completion_tokens": 120, "total_tokens": 620}
    reply = {"id": f"chatcmpl-{page}", "object": "chat.completion", "choices": [{"index": 0, **choice}], "usage": usage}
    await send({"type": "http.response.start", "status": 200, "headers": [(b"content-type", b"application/json")]})
    await send({"type": "http.response.body", "body": json.dumps(reply).encode()})


if __name__ == "__main__":
    serve(provider)
