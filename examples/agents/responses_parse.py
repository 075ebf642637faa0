"""OpenAI's own parser: cutproof check examples/agents/responses_parse.py:run"""

from openai import OpenAI
from pydantic import BaseModel


class Invoice(BaseModel):
    vendor: str
    amount_cents: int
    items: list[str]
    payment_terms: str | None = None


def run(task):
    response = OpenAI().responses.parse(model="gpt-4o", input=task.prompt, text_format=Invoice, max_output_tokens=1024)
    return response.output_parsed
