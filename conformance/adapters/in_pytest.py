"""Certifies one scenario at a time, as the tests of a pytest run ask for them."""

import atexit
import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

from cutproof.conformance.adapters.certify import Certification, certify_report, find_subjects, settings_for
from cutproof.conformance.adapters.shim import CALL_ADAPTER
from cutproof.conformance.results.report import Report
from cutproof.conformance.running.runner import Runner
from cutproof.conformance.selection import Selection
from cutproof.conformance.settings import Settings
from cutproof.conformance.targets.base import Target
from cutproof.conformance.targets.in_process import CallableTarget
from cutproof.scenarios.format import Scenario
from cutproof.scenarios.loader import CONTROL, find_scenario

Adapter = Callable[..., Any] | str | os.PathLike[str] | Sequence[str]
_MOST_KEPT = 4


@dataclass
class _Kept:
    """A subject that stays warm between tests."""

    key: tuple[object, ...]
    subjects: list[Certification] = field(default_factory=list)
    runners: ExitStack = field(default_factory=ExitStack)


_kept: list[_Kept] = []


def certify_scenario(adapter: Adapter, scenario: Scenario, settings: Settings, *, in_process: bool) -> Report:
    """The scenario's cases, on every route. The control's come too where they explain why a route was not played."""
    report = certify_report(settings, Selection(scenario, [], ""))
    report.filtered = True
    for subject in _warm(adapter, settings, in_process).subjects:
        report.stopped += subject.stopped
        if subject.stopped or scenario.id == CONTROL:
            report.cases += [case.model_copy(deep=True) for case in subject.control_cases]
        if scenario.id != CONTROL:
            report.cases += subject.cases(scenario)
    return report


@atexit.register
def close() -> None:
    """End every worker and gateway that was kept."""
    while _kept:
        _kept.pop().runners.close()


def _warm(adapter: Adapter, settings: Settings, in_process: bool) -> _Kept:
    key = adapter, settings.model_dump(), in_process, os.getcwd()
    if known := next((kept for kept in _kept if kept.key == key), None):
        return known
    if len(_kept) >= _MOST_KEPT:
        _kept.pop(0).runners.close()
    kept, start = _Kept(key), Runner
    if in_process:
        from cutproof.conformance.adapters.on_respx import RespxRunner

        start = RespxRunner
    with ExitStack() as runners:
        for target in _targets(adapter):
            runner = runners.enter_context(start(target, settings_for(target, settings)))
            kept.subjects.append(Certification(runner, find_scenario(CONTROL)))
        kept.runners = runners.pop_all()
    _kept.append(kept)
    return kept


def _targets(adapter: Adapter) -> list[Target]:
    if callable(adapter):
        name = f"{getattr(adapter, '__module__', '')}:{getattr(adapter, '__qualname__', type(adapter).__name__)}"
        return [CallableTarget(arguments=[name], function=adapter, adapter=CALL_ADAPTER)]
    return find_subjects([os.fspath(adapter)] if isinstance(adapter, str | os.PathLike) else adapter)
