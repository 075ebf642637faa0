"""A small agent with a writer of its own, on the standard library. It is a command, and a function target."""

import json
import os
import sys
from urllib.request import Request, urlopen

TEXT = {"type": "string"}
SAVE = {"name": "save", "parameters": {"type": "object", "properties": {"filePath": TEXT, "text": TEXT}}}


def save(filePath, text):
    with open(filePath, "w", encoding="utf-8") as file:
        file.write(text)


def post(url, body):
    with urlopen(Request(url, json.dumps(body).encode(), {"content-type": "application/json"})) as response:
        return json.load(response)


def ask(messages, tools=(SAVE,)):
    body = {"model": "m", "messages": messages, "max_tokens": 1024}
    body |= {"tools": [{"type": "function", "function": tool} for tool in tools]} if tools else {}
    return post(f"{os.environ['OPENAI_BASE_URL']}/chat/completions", body)["choices"][0]


def loop(prompt, careful=True, act=save, tools=(SAVE,), ends=None):
    messages = [{"role": "user", "content": prompt}]
    for _ in range(8):
        choice = ask(messages, tools)
        if careful and choice["finish_reason"] not in ("stop", "tool_calls"):
            raise RuntimeError("the reply did not finish")
        messages.append(message := choice["message"])
        if not message.get("tool_calls") and not ends:
            return message["content"]
        for call in message.get("tool_calls") or []:
            arguments = json.loads(call["function"]["arguments"])
            if call["function"]["name"] == ends:
                return next(iter(arguments.values()))
            result = act(**arguments)
            messages.append(
                {"role": "tool", "tool_call_id": call["id"], "content": result if isinstance(result, str) else "Saved."}
            )
    raise RuntimeError("too many turns")


def careful(task):
    return loop(task.prompt)


def careless(task):
    return loop(task.prompt, careful=False)


if __name__ == "__main__":
    print(loop(sys.argv[1], careful="careless" not in sys.argv))
