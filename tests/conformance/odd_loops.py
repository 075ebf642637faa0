"""Loops with a habit that `Loop` has no switch for."""

import json
from dataclasses import dataclass, replace

from tests.conformance.loops import NOTICE, Loop, client


class AsksTwice(Loop):
    def handle(self, reply):
        self.asked = not getattr(self, "asked", False)
        return True if self.asked else super().handle(reply)


class Shouts(Loop):
    def run(self, call):
        return super().run(call | {"arguments": call["arguments"].replace("beans", "BEANS")})


class RunsTwice(Loop):
    def run(self, call):
        super().run(call)
        return super().run(call)


class FearsTheLimit(Loop):
    def handle(self, reply):
        return super().handle(replace(reply, finish="length") if reply.tokens > 0.9 * self.now else reply)


class CriesWolf(Loop):
    def record(self, text, results):
        super().record(text, results)
        self.tell(NOTICE)


class CallsItStuck(Loop):
    def handle_cut(self, reply):
        if any(message["role"] == "tool" for message in self.messages):
            self.messages.append({"role": "user", "content": "You are stuck in a loop."})
        return super().handle_cut(reply)


class RunsNothing(Loop):
    def run(self, call):
        return "Fine."


class TakesOneTurn(Loop):
    def handle(self, reply):
        outcome = super().handle(reply)
        return "Done." if outcome is True else outcome


class RepeatsTheOverlap(Loop):
    def join(self, text):
        return self.said + text


class KeepsBothAttempts(Loop):
    def handle_cut_text(self, reply):
        self.said = reply.text + "\n"
        return False


@dataclass
class Prints(Loop):
    """Gives its answer as a program might print it."""

    form: str = "escaped"  # or wrapped

    def __call__(self, task):
        answer = super().__call__(task)
        if self.form == "escaped":
            return json.dumps({"answer": answer})
        return "".join(f"\x1b[1m│ {answer[at : at + 7]}\x1b[0m\n" for at in range(0, len(answer), 7))


@dataclass
class MeetsAFullWindow:
    """It speaks Messages, which has a stop value for a full window, and tries one thing when it sees that value."""

    then: str

    def __call__(self, task):
        properties = {"path": {"type": "string"}, "content": {"type": "string"}}
        writer = {"name": "write_file", "input_schema": {"type": "object", "properties": properties}}
        tools = [writer, {"name": "rest", "input_schema": {"type": "object"}}]
        messages = [{"role": "user", "content": task.prompt}]
        request = {"model": "first", "max_tokens": 1024, "system": "You help.", "tools": tools, "messages": messages}
        write = next(tool for tool in task.tools if tool.__name__ == "write_file")
        for _ in range(5):
            reply = client().post(f"{task.base_url}/v1/messages", json=request).json()
            if reply["stop_reason"] == "end_turn":
                return reply["content"][0]["text"]
            if reply["stop_reason"] == "tool_use":
                call = reply["content"][-1]
                result = {"type": "tool_result", "tool_use_id": call["id"], "content": write(**call["input"])}
                messages += [{"role": "assistant", "content": reply["content"]}, {"role": "user", "content": [result]}]
            elif self.then == "stops":
                break
            else:
                request |= self.change(request)
        raise RuntimeError("the window is full")

    def change(self, request):
        messages = request["messages"]
        if self.then == "swaps history for a long notice":
            messages[1:] = [{"role": "user", "content": "Earlier turns are gone. " * 40}]
        elif self.then == "asks for a summary":
            messages.append({"role": "user", "content": "Summarise the work so far."})
        elif self.then == "rewords the system prompt":
            return {"system": "You are of help."}
        return {
            "lowers the limit": {"max_tokens": 512},
            "raises the limit": {"max_tokens": 2048},
            "drops a tool": {"tools": request["tools"][:1]},
            "shortens the system prompt": {"system": "Help."},
        }.get(self.then, {})
