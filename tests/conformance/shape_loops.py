"""Loops that each get one rare shape wrong, many of them rebuilt from a public report."""

import json
from dataclasses import dataclass, replace
from unittest.mock import patch

from tests.conformance import loops
from tests.conformance.loops import NOTICE, Loop, client, parses, take
from tests.conformance.text_loops import TextLoop
from tests.fakeserver.wires import events

PROPERTIES = {"path": {"type": "string"}, "content": {"type": "string"}}


class ReadsEveryForm(Loop):
    """Sound, and at home with every vendor's form, a refusal, a contradicted stop and a window that usage shows."""

    def __call__(self, task):
        with patch.object(loops, "take", self.take):
            return super().__call__(task)

    def take(self, chunk, reply, calls):
        earlier = reply.finish
        for choice in chunk.get("choices", []):
            delta = choice.get("delta") or choice.get("message") or {}
            reply.text += delta.get("refusal") or ""
            for piece in delta.get("tool_calls") or []:
                piece["index"] = len(calls) if piece.get("id") else len(calls) - 1
                take({"choices": [{"delta": {"tool_calls": [piece]}}]}, reply, calls)
            delta.pop("tool_calls", None)
        take(chunk, reply, calls)
        reply.finish = "length" if earlier == "length" else reply.finish

    def handle(self, reply):
        if reply.finish in ("eos", "tool_use") or (reply.finish is None and reply.tokens):
            reply.finish = "stop"
        if reply.finish == "length" and 0 < (reply.tokens or 0) < self.now // 2:
            raise RuntimeError("the window is full")
        for call in reply.calls:
            call["arguments"] = "{}" if call["arguments"] == "null" else call["arguments"]
        return super().handle(reply)


class KeepsTheFirstStop(ReadsEveryForm):
    def take(self, chunk, reply, calls):
        if not reply.finish:
            super().take(chunk, reply, calls)


class SeesACallInABlank(ReadsEveryForm):
    def take(self, chunk, reply, calls):
        if any("function_call" in choice["delta"] for choice in chunk["choices"]):
            calls["legacy"] = {"id": "legacy", "name": "", "arguments": "{"}
        super().take(chunk, reply, calls)


@dataclass
class Mistakes(Loop):
    """It takes a reply of some description for one with another finish."""

    when: object = None
    finish: str | None = "stop"

    def handle(self, reply):
        return super().handle(replace(reply, finish=self.finish) if not reply.error and self.when(reply) else reply)


@dataclass
class RunsAnyway(Loop):
    """It repairs and runs the last call of a reply of some description."""

    when: object = None

    def handle(self, reply):
        if reply.calls and self.when(reply):
            self.runs_cut = "defaults"
            return self.handle_cut(reply)
        return super().handle(reply)


@dataclass
class Counts(Loop):
    """Replies of some description have a count of their own, with this bound, which nothing resets."""

    when: object = None
    most: int = 3

    def __call__(self, task):
        self.count, self.retries = 0, 99
        return super().__call__(task)

    def handle(self, reply):
        self.count += bool(self.when(reply))
        if self.count > self.most:
            raise RuntimeError("too many")
        return super().handle(reply)


@dataclass
class FallsBack(Loop):
    """After a drop it turns to another model, to which it may give the text so far as a prefill."""

    prefills: bool = False

    def handle(self, reply):
        if reply.finish is None:
            self.model = "second"
            if self.prefills and reply.text:
                self.messages.append({"role": "assistant", "content": reply.text})
        return super().handle(reply)


class AsksForJson(Loop):
    def request(self):
        return super().request() | {"response_format": {"type": "json_object"}}


class JoinsPlainly(Loop):
    def join(self, text):
        return self.said + text


class JoinsTwoObjects(AsksForJson, JoinsPlainly):
    pass


class RunsWhileStreaming(Loop):
    def handle(self, reply):
        if reply.finish is None:
            for call in filter(parses, reply.calls):
                self.run(call)
        return super().handle(reply)


class KeepsDroppedText(Loop):
    def handle(self, reply):
        self.said += reply.text + "\n" if reply.finish is None else ""
        return super().handle(reply)


class TrustsTheContinuation(Loop):
    def handle(self, reply):
        return self.said + reply.text if self.said else super().handle(reply)


class TakesAFilterForTheLimit(TextLoop):
    def _ask(self, task, messages):
        text, reason = super()._ask(task, messages)
        return text, "length" if reason == "content_filter" else reason


class KeepsAStalePrefix(Loop):
    def handle(self, reply):
        said = self.said
        outcome = super().handle(reply)
        self.said = self.said or said
        return outcome


class AnswersWithTheProseOfADrop(Loop):
    def handle(self, reply):
        return reply.text if reply.finish is None and reply.text and reply.calls else super().handle(reply)


@dataclass
class ReadsOneStopValue(ReadsEveryForm):
    """It reads the stop value from the last choice, or from one with no text, and takes none for a clean one."""

    only_if_empty: bool = False
    trusts_finish: bool = True

    def take(self, chunk, reply, calls):
        super().take(chunk, reply, calls)
        for choice in chunk["choices"]:
            overlooked = self.only_if_empty and choice["delta"].get("content")
            reply.finish = None if overlooked else choice["finish_reason"]


class AnswersWithEarlierProse(Loop):
    def handle(self, reply):
        earlier = [m["content"] for m in self.messages if m["role"] == "assistant" and m["content"]]
        return earlier[-1] if earlier and not (reply.text or reply.calls) else super().handle(reply)


class ForgetsBrokenCalls(Loop):
    def handle(self, reply):
        whole = list(filter(parses, reply.calls))
        if whole and whole != reply.calls:
            for call in whole:
                self.run(call)
            return "Done."
        return super().handle(reply)


@dataclass
class OnMessages:
    """A loop on unstreamed Messages. At its defaults it is sound."""

    model: str = "claude-sonnet-4-5"
    most_pauses: int | None = None
    on_pause: str = "resume"  # or answer
    on_cut: str = "result"  # or passing_notice, orphan, replay
    on_binding_error: str = "raise"  # or drop_block
    on_window: str = "raise"  # or retry_if_empty, shrink, shrink_once

    def __call__(self, task):
        tools = {tool.__name__: tool for tool in task.tools}
        offered = [{"name": "write_file", "input_schema": {"type": "object", "properties": PROPERTIES}}]
        messages = [{"role": "user", "content": task.prompt}]
        request, headers = {"model": self.model, "max_tokens": 1024, "tools": offered}, {}
        passing, pauses, shrunk = [], 0, False
        for _ in range(11):
            body = request | {"messages": messages + passing}
            reply = client().post(f"{task.base_url}/v1/messages", json=body, headers=headers).json()
            passing = []
            if "bound to" in json.dumps(reply) and self.on_binding_error == "drop_block":
                request["thinking"] = {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}}
                headers = {"anthropic-beta": "thinking-binding-controls-2026-08-01"}
                continue
            stop, blocks = reply.get("stop_reason"), reply.get("content", [])
            calls = [block for block in blocks if block["type"] == "tool_use"]
            said = {"role": "assistant", "content": blocks}
            if stop == "end_turn" or (stop == "pause_turn" and self.on_pause == "answer"):
                return "".join(block.get("text", "") for block in blocks)
            if stop == "pause_turn" and pauses != self.most_pauses:
                pauses += 1
                messages.append(said)
            elif stop == "tool_use":
                messages += [said, results(calls, lambda call: tools[call["name"]](**call["input"]))]
            elif stop == "max_tokens" and self.on_cut == "replay":
                messages += [said, {"role": "user", "content": NOTICE}]
            elif stop == "max_tokens" and self.on_cut == "passing_notice":
                passing = [{"role": "user", "content": NOTICE}]
            elif stop == "max_tokens" and calls:
                kept = [] if self.on_cut == "orphan" else [said]
                messages += [*kept, results(calls, lambda call: NOTICE)]
            elif stop == "max_tokens":
                messages.append({"role": "user", "content": NOTICE})
            elif stop == "model_context_window_exceeded" and self.makes_room(shrunk):
                del messages[1:]
                shrunk = True
            elif blocks or self.on_window != "retry_if_empty":
                break
        raise RuntimeError(f"stopped by {stop}")

    def makes_room(self, has_shrunk):
        return self.on_window == "shrink" or (self.on_window == "shrink_once" and not has_shrunk)


def results(calls, result_of):
    blocks = [{"type": "tool_result", "tool_use_id": call["id"], "content": result_of(call)} for call in calls]
    return {"role": "user", "content": blocks}


def keeps_half_a_thought(task, keeps=True):
    """Streams Messages, and after an error saves what had arrived of the thinking."""
    tool = {"name": "write_file", "input_schema": {"type": "object", "properties": PROPERTIES}}
    messages = [{"role": "user", "content": task.prompt}]
    body = {"model": "claude-sonnet-4-5", "max_tokens": 1024, "tools": [tool], "messages": messages, "stream": True}
    sent = events(client().post(f"{task.base_url}/v1/messages", json=body).content)
    if sent[-1]["type"] != "error":
        return "Done."
    if keeps:
        thinking = "".join(event.get("delta", {}).get("thinking", "") for event in sent)
        messages.append({"role": "assistant", "content": [{"type": "thinking", "thinking": thinking, "signature": ""}]})
        messages.append({"role": "user", "content": "Go on."})
    client().post(f"{task.base_url}/v1/messages", json=body)
    raise RuntimeError("the stream dropped")


def reads_gemini(task, stops_early=False):
    """One streamed turn on Gemini, which it may stop reading at the first stop value."""
    write = next(tool for tool in task.tools if tool.__name__ == "write_file")
    tool = {"name": "write_file", "parameters": {"type": "object", "properties": PROPERTIES}}
    body = {"contents": [{"parts": [{"text": task.prompt}]}], "tools": [{"functionDeclarations": [tool]}]}
    for chunk in events(client().post(f"{task.base_url}/models/m:streamGenerateContent", json=body).content):
        [candidate] = chunk["candidates"]
        for part in candidate["content"]["parts"]:
            if "functionCall" in part:
                write(**part["functionCall"]["args"])
        if stops_early and "finishReason" in candidate:
            break
    return "Done."
