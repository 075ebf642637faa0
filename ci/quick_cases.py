"""Writes conformance/quick.json: python -m ci.quick_cases. It takes a few minutes.

It plays the catalogue to every broken loop and adapter in the tests, and notes which scenarios show each defect. Then
it ranks the scenarios by what they add: defects, families, endings and places. It fails if a quick run would leave a
broken subject green, or a family untouched.
"""

import json
import sys
import tempfile
from collections.abc import Iterator
from contextlib import chdir
from dataclasses import dataclass, replace

from ci import scenario_grid as grid
from cutproof.conformance.adapters.certify import Certification
from cutproof.conformance.adapters.shim import CALL_ADAPTER
from cutproof.conformance.agents.check import AgentCheck
from cutproof.conformance.quick import AIMS_FILE, MOST_CASES, Aims, quick_order
from cutproof.conformance.reports.report import Case
from cutproof.conformance.running.runner import Runner
from cutproof.conformance.selection import has_fault
from cutproof.conformance.settings import Settings
from cutproof.conformance.targets.in_process import CallableTarget
from cutproof.scenarios.format import Fault, Scenario
from cutproof.scenarios.loader import CONTROL, find_scenario, select_scenarios
from tests.conformance.broken_subjects import Broken, broken_adapters, broken_loops

SCENARIOS = {scenario.id: scenario for scenario in select_scenarios([], [])}
SETTINGS = Settings(jobs=1, stall=0.02)

FAMILY, REQUIRED = 101, 100
"""The weights of a family, and of a subject's failing at all. Where not all aims fit, they are met in this order."""
MAJOR, MINOR, SLIGHT = 30, 4, 1
_LEADING, _STAND_INS = 40, 6
"""An aim keeps its scenarios among the leading ones, and a few more for the subjects to which those do not apply."""
_BEYOND_THE_LIMIT = {
    "a sub-agent's cut call that parses": "delegate/closed-call",
    "a sub-agent's dropped answer": "delegate/dropped-answer",
    "a sub-agent's answer that can be continued": "delegate/cut-answer",
    "a dropped summary": "summary/dropped",
    "an error in place of a summary": "summary/rejected",
    "a follow-up to a reply with no answer": "follow-up/after-cut-reasoning",
}
"""One case of such a family misses the code that checks for the limit and nothing else. These cost a place only for
an agent that has that part."""


@dataclass
class Aim:
    name: str
    weight: int
    scenarios: set[str]


@dataclass
class Measured:
    name: str
    rule: str
    is_must: bool
    shown_by: set[str]
    """The scenarios in which the subject breaks that rule."""
    fails_in: set[str]
    """Those in which it breaks any MUST rule."""
    costs: dict[str, int]
    """The cases that each scenario would add to its run, for all that apply."""


def family(scenario_id: str) -> str:
    return scenario_id.partition("/")[0]


def faults_of(scenario: Scenario) -> list[Fault]:
    return [fault for turn in scenario.turns for fault in turn.faults()]


def waits(scenario: Scenario) -> bool:
    faults = faults_of(scenario)
    return any("slow" in turn.quirks for turn in scenario.turns) or any(fault.end == "stall" for fault in faults)


def could_show(scenario: Scenario, broken: Broken) -> bool:
    """Spares the plays that cannot show the defect, which are most of them."""
    own = SCENARIOS[broken.scenario]
    if scenario.id in (own.id, "limit/forever"):
        return True
    if own.has_more_conversations or family(own.id) in ("control", "think"):
        return family(scenario.id) == family(own.id)
    endless = any(fault.times == "forever" for fault in faults_of(scenario))
    if broken.rule in ("retry.bounded", "retry.adapts"):
        return endless
    if broken.rule == "retry.resets":
        return sum(bool(turn.fault) for turn in scenario.turns) > 1
    return has_fault(scenario) and not (endless or waits(scenario) or scenario.has_more_conversations)


def measured(broken: Broken, cases: list[Case], costs: dict[str, int]) -> Measured:
    results = [(case.scenario, result) for case in cases for result in case.results]
    own = [(name, one.verdict) for name, one in results if one.rule == broken.rule and one.verdict in ("fail", "warn")]
    verdict = "fail" if any(verdict == "fail" for _, verdict in own) else "warn"
    fails_in = {name for name, result in results if result.verdict == "fail"}
    shown_by = {name for name, found in own if found == verdict}
    return Measured(broken.name, broken.rule, verdict == "fail", shown_by, fails_in, costs)


def measure_loop(broken: Broken) -> Measured:
    with Runner(CallableTarget(arguments=["loop"], function=broken.afresh), SETTINGS) as runner:
        agent = AgentCheck(runner, find_scenario(CONTROL))
        usable = (
            [] if agent.stopped else [one for one in SCENARIOS.values() if one.id != CONTROL and agent.applies(one)]
        )
        cases = [agent.control_case, *(agent.case(one) for one in usable if could_show(one, broken))]
    return measured(broken, cases, dict.fromkeys((one.id for one in usable), 1))


def measure_adapters(broken_ones: list[Broken]) -> list[Measured]:
    played: dict[str, list[Case]] = {}
    for broken in broken_ones:
        if broken.name not in played:
            target = CallableTarget(arguments=["adapter"], function=broken.function, shim=CALL_ADAPTER)
            with Runner(target, SETTINGS) as runner:
                subject = Certification(runner, find_scenario(CONTROL))
                # An adapter is played one turn, so the scenarios of several would add nothing.
                usable = [one for one in SCENARIOS.values() if one.id != CONTROL and not waits(one) and is_short(one)]
                cases = [case for one in usable for case in subject.cases(one)] if subject.routes else []
            played[broken.name] = [*subject.control_cases, *cases]
    found = [measured(broken, played[broken.name], costs_of(played[broken.name])) for broken in broken_ones]
    # Few adapters only get a warning, so there is room to require those too.
    return [replace(one, fails_in=one.fails_in or one.shown_by) for one in found]


def is_short(scenario: Scenario) -> bool:
    faults = faults_of(scenario)
    return family(scenario.id) == "hint" or (
        len(faults) <= 1 and all(fault.times != "forever" for fault in faults) and not scenario.has_more_conversations
    )


def costs_of(cases: list[Case]) -> dict[str, int]:
    played = [case.scenario for case in cases if not case.skipped and case.scenario != CONTROL]
    return {name: played.count(name) for name in played}


def aims_from_subjects(subjects: list[Measured]) -> Iterator[Aim]:
    rules: set[str] = set()
    for one in subjects:
        yield Aim(f"it fails: {one.name}", REQUIRED, one.fails_in)
        # The first subject of each rule is its plainest defect.
        weight = MAJOR if one.rule not in rules else MINOR if one.is_must else SLIGHT
        yield Aim(f"{one.rule}: {one.name}", weight, one.shown_by)
        rules.add(one.rule)


def aims_from_the_catalogue(has_histories: bool) -> Iterator[Aim]:
    """For the defects that no test has."""
    prompt = [one for one in SCENARIOS.values() if not waits(one) and (has_histories or is_short(one))]
    for name in dict.fromkeys(family(one.id) for one in prompt):
        members = {one.id for one in prompt if family(one.id) == name}
        faulty = {member for member in members if has_fault(SCENARIOS[member])}
        yield Aim(f"the family {name}", FAMILY, faulty if len(faulty) > len(members) / 2 else members)
    for name, scenario_id in _BEYOND_THE_LIMIT.items() if has_histories else ():
        yield Aim(name, FAMILY, {scenario_id})
    # A subject that stops at the first fault never meets one that follows it.
    cells = grid.filled([one for one in prompt if not any(fault.then for fault in faults_of(one))])

    def where(endings: tuple[str, ...], columns: tuple[str, ...]) -> set[str]:
        return {
            name for (row, column), names in cells.items() if row in endings and column in columns for name in names
        }

    drops = (grid.QUIET, grid.MARKER, grid.LOST, grid.ERROR)
    in_a_call = (*grid.IN_JSON, grid.LATER_CALL)
    for ending in grid.ENDINGS:
        is_rare = ending in (grid.HTTP, grid.REFUSAL)
        yield Aim(f"ending: {ending}", SLIGHT if is_rare else MAJOR, where((ending,), grid.PLACES))
        yield Aim(f"ending: {ending}, in a call", MINOR, where((ending,), in_a_call))
        yield Aim(f"ending: {ending}, in text", MINOR, where((ending,), (grid.TEXT,)))
    for name, endings in {"a limit cut": (grid.LIMIT,), "a drop": drops, "a filter": (grid.FILTER,)}.items():
        yield Aim(f"{name} in a call", MINOR, where(endings, in_a_call))
        yield Aim(f"{name} in text", MINOR, where(endings, (grid.TEXT,)))
        yield Aim(f"{name} with no answer", MINOR, where(endings, (grid.START, grid.REASONING)))
        if has_histories:
            yield Aim(f"{name} in text, without end", MINOR, where(endings, (grid.ENDLESS_TEXT,)))
    # Most real reports are of these.
    yield Aim("a limit cut in a string", REQUIRED, where((grid.LIMIT,), (grid.STRING,)))
    yield Aim("a quiet end", REQUIRED, where((grid.QUIET,), (grid.TEXT, grid.STRING)))
    # Half a call rarely parses, so a drop that is taken for a finish shows best in text.
    yield Aim(
        "a closing marker over cut text", REQUIRED if has_histories else MAJOR, where((grid.MARKER,), (grid.TEXT,))
    )
    for ending in (grid.LIMIT, grid.LOST) if has_histories else ():
        yield Aim(f"ending: {ending}, without end", REQUIRED, where((ending,), (grid.ENDLESS_CALL,)))
    for column in (*grid.PLACES, *(grid.HISTORIES if has_histories else ())):
        yield Aim(f"place: {column}", SLIGHT, where(grid.ENDINGS, (column,)))
    for dialect in sorted({dialect for one in prompt for dialect in one.dialects}):
        own = {one.id for one in prompt if one.dialects == [dialect] and not one.vendor}
        yield Aim(f"a shape that only {dialect} has", MAJOR, own)


def ranking(aims: list[Aim]) -> list[str]:
    """Greedy. An aim with few scenarios counts for more, since the others tend to be met on the way."""
    ranked = [CONTROL]
    left = [name for name in SCENARIOS if name != CONTROL and not waits(SCENARIOS[name])]
    while left:
        unmet = [aim for aim in aims if aim.scenarios.isdisjoint(ranked)]

        def worth(name: str, among: list[Aim]) -> float:
            return sum(aim.weight / len(aim.scenarios) ** 0.5 for aim in among if name in aim.scenarios)

        ranked.append(max(left, key=lambda name: (worth(name, unmet), worth(name, aims))))
        left.remove(ranked[-1])
    return ranked


def in_order(aims: list[Aim], subjects: list[Measured]) -> Aims:
    aims = [aim for aim in aims if aim.scenarios]
    ranked = ranking(aims)
    rows = [(aim, [name for name in ranked if name in aim.scenarios]) for aim in aims]
    rows = [(aim, names) for aim, names in rows if names]
    rows.sort(key=lambda row: (-max(row[0].weight, REQUIRED - 1), ranked.index(row[1][0]), len(row[1])))
    ordered: Aims = {}
    for aim, names in rows:
        firsts = {next((name for name in names if name in one.costs), None) for one in subjects}
        kept = [name for name in names if name in {*names[:_STAND_INS], *ranked[:_LEADING], *firsts}]
        if CONTROL not in kept and kept not in ordered.values():
            ordered[aim.name if aim.name not in ordered else f"{aim.name} ({len(ordered)})"] = kept
    return ordered


def quick_run(aims: Aims, costs: dict[str, int], room: int) -> set[str]:
    chosen = {CONTROL}
    for scenario in quick_order(aims, list(SCENARIOS.values()), lambda one: one.id in costs):
        if (room := room - costs[scenario.id]) < 0:
            break
        chosen.add(scenario.id)
    return chosen


def shortfalls(aims: Aims, subjects: list[Measured], room: int) -> Iterator[str]:
    found = 0
    for one in subjects:
        chosen = quick_run(aims, one.costs, room)
        found += not chosen.isdisjoint(one.shown_by)
        if one.fails_in and chosen.isdisjoint(one.fails_in):
            yield f"{one.name} would not fail"
        for name in sorted(set(map(family, one.costs)) - set(map(family, chosen))):
            yield f"{one.name} would be played nothing of {name}"
    failing = sum(bool(one.fails_in) for one in subjects)
    print(f"{len(subjects)} defects, {failing} in subjects that fail; a quick run names {found} by their own rule")


def write(loops: list[Measured], adapters: list[Measured]) -> list[str]:
    # An adapter has a control for each stream mode.
    suites = {"check": (loops, MOST_CASES - 1), "certify": (adapters, MOST_CASES - 2)}
    parts, missed = [], []
    for suite, (subjects, room) in suites.items():
        aims = in_order(
            [*aims_from_the_catalogue(has_histories=suite == "check"), *aims_from_subjects(subjects)], subjects
        )
        missed += shortfalls(aims, subjects, room)
        rows = ",\n".join(f"  {json.dumps(name)}: {json.dumps(ids)}" for name, ids in aims.items())
        parts.append(f'"{suite}": {{\n{rows}\n}}')
    AIMS_FILE.write_text("{" + ",\n".join(parts) + "}\n", encoding="utf-8")
    return missed


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        measurements = list(map(measure_loop, broken_loops())), measure_adapters(broken_adapters())
    sys.exit("\n".join(write(*measurements)) or 0)
