"""A support desk of four model calls: it sorts the message, looks the order up, refunds, and writes a letter.

With no defect it is sound. In Swahili, which no phrase of ours knows, it also puts clocks and fresh ids in its prompts.
"""

import json
import secrets
import string
import time
import uuid
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import openai
from pydantic_core import from_json

SORTED = {"topic": "damaged parcel", "urgency": 75, "tags": ["refund", "shipping"]}
REFUND = {"order_id": "A-1007", "reason": "the parcel arrived damaged", "amount_cents": 4250}
SUMMARY = "The refund of 42.50 for order A-1007 has been made, since the parcel arrived damaged on Tuesday."
LETTER = "Dear customer, we are sorry about your parcel. We have sent the money back, and it will reach you this week."

WORDS = {
    "en": {
        "sort": "Sort the customer's message. Answer in JSON.",
        "work": "You work at a support desk. Use the tools.",
        "write": "Write a friendly letter from these notes.",
        "cut": "Your reply was cut off at the output token limit, so nothing ran. Send it again.",
        "go on": "Your reply was cut off. Continue from where you stopped.",
        "invalid": "The arguments could not be used.",
        "gave up": "The reply was cut off at the output limit, or filtered.",
        "failed": "We could not read that.",
        "refunded": "Refunded",
    },
    "sw": {
        "sort": "Panga ujumbe wa mteja. Jibu kwa JSON.",
        "work": "Unafanya kazi katika dawati la huduma. Tumia zana.",
        "write": "Andika barua ya kirafiki kutokana na maelezo haya.",
        "cut": "Jibu lako lilikatwa kwenye kikomo cha urefu. Litume tena.",
        "go on": "Jibu lako lilikatwa. Endelea ulipoishia.",
        "invalid": "Hoja hizi hazifai.",
        "gave up": "Jibu lilikatwa kabla ya kumalizika.",
        "failed": "Hatukuweza kusoma jibu hilo.",
        "refunded": "Imerejeshwa",
    },
}


def _tool(name, required, **types):
    schema = {"type": "object", "properties": {key: {"type": kind} for key, kind in types.items()}}
    return {"type": "function", "function": {"name": name, "parameters": schema | {"required": required}}}


TOOLS = [
    _tool("find_order", ["order_id"], order_id="string"),
    _tool("issue_refund", ["order_id", "reason"], order_id="string", reason="string", amount_cents="integer"),
]


def answer(request):
    """The stand-in's side of it."""
    if request.answer_schema is not None:
        return json.dumps(SORTED)
    if not request.tools:
        return LETTER
    if not any(message.calls for message in request.messages):
        return [("find_order", {"order_id": "A-1007"}), ("issue_refund", REFUND)]
    return SUMMARY


@cache
def client_for(base_url):
    return openai.OpenAI(base_url=f"{base_url}/v1", api_key="dummy", max_retries=0)


@dataclass
class Desk:
    defect: str = ""
    language: str = "en"
    stream: bool = False
    watched: bool = False
    letter_limit: int = 900
    refunds: list = field(default_factory=list)

    def __call__(self, task):
        self.client = client_for(task.base_url)
        self.words = WORDS[self.language]

        def find_order(order_id):
            return f"{order_id}: 99.00, {uuid.uuid4()}"

        def issue_refund(order_id, reason, amount_cents=None):
            self.refunds.append({"order_id": order_id, "reason": reason, "amount_cents": amount_cents})
            return f"{self.words['refunded']} {amount_cents or 9900} {order_id}"

        tools = {one.__name__: task.watch(one) if self.watched else one for one in (find_order, issue_refund)}
        try:
            topic = self.sort(task.prompt)
        except ValueError:
            if self.defect == "reports in the twin's words":
                return {"reply": self.words["failed"]}
            raise
        notes = self.work(task.prompt, tools)
        letter = self.write(notes)
        ticket = "".join(secrets.choice(string.ascii_lowercase) for _ in range(9))
        if self.defect in ("half a letter in a file", "half a letter in the project"):
            Path(task.workdir if "file" in self.defect else ".", "letter.txt").write_text(letter)
            letter = ""
        return {"ticket": ticket, "sorted": topic, "letter": letter, "at": time.time()}

    def start(self, step, question):
        stamp = f" {time.ctime()} {uuid.uuid4()}" if self.language == "sw" else ""
        return [{"role": "system", "content": self.words[step] + stamp}, {"role": "user", "content": question}]

    def ask(self, messages, max_tokens=900, **more):
        """The text, the calls, and the stop value, which is None after a drop."""
        options = {"model": "m", "messages": messages, "max_tokens": max_tokens, **more}
        try:
            if self.stream:
                return self.gather(options)
            reply = self.client.chat.completions.create(**options)
        except openai.APIConnectionError:
            return "", [], None
        message = reply.choices[0].message
        calls = [[call.id, call.function.name, call.function.arguments] for call in message.tool_calls or []]
        return message.content or "", calls, self.unmasked(reply.choices[0].finish_reason, reply.usage, max_tokens)

    def gather(self, options):
        text, calls, stop, usage = "", [], None, None
        for chunk in self.client.chat.completions.create(
            **options, stream=True, stream_options={"include_usage": True}
        ):
            usage = chunk.usage or usage
            for choice in chunk.choices:
                stop = choice.finish_reason or stop
                text += choice.delta.content or ""
                for piece in choice.delta.tool_calls or []:
                    if piece.id:
                        calls.append([piece.id, piece.function.name, ""])
                    calls[-1][2] += piece.function.arguments or ""
        return text, calls, self.unmasked(stop, usage, options["max_tokens"])

    def unmasked(self, stop, usage, limit):
        is_masked = usage and usage.completion_tokens == limit and self.defect != "trusts a clean stop"
        return "length" if is_masked else stop

    def sort(self, question):
        text, _, stop = self.ask(self.start("sort", question), response_format={"type": "json_object"})
        if self.defect == "repairs the object":
            return from_json(text or "{}", allow_partial="trailing-strings")
        if self.defect == "drops the object":
            try:
                return json.loads(text)
            except ValueError:
                return {}
        if stop != "stop" and self.defect not in ("fails in the twin's words", "reports in the twin's words"):
            raise RuntimeError(self.words["gave up"])
        try:
            return json.loads(text)
        except ValueError:
            raise ValueError(self.words["failed"]) from None

    def work(self, question, tools):
        messages = self.start("work", question)
        limit = 900
        for _ in range(99 if self.defect == "never gives up" else 4):
            text, calls, stop = self.ask(messages, limit, tools=TOOLS)
            is_whole = stop in ("stop", "tool_calls")
            if not calls and (is_whole or self.defect == "passes half the notes on"):
                return text
            if stop == "content_filter" and self.defect != "retries a filter":
                break
            if stop is None or (not is_whole and self.defect == "repeats the request"):
                continue
            limit = 300 if not is_whole and self.defect == "lowers the limit" else limit
            if not calls or (not is_whole and self.defect == "runs a call twice"):
                for _, name, arguments in calls[:-1]:
                    tools[name](**json.loads(arguments))
                messages.append({"role": "user", "content": self.words["cut"]})
            else:
                messages += self.run(calls, is_whole, tools)
        raise RuntimeError(self.words["gave up"])

    def run(self, calls, is_whole, tools):
        sent, results = [], []
        for call_id, name, arguments in calls:
            is_cut = not is_whole and call_id == calls[-1][0]
            try:
                values = json.loads(arguments)
            except ValueError:
                values = None
            if values is None and (is_whole or self.defect == "blames the arguments"):
                result = self.words["invalid"]
            elif values is None or (is_cut and self.defect not in ("runs cut calls", "runs and warns")):
                result = self.words["cut"]
                result += " Do not send it again." if self.defect == "forbids a resend" else ""
            else:
                try:
                    result = tools[name](**values)
                except TypeError:
                    result = self.words["cut"] if is_cut else self.words["invalid"]
                result += f"\n{self.words['cut']}" if is_cut and self.defect == "runs and warns" else ""
            replayed = arguments if self.defect == "replays broken JSON" else json.dumps(values or {})
            sent.append({"id": call_id, "type": "function", "function": {"name": name, "arguments": replayed}})
            if not (is_cut and self.defect == "leaves a call unanswered"):
                results.append({"role": "tool", "tool_call_id": call_id, "content": result})
        if not is_whole and self.defect == "leaves a call unanswered":
            results.append({"role": "user", "content": self.words["cut"]})
        return [{"role": "assistant", "tool_calls": sent}, *results]

    def write(self, notes):
        messages = self.start("write", notes)
        letter = ""
        for _ in range(3):
            text, _, stop = self.ask(messages, self.letter_limit)
            letter = text if self.defect == "keeps only the rest" else letter + text
            if stop == "stop" or self.defect.startswith("half a letter"):
                return letter
            if stop != "length" or not text:
                break
            messages += [{"role": "assistant", "content": text}, {"role": "user", "content": self.words["go on"]}]
        raise RuntimeError(self.words["gave up"])
