import pytest

from cutproof.conformance.observer import Observer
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
