import pytest

from cutproof.conformance.demo import naive
from cutproof.conformance.running.observer import Observer
from cutproof.conformance.targets.base import TargetError
from tests.conformance.loops import Loop


def test_a_defect_in_the_fake_gives_no_verdict(run_suite, monkeypatch):
    monkeypatch.setattr(Observer, "expect", lambda self, exchange: 1 / 0)
    with pytest.raises(TargetError, match="cutproof itself failed"):
        run_suite(Loop(), "limit/mid-string")


def test_files_that_cannot_be_written(run_suite, tmp_path):
    (tmp_path / "long.yaml").write_text(f"files: {{{'n' * 300}: x}}\nturns: [{{text: Hi}}]")
    with pytest.raises(TargetError, match="long: its files cannot be written"):
        run_suite(Loop(), "long", scenarios=[tmp_path])


def test_evidence_is_the_same_in_every_run(run_suite):
    first, second = (run_suite(naive.run, "limit/as-http-error").cases[1].results for _ in range(2))
    assert first == second and "<base_url>/v1/chat/completions" in str(first)
