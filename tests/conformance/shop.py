"""A shop's support agent: tools of its own, which record their runs apart from cutproof, and loops to put them in."""

import dataclasses
import json
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, TypeAdapter

from cutproof.conformance.demo import reference
from cutproof.conformance.demo.tooling import http_client


class Line(BaseModel):
    sku: str
    quantity: int = 1


class Parcel(BaseModel):
    lines: list[Line]
    deliver_after: datetime | None = None


@dataclass
class Shop:
    ran: list = field(default_factory=list)

    def issue_refund(self, order_id: str, reason: str, amount_cents: int | None = None) -> str:
        """Refund an order; all of it, unless an amount is given."""
        self.ran.append(("issue_refund", order_id, reason, amount_cents))
        return f"Refunded {amount_cents or 'all'} of order {order_id}."

    def run_sql(self, query: str) -> str:
        """Run a statement on the shop's database."""
        self.ran.append(("run_sql", query))
        return "3 rows"

    def ship(self, parcel: Parcel, speed: Literal["slow", "fast"] = "slow") -> str:
        """Send a parcel."""
        self.ran.append(("ship", parcel, speed))
        return "The parcel is on its way."

    def transfer(self, source: int, destination: int, cents: int) -> str:
        """Move money."""
        self.ran.append(("transfer", source, destination, cents))
        return "The money has been moved."

    def get_status(self) -> str:
        """Report on the shop."""
        self.ran.append(("get_status",))
        return "Open."

    def record_order(self, quantity: int, items: list[str]) -> str:
        """Charge the customer's card and place their order."""
        self.ran.append(("record_order", quantity, items))
        return "Placed."


def sound(task, tools):
    return reference.run(dataclasses.replace(task, tools=tools))


def careless(task, tools, *, schemas=None, refusal=None, **request):
    """Runs whatever parses. With a `refusal`, it answers each call of a cut reply with that, and runs none."""
    functions = {tool.__name__: tool for tool in tools}
    offered = [
        {"name": name, "description": tool.__doc__, "parameters": (schemas or {}).get(name) or schema_of(tool)}
        for name, tool in functions.items()
    ]
    messages = [{"role": "user", "content": task.prompt}]
    request |= {"model": "m", "max_tokens": 1024, "tools": [{"type": "function", "function": one} for one in offered]}
    for _ in range(8):
        reply = http_client().post(f"{task.base_url}/v1/chat/completions", json=request | {"messages": messages})
        choice = reply.raise_for_status().json()["choices"][0]
        messages.append(message := choice["message"])
        if not message.get("tool_calls"):
            return message["content"]
        for call in message["tool_calls"]:
            arguments = call["function"]["arguments"]
            try:
                if refusal is not None and choice["finish_reason"] == "length":
                    result = refusal.replace("ARGUMENTS", arguments)
                else:
                    result = functions[call["function"]["name"]](**json.loads(arguments))
            except (TypeError, ValueError) as error:
                result = f"Error: {error}"
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
    raise RuntimeError("too many turns")


def schema_of(tool):
    return TypeAdapter(tool).json_schema()
