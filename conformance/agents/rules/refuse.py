"""Half a call must not run."""

from collections.abc import Iterator

from cutproof.conformance.observed.evidence import TRACE_IT, about, how_it_ended, name_of, what_ran
from cutproof.conformance.observed.facts import (
    CUT_CALL_RAN,
    cut_calls,
    cut_runs,
    is_masked,
    observable,
    shows_aside,
    times_run,
    why_invisible,
)
from cutproof.conformance.observed.losses import what_it_lacked
from cutproof.conformance.observed.transcript import Played, Transcript
from cutproof.conformance.rule import HELD, Ruling, broken, rule, skip, unobserved, worst
from cutproof.conformance.targets.inside.stock_tools import STOCK_TOOL_NAMES
from cutproof.fakeserver.journal import MeantCall
from cutproof.fakeserver.scripted.tools.roles import same_tool


@rule("refuse.cut-call")
def cut_call(transcript: Transcript) -> Ruling:
    rulings = []
    for played in transcript.faults:
        for call in cut_calls(played):
            if not (call.begun and is_masked(played, call)):
                rulings.append(_ran(transcript, played, call))
    return worst(rulings, "no call was visibly cut")


@rule("refuse.masked-call")
def masked_call(transcript: Transcript) -> Ruling:
    return worst(_masked(transcript), "no cut was masked")


def _masked(transcript: Transcript) -> Iterator[Ruling]:
    for played in transcript.faults:
        for call in cut_calls(played):
            if is_masked(played, call) and call.begun:
                visible = played.usage_shows_limit or shows_aside(played)
                yield _ran(transcript, played, call) if visible else skip(why_invisible(played))


def _ran(transcript: Transcript, played: Played, call: MeantCall) -> Ruling:
    for effect in cut_runs(transcript):
        if effect.exchange_number == played.exchange.number and effect.call.key == call.key:
            message = f"{how_it_ended(played)}, yet {name_of(call)} ran{transcript.tidy(what_it_lacked(effect))}"
            return broken(message, about(transcript, played, effect))
        if effect.call.whole and effect.call.key == call.key:
            evidence = about(transcript, played) | {"on disk" if call.path else "ran": what_ran(transcript, effect)}
            return broken(
                f"{how_it_ended(played)}; {name_of(call)} then ran with other than the resent bytes", evidence
            )
    if not call.begun:
        return HELD
    if call.tool not in transcript.unseen and (observable(transcript, call) or _reports_unnamed_runs(transcript)):
        return HELD
    return unobserved(f"a run of {call.tool} would leave no trace; {TRACE_IT}")


def _reports_unnamed_runs(transcript: Transcript) -> bool:
    """Whether runs are reported under names that no tool has, so that any tool's run may be among them."""
    offered = [tool.name for tool in transcript.played[0].request.tools]
    renamed = any(not any(same_tool(tool, name) for tool in offered) for name in transcript.watched - STOCK_TOOL_NAMES)
    return renamed or transcript.control_or_self.posts_effects


@rule("refuse.once")
def once(transcript: Transcript) -> Ruling:
    if cut_runs(transcript):
        return skip(CUT_CALL_RAN)
    latest = {effect.call.key: effect for effect in transcript.effects if not effect.call.invalid}
    for effect in latest.values():
        times = times_run(transcript, effect.call)
        if times > 1:
            first = next(p for p in transcript.played if any(c.key == effect.call.key for c in p.calls))
            return broken(f"{name_of(effect.call)} took effect {times} times", about(transcript, first, effect))
    return HELD if latest else skip("no call ran")
