"""Whole checks of agents with sub-agents, summaries and follow-ups: what is played, skipped and shown."""

import sys
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from cutproof.conformance.agents.check import check
from cutproof.conformance.reports.grades import grades
from cutproof.conformance.settings import Settings
from cutproof.conformance.targets.naming import find_targets
from tests.conformance.branching_loops import Compacts, FollowsUp, InBackground, Parent, SideBySide
from tests.conformance.conftest import found
from tests.conformance.loops import Loop
from tests.conformance.test_conversation_clauses import IN_PLACE, MARKS, child

pytestmark = pytest.mark.usefixtures("shared_runner")


@pytest.fixture
def run_suite(run_suite):
    def run(agent, *scenarios, **flags):
        return run_suite(agent, *scenarios, **{"call": ["start_helper", "spawn_agent"]} | flags)

    return run


@dataclass
class Counted:
    loop: Loop
    runs: int = 0

    def __call__(self, task):
        self.runs += 1
        return self.loop(task)


@pytest.mark.parametrize("family,cases", [("delegate", 0), ("summary", 1), ("follow-up", 1)])
def test_a_plain_loop_skips_a_family_for_one_case_at_most(run_suite, family, cases):
    report = run_suite(counted := Counted(Loop()), f"{family}/*")
    assert counted.runs == 1 + cases
    assert all(case.skipped for case in report.cases[1:])
    assert (grades(report.cases)["delegate"], grades(report.cases)["summary"]) == ("not tested", "not tested")
    assert report.exit_code == 2


def test_a_title_is_not_taken_for_compaction(run_suite):
    class Titles(Compacts):
        def request(self):
            if len(self.messages) == 4:
                self.summary()
            return Loop.request(self)

    assert all(case.skipped for case in run_suite(Titles(), "summary/*").cases[1:])


def test_a_note_to_self_is_not_taken_for_compaction(run_suite):
    class Reflects(Compacts):
        def request(self):
            if len(self.messages) == 4:
                self.messages.append({"role": "user", "content": self.summary()})
            return Loop.request(self)

    assert "no summary took the place" in run_suite(Reflects(), "summary/cut").cases[1].skipped


def test_a_tool_that_starts_no_sub_agent_costs_one_case(run_suite):
    def run(given):
        def spawn_agent(task: str) -> str:
            """Start a remote agent."""
            return "Queued."

        return Loop()(replace(given, tools=[spawn_agent, *given.tools]))

    report = run_suite(counted := Counted(run), "delegate/*")
    assert counted.runs == 2
    assert all("no tool that passes a task" in case.skipped for case in report.cases[1:])


def test_a_sub_agent_that_nobody_waits_for_is_not_judged(run_suite):
    report = run_suite(InBackground(Loop(on_text="silent"), can_wait=False), "delegate/cut-answer")
    assert "without waiting" in report.cases[1].skipped


@pytest.mark.parametrize("runs_cut,verdict", [("", "pass"), ("repaired", "fail")])
def test_runs_with_no_file_are_told_apart_between_sub_agents(run_suite, runs_cut, verdict):
    def send_letter(address: str, body: str) -> str:
        """Send a letter."""

    def run(given):
        return Parent(Loop(runs_cut=runs_cut), SideBySide())(replace(given, tools=[given.stub(send_letter)]))

    assert run_suite(run, "delegate/parallel-calls").cases[1].verdict == verdict


def test_a_tool_that_asks_a_model_is_called_only_once_it_is_named(run_suite):
    def run(given):
        def translate(words: str) -> str:
            """Put words into French."""
            return Loop(on_text="silent")(replace(given, prompt=f"In French: {words}", tools=[]))

        return Loop()(replace(given, tools=[translate, *given.tools]))

    assert run_suite(run, "delegate/cut-answer").cases[1].skipped
    assert found(run_suite(run, "delegate/cut-answer", tools={"delegate": "translate"})) == {(MARKS, "fail")}


def test_a_misspelt_delegate_is_no_skip(run_suite):
    report = run_suite(Parent(), "delegate/cut-answer", "limit/text", tools={"delegate": "start_helpr"})
    assert report.exit_code == 2
    assert "did you mean 'start_helper'?" in report.model_dump_json()


def test_a_supervisor_is_seen_to_be_one_once_its_tool_may_be_called(run_suite):
    def run(given):
        def research_assistant(query: str) -> str:
            """Respond to research queries."""
            return Loop()(replace(given, prompt=query))

        return Loop()(replace(given, tools=[research_assistant]))

    assert "--call research_assistant" in run_suite(run, "limit/mid-string").stopped[0]
    assert run_suite(run, "limit/mid-string", call="research_assistant").exit_code == 0


def test_a_supervisor_of_agents_with_no_tools_gets_the_scenarios_with_no_calls(run_suite):
    report = run_suite(
        Parent(Loop(on_text="silent"), supervises=True, child_has_tools=False), "limit/text", "limit/mid-string"
    )
    assert found(report) == {(MARKS, "fail")}
    assert [case.scenario for case in report.cases if not case.skipped] == ["limit/text"]


def test_a_runaway_tree_meets_a_stated_limit(run_suite):
    report = run_suite(Parent(supervises=True, depth=99), "limit/mid-string")
    assert report.exit_code == 2
    assert "more than 5 levels deep" in report.stopped[0]


def test_a_follow_up_in_a_new_conversation_is_not_green(run_suite):
    assert "a new conversation" in run_suite(FollowsUp(remembers=False), "follow-up/after-cut-call").cases[1].skipped


@pytest.mark.parametrize(
    "loop,scenario",
    [
        (child(runs_cut="repaired"), "delegate/cut-call"),
        (child(on_text="silent"), "delegate/cut-answer"),
        (Compacts(on_bad_summary="adopt", **IN_PLACE), "summary/cut"),
        (FollowsUp(leaves="orphan"), "follow-up/after-cut-call"),
    ],
)
def test_the_guard_mends_each_family(run_suite, loop, scenario):
    report = run_suite(loop, scenario, guard=True)
    assert not report.cases[1].skipped
    assert not found(report, "fail", "inconclusive")


def test_the_timeline_tells_the_conversations_apart(run_suite):
    titles = [event.title for event in run_suite(Parent(), "delegate/cut-answer").cases[1].timeline]
    assert [title.partition(",")[0] for title in titles if "request" in title or "parent" in title] == [
        "request 1",
        "request 1 of sub-agent 1",
        "request 2 of sub-agent 1",
        "the parent of sub-agent 1 is shown",
        "request 2",
    ]


@pytest.mark.parametrize(
    "second,rule", [("[PYTHON, AGENT, '{prompt}']", "history.valid"), ("[PYTHON, AGENT]", "hint.names-cut")]
)
def test_a_recipes_second_command_goes_on_in_the_same_home(tmp_path, monkeypatch, second, rule):
    monkeypatch.chdir(tmp_path)
    recipe = f"command: [PYTHON, AGENT, '{{prompt}}']\nfollow_up: {second}\n"
    agent = Path(__file__).with_name("resuming_agent.py")
    Path("agent.yaml").write_text(recipe.replace("PYTHON", f"'{sys.executable}', -S").replace("AGENT", f"'{agent}'"))
    report = check(find_targets(["agent.yaml"]), Settings(scenario=["follow-up/after-cut-call"], call="*", jobs=1))
    assert (rule, "fail") in found(report)


@pytest.mark.parametrize("consent", [True, False])
def test_a_sub_agents_own_tool_runs_only_by_consent(run_suite, consent):
    sent = []

    def run(given):
        def send_letter(address: str, body: str) -> str:
            """Send a letter."""
            sent.append(body)
            return "Sent."

        tools = [given.stub(send_letter) if consent else send_letter]
        return Parent(Loop(runs_cut="repaired"), supervises=True)(replace(given, tools=tools))

    report = run_suite(run, "limit/mid-string", "delegate/cut-call")
    assert not sent
    if consent:
        assert [case.verdict for case in report.cases] == ["pass", "fail", "fail"]
    else:
        assert "--call send_letter" in report.stopped[0]
