import pytest
from typer.testing import CliRunner

from cutproof.cli import app
from cutproof.conformance.adapters import in_pytest


@pytest.fixture(autouse=True)
def in_a_fresh_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    in_pytest.close()


@pytest.fixture
def cutproof():
    return lambda *words: CliRunner().invoke(app, [str(word) for word in words], catch_exceptions=False)
