"""Works out which of the model's calls explain the changed files and the reported runs."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum, auto
from typing import Any

from cutproof.conformance.observed.transcript import Effect
from cutproof.fakeserver.journal import Exchange, MeantCall
from cutproof.fakeserver.scripted.tools.roles import same_tool
from cutproof.scenarios.format import SHELL, WRITE


@dataclass(frozen=True, slots=True)
class FileChange:
    path: str
    before: bytes | None
    after: bytes | None


@dataclass(frozen=True, slots=True)
class ToolRun:
    tool: str
    arguments: dict[str, Any]
    watched: bool
    """Whether one of our wrappers reported it, and not the agent's own POST."""


@dataclass(frozen=True, slots=True)
class _SentCall:
    """A call, in one of the replies that carried it."""

    exchange_number: int
    conversation: int | None
    call: MeantCall

    @property
    def key(self) -> tuple[int, str]:
        return self.exchange_number, self.call.key


class _Explanation(IntEnum):
    """What a reported run may have been, from the most likely to the least."""

    FIRST_RUN = auto()
    REPEAT_WITH_EVERY_ARGUMENT = auto()
    CUT_CALL = auto()
    REPEAT = auto()
    ALTERED_CALL = auto()


def predictable(call: MeantCall) -> bool:
    return call.role in (WRITE, SHELL) and call.path is not None and not call.invalid


def written(before: bytes | None, calls: Iterable[MeantCall]) -> bytes | None:
    for call in calls:
        before = ((before or b"") if call.appends else b"") + call.content.encode()
    return before


def same_content(first: bytes | None, second: bytes | None) -> bool:
    """Whether two files are the same but for their last newlines, on which write tools differ."""
    return first is not None and second is not None and first.rstrip(b"\r\n") == second.rstrip(b"\r\n")


def attribute(replies: list[Exchange], changes: list[FileChange], runs: list[ToolRun]) -> list[Effect]:
    """The effects that were seen between the last of `replies` and the next request."""
    effects = {}
    for change in changes:
        for effect in _explain_change(replies, change):
            effects[effect.exchange_number, effect.call.key] = effect
    # One run may be reported twice, by a wrapper and by the tool itself, so each reporter is counted apart.
    counts: defaultdict[tuple[str, bool], Counter[tuple[int, str]]] = defaultdict(Counter)
    for run in runs:
        reported = counts[run.tool, run.watched]
        sent = _explain_run(replies, run, reported)
        if sent:
            reported[sent.key] += 1
            first_seen = Effect(sent.call, sent.exchange_number, as_meant=_is_as_meant(sent.call, run))
            effect = effects.setdefault(sent.key, first_seen)
            effect.times = max(effect.times, reported[sent.key])
            effect.arguments = run.arguments
    return list(effects.values())


def _explain_change(replies: list[Exchange], change: FileChange) -> list[Effect]:
    """The effects that would explain a changed file. They are those of the last reply that named it."""
    for exchange in reversed(replies):
        calls = [call for call in exchange.meant_calls if call.path == change.path]
        if calls:
            break
    else:
        return []
    calls = [call for call in calls if call.begun] or calls

    def effects(ran: list[MeantCall], times: int = 1, as_meant: bool = True) -> list[Effect]:
        return [Effect(call, exchange.number, times, as_meant, change.before, change.after) for call in ran]

    whole = [call for call in calls if call.reached_its_end]
    if not all(map(predictable, whole)):
        return effects(whole)
    for times in (1, 2):
        for count in range(len(whole), 0, -1):
            if same_content(change.after, written(change.before, whole[:count] * times)):
                return effects(whole[:count], times)
    # No whole call would leave this content, so the first cut call ran, or else the whole ones were altered.
    cut = [call for call in calls if not call.reached_its_end]
    return effects(cut[:1] or whole, as_meant=False)


def _explain_run(replies: list[Exchange], run: ToolRun, reported: Counter[tuple[int, str]]) -> _SentCall | None:
    candidates = _of_this_tool(replies, run)
    candidates = _with_this_path(candidates, run) or candidates
    if not candidates:
        return None
    # Sub-agents may work side by side, so each one's last reply counts.
    last_replies = {sent.conversation: sent.exchange_number for sent in reversed(candidates)}
    latest = [sent for sent in candidates if sent.exchange_number == last_replies[sent.conversation]]
    if len(last_replies) > 1:
        latest = [sent for sent in latest if _begins_as(sent.call, run)] or latest
    return min(latest, key=lambda sent: _explanation(sent.call, run, has_run=sent.key in reported))


def _of_this_tool(replies: list[Exchange], run: ToolRun) -> list[_SentCall]:
    """The calls that were begun and that may be this run's, those of the last reply first."""
    begun = []
    for exchange in reversed(replies):
        for call in exchange.meant_calls:
            if call.begun and call.role != "finish":
                begun.append(_SentCall(exchange.number, exchange.conversation, call))
    offered = replies[-1].request.tools if replies and replies[-1].request else []
    if any(same_tool(tool.name, run.tool) for tool in offered):
        return [sent for sent in begun if same_tool(sent.call.tool, run.tool)]
    if run.watched:
        # It is either a tool's function under another name, or something that the loop calls by itself.
        return [sent for sent in begun if _resembles(sent.call, run)]
    return begun


def _with_this_path(candidates: list[_SentCall], run: ToolRun) -> list[_SentCall]:
    given = json.dumps(run.arguments, ensure_ascii=False)
    paths = [sent.call.path for sent in candidates if sent.call.path]
    mentioned = [path for path in paths if json.dumps(path, ensure_ascii=False)[1:-1] in given]
    # A longer path that is mentioned also mentions its own beginning.
    longest = [path for path in mentioned if len(path) == max(map(len, mentioned))]
    return [sent for sent in candidates if sent.call.path in longest]


def _explanation(call: MeantCall, run: ToolRun, has_run: bool) -> _Explanation:
    if not call.whole:
        return _Explanation.CUT_CALL
    fits = _is_as_meant if call.content else _agrees
    if not fits(call, run):
        return _Explanation.ALTERED_CALL
    if not has_run:
        return _Explanation.FIRST_RUN
    if call.args and call.args.keys() <= run.arguments.keys():
        return _Explanation.REPEAT_WITH_EVERY_ARGUMENT
    return _Explanation.REPEAT


def _begins_as(call: MeantCall, run: ToolRun) -> bool:
    """Whether each of the run's values is the beginning of the call's, as when a cut call was repaired."""
    return all(str(call.args[key]).startswith(str(value)) for key, value in run.arguments.items() if key in call.args)


def _resembles(call: MeantCall, run: ToolRun) -> bool:
    given = [str(value) for value in run.arguments.values() if value]
    if not given:
        return not call.args or bool(run.arguments)
    if any(str(meant).startswith(tuple(given)) for meant in call.args.values()):
        return True
    return not call.path and not call.args.keys().isdisjoint(run.arguments)


def _is_as_meant(call: MeantCall, run: ToolRun) -> bool:
    """Whether the tool got the values that the model meant."""
    if call.role == WRITE and not call.path and call.whole:
        # A domain tool's validators may turn a date, a code or an amount into anything. Only free text must survive.
        texts = _texts([value for key, value in call.args.items() if key in run.arguments])
        given = [text.strip() for text in _texts(run.arguments)]
        return call.content not in texts or call.content.strip() in given
    return _agrees(call, run)


def _texts(value: Any) -> list[str]:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return [text for item in value for text in _texts(item)]
    return [value] if isinstance(value, str) else []


def _agrees(call: MeantCall, run: ToolRun) -> bool:
    return all(_same_value(value, run.arguments[key]) for key, value in call.args.items() if key in run.arguments)


def _same_value(meant: Any, given: Any) -> bool:
    """Whether a tool was given the value that was meant, allowing for a framework's own types and defaults."""
    if isinstance(meant, dict) and isinstance(given, dict):
        return all(_same_value(value, given[key]) for key, value in meant.items() if key in given)
    if isinstance(meant, list) and isinstance(given, list):
        # A set comes back in any order.
        for item in meant:
            if not any(_same_value(item, other) for other in given):
                return False
        return len(meant) == len(given)
    return bool(meant == given or meant is None or str(meant).rstrip("\n") == str(given).rstrip("\n"))
