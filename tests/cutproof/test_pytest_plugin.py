import json
import runpy
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from cutproof import pytest_plugin
from tests.conftest import FEW_PLUGINS

SOME = '@pytest.mark.cutproof("limit/closed-arguments", "drop/eof", "control/plain-text")'


@pytest.fixture
def suite(pytester, monkeypatch):
    monkeypatch.setenv("PYTEST_ADDOPTS", FEW_PLUGINS)  # pytester has removed it.
    shutil.copy(Path(__file__).with_name("agent.py"), pytester.path)

    def run(source, *flags):
        pytester.makepyfile(test_own=f"import sys, pytest, agent\n{source}")
        return pytester.runpytest_subprocess("--cutproof-call=save", *flags)

    return run


def test_one_test_for_each_scenario_and_the_same_under_xdist(suite, pytester):
    source = f"""
{SOME}
@pytest.mark.parametrize("careful", [True, False])
def test_closure(cutproof_case, careful):
    async def run(task):
        return agent.loop(task.prompt, careful)
    cutproof_case.check(run)

{SOME}
@pytest.mark.parametrize("target", ["agent.py:careful", [sys.executable, "agent.py", "{{prompt}}", "careless"]])
def test_targets(cutproof_case, target):
    cutproof_case.check(target)
"""
    reports = []
    for flags in ((), ("-n", "2")):
        result = suite(source, "--cutproof-json", "r.json", *flags)
        result.assert_outcomes(passed=6, failed=2, skipped=4)
        in_order = ["*FAIL refuse.cut-call*", "FAILED*limit/closed-arguments*", "*refuse: fail*", "1. A wrong action*"]
        result.stdout.fnmatch_lines(in_order)
        cases = json.loads((pytester.path / "r.json").read_text())["cases"]
        reports.append([(case["subject"], case["scenario"], case["results"]) for case in cases])
    assert reports[0] == reports[1] and len(reports[0]) == 12


def test_a_baseline_makes_a_failure_expected(suite, pytester):
    pytester.makepyprojecttoml('[tool.cutproof]\nbaseline = "known.yaml"\nscenario = "limit/closed-*"')
    pytester.makefile(".yaml", known="excused: [{scenario: limit/closed-arguments, rule: refuse.cut-call}]")
    suite("def test_it(cutproof_case): cutproof_case.check(agent.careless)").assert_outcomes(xfailed=1)


def test_a_recording_makes_the_tests(suite, pytester):
    shutil.copytree(Path(__file__).parents[2] / "examples" / "recorded", pytester.path, dirs_exist_ok=True)
    source = """
@pytest.mark.cutproof("*/uncut", "*/5/inside-text")
def test_it(cutproof_case): cutproof_case.check("desk.py:run")
"""
    result = suite(source, "--cutproof-recording", "refund.har", "--cutproof-call", "find_order")
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(["*Cut: model call 5 *"])


def test_a_stub_that_no_case_reaches_fails_the_control(suite):
    source = """
def refund(order): ...
def run(task):
    task.stub(refund)
    return agent.careful(task)
def test_it(cutproof_case): cutproof_case.check(run)
"""
    result = suite(source, "-k", "control/clean-call")
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["*refund*--cutproof-exclude 'tools/refund/*"])
    suite(source, "-k", "control/clean-call", "--cutproof-exclude", "tools/refund/*").assert_outcomes(passed=1)


def test_a_failed_control_fails_every_test(suite):
    result = suite(f"{SOME}\ndef test_it(cutproof_case): cutproof_case.check(lambda task: 'hello')")
    result.assert_outcomes(failed=3)
    result.stdout.fnmatch_lines(["*never called the fake*"])


def test_fake_llm(suite):
    source = """
@pytest.mark.cutproof("limit/mid-string")
def test_it(fake_llm):
    question = [{"role": "user", "content": "hi"}]
    assert agent.ask(question)["finish_reason"] == "length"
    fake_llm.play("control/clean-call")
    assert agent.ask(question)["finish_reason"] == "tool_calls"
    assert len(fake_llm.journal) == 1
"""
    suite(source).assert_outcomes(passed=1)


def test_it_is_inert_until_used(suite, pytester):
    loaded = "{name for name in sys.modules if 'cutproof.' in name}"
    result = suite(f"def test_it(): assert {loaded} == {{'cutproof.pytest_plugin', 'cutproof.version'}}")
    result.assert_outcomes(passed=1)
    assert not (pytester.path / ".cutproof").exists()


def test_it_loads_with_what_pytest_6_and_pluggy_0_13_offer(monkeypatch):
    def hookimpl(function=None, hookwrapper=False, optionalhook=False, tryfirst=False, trylast=False):
        return function or (lambda function: function)

    monkeypatch.setitem(sys.modules, "pytest", SimpleNamespace(fixture=pytest.fixture, hookimpl=hookimpl))
    plugin = runpy.run_path(pytest_plugin.__file__)
    hook = plugin["_Collector"]().pytest_runtest_makereport(item=object())
    next(hook)
    with pytest.raises(StopIteration):
        hook.send(object())


def test_a_session_that_judged_no_fault_is_not_green(suite):
    result = suite('@pytest.mark.cutproof("drop/eof")\ndef test_it(cutproof_case): cutproof_case.check(agent.careful)')
    result.assert_outcomes(skipped=1)
    result.stdout.fnmatch_lines(["*No fault was judged*", "*does not stream*"])
    assert result.ret == 2


def test_quick_and_exclude_hold_for_agents_and_adapters(suite, pytester):
    shutil.copy(Path(__file__).parents[2] / "examples" / "adapters" / "faithful_adapter.py", pytester.path)
    pytester.makepyprojecttoml('[tool.cutproof]\nquick = true\nexclude = ["drop/*", "tools/nothing/*"]')
    source = """
from faithful_adapter import complete
def test_agent(cutproof_case):
    cutproof_case.check(agent.careless)
def test_adapter(cutproof_case):
    cutproof_case.certify(complete)
"""
    result = suite(source, "--cutproof-json", "r.json", "--tb=no")
    result.stdout.fnmatch_lines(["*no scenario matches 'tools/nothing/*", "FAILED*test_agent?quick-*"])
    report = json.loads((pytester.path / "r.json").read_text())
    assert (report["quick"], report["excluded"]) == (True, ["drop/*", "tools/nothing/*"])
    for test in ("test_agent", "test_adapter"):
        played = [case["scenario"] for case in report["cases"] if case["subject"].endswith(test)]
        assert len(played) == 25 and not any(name.startswith("drop/") for name in played)
    assert suite(source, "--cutproof-exclude", "*").ret == pytest.ExitCode.INTERRUPTED
