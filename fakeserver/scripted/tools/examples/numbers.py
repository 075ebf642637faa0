"""Numbers within a schema's bounds."""

import math
import re
from fractions import Fraction

from cutproof.fakeserver.scripted.tools.schemas import Schema, bound

# Each has several digits, so that a cut inside it leaves another number. Those that set a wait or a count are small.
_BY_NAME: tuple[tuple[str, int, float], ...] = (
    (r"\b(year)\b", 2024, 2024.0),
    (r"\b(month|day|hours?|minutes?|days|weeks|months)\b", 11, 11.5),
    (r"\b(age|timeout|seconds|percent|percentage|temperature)\b", 34, 34.5),
    (r"\b(confidence|probability|score|ratio|rate|threshold)\b", 87, 0.875),
    (r"\b(lat|latitude|lon|lng|longitude)\b", 48, 48.8584),
    (r"\b(cents|amount|price|total|cost|balance|budget|salary)\b", 4250, 42.75),
    (r"\b(id|number|no|code|port)\b", 48151, 48151.0),
    (r"", 12, 12.5),
)


def number_for(words: str, whole: bool) -> float:
    return next(integer if whole else real for pattern, integer, real in _BY_NAME if re.search(pattern, words))


def nearest_number(schema: Schema, wanted: float, whole: bool) -> float | None:
    """The valid number that is nearest to `wanted`, other than the default if there is a choice."""
    step = _exact(multiple) if (multiple := bound(schema, "multipleOf")) and multiple > 0 else None
    if whole:
        step = Fraction(step.numerator if step else 1)
    lows = _ends(schema, "minimum", "exclusiveMinimum")
    highs = _ends(schema, "maximum", "exclusiveMaximum")
    low = max((end for end, _ in lows), default=None)
    high = min((end for end, _ in highs), default=None)
    start = _exact(wanted)
    if low is not None and high is not None and not step and not low < start < high:
        start = low + (high - low) * Fraction(3, 4)
    start = start if low is None else max(start, low)
    start = start if high is None else min(start, high)
    if step:
        start = math.floor(start / step) * step
    candidates = [start + (step or 1) * offset for offset in (0, 1, -1, 2, -2)]
    valid = [
        int(number) if whole else float(number)
        for number in candidates
        if all(number > end or (number == end and not excluded) for end, excluded in lows)
        and all(number < end or (number == end and not excluded) for end, excluded in highs)
        and abs(number) < 10**300
    ]
    return min(valid, key=lambda number: number == schema.get("default"), default=None)


def _ends(schema: Schema, inclusive: str, exclusive: str) -> list[tuple[Fraction, bool]]:
    # Draft 4 and OpenAPI 3.0 make `exclusiveMinimum` a switch on `minimum`.
    ends = ((bound(schema, inclusive), schema.get(exclusive) is True), (bound(schema, exclusive), True))
    return [(_exact(end), excluded) for end, excluded in ends if end is not None]


def _exact(number: float) -> Fraction:
    return Fraction(str(number))
