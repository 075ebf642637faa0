"""What a run costs on a real program, in full and with --quick, and how much of its CPU is ours.

It uses the `claude` on PATH. If there is none, it installs Claude Code with npm, beside the other benchmarks' peers.
"""

import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from server import PEERS

RECIPE = Path(__file__).parents[1] / "examples" / "recipes" / "claude-code.yaml"
PACKAGE = "@anthropic-ai/claude-code@2.1.358"
# Ours is the cutproof process, and the janitor that starts the program's.
COUNTING_OUR_CPU = """
import atexit, os, time, cutproof.__main__
from cutproof.conformance.targets.processes import Janitor
close, janitors = Janitor.close, []
def count_and_close(janitor):
    fields = open(f"/proc/{janitor._process.pid}/stat").read().rpartition(")")[2].split()
    janitors.append((int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK"))
    close(janitor)
Janitor.close = count_and_close
atexit.register(lambda: print(time.process_time() + sum(janitors)))
cutproof.__main__.main()
"""


def path_with_claude() -> str:
    folder = PEERS / "claude-code"
    path = os.pathsep.join([os.environ["PATH"], str(folder / "node_modules" / ".bin")])
    if not shutil.which("claude", path=path):
        subprocess.run(["npm", "install", "--silent", "--prefix", str(folder), PACKAGE], check=True)
    return path


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run(name: str, *flags: str) -> dict[str, float]:
    environment = os.environ | {"PATH": path_with_claude()}
    command = [sys.executable, "-c", COUNTING_OUR_CPU, "check", "--json", "report.json", *flags, str(RECIPE)]
    with tempfile.TemporaryDirectory() as folder:
        began, cpu_before = time.perf_counter(), children_cpu_seconds()
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)
        seconds, all_cpu = time.perf_counter() - began, children_cpu_seconds() - cpu_before
        assert done.returncode in (0, 1), done.stderr
        cases = json.loads(Path(folder, "report.json").read_bytes())["cases"]
    our_cpu = float(done.stdout.split()[-1])
    return {
        f"{name}_s": seconds,
        f"{name}_cases_played": sum(not case["skipped"] for case in cases),
        f"{name}_all_cpu_s": all_cpu,
        f"{name}_our_cpu_s": our_cpu,
        f"{name}_our_cpu_percent": 100 * our_cpu / all_cpu,
    }


def measure() -> dict[str, float]:
    figures = run("quick", "--quick") | run("full")
    return figures | {"quick_over_full": figures["quick_s"] / figures["full_s"]}
