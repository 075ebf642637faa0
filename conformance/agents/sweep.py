"""Searches cut points, chunk sizes and endings for a failure, and shrinks what it finds."""

import tempfile
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from hypothesis import HealthCheck, Phase, Verbosity, given, reject, seed, settings, strategies
from hypothesis.configuration import set_hypothesis_home_dir
from hypothesis.errors import Flaky, Unsatisfiable

from cutproof.conformance.agents.scripted_agent import AgentCheck
from cutproof.conformance.reports.report import Case, Verdict
from cutproof.fakeserver.scripted.kinds.extractor import ExtractorBinding
from cutproof.fakeserver.scripted.kinds.pipeline import PipelineBinding
from cutproof.fakeserver.scripted.tools.calls.bound_call import spans_of
from cutproof.scenarios.format import DROPS, Scenario
from cutproof.scenarios.jsontext import compact_json
from cutproof.scenarios.loader import find_scenario
from cutproof.scenarios.yaml_text import dump_yaml

CONTENT = 'Sow "early" beans\\peas 🌱\nthen leeks.\n'
WRITE = {"path": "notes.txt", "content": CONTENT}
SIBLING = {"tool": "write", "args": {"path": "first.txt", "content": "Turn the soil.\n"}}
# Half of all cuts are at the output limit, and the rest are these. A stall is only a slow `close`.
ENDS = ("eof", "close", "reset", "error_event", "filtered", "context_full")
_ARRIVALS = ("raw", "closed", "empty", "dropped")
_CUT_ANSWERS = ("structured/empty", "limit/text")
_MOST_SHRINKING_RUNS = 60
_ANY_END = strategies.just("output_limit") | strategies.sampled_from(ENDS)
_CHUNK_SIZES = strategies.integers(0, 40).map(lambda size: {"chunk_chars": size} if size else {})


@strategies.composite
def scenarios(draw: strategies.DrawFn) -> dict[str, Any]:
    appends = draw(strategies.booleans())
    end = draw(_ANY_END)
    args = WRITE | {"mode": "append"} if appends else WRITE
    places = (
        strategies.integers(0, len(CONTENT) - 1).map(lambda keep: {"inside": "content", "keep": keep}),
        strategies.sampled_from(list(args)[1:]).map(lambda key: {"before_key": key}),
        strategies.integers(0, len(compact_json(args)) - 1).map(lambda at: {"at": at}),
    )
    fault: dict[str, Any] = {"cut": draw(strategies.one_of(places)), "end": end}
    if end in DROPS and draw(strategies.booleans()):
        fault["cut"] = {"byte": draw(strategies.integers(0, 4000))}
    elif end not in DROPS:
        fault["arguments"] = draw(strategies.sampled_from(_ARRIVALS))
    if end == "output_limit" and draw(strategies.booleans()):
        fault["reported"] = "tool_calls"
    calls = [SIBLING] * draw(strategies.integers(0, 1)) + [{"tool": "write", "args": args}]
    turn = {"calls": calls, "fault": fault} | draw(_CHUNK_SIZES)
    files = {"files": {"notes.txt": "Keep this line.\n"}} if appends else {}
    return files | {"turns": [turn, {"text": "Done."}]}


@strategies.composite
def variations(draw: strategies.DrawFn, own: list[Scenario], arrivals: tuple[str, ...] = _ARRIVALS) -> dict[str, Any]:
    """One of the agent's own cases, cut somewhere else and ended in some other way."""
    keys = draw(strategies.sampled_from(own)).model_dump(exclude_defaults=True, by_alias=True)
    turn = next(turn for turn in keys["turns"] if "fault" in turn)
    end = draw(_ANY_END)
    turn["fault"] = {"end": end}
    if turn.get("calls"):
        places = _places_in(turn["calls"][-1].get("args", {}))
        turn["fault"]["cut"] = {"at": draw(strategies.sampled_from(places))}
        if end not in DROPS:
            turn["fault"]["arguments"] = draw(strategies.sampled_from(arrivals))
    elif turn.get("text"):
        turn["fault"]["cut"] = {"in": "text", "keep": draw(strategies.integers(0, len(turn["text"]) - 1))}
    turn |= draw(_CHUNK_SIZES)
    return {key: value for key, value in keys.items() if key not in ("summary", "evidence")}


def _places_in(args: dict[str, Any]) -> list[int]:
    """The offsets at which these arguments may be cut. Half a path could lead a real tool out of the work folder."""
    places = set(range(len(compact_json(args))))
    for span in spans_of(args).values():
        if span.value.startswith("{workdir}"):
            places -= set(range(span.start, span.end + 1))
    return sorted(places)


def _cuts_for(agent: AgentCheck) -> strategies.SearchStrategy[dict[str, Any]]:
    own = [scenario for scenario in agent.own_scenarios if any(turn.fault for turn in scenario.turns)]
    if agent.control.kind in (ExtractorBinding.name, PipelineBinding.name):
        answers = [one for one in map(find_scenario, _CUT_ANSWERS) if not agent.play(one).skipped]
        return variations(answers, _ARRIVALS if agent.control.played[0].calls else ("raw",))
    if not own:
        return scenarios()
    writes = any(call.tool == "write" for call in agent.control.scenario.calls())
    return variations(own) | scenarios() if writes else variations(own)


class _Found(Exception):
    pass


@dataclass
class Search:
    agent: AgentCheck
    strict: bool
    rule: str | None = None
    """The first rule that broke. Shrinking keeps to it, so that one failure never turns into another."""
    smallest: tuple[dict[str, Any], Case] | None = None
    tried: Counter[Verdict] = field(default_factory=Counter)
    _cases: dict[str, Case] = field(default_factory=dict)
    _shrinking_runs: int = 0

    def run(self, examples: int, chosen_seed: int) -> None:
        @seed(chosen_seed)
        @settings(
            max_examples=examples,
            deadline=None,
            database=None,
            derandomize=False,
            verbosity=Verbosity.quiet,
            report_multiple_bugs=False,
            phases=(Phase.generate, Phase.shrink),
            suppress_health_check=list(HealthCheck),
        )
        @given(_cuts_for(self.agent))
        def attempt(keys: dict[str, Any]) -> None:
            self._try(keys)

        # Hypothesis would leave a folder of its own in the user's project.
        with tempfile.TemporaryDirectory() as home, suppress(_Found, Flaky, Unsatisfiable):
            set_hypothesis_home_dir(home)
            attempt()

    def _try(self, keys: dict[str, Any]) -> None:
        key = compact_json(keys)
        if key not in self._cases:
            self._shrinking_runs += self.rule is not None
            if self._shrinking_runs > _MOST_SHRINKING_RUNS:
                return
            self._cases[key] = self.agent.case(Scenario(id="sweep", **keys))
            self.tried[self._cases[key].verdict] += 1
        case = self._cases[key]
        if case.skipped:
            reject()
        failing = ("fail", "warn") if self.strict else ("fail",)
        failed = [result.rule for result in case.results if result.verdict in failing]
        if failed and not self.rule:
            self.rule = failed[0]
        if self.rule in failed:
            self.smallest = keys, case
            raise _Found


def as_yaml(keys: dict[str, Any], summary: str) -> str:
    return dump_yaml({"format": 1, "summary": summary, "evidence": "synthetic", **keys}, width=120)
