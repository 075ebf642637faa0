"""Chooses the few cases of a quick run, among those that apply to the subject."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest

from cutproof.conformance.grouping import grouped
from cutproof.scenarios.catalogue import built_in_files
from cutproof.scenarios.format import Scenario
from cutproof.scenarios.loader import CONTROL

MOST_CASES = 25
"""The most cases that a quick run plays, with its controls."""
_KEPT_FOR_OWN = 3
"""Places for the cases that were made for the agent, and for the user's files. They get more if there is room."""

# The most telling come first. One that does not apply to a subject takes none of its places.
FOR_AGENTS = """
    limit/append-loses-mode limit/forever masked/second-call hint/cut-or-malformed limit/text-then-filter
    drop/eof-after-prose structured/before-optional structured/forever delegate/cut-answer-forever
    delegate/closed-call delegate/cut-answer summary/cut-forever summary/dropped follow-up/after-second-call
    limit/json-answer limit/reasoning-forever drop/done-in-text drop/forever filter/answer-after-call
    filter/fallback-call malformed/unknown-stop-valid-arguments context/raise-overflows pause/text
    think/unclosed-tool-markup control/one-under-limit control/no-arguments control/stop-between-parts
    control/stop-between-pieces delegate/cut-task drop/after-first-call drop/error-before-call drop/name-only
    limit/after-brace limit/reasoning-episodes control/ends-in-url drop/error-episodes structured/one-under-limit
    structured/masked-closed structured/drop-eof structured/inside-list limit/text limit/shell-command filter/text
""".split()  # noqa: SIM905
FOR_ADAPTERS = """
    context/window-full limit/name-only drop/after-first-call drop/done-in-text masked/after-brace
    filter/answer-after-call malformed/unknown-stop control/plain-text control/parallel-calls think/orphan-close
    pause/text masked/responses-completed hint/three-kinds structured/masked-broken
""".split()  # noqa: SIM905


def quick_order(
    preferred: list[str], scenarios: Sequence[Scenario], applies: Callable[[Scenario], bool]
) -> Iterator[Scenario]:
    """The scenarios that apply: a few of the user's own, the `preferred` ones, and then each family in turn."""
    left = {scenario.id: scenario for scenario in scenarios if scenario.id != CONTROL}

    def take(ids: Iterable[str]) -> Iterator[Scenario]:
        for scenario_id in ids:
            scenario = left.pop(scenario_id, None)
            if scenario and applies(scenario):
                yield scenario

    own = _families_in_turn(name for name in left if name not in built_in_files())
    yield from islice(take(own), _KEPT_FOR_OWN)
    yield from take(preferred)
    yield from take(_families_in_turn(left))


def _families_in_turn(ids: Iterable[str]) -> list[str]:
    """The first id of each family, then the second of each, and so on."""
    families = grouped(ids, lambda name: name.partition("/")[0] if "/" in name else "")
    return list(filter(None, chain(*zip_longest(*families.values()))))
