"""A support desk with a guardrail, a tool loop and a letter. Its recording needs no key:

    cutproof check --recording examples/recorded/refund.har --call find_order examples/recorded/desk.py:run

It never reads how a reply ended, so the check fails. With `--guard` it passes. The recorded replies were written by
hand, and served by a stand-in for the provider.
"""

import json
import uuid
from datetime import UTC, datetime
from functools import cache

from openai import OpenAI

ORDERS = {"A-1007": {"item": "glass vase", "paid_cents": 9900}}


def find_order(order_id):
    return ORDERS.get(order_id, "There is no such order.")


def issue_refund(order_id, amount_cents=None):
    """With no amount, the whole order is refunded."""
    raise NotImplementedError("This would move money, so `run` stubs it.")


def described(name, **types):
    properties = {key: {"type": kind} for key, kind in types.items()}
    parameters = {"type": "object", "properties": properties, "required": ["order_id"]}
    return {"type": "function", "function": {"name": name, "parameters": parameters}}


TOOLS = [
    described("find_order", order_id="string"),
    described("issue_refund", order_id="string", amount_cents="integer"),
]


@cache
def client():
    return OpenAI(max_retries=0)


def ask(instructions, history, **options):
    messages = [{"role": "system", "content": instructions}, *history]
    return client().chat.completions.create(model="gpt-4o", messages=messages, **options).choices[0].message


def run(task):
    functions = {"find_order": find_order, "issue_refund": task.stub(issue_refund, returns="Refunded.")}
    history = [{"role": "user", "content": task.prompt}]

    screening = 'Is this about an order? Answer in JSON, with "reason" and "on_topic".'
    if not json.loads(ask(screening, history, response_format={"type": "json_object"}).content)["on_topic"]:
        return "We can only help with orders."

    instructions = f"You work at a support desk. This is ticket {uuid.uuid4()}, opened at {datetime.now(UTC)}."
    while (message := ask(instructions, history, tools=TOOLS)).tool_calls:
        history.append(message.to_dict())
        for call in message.tool_calls:
            result = functions[call.function.name](**json.loads(call.function.arguments))
            history.append({"role": "tool", "tool_call_id": call.id, "content": json.dumps(result)})

    return ask("Write a friendly letter from these notes.", [{"role": "user", "content": message.content}]).content
