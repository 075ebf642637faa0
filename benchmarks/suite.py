"""What a run of the suite costs, and what cutproof costs when it is not running."""

import http.client
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir
from multiprocessing import get_context
from pathlib import Path

LANGCHAIN = Path(__file__).parents[1] / "examples" / "agents" / "langchain_agent.py"
CUTPROOF = str(Path(sys.executable).with_name("cutproof"))
IMPORT_ONLY = """
import gc, os, runpy, sys
gc.disable()
os.environ["OPENAI_API_KEY"] = "dummy"
runpy.run_path(sys.argv[1])
os._exit(0)
"""
WRITE = {"name": "write_file", "parameters": {"properties": {key: {"type": "string"} for key in ("path", "content")}}}


REFUND = {
    "properties": {"order_id": {"type": "string"}, "reason": {"type": "string"}, "amount_cents": {"type": "integer"}},
    "required": ["order_id", "reason"],
}
MANY_TOOLS = [
    {"name": f"refund_{number}", "description": "Refund an order.", "parameters": REFUND} for number in range(50)
]


def trivial_agent(task):
    return trivial_loop(task, [WRITE], {"write_file": task.tools[0]})


def trivial_agent_with_50_tools(task):
    def refund(order_id, reason, amount_cents=None): ...

    stubs = {}
    for tool in MANY_TOOLS:
        refund.__name__ = tool["name"]
        stubs[tool["name"]] = task.stub(refund)
    return trivial_loop(task, MANY_TOOLS, stubs)


def trivial_loop(task, tools, functions):
    connection = http.client.HTTPConnection(task.base_url.removeprefix("http://"))
    messages = [{"role": "user", "content": task.prompt}]
    request = {
        "model": "m",
        "messages": messages,
        "tools": [{"type": "function", "function": tool} for tool in tools],
        "max_tokens": 1024,
    }
    while True:
        connection.request("POST", "/v1/chat/completions", json.dumps(request).encode())
        choice = json.load(connection.getresponse())["choices"][0]
        if choice["finish_reason"] not in ("stop", "tool_calls"):
            raise RuntimeError("cut")
        messages.append(message := choice["message"])
        if not message.get("tool_calls"):
            return message["content"]
        for call in message["tool_calls"]:
            result = functions[call["function"]["name"]](**json.loads(call["function"]["arguments"]))
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})


def seconds(*command: str, runs: int = 1, into: str = os.devnull) -> float:
    """The median time that a command takes, with its output sent `into` a file."""

    def once() -> float:
        start = time.perf_counter()
        with open(into, "wb") as output:
            done = subprocess.run(command, stdout=output, stderr=subprocess.PIPE, text=True, check=False)
        assert done.returncode in (0, 1) and "Traceback" not in done.stderr, (command, done.stderr)
        return time.perf_counter() - start

    return statistics.median(once() for _ in range(runs))


def harness_ms_a_case() -> float:
    """Wall time, the trivial agent's own included. A reset waits 50 ms on purpose, so it is left out."""
    from cutproof.conformance.agents.scripted_agent import AgentCheck
    from cutproof.conformance.running.runner import Runner
    from cutproof.conformance.selection import select
    from cutproof.conformance.settings import Settings
    from cutproof.conformance.targets.naming import find_targets

    selection = select(Settings())
    with Runner(find_targets([f"{__file__}:trivial_agent"])[0], Settings()) as runner:
        agent, start = AgentCheck(runner, selection.control), time.perf_counter()
        cases = [agent.case(scenario) for scenario in selection.scenarios if scenario.id != "drop/reset"]
        return (time.perf_counter() - start) / sum(not case.skipped for case in cases) * 1e3


def in_a_new_process(measurement: Callable[[], float]) -> float:
    with get_context("spawn").Pool(1) as pool:
        return pool.apply(measurement)


def plugin_ms() -> float:
    """Its import, and its hooks over a run of 100 tests that do not use it, timed inside that run."""
    Path("test_other.py").write_text("import pytest\n@pytest.mark.parametrize('n', range(100))\ndef test_it(n): pass\n")
    script = """
import cProfile, pstats, time, pytest
start = time.perf_counter()
import cutproof.pytest_plugin
imported = time.perf_counter() - start
profile = cProfile.Profile()
profile.runcall(pytest.main, ["-q", "-p", "cutproof.pytest_plugin", "test_other.py"])
rows = pstats.Stats(profile).stats.items()
own = [row[3] for (file, _, _), row in rows if file.endswith("cutproof/pytest_plugin.py")]
print((imported + sum(own)) * 1e3)
"""
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    outputs = (subprocess.check_output([sys.executable, "-c", script], env=environment) for _ in range(3))
    return statistics.median(float(output.split()[-1]) for output in outputs)


def measure() -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        whole = seconds(CUTPROOF, "check", "--json", "whole.json", f"{LANGCHAIN}:run_streamed", runs=3)
        cases = json.loads(Path("whole.json").read_bytes())["cases"]
        return {
            "langchain_cases_played": sum(not case["skipped"] for case in cases),
            "langchain_s": whole,
            "langchain_import_s": seconds(sys.executable, "-c", IMPORT_ONLY, str(LANGCHAIN)),
            "harness_ms_a_case": statistics.median(in_a_new_process(harness_ms_a_case) for _ in range(3)),
            "unused_plugin_ms": plugin_ms(),
        }
