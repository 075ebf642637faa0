import pytest

from cutproof.conformance.agents.check import check
from cutproof.conformance.settings import Settings
from cutproof.conformance.targets.in_process import CallableTarget
from tests.conformance.recordings import LOOPS


@pytest.fixture
def run_suite(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(agent, *scenarios, **flags):
        settings = Settings().overridden({"scenario": list(scenarios), "jobs": 1, "stall": 0.02} | flags)
        target = CallableTarget(arguments=["loop"], function=agent) if callable(agent) else agent
        return check([target], settings)

    return run


def found(report, *verdicts, scenario=None):
    return {
        (result.rule, result.verdict)
        for case, result in report.results_with(*verdicts or ("fail", "warn", "inconclusive"))
        if scenario in (None, case.scenario)
    }


@pytest.fixture(scope="module")
def shared_runner():
    yield LOOPS
    LOOPS.close()
