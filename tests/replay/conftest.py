from pathlib import Path

import pytest

from cutproof.conformance.agents.check import check
from cutproof.conformance.settings import Settings
from cutproof.conformance.targets.in_process import CallableTarget
from tests.replay import desk
from tests.replay.stand_in import record


@pytest.fixture
def replay(tmp_path, monkeypatch):
    """Records an application, or `recorded` in its place, and checks it with the cases that match."""
    monkeypatch.chdir(tmp_path)

    def run(application, *cases, answer=desk.answer, recorded=None, **flags):
        file = record(recorded or application, answer, Path("run.har"))
        if hasattr(application, "refunds"):
            application.refunds.clear()
        given = {"recording": [file], "call": ["*"], "jobs": 1, "scenario": [f"recording/run/{one}" for one in cases]}
        return check([CallableTarget(arguments=["app"], function=application)], Settings().overridden(given | flags))

    return run


def found(report):
    return {(result.rule, result.verdict) for _, result in report.results_with("fail", "warn", "inconclusive")}
