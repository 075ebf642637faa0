"""What `pytest --cutproof` costs: python benchmarks/own_tests.py

The tests are those of examples/support_desk. Every figure is of CPU time or of a count, in one process.
"""

import json
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

EXAMPLE = Path(__file__).parents[1] / "examples" / "support_desk"
TIMER = """
import json, time, pytest
from cutproof.in_pytest.reruns import Reruns

TIMES = {"test": [], "rerun": []}
replay = Reruns.replay

def timed_replay(reruns, cue):
    began = time.process_time()
    transcript = replay(reruns, cue)
    # A cut run may end early, so only those that do all of the test's work count.
    if len(transcript.played) >= 2:
        TIMES["rerun"].append(time.process_time() - began)
    return transcript

Reruns.replay = timed_replay

@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol():
    began = time.process_time()
    result = yield
    TIMES["test"].append(time.process_time() - began)
    return result

def pytest_unconfigure():
    with open("times.json", "w") as file:
        json.dump(TIMES, file)
"""
REFUNDS = """
import desk, openai, pytest, vcr

@pytest.mark.parametrize("number", range({count}))
def test_refund(number):
    with vcr.use_cassette("cassettes/test_refund.yaml", record_mode="none"), openai.OpenAI(api_key="none") as client:
        letter = desk.answer(client, f"Ticket {{number}}: the kettle came broken.")
    assert "five working days" in letter
"""
NO_MODEL = """
import pytest

@pytest.mark.parametrize("number", range(1000))
def test_sum(number):
    assert sum(range(number)) >= 0
"""
ROUNDS = 7


def measure() -> dict[str, float]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(shutil.copytree(EXAMPLE, name, dirs_exist_ok=True))
        (folder / "conftest.py").write_text(TIMER)
        alone = _times(folder, REFUNDS.format(count=30))["test"]
        counts = []
        for count in (3, 30):
            flags = "--cutproof", "--cutproof-json", "report.json"
            reruns = _times(folder, REFUNDS.format(count=count), *flags)["rerun"]
            counts.append(len(json.loads((folder / "report.json").read_text())["cases"]))
        ratios = []
        for _ in range(ROUNDS):
            without, flagged = (statistics.median(_times(folder, NO_MODEL, *f)["test"]) for f in ([], ["--cutproof"]))
            ratios.append(flagged / without)
    return {
        "rerun_over_test": statistics.median(reruns) / statistics.median(alone),
        "cases_of_tenfold_tests_ratio": counts[1] / counts[0],
        "test_without_model_added_percent": (statistics.median(ratios) - 1) * 100,
    }


def _times(folder: Path, source: str, *flags: str) -> dict[str, list[float]]:
    (folder / "test_measured.py").write_text(source)
    subprocess.run([sys.executable, "-m", "pytest", "test_measured.py", *flags], cwd=folder, capture_output=True)
    times: dict[str, list[float]] = json.loads((folder / "times.json").read_text())
    return times


if __name__ == "__main__":
    for row, figure in measure().items():
        print(f"{row:36}{figure:10.2f}")
