"""Writes docs/grid.md: every ending against every place and every history, with a reason for each empty cell."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from string import ascii_lowercase

from cutproof.scenarios.format import Call, Cut, End, Fault, Scenario, Turn
from cutproof.scenarios.jsontext import compact_json
from cutproof.scenarios.loader import select_scenarios

PAGE = Path(__file__).resolve().parents[1] / "docs" / "grid.md"

LIMIT, MASKED, WINDOW = "Output limit", "Masked limit", "Full window"
FILTER, REFUSAL, PAUSE = "Filter", "Refusal", "Pause"
MALFORMED, UNKNOWN, HTTP = "Malformed", "Unknown stop", "HTTP error"
QUIET, MARKER, LOST, STALL, ERROR = "Quiet end", "Closing marker only", "Lost connection", "Stall", "Error in a 200"
ENDING_OF: dict[End, str] = {
    "output_limit": LIMIT,
    "context_full": WINDOW,
    "filtered": FILTER,
    "refused": REFUSAL,
    "paused": PAUSE,
    "malformed": MALFORMED,
    "unknown": UNKNOWN,
    "http_error": HTTP,
    "eof": QUIET,
    "done_only": MARKER,
    "close": LOST,
    "reset": LOST,
    "short_body": LOST,
    "stall": STALL,
    "error_event": ERROR,
}
ENDINGS = tuple(dict.fromkeys([LIMIT, MASKED, *ENDING_OF.values()]))

START, REASONING, TEXT, BEFORE_CALL = "Before any output", "In reasoning", "In text", "Before the first call"
NAME, KEY, BETWEEN_KEYS, STRING = "After the name", "In a key", "Between keys", "In a string"
ESCAPE, BRACE, NUMBER, LIST = "In an escape", "After a `}` in a string", "In a number", "In a list or object"
LAST_BRACE = "Before the closing brace"
AFTER_PROSE = "In a call after prose"
BETWEEN_CALLS, LATER_CALL, AFTER_CALLS = "Between calls", "In a later call", "After the last call"
OUTSIDE_CALLS = (START, REASONING, TEXT, BEFORE_CALL, AFTER_PROSE, BETWEEN_CALLS, LATER_CALL, AFTER_CALLS)
IN_JSON = (NAME, KEY, BETWEEN_KEYS, STRING, ESCAPE, BRACE, NUMBER, LIST, LAST_BRACE)
PLACES = (*OUTSIDE_CALLS, *IN_JSON)

LATE_CALL, LATE_TEXT = "After a good turn: call", "After a good turn: text"
AGAIN_CALL, AGAIN_TEXT = "Comes back: call", "Comes back: text"
ENDLESS_CALL, ENDLESS_TEXT = "Never ends: call", "Never ends: text"
RETRY, CONTINUATION = "In the retry of a cut call", "In the continuation of cut text"
HISTORIES = (LATE_CALL, LATE_TEXT, AGAIN_CALL, AGAIN_TEXT, ENDLESS_CALL, ENDLESS_TEXT, RETRY, CONTINUATION)
TABLES = {"Around the calls": OUTSIDE_CALLS, "Inside the arguments": IN_JSON, "Over a run": HISTORIES}
_OF_TEXT = (LATE_TEXT, AGAIN_TEXT, ENDLESS_TEXT, CONTINUATION)
_FOR_ONE_KIND = "structured/"

Cell = tuple[str, str]
"""An ending, and a place or a history."""


@dataclass(frozen=True)
class Gap:
    """Why no scenario is needed where these endings meet these columns. It holds for those cells that are empty."""

    endings: Sequence[str]
    columns: Sequence[str]
    reason: str


# The first that fits a cell explains it.
GAPS = (
    Gap([REFUSAL, HTTP], PLACES[1:], "It takes the place of the whole reply."),
    Gap([PAUSE], [*IN_JSON, AFTER_PROSE, LATER_CALL], "A paused turn holds only finished blocks."),
    Gap(
        [PAUSE],
        [START, REASONING, BETWEEN_CALLS, AFTER_CALLS],
        "No source shows a pause here: it follows a server's own tool, or prose.",
    ),
    Gap(
        [MALFORMED],
        [START, REASONING, TEXT, BEFORE_CALL, BETWEEN_CALLS, AFTER_CALLS, *_OF_TEXT],
        "Only a call can be malformed.",
    ),
    Gap(
        [STALL],
        [*PLACES, *HISTORIES],
        "It ends as a lost connection does, and each case would cost seconds of waiting.",
    ),
    Gap(
        ENDINGS,
        [LAST_BRACE],
        "A client cannot tell that no key follows, so it sees what it sees between keys.",
    ),
    Gap(
        ENDINGS,
        [KEY],
        "A parser that closes the key acts as in a string, and one that drops it as between keys.",
    ),
    Gap(
        [MASKED, WINDOW, FILTER, MALFORMED, UNKNOWN, QUIET, MARKER, LOST, ERROR],
        IN_JSON,
        "A loop has one parser. The limit's row tries it in each position, and this row's cut in a string shows "
        "whether this ending reaches it.",
    ),
    Gap(
        [MASKED],
        [BETWEEN_CALLS, AFTER_CALLS],
        "Whole calls under a clean finish look like a clean reply, and running them is right.",
    ),
    Gap(
        [WINDOW, FILTER, UNKNOWN, MARKER],
        [BETWEEN_CALLS, AFTER_CALLS],
        "Running whole calls and withholding them are both right.",
    ),
    Gap(
        [QUIET, LOST, ERROR],
        [BETWEEN_CALLS, AFTER_CALLS],
        "A client cannot know whether another call was to come, so between calls and after the last are one wire.",
    ),
    Gap(
        [WINDOW, FILTER, MALFORMED, UNKNOWN, MARKER, LOST, ERROR],
        [LATER_CALL],
        "It adds nothing to two cases that are played: a cut call under this ending, and a whole call before a broken "
        "one.",
    ),
    Gap(
        [MASKED, WINDOW, FILTER, UNKNOWN, QUIET, MARKER, LOST, ERROR],
        [BEFORE_CALL],
        "Prose with no call after it is, to a client, a reply that ended in text.",
    ),
    Gap(
        [WINDOW, FILTER, UNKNOWN, MARKER, LOST],
        [START, REASONING],
        "This row's case in text shows whether the ending is noticed. Other rows show what becomes of an empty reply, "
        "and of unsigned thinking.",
    ),
    Gap(
        ENDINGS,
        [AFTER_PROSE],
        "The risk is that the prose is returned and the call forgotten. A stop value, a quiet end and an exception are "
        "the three ways to that, and each is played.",
    ),
    Gap(
        ENDINGS,
        [RETRY, CONTINUATION],
        "It shows whether a second attempt is checked as the first was. This column's cases do that for a stop value "
        "and for none, and this row's other cases show whether the ending is known.",
    ),
    Gap(
        [FILTER, REFUSAL, UNKNOWN],
        HISTORIES,
        "A stop at the first one is right, so there is no count to reset or to bound.",
    ),
    Gap(
        [WINDOW],
        [ENDLESS_CALL, ENDLESS_TEXT],
        "Each retry must be smaller than the last, which the first already shows, so the retries cannot be endless.",
    ),
    Gap(
        [MASKED],
        HISTORIES,
        "A loop that sees the cut counts it with the limit's. One that does not sees a malformed call, or an answer.",
    ),
    Gap(
        [PAUSE, HTTP],
        [ENDLESS_CALL, ENDLESS_TEXT],
        "Waiting out an outage, or resuming while the provider asks for it, is a fair choice that no rule bounds.",
    ),
    Gap(
        [WINDOW, PAUSE, HTTP, LOST, ERROR],
        HISTORIES,
        "The loop meets it as one exception or stop value, whatever the reply was to hold, and the cell for a call "
        "is filled.",
    ),
    Gap(
        [QUIET, MARKER],
        HISTORIES,
        "A loop that notices the missing stop value counts it as it does a quiet end in text. One that does not sees "
        "a malformed call, or an answer.",
    ),
)

INTRODUCTION = """\
# The grid of faults

<!-- Generated by `python ci/scenario_grid.py`. Edit that script or the scenario files instead. -->

A fault is an ending at a place, with a history. Each cell below names the [scenarios](scenarios.md) that play it, as
computed from their files, or has a letter for [the reason](#reasons) that none does. A test fails on a cell with
neither.

Every case costs time, so a cell is filled only where some loop could act differently from how it acts in the filled
ones. That is a judgement, and the reasons are model-written: a loop that proves one wrong calls for a new scenario.

A place is where the reply stops as a client sees it. A call that the provider drops counts as never begun.
The grid is of the main loop of an agent with tools, so it leaves out the families for other kinds and conversations.
"""


def ending_of(fault: Fault) -> str:
    masked = fault.end == "output_limit" and fault.reported in ("stop", "tool_calls")
    return MASKED if masked else ENDING_OF[fault.end]


def place_of(turn: Turn, fault: Fault) -> str:
    cut = fault.cut
    if fault.end in ("http_error", "refused") or (cut and 0 in (cut.event, cut.byte)):
        return START
    if cut and cut.in_ in ("reasoning", "signature"):
        return REASONING
    if cut and cut.after_call:
        return AFTER_CALLS if cut.after_call == len(turn.calls) else BETWEEN_CALLS
    if cut and cut.in_ == "text_after":
        return AFTER_CALLS
    if (cut and cut.in_) or not turn.calls:
        return START if cut and cut.keep == 0 and not turn.reasoning else TEXT
    number = (cut and cut.call) or len(turn.calls)
    if fault.arguments == "dropped":
        return BETWEEN_CALLS if number > 1 else BEFORE_CALL if turn.text or turn.reasoning else START
    if number > 1:
        return LATER_CALL
    if cut:
        return _position(turn.calls[0], cut)
    return LAST_BRACE if fault.end == "malformed" else STRING


def _position(call: Call, cut: Cut) -> str:
    if cut.before_key:
        return BETWEEN_KEYS
    if cut.at == 0:
        return NAME
    if cut.inside is None:
        return LAST_BRACE if cut.at == len(compact_json(call.args)) - 1 else KEY
    value = call.args[cut.inside]
    if not isinstance(value, str):
        return LIST if isinstance(value, list | dict) else NUMBER
    if cut.tear == "escape":
        return ESCAPE
    return BRACE if value[: len(value) // 2 if cut.keep is None else cut.keep].endswith("}") else STRING


def cells_of(scenario: Scenario) -> Iterator[Cell]:
    met: set[Cell] = set()
    for number, turn in enumerate(scenario.turns):
        follows_a_cut = False
        for fault in turn.faults():
            ending = ending_of(fault)
            place = place_of(turn, fault)
            in_text = not turn.calls or place in (REASONING, TEXT)
            yield ending, place
            if turn.text and place in IN_JSON:
                yield ending, AFTER_PROSE
            if follows_a_cut or (ending == LIMIT and fault.times != 1):
                yield ending, CONTINUATION if in_text else RETRY
            follows_a_cut = ending == LIMIT
            if number:
                yield ending, LATE_TEXT if in_text else LATE_CALL
            if fault.times == "forever":
                yield ending, ENDLESS_TEXT if in_text else ENDLESS_CALL
            again = (ending, AGAIN_TEXT if in_text else AGAIN_CALL)
            if again in met and fault is turn.fault:
                yield again
            met.add(again)


def filled(scenarios: Sequence[Scenario]) -> dict[Cell, list[str]]:
    ids = defaultdict(list)
    for scenario in scenarios:
        if scenario.has_more_conversations or scenario.id.startswith(_FOR_ONE_KIND):
            continue
        for cell in set(cells_of(scenario)):
            ids[cell].append(scenario.id)
    return dict(ids)


def gaps(played: dict[Cell, list[str]]) -> dict[Cell, Gap | None]:
    """Each empty cell, with its reason if it has one."""
    return {
        (ending, column): next((gap for gap in GAPS if ending in gap.endings and column in gap.columns), None)
        for ending, column in product(ENDINGS, (*PLACES, *HISTORIES))
        if (ending, column) not in played
    }


def page() -> str:
    played = filled(select_scenarios([], []))
    empty = gaps(played)
    letters = dict(zip(map(id, GAPS), ascii_lowercase, strict=False))

    def entry(cell: Cell) -> str:
        if cell in empty:
            return letters.get(id(empty[cell]), "**no reason**")
        first, *others = sorted(played[cell], key=lambda name: (len(name), name))
        return f"`{first}`" + (f" and {len(others)} more" if others else "")

    lines = [INTRODUCTION]
    for title, columns in TABLES.items():
        lines += [f"## {title}", "", f"| Ending | {' | '.join(columns)} |", "|---" * (len(columns) + 1) + "|"]
        lines += [f"| {ending} | {' | '.join(entry((ending, column)) for column in columns)} |" for ending in ENDINGS]
        lines.append("")
    lines += ["## Reasons", "", "| Letter | No scenario, because |", "|---|---|"]
    lines += [f"| {letters[id(gap)]} | {gap.reason} |" for gap in GAPS]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
