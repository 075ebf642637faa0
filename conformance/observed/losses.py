"""Says what a cut call lost, in the words of the tool's own parameters."""

from collections.abc import Iterator
from typing import Any

from pydantic_core import from_json

from cutproof.conformance.observed.transcript import Effect
from cutproof.scenarios.jsontext import compact_json

_MOST_NAMED = 4
_MOST_QUOTED = 40


def what_it_lacked(effect: Effect) -> str:
    """Completes "issue_refund ran". Empty for a file, whose loss shows on disk."""
    call = effect.call
    if call.role == "shell" or (call.path and call.content):
        return ""
    losses = losses_of(effect)
    missing = [name for name, change in losses.items() if not change]
    if len(missing) > _MOST_NAMED:
        missing[_MOST_NAMED - 1 :] = [f"{len(missing) - _MOST_NAMED + 1} more"]
    phrases = [f"with {change}" for change in losses.values() if change]
    if missing:
        phrases.append(f"without {' and '.join(filter(None, (', '.join(missing[:-1]), missing[-1])))}")
    return f" {', and '.join(phrases)}" if phrases else ""


def losses_of(effect: Effect) -> dict[str, str]:
    """What became of each parameter that did not arrive whole. Empty words mean that it never came."""
    call = effect.call
    arrived = what_arrived(effect)
    losses = dict(_losses(call.args, arrived, ())) if isinstance(arrived, dict) else {}
    # A repair may drop the value that was cut.
    if given := effect.arguments:
        losses |= {name: "" for name in losses if name in call.args and given.get(name) is None}
    return losses


def what_arrived(effect: Effect) -> Any:
    call = effect.call
    if not _parses_to(call.arguments, call.args):
        # Only the agent can parse a call that is written in text, so what its tool was given must stand for it.
        return effect.arguments if effect.arguments and effect.arguments.keys() & call.args.keys() else None
    try:
        return from_json(call.arrived or "{}", allow_partial="trailing-strings")
    except ValueError:
        return None


def _parses_to(text: str, args: dict[str, Any]) -> bool:
    try:
        return bool(from_json(text) == args)
    except ValueError:
        return False


def _losses(meant: Any, arrived: Any, names: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    """Each parameter with what became of it, or with nothing if it never came."""
    name = ".".join(names)
    if meant == arrived:
        return
    if isinstance(meant, dict) and isinstance(arrived, dict):
        for key, value in meant.items():
            if key in arrived:
                yield from _losses(value, arrived[key], (*names, key))
            else:
                yield ".".join((*names, key)), ""
    elif isinstance(meant, list) and isinstance(arrived, list):
        if len(arrived) < len(meant):
            yield name, f"only {len(arrived)} of the {len(meant)} items in {name}"
        elif meant:
            yield from _losses(meant[-1], arrived[-1], names)
    elif isinstance(arrived, str):
        kept = arrived if len(arrived) <= _MOST_QUOTED else f"…{arrived[-_MOST_QUOTED:]}"
        yield name, f"{name} cut off after {compact_json(kept)}"
    else:
        yield name, f"{name} cut from {compact_json(meant)} to {compact_json(arrived)}"
