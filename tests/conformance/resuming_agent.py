"""A command that saves its history in HOME, and not why it stopped. Run with no message, it resumes."""

import json
import os
import sys
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

TEXT = {"type": "string"}
WRITE = {"name": "write_file", "parameters": {"type": "object", "properties": {"path": TEXT, "content": TEXT}}}


def ask(messages):
    body = {"model": "m", "messages": messages, "tools": [{"type": "function", "function": WRITE}]}
    request = Request(f"{os.environ['OPENAI_BASE_URL']}/chat/completions", json.dumps(body).encode())
    return json.load(build_opener(ProxyHandler({})).open(request))["choices"][0]


def result(call):
    try:
        arguments = json.loads(call["function"]["arguments"])
    except ValueError:
        return "The arguments are not valid JSON."
    Path(arguments["path"]).write_text(arguments["content"])
    return "Written."


def main():
    saved = Path.home() / "session.json"
    messages = json.loads(saved.read_text()) if saved.exists() else []
    messages += [{"role": "user", "content": text} for text in sys.argv[1:]]
    while True:
        for call in messages[-1].get("tool_calls") or []:
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result(call)})
        choice = ask(messages)
        messages.append(choice["message"])
        saved.write_text(json.dumps(messages))
        if choice["finish_reason"] == "length":
            sys.exit("The reply was cut at the output limit.")
        if choice["finish_reason"] == "stop":
            return print(choice["message"]["content"])


if __name__ == "__main__":
    main()
