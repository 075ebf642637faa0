import pytest
from typer.testing import CliRunner

from cutproof.cli import app
from cutproof.conformance.running.warm import WarmCache


@pytest.fixture(autouse=True)
def in_a_fresh_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def warm():
    cache = WarmCache()
    yield cache
    cache.close()


@pytest.fixture
def cutproof():
    return lambda *words: CliRunner().invoke(app, [str(word) for word in words], catch_exceptions=False)
