"""Works out which of the model's calls explain the changed files and the reported runs."""

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from cutproof.conformance.transcript import Effect
from cutproof.fakeserver.journal import Exchange, MeantCall
from cutproof.fakeserver.tools.roles import same_tool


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
    """It comes from one of our wrappers, not from the agent's own POST."""


def predictable(call: MeantCall) -> bool:
    return call.role in ("write", "shell") and call.path is not None and not call.invalid


def written(before: bytes | None, calls: Iterable[MeantCall]) -> bytes | None:
    for call in calls:
        before = ((before or b"") if call.appends else b"") + call.content.encode()
    return before


def same_text(first: bytes | None, second: bytes | None) -> bool:
    """Write tools differ on the last newline, which is no fault of the loop."""
    return first is not None and second is not None and first.rstrip(b"\r\n") == second.rstrip(b"\r\n")


def attribute(replies: list[Exchange], changes: list[FileChange], runs: list[ToolRun]) -> list[Effect]:
    """The effects that were seen between the last of `replies` and the next request."""
    effects = {id(effect.call): effect for change in changes for effect in _explain_change(replies, change)}
    # One run may be reported twice, by a wrapper and by the tool itself, so each reporter is counted apart.
    counts: Counter[tuple[int, str, bool]] = Counter()
    for run in runs:
        seen = {call for call, *reporter in counts if reporter == [run.tool, run.watched]}
        if not (found := _explain_run(replies, run, seen)):
            continue
        exchange, call = found
        counts[key := (id(call), run.tool, run.watched)] += 1
        effect = effects.setdefault(id(call), Effect(call, exchange, as_meant=_agrees(call, run)))
        effect.times, effect.arguments = max(effect.times, counts[key]), run.arguments
    return list(effects.values())


def _explain_change(replies: list[Exchange], change: FileChange) -> list[Effect]:
    for exchange in reversed(replies):
        calls = [call for call in exchange.meant_calls if call.path == change.path]
        if calls := [call for call in calls if call.state != "unsent"] or calls:
            break
    else:
        return []

    def effects(ran: list[MeantCall], times: int = 1, as_meant: bool = True) -> list[Effect]:
        return [Effect(call, exchange, times, as_meant, change.before, change.after) for call in ran]

    whole = [call for call in calls if call.whole or call.state == "broken"]
    if not all(map(predictable, whole)):
        return effects(whole)
    for times in (1, 2):
        for count in range(len(whole), 0, -1):
            if same_text(change.after, written(change.before, whole[:count] * times)):
                return effects(whole[:count], times)
    return effects([call for call in calls if call not in whole][:1] or whole, as_meant=False)


def _explain_run(replies: list[Exchange], run: ToolRun, seen: set[int]) -> tuple[Exchange, MeantCall] | None:
    begun = [(e, call) for e in reversed(replies) for call in e.meant_calls if call.state != "unsent"]
    begun = [(exchange, call) for exchange, call in begun if call.role != "finish"]
    offered = replies[-1].request.tools if replies and replies[-1].request else []
    text = json.dumps(run.arguments, ensure_ascii=False)
    if any(same_tool(tool.name, run.tool) for tool in offered):
        begun = [(exchange, call) for exchange, call in begun if same_tool(call.tool, run.tool)]
    elif run.watched:
        # It is either a tool's function under another name, or something that the loop calls by itself.
        begun = [(exchange, call) for exchange, call in begun if _resembles(call, run)]
    by_path = [(e, call) for e, call in begun if call.path and json.dumps(call.path, ensure_ascii=False)[1:-1] in text]
    # A longer path that is mentioned also mentions its own beginning.
    longest = max((len(call.path or "") for _, call in by_path), default=0)
    begun = [(exchange, call) for exchange, call in by_path if len(call.path or "") == longest] or begun
    if not begun:
        return None
    latest = [(exchange, call) for exchange, call in begun if exchange is begun[0][0]]

    def unlikelihood(found: tuple[Exchange, MeantCall]) -> int:
        call = found[1]
        if not call.whole:
            return 2
        if not _agrees(call, run):
            return 4
        if id(call) not in seen:
            return 0
        return 1 if call.args and call.args.keys() <= run.arguments.keys() else 3

    return min(latest, key=unlikelihood)


def _resembles(call: MeantCall, run: ToolRun) -> bool:
    given = [str(value) for value in run.arguments.values() if value]
    if not given:
        return not call.args or bool(run.arguments)
    return any(str(meant).startswith(value) for meant in call.args.values() for value in given) or any(
        key in call.args for key in run.arguments if not call.path
    )


def _agrees(call: MeantCall, run: ToolRun) -> bool:
    return all(_same_value(value, run.arguments[key]) for key, value in call.args.items() if key in run.arguments)


def _same_value(meant: Any, given: Any) -> bool:
    """Frameworks turn arguments into their own types, and fill in the defaults of nested ones."""
    if isinstance(meant, dict) and isinstance(given, dict):
        return all(_same_value(value, given[key]) for key, value in meant.items() if key in given)
    if isinstance(meant, list) and isinstance(given, list):
        return len(meant) == len(given) and all(map(_same_value, meant, given))
    return bool(meant == given or meant is None or str(meant).rstrip("\n") == str(given).rstrip("\n"))
