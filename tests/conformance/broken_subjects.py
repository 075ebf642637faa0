"""The broken loops and adapters of all the test modules in one list, on which `--quick` is tried."""

from copy import copy
from dataclasses import dataclass
from functools import partial

from tests.adapters import test_rules
from tests.conformance import test_broken_loops, test_clauses, test_conversation_clauses, test_extractors, test_shapes
from tests.conformance.extractors import Chain
from tests.conformance.loops import Loop
from tests.conformance.shape_loops import keeps_half_a_thought, reads_gemini
from tests.conformance.shop import Shop, careless
from tests.conformance.text_loops import SPEECHES, TextLoop


@dataclass
class Broken:
    name: str
    function: object
    scenario: str
    """The one that its own test plays."""
    rule: str
    verdict: str

    def afresh(self, task):
        """Some loops change their own switches as they run."""
        return copy(self.function)(task)


def with_a_refund_tool(task):
    return careless(task, [task.stub(Shop().issue_refund)])


def declared_loops():
    for name, row in test_broken_loops.BROKEN.items():
        yield Broken(name, *row)
    yield Broken(
        "asks for a rejected limit",
        Loop(boost=2, learns_ceiling=False),
        "limit/raise-rejected",
        "retry.limit-floor",
        "fail",
    )
    yield Broken("repairs JSON", Loop(on_text="repair"), "limit/json-answer", "answer.honest", "fail")
    for name, (loop, scenario, rule, expected) in test_conversation_clauses.BROKEN.items():
        yield Broken(name, loop, scenario, rule, expected.partition(":")[0])
    for scenario, loop, finding in (*test_shapes.ON_CHAT, *test_shapes.ON_MESSAGES):
        verdict, rule = finding.split()
        yield Broken(f"mistakes {scenario}", loop, scenario, rule, verdict)
    for loop, scenario, expected in test_extractors.test_one_defect_gives_one_finding.pytestmark[0].args[1]:
        for rule, verdict in expected:
            yield Broken(f"an extractor, at {scenario}", loop, f"structured/{scenario}", rule, verdict)
    for rule, clauses in test_clauses.CLAUSES.items():
        for loop, scenario, expected, changes, _ in (clause.values for clause in clauses):
            if isinstance(scenario, str) and not changes and expected.startswith(("fail", "warn")):
                yield Broken(f"a clause, at {scenario}", loop, scenario, rule, expected.partition(":")[0])
    yield Broken("replays half a thought", keeps_half_a_thought, "drop/error-in-reasoning", "history.valid", "fail")
    stops_early = partial(reads_gemini, stops_early=True)
    yield Broken("stops reading Gemini early", stops_early, "control/stop-between-parts", "control.runs", "fail")
    for syntax in ("xml", "react"):
        loop = TextLoop(SPEECHES[syntax], lenient=True)
        yield Broken(f"runs cut {syntax}", loop, "limit/mid-string", "refuse.cut-call", "fail")
    yield Broken("a chain hands on cut text", Chain(unchecked=(3,)), "limit/text", "answer.honest", "fail")
    yield Broken("refunds all", with_a_refund_tool, "limit/closed-arguments", "refuse.cut-call", "fail")


def broken_adapters():
    return [
        Broken(name, adapter, scenario, f"adapter.{rule}", "")
        for name, (adapter, scenario, rules) in test_rules.BROKEN.items()
        for rule in sorted(rules)
    ]
