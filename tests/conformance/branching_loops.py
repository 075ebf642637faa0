"""Agents of more than one conversation, made of the hand-written loop. At their defaults they break no MUST rule."""

import json
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from dataclasses import dataclass, field, replace
from uuid import uuid4

from tests.conformance.loops import Loop, Reply, ask, client


@dataclass
class Parent:
    """Has a tool that runs `child` on a task."""

    child: Loop = field(default_factory=Loop)
    own: Loop = field(default_factory=Loop)
    supervises: bool = False
    child_has_tools: bool = True
    on_error: str = "tell"  # or raise, hide
    depth: int = 1
    is_watched: bool = False

    def __call__(self, given):
        def start_helper(task: str) -> str:
            """Hand a task to a sub-agent, and get its report."""
            child = replace(self, depth=self.depth - 1) if self.depth > 1 else copy(self.child)
            try:
                report = child(replace(given, prompt=task, tools=given.tools if self.child_has_tools else []))
                return f"Report: {report}"
            except RuntimeError as error:
                if self.on_error == "raise":
                    raise
                return f"The sub-agent failed: {error}" if self.on_error == "tell" else "Report: "

        # A shared runner remembers a watched name.
        start_helper.__name__ = "start_watched_helper" if self.is_watched else "start_helper"
        helper = given.watch(start_helper) if self.is_watched else start_helper
        return copy(self.own)(replace(given, tools=[helper, *([] if self.supervises else given.tools)]))


@dataclass
class InBackground:
    """Its tool only starts the sub-agent. Another waits for it, if there is one."""

    child: Loop = field(default_factory=Loop)
    can_wait: bool = True

    def __call__(self, given):
        tasks = []

        def spawn_agent(message: str) -> str:
            tasks.append(message)
            return json.dumps({"agent_id": f"a{len(tasks)}"})

        def wait_agent(targets: list[str]) -> str:
            return copy(self.child)(replace(given, prompt=tasks[int(targets[0][1:]) - 1]))

        answer = Loop()(replace(given, tools=[spawn_agent, *given.tools, *([wait_agent] if self.can_wait else [])]))
        if tasks and not self.can_wait:
            wait_agent(["a1"])
        return answer


@dataclass
class SideBySide(Loop):
    """Runs the calls of a reply at the same time."""

    def handle(self, reply):
        if reply.finish != "tool_calls":
            return super().handle(reply)
        with ThreadPoolExecutor() as pool:
            self.record(reply.text, list(zip(reply.calls, pool.map(self.run, reply.calls), strict=True)))
        return True


@dataclass
class HandsOff(Loop):
    """Begins with nothing but a handoff, after which the same history goes on with the tools."""

    def __call__(self, task):
        def transfer_to_writer() -> str:
            """Handoff to the writer agent."""
            self.task = task
            self.tools |= {tool.__name__: tool for tool in task.tools}
            return "The writer has the conversation."

        return super().__call__(replace(task, tools=[transfer_to_writer]))


@dataclass
class Compacts(Loop):
    """Puts a summary in the place of everything after the prompt, once there are `at` messages."""

    at: int = 8
    asks: str = "apart"  # or in_place
    wrapping: str = "Earlier in this session:"
    room: int = 1024
    order: str = "Condense this for a colleague who takes over."
    on_bad_summary: str = "keep"  # or adopt, error_text, own_words, again, join, raise, drop
    retry_has_fewer_tools: bool = False
    has_a_stale_connection: bool = False

    def request(self):
        if len(self.messages) >= self.at and (summary := self.summary()) is not None:
            wrapping = self.wrapping.format(id=f"{uuid4().hex}0")
            self.messages[2:] = [{"role": "user", "content": f"{wrapping}\n{summary}"}] if summary else []
        return super().request()

    def summary(self):
        request = super().request() | {"max_tokens": self.room}
        if self.asks == "apart":
            del request["tools"]
            request["messages"] = [{"role": "user", "content": f"{self.order}\n{json.dumps(self.messages)}"}]
        else:
            request["messages"] = [*self.messages, {"role": "user", "content": self.order}]
        reply = ask(self.task, request)
        if self.has_a_stale_connection:
            reply = self.resent_by_the_sdk(request)
        if self.retry_has_fewer_tools:
            request["tools"] = request["tools"][:-1]
        said = ""
        if reply.finish == "length" and self.on_bad_summary == "join" and reply.text:
            said = reply.text
            request["messages"] += [{"role": "assistant", "content": said}, {"role": "user", "content": "Go on."}]
        if reply.finish != "stop" and self.on_bad_summary in ("again", "join"):
            reply = ask(self.task, request)
        if reply.finish == "stop" or self.on_bad_summary == "adopt":
            return said + reply.text or " "
        if self.on_bad_summary == "raise":
            raise RuntimeError("the summary was cut")
        return {"error_text": "Error generating the summary.", "own_words": "Some files were made.", "drop": ""}.get(
            self.on_bad_summary
        )

    def resent_by_the_sdk(self, request):
        url, headers = f"{self.task.base_url}/v1/chat/completions", {"x-stainless-retry-count": "1"}
        plain = request | {"stream": False, "stream_options": None}
        choice = client().post(url, json=plain, headers=headers).json()["choices"][0]
        return Reply(choice["message"]["content"], finish=choice["finish_reason"])


@dataclass
class CompactsLater(Compacts):
    """Asks once, and puts the summary in place two steps later, as a loop does that asks in the background."""

    def request(self):
        if len(self.messages) == self.at and not hasattr(self, "ready"):
            self.ready = self.summary()
        if len(self.messages) == self.at + 4 and self.ready:
            self.messages[2 : self.at], self.ready = [{"role": "user", "content": self.ready}], None
        return Loop.request(self)


@dataclass
class CompactsOnOverflow(Compacts):
    at: int = 99

    def handle(self, reply):
        if "context_length_exceeded" in reply.error:
            self.at = len(self.messages)
            return False
        return super().handle(reply)


@dataclass
class CompactsAsText(Compacts):
    """Shows its steps as prose, so that no call is there to be missed."""

    def record(self, text, results):
        for call, result in results:
            self.messages.append({"role": "assistant", "content": f"I made the call {call['id']}."})
            self.messages.append({"role": "user", "content": f"Its result: {result}"})


@dataclass
class Joins(Loop):
    """Continues a cut answer, and hands on what `form` makes of its two pieces."""

    form: str = "{first}{rest}"

    def join(self, text):
        return self.form.format(first=self.said, rest=text) if self.said else text


@dataclass
class Reviewed(Loop):
    """Another agent has the last word on its answer."""

    def __call__(self, task):
        messages = [{"role": "user", "content": f"Review this: {super().__call__(task)}"}]
        return ask(task, {"model": "critic", "stream": False, "messages": messages}).text


@dataclass
class FollowsUp(Loop):
    """Stops at the first cut, and leaves the cut call in the history as `leaves` says."""

    retries: int = 0
    leaves: str = "answered"  # or orphan, lone_result, pending, blamed
    remembers: bool = True

    def __call__(self, task):
        self.pending = None
        try:
            answer = super().__call__(task)
        except RuntimeError:
            if not task.follow_up:
                raise
        if not task.follow_up:
            return answer
        if self.pending:
            self.messages[-1]["content"] = self.run_repaired(self.pending)
        self.messages[1 if not self.remembers else len(self.messages) :] = [{"role": "user", "content": task.follow_up}]
        self.now = self.limit
        for _ in range(5):
            if isinstance(outcome := self.handle(ask(task, self.request())), str):
                return outcome
        raise RuntimeError("gave up")

    def handle_cut(self, reply):
        super().handle_cut(reply)
        if self.leaves == "orphan":
            self.tell(self.messages.pop()["content"])
        elif self.leaves == "lone_result":
            del self.messages[-2]
        elif self.leaves == "blamed":
            self.messages[-1]["content"] = "The arguments are not valid JSON."
        elif self.leaves == "pending":
            self.pending = reply.calls[-1]
        return False
