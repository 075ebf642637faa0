"""A scenario's turns, bound to one agent's tools and sized to its output limit."""

from dataclasses import dataclass, field
from pathlib import PurePosixPath

from cutproof.fakeserver.tools.binding import Binder, BoundCall
from cutproof.fakeserver.values import BYTES_PER_TOKEN, CannotCarry, Request
from cutproof.scenarios.format import WRITE, Call, Scenario, Turn, compact_json

DEFAULT_CEILING = 4096
"""The limit that a server applies when the request has none."""
LARGEST_FILE = 16 * 1024 * 1024
LARGEST_COMMAND = 100_000
"""A shell gets its command as one argument, which Linux caps at 128 KiB."""
PARTS = 3


@dataclass(slots=True)
class Step:
    number: int
    turn: Turn
    calls: dict[int, BoundCall] = field(default_factory=dict)


def check_needs(scenario: Scenario, request: Request, attached: bool) -> None:
    if scenario.dialects and request.dialect not in scenario.dialects:
        raise CannotCarry(f"this shape is known only on {', '.join(scenario.dialects)}")
    if scenario.vendor and request.dialect != "openai-chat" and not scenario.dialects:
        raise CannotCarry(f"{scenario.vendor} speaks openai-chat")
    unmet = {
        "limit": request.limit is None and "the agent sends no output limit",
        "stream": not request.stream and "the agent does not stream",
        "unstreamed": request.stream and "the agent streams",
    }
    for need in scenario.needs if attached else ():
        if reason := unmet[need]:
            raise CannotCarry(reason)


def bind_script(scenario: Scenario, binder: Binder, limit: int) -> list[Step]:
    turns = [*scenario.turns, Turn(text="Done.")] if scenario.turns[-1].calls else scenario.turns
    return [
        Step(index, turn, {n: binder.bind(_sized(call, limit), f"{index}.{n}") for n, call in enumerate(turn.calls, 1)})
        for index, turn in enumerate(turns, 1)
    ]


def _sized(call: Call, limit: int) -> Call:
    if not call.oversize:
        return call
    wanted = int(call.oversize * limit * BYTES_PER_TOKEN)
    if wanted > LARGEST_FILE:
        raise CannotCarry(f"a file larger than a limit of {limit} tokens would pass 16 MiB")
    content = str(call.args["content"])
    repeats = max(wanted // (len(compact_json(content).encode()) - 2), 1)
    return call.model_copy(update={"args": {**call.args, "content": content * repeats}})


def in_parts(step: Step, number: int, binder: Binder, limit: int) -> list[Step]:
    """One write as several turns that each fit: appended, or as separate files where the tool cannot append."""
    bound = step.calls[number]
    assert bound.written.tool == WRITE and binder.writer
    content, path = str(bound.written.args["content"]), PurePosixPath(str(bound.written.args["path"]))
    room = limit * BYTES_PER_TOKEN * 0.95 - len(bound.meant.path or "") - 80
    room = max(min(room, LARGEST_COMMAND) if bound.meant.through_shell else room, 16)
    count = max(PARTS, -int(-len(compact_json(content).encode()) // room))
    lines = content.splitlines(keepends=True)
    units = lines if len(lines) >= count * 4 else list(content)
    steps = []
    for index in range(count):
        args = {
            **bound.written.args,
            "content": "".join(units[len(units) * index // count : len(units) * (index + 1) // count]),
        }
        if binder.writer.append is None:
            args["path"] = str(path.with_name(f"{path.stem}.part{index + 1}{path.suffix}"))
        elif index:
            args["mode"] = "append"
        if args["content"]:
            call = Call(tool=WRITE, args=args)
            steps.append(Step(step.number, Turn(), {1: binder.bind(call, f"{bound.meant.key}.{index + 1}")}))
    return steps
