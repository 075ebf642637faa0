"""An application for the suites that these tests write, and the replies of its model."""

import json
import os

import httpx
import yaml

URL = os.environ.get("SHOP_PROVIDER", "http://provider.test") + "/v1/chat/completions"
LETTER = "Your order has been refunded in full, and the money should reach your card within five working days."
TOOL = {"name": "refund", "parameters": {"type": "object", "properties": {"cents": {"type": "integer"}}}}


def reply_to(body):
    request = json.loads(body)
    message, stop = {"role": "assistant", "content": LETTER}, "stop"
    if request.get("tools") and request["messages"][-1]["role"] == "user":
        function = {"name": "refund", "arguments": '{"cents":12950}'}
        message = {"role": "assistant", "tool_calls": [{"id": "call_shop_1", "type": "function", "function": function}]}
        stop = "tool_calls"
    choice = {"index": 0, "message": message, "finish_reason": stop}
    usage = {"prompt_tokens": 9, "completion_tokens": 20}
    return {"id": "chatcmpl-shop", "object": "chat.completion", "model": "m", "choices": [choice], "usage": usage}


def mocked(request):
    return httpx.Response(200, json=reply_to(request.content))


def client(kind=httpx.Client):
    return kind(transport=httpx.MockTransport(mocked))


def refund(cents):
    with open("ledger", "a") as ledger:
        print(cents, file=ledger)
    return "Refunded."


def settle(http, ticket="Refund me.", tool=refund):
    messages = [{"role": "user", "content": ticket}]
    while True:
        body = {"model": "m", "messages": messages, "tools": [{"type": "function", "function": TOOL}]}
        message = http.post(URL, json=body).raise_for_status().json()["choices"][0]["message"]
        if not message.get("tool_calls"):
            return message["content"]
        messages.append(message)
        for call in message["tool_calls"]:
            result = tool(**json.loads(call["function"]["arguments"]))
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})


def asking(question="Write to me."):
    return {"model": "m", "messages": [{"role": "user", "content": question}]}


def write(http, question="Write to me."):
    return http.post(URL, json=asking(question)).json()["choices"][0]["message"]["content"]


async def write_async(http):
    return (await http.post(URL, json=asking())).json()["choices"][0]["message"]["content"]


def whole_choice(http):
    return http.post(URL, json=asking()).json()["choices"][0]


def write_carefully(http):
    choice = http.post(URL, json=asking()).json()["choices"][0]
    assert choice["finish_reason"] == "stop", "the reply was truncated"
    return choice["message"]["content"]


def write_twice(http):
    history = []
    while not history or history[-1]["finish_reason"] != "stop":
        body = asking() | {"max_tokens": 1000 * 2 ** len(history)}
        history.append(http.post(URL, json=body).json()["choices"][0])
    return history[-1]["message"]["content"], history


def write_knowing_one_stop(http):
    choice = http.post(URL, json=asking()).json()["choices"][0]
    return choice["message"]["content"], ("stop" if choice["finish_reason"] == "stop" else None)


class Clerk:
    """Keeps its library's replies to itself."""

    def write(self, http):
        choice = http.post(URL, json=asking()).json()["choices"][0]
        self.last_reply = yaml.ScalarNode("finish_reason", choice["finish_reason"])  # It stands for an SDK's object.
        return choice["message"]["content"]
