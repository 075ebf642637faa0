"""Certifies one scenario at a time, as the tests of a pytest run ask for them."""

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

from cutproof.conformance.adapters.certify import Certification, certify_report, find_subjects, settings_for
from cutproof.conformance.adapters.shim import CALL_ADAPTER
from cutproof.conformance.reports.report import Report
from cutproof.conformance.running.runner import Runner
from cutproof.conformance.running.warm import WarmCache
from cutproof.conformance.settings import Settings
from cutproof.conformance.targets.base import Target
from cutproof.conformance.targets.in_process import CallableTarget
from cutproof.scenarios.format import Scenario
from cutproof.scenarios.loader import CONTROL, find_scenario

Adapter = Callable[..., Any] | str | os.PathLike[str] | Sequence[str]


def _warm_subjects(adapter: Adapter, settings: Settings, warm: WarmCache, in_process: bool) -> list[Certification]:
    key = "certify", adapter, settings.model_dump(), in_process, os.getcwd()
    return warm.get(key, partial(_start, adapter, settings, in_process))


def certify_scenario(
    adapter: Adapter, scenario: Scenario, settings: Settings, warm: WarmCache, *, in_process: bool
) -> Report:
    """The report of one scenario on every route, with the control's cases if a route could not be played."""
    report = certify_report(settings)
    for subject in _warm_subjects(adapter, settings, warm, in_process):
        report.stopped += subject.stopped
        if subject.stopped or scenario.id == CONTROL:
            report.cases += [case.model_copy(deep=True) for case in subject.control_cases]
        if scenario.id != CONTROL:
            report.cases += subject.cases(scenario)
    return report


def certify_quick_place(
    adapter: Adapter, scenarios: list[Scenario], number: int, settings: Settings, warm: WarmCache, *, in_process: bool
) -> Report:
    """The cases of the quick run's scenario with this number. The first is the control."""
    report = certify_report(settings)
    for subject in _warm_subjects(adapter, settings, warm, in_process):
        report.stopped += subject.stopped
        cases = subject.control_cases if subject.stopped or number == 1 else []
        if number > 1:
            chosen = subject.quick_cases(scenarios)
            own = list(dict.fromkeys(case.scenario for case in chosen))[number - 2 : number - 1]
            cases = cases + [case for case in chosen if case.scenario in own]
        report.cases += [case.model_copy(deep=True) for case in cases]
    return report


def _start(adapter: Adapter, settings: Settings, in_process: bool, runners: ExitStack) -> list[Certification]:
    new_runner = Runner
    if in_process:
        from cutproof.conformance.adapters.on_respx import RespxRunner

        new_runner = RespxRunner
    subjects = []
    for target in _targets(adapter):
        runner = runners.enter_context(new_runner(target, settings_for(target, settings)))
        subjects.append(Certification(runner, find_scenario(CONTROL)))
    return subjects


def _targets(adapter: Adapter) -> list[Target]:
    if callable(adapter):
        name = f"{getattr(adapter, '__module__', '')}:{getattr(adapter, '__qualname__', type(adapter).__name__)}"
        return [CallableTarget(arguments=[name], function=adapter, shim=CALL_ADAPTER)]
    return find_subjects([os.fspath(adapter)] if isinstance(adapter, str | os.PathLike) else adapter)
