"""A small agent loop built on `decide`. It passes every rule, and is meant to be copied."""

import time
from collections.abc import Callable, Mapping
from typing import Any

import httpx2

from cutproof import guard
from cutproof.conformance.demo.tooling import chat_tools, http_client
from cutproof.conformance.targets.inside.task import Task
from cutproof.guard import Call, Decision, GaveUp, Policy, Reply, Step, Tool

DIALECT = "openai-chat"
MOST_REQUESTS = 40
_DEFAULT = Policy()


def run(task: Task, *, policy: Policy = _DEFAULT, max_tokens: int = 1024) -> str:
    """Do the task and return the answer. Raises `GaveUp` when the policy says to stop."""
    functions = {function.__name__: function for function in task.tools}
    tools = [Tool.from_function(function) for function in task.tools]
    request = {"model": "model", "tools": chat_tools(task.tools)}
    history = [{"role": "user", "content": task.prompt}]
    # Notices and unfinished text are sent while they matter, and never stored.
    outgoing = list(history)
    decision: Decision | None = None

    for _ in range(MOST_REQUESTS):
        limit = decision.limit if decision else max_tokens
        reply = _ask(task.base_url, {**request, "messages": outgoing, "max_tokens": limit})
        decision = guard.decide(reply, policy, limit=limit, previous=decision, tools=tools)
        guard.report(decision.event, policy.on_event)
        if decision.step in (Step.FAIL, Step.SHRINK):
            raise GaveUp(decision)

        results = [_run_tool(functions, call) for call in decision.run]
        turn = guard.turn_messages(DIALECT, reply, decision, results)
        if decision.run:
            history = history + turn

        if decision.step is Step.END_PARTIAL:
            return f"{guard.strip_reasoning(decision.text)}\n\n[{decision.explanation}]".lstrip()
        if decision.step is Step.PROCEED and not decision.run:
            return reply.refusal or guard.strip_reasoning(decision.text)
        retrying = decision.step is not Step.PROCEED
        outgoing = guard.with_notice(DIALECT, outgoing + turn, decision.notice) if retrying else history
        time.sleep(decision.delay)
    raise RuntimeError(f"The task was not finished after {MOST_REQUESTS} requests.")


def _ask(base_url: str, request: dict[str, Any]) -> Reply:
    request = {**request, "stream": True, "stream_options": {"include_usage": True}}
    body = bytearray()
    status = 200
    broken = False
    try:
        with http_client().stream("POST", f"{base_url}/v1/chat/completions", json=request) as response:
            status = response.status_code
            for chunk in response.iter_bytes():
                body += chunk
    except httpx2.RequestError:
        broken = True
    return guard.read_reply(DIALECT, bytes(body), streamed=True, status=status, broken=broken)


def _run_tool(functions: Mapping[str, Callable[..., Any]], call: Call) -> str:
    if call.name not in functions:
        return f"Error: there is no tool named {call.name}."
    try:
        return str(functions[call.name](**call.parse()))
    except Exception as error:
        return f"Error: {error}"
