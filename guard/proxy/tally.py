"""What a proxy has seen, over all its workers. The summary and the metrics both read it."""

import mmap
from collections import Counter
from itertools import product
from typing import get_args

from cutproof.guard.deciding.causes import Cause
from cutproof.guard.event import Action, GuardEvent

Series = tuple[str, ...]
"""A counter's name, and then the values of its labels."""

_ACTIONS = [action for action in get_args(Action) if action != "unjudged"]
OUTCOMES = list(product(_ACTIONS, ("none", *(cause.value for cause in Cause))))
TOKEN_KINDS = ("input", "cache_read", "cache_write", "output", "discarded")
# Every series is known in advance, so nothing that a client or an upstream sends can add one.
_SERIES: list[Series] = [
    *(("replies", *outcome) for outcome in OUTCOMES),
    *(("tokens", kind) for kind in TOKEN_KINDS),
    *(("retry_tokens", kind) for kind in ("input", "output")),
    *(("calls", fate) for fate in ("released", "withheld")),
    *(("requests", kind) for kind in ("model", "other")),
    ("unjudged",),
    ("recoveries",),
    ("upstream_failures",),
]
_PLACES = {series: place for place, series in enumerate(_SERIES)}


class Tally:
    """A row of counters for each worker, in memory that a fork shares. A row has one writer, and so needs no lock."""

    def __init__(self, workers: int = 1) -> None:
        self._cells = memoryview(mmap.mmap(-1, 8 * len(_SERIES) * workers)).cast("Q")
        self._start = 0

    def write_as(self, worker: int) -> None:
        self._start = worker * len(_SERIES)

    def add(self, *series: str, amount: int | None = 1) -> None:
        if amount:
            place = self._start + _PLACES[series]
            self._cells[place] = (self._cells[place] + amount) % 2**64

    def add_event(self, event: GuardEvent) -> None:
        if event.action == "unjudged":
            self.add("unjudged")
            return
        self.add("replies", event.action, event.cause or "none")
        self.add("tokens", "input", amount=event.input_tokens)
        self.add("tokens", "cache_read", amount=event.cache_read_tokens)
        self.add("tokens", "cache_write", amount=event.cache_write_tokens)
        self.add("tokens", "output", amount=event.output_tokens)
        self.add("tokens", "discarded", amount=event.tokens_discarded)
        self.add("calls", "released", amount=event.calls_released)
        self.add("calls", "withheld", amount=event.calls_dropped)
        if event.retries:
            self.add("retry_tokens", "input", amount=event.input_tokens)
            self.add("retry_tokens", "output", amount=event.output_tokens)
            self.add("recoveries", amount=int(event.action == "passed"))

    def totals(self) -> Counter[Series]:
        return Counter({series: sum(self._cells[place :: len(_SERIES)]) for series, place in _PLACES.items()})
