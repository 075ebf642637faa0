"""Instructor at its defaults: cutproof check examples/agents/instructor_extractor.py:run"""

import instructor
from openai import OpenAI
from pydantic import BaseModel


class Invoice(BaseModel):
    vendor: str
    amount_cents: int
    items: list[str]
    payment_terms: str | None = None


def _request(task):
    messages = [{"role": "user", "content": task.prompt}]
    return {"model": "gpt-4o", "response_model": Invoice, "messages": messages, "max_tokens": 1024}


def run(task):
    return instructor.from_openai(OpenAI()).create(**_request(task))


def run_partial(task):
    """cutproof reads a generator to its end, and judges the last object."""
    return instructor.from_openai(OpenAI()).create_partial(**_request(task))


def run_on_gemini(task):
    """The answer comes as text under a response schema, and not as a call."""
    from google.genai import Client

    client = instructor.from_genai(Client(), mode=instructor.Mode.GENAI_STRUCTURED_OUTPUTS)
    messages = [{"role": "user", "content": task.prompt}]
    config = {"max_tokens": 1024}
    return client.create(model="gemini-2.5-flash", response_model=Invoice, messages=messages, generation_config=config)
