"""The settings of a session: `[tool.cutproof]`, under the `--cutproof-*` options."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest

from cutproof.conformance.files import check_writable
from cutproof.conformance.reports.baseline import DEFAULT_BASELINE, Baseline, load_baseline
from cutproof.conformance.reports.rendering.escaping import plain
from cutproof.conformance.reports.rendering.writing import check_outputs
from cutproof.conformance.settings import Settings
from cutproof.scenarios.documents import DocumentError

_CHOICE_OF_CASES = ("scenario", "exclude", "quick", "scenarios", "recording")
_NAMES = (*_CHOICE_OF_CASES, "call", "strict", "baseline", "timeout", "json", "html", "markdown")
_SETTINGS = pytest.StashKey[Settings]()


@contextmanager
def usage_errors() -> Iterator[None]:
    try:
        yield
    except DocumentError as error:
        raise pytest.UsageError(plain(f"cutproof: {error}")) from None


def settings_of(config: pytest.Config) -> Settings:
    if _SETTINGS not in config.stash:
        flags = {name: config.getoption(f"cutproof_{name}") for name in _NAMES}
        settings = Settings.load(flags, config.rootpath, typed=["pytest", *config.invocation_params.args])
        # pytest writes its own JUnit file.
        config.stash[_SETTINGS] = settings.model_copy(update={"junit": None, "certificate": None})
        check_outputs(config.stash[_SETTINGS])
    return config.stash[_SETTINGS]


def baseline_to_write(config: pytest.Config) -> Path | None:
    if not config.getoption("cutproof_update_baseline"):
        return None
    return settings_of(config).baseline or DEFAULT_BASELINE


def baseline_of(config: pytest.Config) -> Baseline:
    if path := baseline_to_write(config):
        check_writable(path)
        path = path if path.exists() else None
    else:
        path = settings_of(config).baseline
    return load_baseline(path) if path else Baseline(excused=[])
