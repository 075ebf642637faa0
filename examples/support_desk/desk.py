"""A support desk that refunds orders. Like most loops, it never asks how a reply ended."""

import json

import openai

LEDGER: list[tuple[str, int]] = []
REFUND = {
    "name": "refund",
    "description": "Pay money back for an order.",
    "parameters": {
        "type": "object",
        "properties": {"order_id": {"type": "string"}, "amount_cents": {"type": "integer"}},
        "required": ["order_id", "amount_cents"],
    },
}


def refund(order_id: str, amount_cents: int) -> str:
    LEDGER.append((order_id, amount_cents))
    return "Refunded."


def answer(client: openai.OpenAI, ticket: str) -> str:
    """Settle a ticket, and return the letter to the customer."""
    messages = [{"role": "user", "content": ticket}]
    while True:
        reply = client.chat.completions.create(
            model="gpt-5-mini", messages=messages, tools=[{"type": "function", "function": REFUND}]
        )
        message = reply.choices[0].message
        if not message.tool_calls:
            return message.content
        messages.append(message.model_dump(exclude_none=True))
        for call in message.tool_calls:
            result = refund(**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
