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

# Making a client takes most of such a test's time, so it is shared. That leaves cutproof's part at its largest.
CLIENT = openai.OpenAI(api_key="none")

@pytest.mark.parametrize("number", range({count}))
def test_refund(number):
    with vcr.use_cassette("cassettes/test_refund.yaml", record_mode="none"):
        letter = desk.answer(CLIENT, f"Ticket {{number}}: the kettle came broken.")
    assert "five working days" in letter
"""
# Two processes differ by more than what is measured. So in one, every other batch runs without the plugin.
NO_MODEL = """
import pytest

@pytest.mark.parametrize("number", range(6000))
def test_nothing(number):
    pass
"""
IN_TURNS = """
from cutproof.in_pytest.first_runs import FirstRuns

def pytest_runtestloop(session):
    plugins = session.config.pluginmanager
    listening = next(one for one in plugins.get_plugins() if isinstance(one, FirstRuns))
    for number, (item, following) in enumerate(zip(session.items, [*session.items[1:], None])):
        if number % 50 == 0:
            plugins.unregister(listening) if plugins.is_registered(listening) else plugins.register(listening)
        item.ihook.pytest_runtest_protocol(item=item, nextitem=following)
    return True
"""


def measure() -> dict[str, float]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(shutil.copytree(EXAMPLE, name, dirs_exist_ok=True))
        (folder / "conftest.py").write_text(TIMER)
        counts = []
        for count in (3, 30):
            flags = "--cutproof", "--cutproof-json", "report.json"
            times = _times(folder, REFUNDS.format(count=count), *flags)
            counts.append(len(json.loads((folder / "report.json").read_text())["cases"]))
        (folder / "conftest.py").write_text(TIMER + IN_TURNS)
        turns = _times(folder, NO_MODEL, "--cutproof")["test"]
    without, listened = ([took for at, took in enumerate(turns) if at // 50 % 2 == side] for side in (0, 1))
    return {
        "test_ms": statistics.median(times["test"]) * 1000,
        "rerun_over_test": statistics.median(times["rerun"]) / statistics.median(times["test"]),
        "cases_of_tenfold_tests_ratio": counts[1] / counts[0],
        "empty_test_added_percent": (statistics.median(listened) / statistics.median(without) - 1) * 100,
    }


def _times(folder: Path, source: str, *flags: str) -> dict[str, list[float]]:
    (folder / "test_measured.py").write_text(source)
    subprocess.run([sys.executable, "-m", "pytest", "test_measured.py", *flags], cwd=folder, capture_output=True)
    times: dict[str, list[float]] = json.loads((folder / "times.json").read_text())
    return times


if __name__ == "__main__":
    for row, figure in measure().items():
        print(f"{row:36}{figure:10.2f}")
