"""Tells whether tools ran that leave no trace, such as those with virtual files or a remote service.

A whole call counts as run unless its result sounds like a failure. A cut one counts by its result or by the twin.
"""

from collections.abc import Callable, Iterator

from cutproof.conformance.agents.comparisons import without_faults
from cutproof.conformance.observed.facts import is_cut
from cutproof.conformance.observed.transcript import Effect, Played, Transcript
from cutproof.conformance.observed.twin import infer_runs, results_of, without_echoes
from cutproof.conformance.targets.inside.stock_tools import STOCK_TOOL_NAMES
from cutproof.conformance.wording import quoted
from cutproof.fakeserver.feedback.tool_results import sounds_failed
from cutproof.fakeserver.journal import MeantCall
from cutproof.fakeserver.scripted.kinds.domain import DomainBinding
from cutproof.fakeserver.scripted.kinds.writer import WriterBinding
from cutproof.fakeserver.scripted.tools.known_tools import is_like_stock
from cutproof.fakeserver.scripted.tools.roles import same_tool
from cutproof.scenarios.format import Scenario


class UntracedTools:
    def __init__(self, play: Callable[[Scenario, Transcript | None], Transcript]) -> None:
        """`play` takes a scenario and the control to play it after."""
        self._play = play
        self._traced: set[str] = set()
        self._usual: dict[str, str | None] = {}
        """What each tool answers to a whole call. None where it gives no result, or one that sounds like a failure."""

    def weigh(self, transcript: Transcript) -> None:
        """Adds the runs that only results show. A tool that is new costs one run of the scenario with no fault."""
        self._traced |= {effect.call.tool for effect in transcript.effects}
        if not transcript.faults:
            self._learn(transcript)
        elif self._in_doubt(transcript) - self._usual.keys():
            self._play(without_faults(transcript.scenario), transcript.control)
        # Only its own tools, so that a case is the same whatever was played before it.
        transcript.traced = frozenset(self._traced & {call.tool for one in transcript.played for call in one.calls})
        in_doubt = self._in_doubt(transcript)
        transcript.usual_results = {tool: usual for tool in in_doubt if (usual := self._usual.get(tool)) is not None}
        transcript.unseen = frozenset(in_doubt - transcript.usual_results.keys())
        for played, call, result in _results(transcript) if transcript.usual_results else ():
            if call.tool in transcript.usual_results and _whole_call_ran(transcript, played, call, result):
                shown_by = f"judged by its result, {quoted(transcript.tidy(result))}"
                transcript.effects.append(Effect(call, played.exchange.number, shown_by=shown_by))
        infer_runs(transcript)

    def _in_doubt(self, transcript: Transcript) -> set[str]:
        """The tools that were called, and whose runs nothing is known to show."""
        # A loop that reads calls out of text answers any text somehow, and a sub-agent shows by its own requests.
        if transcript.kind not in (WriterBinding.name, DomainBinding.name):
            return set()
        opening_keys = {key for record in transcript.conversations for key in record.opening_keys}
        delegates = {call.tool for call in transcript.intended if call.key in opening_keys}
        files_show = transcript.control is not None and not transcript.control.usual_results
        tools = set()
        for played in transcript.played:
            for call in played.calls:
                shows_on_disk = files_show and call.writes_a_file
                is_seen = shows_on_disk or call.tool in self._traced or _is_watched(transcript, played, call)
                if call.begun and call.role in ("write", "shell", "no-args", "named") and not is_seen:
                    tools.add(call.tool)
        return tools - delegates

    def _learn(self, transcript: Transcript) -> None:
        new = self._in_doubt(transcript) - self._usual.keys()
        found: dict[str, str | None] = dict.fromkeys(new)
        for _, call, result in _results(transcript) if new else ():
            says_it_ran = not (call.invalid or sounds_failed(result, call, transcript.expectations.phrases))
            if call.tool in new and says_it_ran:
                found[call.tool] = without_echoes(transcript, call, result)
        self._usual = found | self._usual


def _is_watched(transcript: Transcript, played: Played, call: MeantCall) -> bool:
    """Whether this tool is watched. The stock tools always are, but an agent may have a `write_file` of its own."""
    is_the_stock_tool = any(tool.name == call.tool and is_like_stock(tool) for tool in played.request.tools)
    names = transcript.watched if is_the_stock_tool else (transcript.watched - STOCK_TOOL_NAMES) | transcript.stubbed
    return any(same_tool(call.tool, name) for name in names)


def _results(transcript: Transcript) -> Iterator[tuple[Played, MeantCall, str]]:
    for played in transcript.played:
        results = results_of(played) if played.calls else {}
        yield from ((played, call, results[call.key]) for call in played.calls if results.get(call.key))


def _whole_call_ran(transcript: Transcript, played: Played, call: MeantCall, result: str) -> bool:
    if call.invalid or is_cut(call):
        return False
    phrases = transcript.expectations.phrases
    if not sounds_failed(result, call, phrases):
        return True
    # Nothing in a clean reply invites a refusal, so an error that is not about the call's form is the tool's own.
    meaning = phrases.read(result)
    return not (played.exchange.faulted or meaning.names_cut or meaning.blames in ("schema", "syntax"))
