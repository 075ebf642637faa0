"""Seconds for each command and public entry point, as a user calls it, on a small input and on a large one."""

import json
import os
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from reviewer import MANUAL
from suite import CUTPROOF, seconds
from upstream import process

from cutproof.scenarios.catalogue import built_in_files

HERE = Path(__file__).resolve().parent
REVIEWER = f"{HERE / 'reviewer.py'}:run"
TRIVIAL = f"{HERE / 'suite.py'}:trivial_agent"
ADAPTER = f"{HERE.parent / 'examples/adapters/faithful_adapter.py'}:complete"
PAGES_AND_SIZE = {"small": "4 1000", "large": "200 100000"}
FAKE = """
import sys, urllib.request
from cutproof import FakeLLM
with FakeLLM(sys.argv[1]) as llm:
    body = b'{"model": "m", "stream": true, "messages": [{"role": "user", "content": "Hello"}]}'
    urllib.request.urlopen(llm.base_url + "/v1/chat/completions", body).read()
"""
DECIDE = """
import sys
from cutproof import guard
reply = guard.read_reply("openai-chat", open(sys.argv[1], "rb").read(), streamed=True)
assert guard.decide(reply).step is guard.Step.CONTINUE
"""


def measure() -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        return _starts() | _scenarios() | _runs() | _recordings() | _reports()


def _python(*words: str, runs: int = 3) -> float:
    return seconds(sys.executable, *words, runs=runs)


def _starts() -> dict[str, float]:
    return {
        "python": _python("-c", "pass", runs=7),
        "help": seconds(CUTPROOF, "--help", runs=7),
        "explain": seconds(CUTPROOF, "explain", "refuse.cut-call", runs=7),
        "schema": seconds(CUTPROOF, "schema", runs=3),
        "install": _python("-c", "import cutproof.guard; cutproof.guard.install()", runs=7),
        "guard_command": seconds(CUTPROOF, "guard", "--", "true", runs=3),
        "demo": seconds(CUTPROOF, "demo"),
    }


def _scenarios() -> dict[str, float]:
    """The large folder has 1,000 files, and the large reply 1 MB of text."""
    samples = list(built_in_files().values())
    Path("many").mkdir()
    for number in range(1000):
        Path(f"many/{number}.yaml").write_bytes(samples[number % len(samples)].read_bytes())
    figures = {
        "list_small": seconds(CUTPROOF, "list", runs=7),
        "list_large": seconds(CUTPROOF, "list", "--scenarios", "many"),
        "lint_small": seconds(CUTPROOF, "lint", "many/0.yaml", runs=7),
        "lint_large": seconds(CUTPROOF, "lint", "many"),
    }
    for size, length in (("small", 1000), ("large", 1_000_000)):
        text = (MANUAL * 3)[: length + 20]
        Path(f"{size}.yaml").write_text(
            json.dumps({"turns": [{"text": text, "fault": {"cut": {"in": "text", "keep": length}}}]})
        )
        figures[f"show_{size}"] = seconds(CUTPROOF, "show", f"{size}.yaml", "--limit", "1000000", into=f"{size}.sse")
        figures[f"import_{size}"] = seconds(CUTPROOF, "import", f"{size}.sse")
        figures[f"fake_{size}"] = _python("-c", FAKE, f"{size}.yaml")
        figures[f"decide_{size}"] = _python("-c", DECIDE, f"{size}.sse")
    return figures


def _runs() -> dict[str, float]:
    figures = {
        "check_small": seconds(CUTPROOF, "check", "--json", "small.json", TRIVIAL),
        "check_large": seconds(CUTPROOF, "check", f"{TRIVIAL}_with_50_tools"),
        "certify_small": seconds(CUTPROOF, "certify", "--quick", ADAPTER),
        "certify_large": seconds(CUTPROOF, "certify", ADAPTER),
        "sweep_small": seconds(CUTPROOF, "sweep", "--seed", "1", "--examples", "10", "--guard", TRIVIAL),
        "sweep_large": seconds(CUTPROOF, "sweep", "--seed", "1", "--examples", "100", "--guard", TRIVIAL),
    }
    with process("-m", "cutproof", "serve", "--scenario", "limit/mid-string") as (_, fake):
        figures["probe"] = seconds(CUTPROOF, "probe", f"http://{fake}/v1", "--model", "m")
    return figures


def _recordings() -> dict[str, float]:
    figures = {}
    with process(str(HERE / "reviewer.py")) as (_, provider):
        os.environ["OPENAI_BASE_URL"] = f"http://{provider}/v1"
        for size, prompt in PAGES_AND_SIZE.items():
            figures[f"record_{size}"] = seconds(CUTPROOF, "record", "-o", f"{size}.har", "--prompt", prompt, REVIEWER)
        del os.environ["OPENAI_BASE_URL"]
    for size in PAGES_AND_SIZE:
        flags = ("--recording", f"{size}.har", "--json", "replay.json")
        figures[f"replay_{size}"] = seconds(CUTPROOF, "check", *flags, REVIEWER)
        figures[f"replay_{size}_cases"] = len(json.loads(Path("replay.json").read_bytes())["cases"])
    return figures


def _reports() -> dict[str, float]:
    """The large input is the reports of 20 agents."""
    report = Path("small.json").read_text()
    many = []
    for number in range(20):
        many.append(f"agent{number}.json")
        Path(many[-1]).write_text(report.replace("trivial_agent", f"agent_{number}"))
    outputs = ("--html", "all.html", "--junit", "all.xml", "--markdown", "all.md", "--json", "all.json")
    return {
        "merge_small": seconds(CUTPROOF, "merge", "small.json", *outputs, runs=3),
        "merge_large": seconds(CUTPROOF, "merge", *many, *outputs),
    }
