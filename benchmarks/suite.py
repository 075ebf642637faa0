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
# The same agent as a command, which is one process a case.
AS_A_COMMAND = """
import os, runpy, sys
from cutproof.conformance.targets.inside.task import call_agent
job = {name: os.environ[f"CUTPROOF_{name.upper()}"] for name in ("prompt", "base_url", "workdir", "effect_url")}
print(call_agent(runpy.run_path(sys.argv[1])["run_streamed"], job))
"""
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


def seconds(*command: str, runs: int = 1) -> float:
    def once() -> float:
        start = time.perf_counter()
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert done.returncode in (0, 1), done.stderr
        return time.perf_counter() - start

    return statistics.median(once() for _ in range(runs))


def seconds_of_played_cases(report: str) -> list[float]:
    return [case["seconds"] for case in json.loads(Path(report).read_bytes())["cases"] if not case["skipped"]]


def seconds_as_a_command(played: int) -> float:
    """An estimate from every sixteenth scenario, on all cores: the median case, times the cases, over the cores.

    It errs low, since it leaves out the few long cases and the runs that verdicts are compared with.
    """
    cores = min(len(os.sched_getaffinity(0)), 8)
    flags = ("--shard", "2/16", "--jobs", str(cores), "--json", "sample.json")
    seconds(CUTPROOF, "check", *flags, "--", sys.executable, "-c", AS_A_COMMAND, str(LANGCHAIN))
    return statistics.median(seconds_of_played_cases("sample.json")) * played / cores


def own_cpu_seconds(*words: str) -> float:
    """Of the cutproof process alone, which holds the fake, the rules and the reports, and not of its workers."""
    script = (
        "import atexit, time, cutproof.__main__ as m; atexit.register(lambda: print(time.process_time())); m.main()"
    )
    done = subprocess.run([sys.executable, "-c", script, *words], capture_output=True, check=False)
    return float(done.stdout.split()[-1])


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
    outputs = (subprocess.check_output([sys.executable, "-c", script], env=environment) for _ in range(5))
    return statistics.median(float(output.split()[-1]) for output in outputs)


def measure() -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        warm = seconds(CUTPROOF, "check", "--json", "warm.json", f"{LANGCHAIN}:run_streamed", runs=3)
        played = len(seconds_of_played_cases("warm.json"))
        cold = seconds_as_a_command(played)
        with_a_writer = seconds(CUTPROOF, "check", f"{__file__}:trivial_agent", runs=5)
        with_50_tools = seconds(CUTPROOF, "check", f"{__file__}:trivial_agent_with_50_tools", runs=5)
        return {
            "trivial_with_a_writer_s": with_a_writer,
            "trivial_with_50_tools_s": with_50_tools,
            "trivial_50_tools_over_writer": with_50_tools / with_a_writer,
            "langchain_cases_played": played,
            "langchain_function_s": warm,
            "langchain_process_a_case_estimate_s": cold,
            "langchain_speedup": cold / warm,
            "langchain_import_s": seconds(sys.executable, "-c", IMPORT_ONLY, str(LANGCHAIN), runs=3),
            "langchain_run_our_cpu_s": own_cpu_seconds("check", f"{LANGCHAIN}:run_streamed"),
            "harness_ms_a_case": statistics.median(in_a_new_process(harness_ms_a_case) for _ in range(7)),
            "help_ms": seconds(CUTPROOF, "--help", runs=15) * 1e3,
            "import_typer_ms": seconds(sys.executable, "-c", "import typer", runs=15) * 1e3,
            "unused_plugin_ms": plugin_ms(),
        }
