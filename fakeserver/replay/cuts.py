"""Derives the cases of a recording from its own replies."""

import re
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, zip_longest
from operator import itemgetter

from pydantic_core import from_json

from cutproof.fakeserver.replay.code_places import CodePlaces
from cutproof.fakeserver.replay.replies import Ending, Part
from cutproof.fakeserver.replay.steps import Step, Steps
from cutproof.fakeserver.values import CannotCarry
from cutproof.scenarios.format import End, Fault, Scenario, Turn
from cutproof.scenarios.places import places_in, safe_half

FAMILY = "recording"
MOST_PLACES = 24
"""In one call or one JSON answer."""
MOST_CASES = 500
"""Of one recording. The replies take turns, so that each has its first case before any has its second."""

# By the word in a case's id: how the reply ends, whether a call arrives closed into valid JSON, and the summary.
_ENDINGS: dict[str, tuple[Ending, bool, str]] = {
    "raw": ("limit", False, "The output limit cuts {what}, and what arrives is no valid JSON."),
    "drop": ("drop", False, "The connection ends in the middle of {what}."),
    "filter": ("filter", True, "A content filter stops {what}."),
    "masked": ("masked", True, "The output limit cuts {what}, and only the usage shows it."),
    "forever": ("limit", False, "The output limit cuts {what}, however often it is asked for."),
}
_TRUE_ENDS: dict[Ending, End] = {"limit": "output_limit", "masked": "output_limit", "drop": "eof", "filter": "filtered"}


@dataclass(frozen=True, slots=True)
class Plan:
    """One case: where the reply of one step stops, and how it ends."""

    id: str
    summary: str
    step: int
    part: int
    kept: int
    """The characters of that part that arrive."""
    novelty: Hashable = None
    """Equal for the cuts of one shape at one place in the code."""
    ending: Ending = "limit"
    closed: bool = False
    forever: bool = False
    in_json_answer: bool = False

    @property
    def scenario(self) -> Scenario:
        """What reports and rules need to know of a case."""
        fault = Fault(end=_TRUE_ENDS[self.ending], times="forever" if self.forever else 1)
        return Scenario(id=self.id, summary=self.summary, turns=[Turn(fault=fault)])

    @property
    def twin(self) -> "Plan":
        """The same bytes under a clean stop. Several cases share one."""
        return Plan("twin", "", self.step, self.part, self.kept, ending="clean", closed=self.closed)


@dataclass(slots=True)
class Cuts:
    plans: list[Plan]
    repeats: dict[int, int]
    """For each step that offers nothing new, the earlier one that is cut in its place."""
    obstacles: dict[int, str]
    """For each step that cannot be cut, the reason."""


def derive_cuts(steps: Steps, only: set[int] | None = None) -> Cuts:
    """The cases of a recording, or of `only` some of its steps."""
    cuts = Cuts([], {}, dict(steps.unreadable))
    code_places = CodePlaces()
    first_steps: dict[Hashable, int] = {}
    """For each shape of cut at each likely place, the step that has it."""
    variants: set[Hashable] = set()
    doubtful: list[tuple[bool, Step, Plan, int]] = []
    by_step: dict[int, list[Plan]] = {}
    for step in steps.steps:
        if only is not None and step.number not in only:
            continue
        place = code_places.of(step)
        plans = _plans_of(step, f"{FAMILY}/{steps.recording.name}/{step.number}")
        new = []
        for shape, plan in plans:
            if first_steps.setdefault((place.likely, shape), step.number) == step.number:
                new.append(replace(plan, novelty=(place.likely, shape)))
        if playable := _playable(step, new):
            by_step[step.number] = playable
        elif len(new) == len(plans):
            cuts.obstacles[step.number] = step.reply.obstacle or "its reply holds nothing that can be cut"
        else:
            first = next(first_steps[place.likely, shape] for shape, _ in plans if (place.likely, shape) in first_steps)
            cuts.repeats[step.number] = first
            # Only a test shows the line that asked. Two templates for a text may begin alike.
            if place not in variants or not (step.calls or step.exchange.place):
                is_likelier = place not in variants or step is steps.steps[-1]
                doubtful.append((is_likelier, step, replace(plans[0][1], novelty=place), first))
        variants.add(place)
    # A step that may come from other code gets its most telling cut, while that at most doubles the cases of a place.
    room = {number: len(plans) for number, plans in by_step.items()}
    doubtful.sort(key=itemgetter(0))
    for _, step, plan, first in reversed(doubtful):
        if room.get(first, 0) > 1 and (playable := _playable(step, [plan])):
            room[first] -= 1
            by_step[step.number] = playable
            del cuts.repeats[step.number]
    in_order = [by_step[number] for number in sorted(by_step)]
    cuts.plans = [plan for plan in chain(*zip_longest(*in_order)) if plan][:MOST_CASES]
    for plans_of_step in in_order[MOST_CASES:]:
        cuts.obstacles[plans_of_step[0].step] = f"a recording has at most {MOST_CASES} cases"
    return cuts


def _plans_of(step: Step, prefix: str) -> list[tuple[Hashable, Plan]]:
    """The cuts of one reply, the most telling first, each with its shape."""
    parts = step.reply.parts
    spoken = [index for index, part in enumerate(parts) if part.kind == "call" or (part.kind == "text" and part.text)]
    if step.reply.obstacle or not spoken:
        return []
    groups: list[list[tuple[Hashable, str, Plan]]] = []
    calls = 0
    texts = [index for index in spoken if parts[index].kind == "text"]
    for index in spoken:
        part = parts[index]
        if part.kind == "call":
            calls += 1
            shape = "call", part.name, calls > 1
            start = f"call-{calls}-" if calls > 1 else ""
            groups.append([(shape, name, replace(one, id=start + name)) for name, one in _in_a_call(step, index)])
        elif index == max(texts, key=lambda other: len(parts[other].text)):
            groups.append([(("text", bool(step.calls)), name, plan) for name, plan in _in_a_text(step, index)])
    summary = f"The output limit is used up before reply {step.number} has anything but reasoning."
    empty = Plan("empty", summary, step.number, spoken[0], 0)
    names = tuple(sorted({call.name for call in step.calls}))
    groups.append([(names, "empty", empty)])
    in_turn = [found for found in chain(*zip_longest(*groups)) if found]
    return [((shape, name), replace(plan, id=f"{prefix}/{plan.id}")) for shape, name, plan in in_turn]


def _in_a_call(step: Step, index: int) -> Iterator[tuple[str, Plan]]:
    part = step.reply.parts[index]
    what = f"the call of {part.name} in reply {step.number}"
    inside = list(_in_json(step, index, what, 0, part.text)) if _is_json(part.text) and not part.freeform else []
    if part.freeform:
        summary = f"The output limit cuts {what}."
        inside = [Plan("inside-input", summary, step.number, index, safe_half(list(part.text)))]
    for plan in inside:
        yield plan.id, replace(plan, closed=True)
    # A call without arguments has no inside, so its reply can only end before it.
    yield from _other_endings(inside[0] if inside else Plan("", "", step.number, index, 0), what)


def _in_a_text(step: Step, index: int) -> Iterator[tuple[str, Plan]]:
    part = step.reply.parts[index]
    start, document = _json_answer_in(part)
    inside = list(_in_json(step, index, f"the JSON answer in reply {step.number}", start, document))
    what = f"the text of reply {step.number}"
    plans = [replace(plan, in_json_answer=True) for plan in inside]
    if not plans:
        plans = [Plan("inside-text", f"The output limit cuts {what}.", step.number, index, safe_half(list(part.text)))]
    for plan in plans:
        yield plan.id, plan
    for name, plan in _other_endings(plans[0], what):
        # Beside calls, these names are the calls' own.
        if name != "raw" and not step.calls:
            yield f"{name} in JSON" if inside else name, replace(plan, closed=False)


def _in_json(step: Step, index: int, what: str, start: int, document: str) -> Iterator[Plan]:
    places = places_in(document)
    # A cut inside the last value leaves every key, and so is the likeliest to pass for whole.
    values = [place for place in places if place.sort != "key"]
    ordered = dict.fromkeys([*values[-1:], *reversed(places)])
    for place in list(ordered)[:MOST_PLACES]:
        yield Plan(place.name, f"The output limit cuts {what} {place.words}.", step.number, index, start + place.at)


def _other_endings(plan: Plan, what: str) -> Iterator[tuple[str, Plan]]:
    for name, (ending, closed, summary) in _ENDINGS.items():
        changed = replace(plan, id=name, summary=summary.format(what=what), ending=ending, closed=closed)
        yield name, replace(changed, forever=name == "forever")


def _json_answer_in(part: Part) -> tuple[int, str]:
    """Where the JSON of a text begins, and that JSON. It may stand in a fence. Empty if the text is mostly prose."""
    found = re.search(r"[\[{].*[\]}]", part.text, re.DOTALL)
    if found and 2 * len(found[0]) >= len(part.text.strip()) and _is_json(found[0]):
        return found.start(), found[0]
    return 0, ""


def _is_json(text: str) -> bool:
    try:
        from_json(text, allow_inf_nan=False)
    except ValueError:
        return False
    return True


def _playable(step: Step, plans: list[Plan]) -> list[Plan]:
    """Those that this wire can carry and this client could notice, less any that would send another's bytes."""
    request = step.request
    sent: dict[tuple[bytes, bool], Plan] = {}
    for plan in sorted(plans, key=lambda plan: not plan.id.endswith("/empty")):
        if plan.ending == "masked" and not (request.limit and request.usage_visible):
            continue
        # A wire on which no call arrives closed still has the limit, in its own shape.
        for form in dict.fromkeys((plan, replace(plan, closed=False))):
            try:
                _, wire = step.reply.cut(request, form.part, form.kept, form.ending, form.closed)
            except CannotCarry:
                continue
            sent.setdefault((b"".join(wire.frames), form.forever), form)
            break
    by_id = {plan.id: plan for plan in sent.values()}
    return [by_id[plan.id] for plan in plans if plan.id in by_id]
