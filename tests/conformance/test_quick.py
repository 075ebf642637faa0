"""--quick and --exclude."""

import json
from contextlib import ExitStack, chdir
from functools import cache
from itertools import chain

import pytest

from cutproof.conformance.adapters.certify import Certification
from cutproof.conformance.adapters.shim import CALL_ADAPTER
from cutproof.conformance.agents.scripted_agent import AgentCheck
from cutproof.conformance.quick import FOR_ADAPTERS, FOR_AGENTS, MOST_CASES
from cutproof.conformance.reports.baseline import Baseline, Excuse
from cutproof.conformance.reports.merging import merge
from cutproof.conformance.reports.rendering.certificate import write_certificate
from cutproof.conformance.reports.report import Report
from cutproof.conformance.running.runner import Runner
from cutproof.conformance.selection import known_ids
from cutproof.conformance.settings import Settings
from cutproof.conformance.targets.in_process import CallableTarget
from cutproof.conformance.targets.inside.invoke import CALL_AGENT
from cutproof.fakeserver.scripted.agent import SeenTools, ToolSettings
from cutproof.scenarios.catalogue import built_in_files
from cutproof.scenarios.documents import DocumentError
from cutproof.scenarios.loader import CONTROL, find_scenario, select_scenarios
from tests.adapters import subjects
from tests.conformance.broken_subjects import broken_adapters, declared_loops, with_a_refund_tool
from tests.conformance.clauses import calls, turns, write
from tests.conformance.extractors import Extractor
from tests.conformance.loops import Loop
from tests.conformance.recordings import DELEGATES

CATALOGUE = select_scenarios([], [])
SETTINGS = Settings(jobs=1, stall=0.02)
FAILING_LOOPS = {repr(one.function): one for one in declared_loops() if one.verdict == "fail"}
ADAPTERS = {one.name: one for one in broken_adapters()}


@pytest.fixture(autouse=True)
def in_a_fresh_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def family(scenario_id):
    return scenario_id.partition("/")[0]


def ids(report):
    return [case.scenario for case in report.cases]


@pytest.mark.parametrize(
    ("named", "for_agents"), [(FOR_AGENTS, set()), (FOR_ADAPTERS, {"delegate", "follow-up", "summary"})]
)
def test_the_list_names_every_family_and_only_scenarios_that_exist(named, for_agents):
    assert set(named) <= built_in_files().keys()
    assert set(map(family, named)) == set(map(family, built_in_files())) - for_agents


@pytest.fixture(scope="module")
def runners(tmp_path_factory):
    """A runner costs more to start than most of these tests do."""
    with ExitStack() as stack:
        with chdir(tmp_path_factory.mktemp("quick")):
            targets = [
                CallableTarget(arguments=["a"], function=print, shim=shim) for shim in (CALL_AGENT, CALL_ADAPTER)
            ]
            started = [stack.enter_context(Runner(target, SETTINGS)) for target in targets]
        yield started


def likeliest_first(scenarios, broken):
    own = find_scenario(broken.scenario)

    def likeness(one):
        alike = [bool(one.calls()) == bool(own.calls()), ("forever" in one.id) == ("forever" in own.id)]
        return one.id == own.id, sum(alike) + (family(one.id) == family(own.id))

    return sorted(scenarios, key=likeness, reverse=True)


@pytest.mark.parametrize("broken", FAILING_LOOPS.values(), ids=lambda one: one.name)
def test_a_broken_loop_still_fails(broken, runners):
    runner = runners[0]
    runner.target.function, runner.target.virtual_files = broken.afresh, False
    runner.target.seen, runner.target.tools = SeenTools(), ToolSettings(call=["*", *DELEGATES])
    agent = AgentCheck(runner, find_scenario(CONTROL))
    if agent.control_case.verdict != "fail":
        chosen = agent.quick_scenarios([*CATALOGUE, *agent.own_scenarios])
        assert any(agent.case(one).verdict == "fail" for one in likeliest_first(chosen, broken))


@cache
def cases_of_an_adapter():
    report = subjects.run(subjects.faithful, quick=True)
    assert len(report.cases) == MOST_CASES
    return {(case.scenario, case.configuration) for case in report.cases}


@pytest.mark.parametrize("broken", ADAPTERS.values(), ids=ADAPTERS)
def test_a_broken_adapter_is_still_found(broken, runners):
    names = sorted({name for name, _ in cases_of_an_adapter()})
    chosen = likeliest_first(map(find_scenario, names), broken)
    runner = runners[1]
    runner.target.function = broken.function
    subject = Certification(runner, find_scenario(CONTROL))
    cases = chain(subject.control_cases, chain.from_iterable(map(subject.cases, chosen)))
    cases = (case for case in cases if (case.scenario, case.configuration) in cases_of_an_adapter())
    own = {one.rule for one in broken_adapters() if one.name == broken.name}
    assert any(one.rule in own and one.verdict in ("fail", "warn") for case in cases for one in case.results)


def test_no_place_goes_to_a_case_that_cannot_apply(run_suite):
    report = run_suite(Loop(stream=False), quick=True)
    assert len(report.cases) == MOST_CASES and not any(case.skipped for case in report.cases)
    played = {"context", "control", "drop", "filter", "hint", "limit", "malformed", "masked", "think"}
    assert set(map(family, ids(report))) == played


def test_an_extractor_gets_its_own_family(run_suite):
    assert sum(family(name) == "structured" for name in ids(run_suite(Extractor(), quick=True))) >= 6


def test_the_agents_own_cases_and_the_users_files_have_places(run_suite, tmp_path):
    (tmp_path / "own").mkdir()
    (tmp_path / "own" / "mine.yaml").write_text(json.dumps(turns(calls(write(), times=1))))
    report = run_suite(with_a_refund_tool, quick=True, scenarios=[tmp_path / "own"])
    assert len(report.cases) == MOST_CASES
    assert {"mine", "tools/issue_refund/before-amount_cents"} <= set(ids(report))


def test_a_quick_run_that_can_judge_no_fault_is_not_green(run_suite):
    assert run_suite(Loop(), "pause/*", "control/plain-text", quick=True).exit_code == 2
    assert subjects.run(subjects.faithful, "pause/*", "control/plain-text", quick=True).exit_code == 2


def test_shards_share_one_quick_run_out(run_suite):
    flags = {"quick": True, "exclude": ["drop/*", "*forever"]}
    shards = [run_suite(Loop(), shard=f"{number}/2", **flags) for number in (1, 2)]
    merged = merge([Report.model_validate_json(shard.model_dump_json()) for shard in shards])
    assert ids(merged) == ids(run_suite(Loop(), **flags)) and len(merged.cases) == MOST_CASES
    assert (merged.quick, merged.excluded, merged.stopped) == (True, flags["exclude"], [])


@pytest.mark.parametrize("flag", [{"quick": True}, {"exclude": ["limit/text"]}], ids=["quick", "exclude"])
def test_a_partial_run_earns_no_certificate(flag, tmp_path):
    report = subjects.run(subjects.faithful, "limit/mid-string", "limit/text", **flag)
    report.filtered = False
    assert report.exit_code == 0
    said = write_certificate(report, Settings(certificate=tmp_path / "c.json"))
    assert f"--{next(iter(flag))}" in said and not (tmp_path / "c.json").exists()


def test_exclusion_spares_the_control_and_reaches_the_agents_own_cases(run_suite):
    report = run_suite(with_a_refund_tool, "tools/*", "control/c*", exclude=["control/*", "*inside*"])
    assert ids(report) == [CONTROL, "tools/issue_refund/before-amount_cents"]


@pytest.mark.parametrize(
    ("globs", "message"),
    [
        (["limit/forevr"], "did you mean 'limit/forever'"),
        (["tools/nothing/*"], "no scenario matches 'tools/nothing/"),
        (["*"], "would prove nothing"),
        (["[!c]*", "context/*"], "would prove nothing"),
    ],
)
def test_an_exclusion_that_matches_nothing_or_leaves_nothing_is_an_error(run_suite, globs, message):
    with pytest.raises(DocumentError, match=message):
        run_suite(Loop(), exclude=globs)


def test_certify_lets_be_an_exclusion_that_is_meant_for_an_agent():
    assert subjects.run(subjects.faithful, "limit/text", exclude=["tools/run_sql/*"]).exit_code == 0
    with pytest.raises(DocumentError, match="no scenario matches"):
        subjects.run(subjects.faithful, "limit/text", exclude=["*forevr"])


def test_a_baseline_keeps_its_entries_for_what_was_left_out():
    report = subjects.run(subjects.faithful, quick=True, exclude=["think/*"])
    one_mode = next(case for case in report.cases if ids(report).count(case.scenario) == 1)
    other = next(case.configuration for case in report.cases if case.configuration != one_mode.configuration)
    rule = "adapter.keeps-reason"
    baseline = Baseline(
        excused=[
            Excuse(scenario="drop/stall", rule=rule),
            Excuse(scenario=one_mode.scenario, rule=rule),
            Excuse(scenario=one_mode.scenario, rule=rule, configuration=other),
            Excuse(scenario="think/seed", rule=rule),
        ]
    )
    known = known_ids(Settings(), report)
    baseline.apply(report, known)
    assert report.stale == [] and set(baseline.updated(report, known).excused) == set(baseline.excused)
    Baseline(excused=[Excuse(scenario=one_mode.scenario, rule=rule, configuration=one_mode.configuration)]).apply(
        report
    )
    assert len(report.stale) == 1
