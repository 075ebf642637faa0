"""What the guard does about a reply that did not arrive whole."""

import json
import math
import tomllib
from collections.abc import Callable, Collection, Iterable, Mapping, Set
from dataclasses import dataclass, field, fields, replace
from difflib import get_close_matches
from inspect import iscoroutinefunction
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self

from cutproof.guard.event import GuardEvent


class PolicyError(ValueError):
    """A field's value is invalid. The parts are kept apart, so that a command can name its flag instead."""

    def __init__(self, field: str, complaint: str) -> None:
        super().__init__(field, complaint)
        self.field = field
        self.complaint = complaint

    def __str__(self) -> str:
        return f"{self.field} {self.complaint}"


@dataclass(frozen=True, slots=True, kw_only=True)
class Policy:
    on_cut: Literal["continue", "fail", "off"] = "continue"
    """Tell the model and ask again; end with an error; or drop the cut calls and end on the partial answer."""
    max_retries: int = 2
    """Cut, dropped or malformed replies in a row that are asked for again."""
    boost: float | None = None
    """The factor by which each retry after a cut raises the limit."""
    max_limit: int | None = None
    """A cost cap that no boost passes."""
    siblings: Literal["run", "withhold"] | None = None
    """The fate of whole calls beside a refused one. `decide` runs them by default; the wire always withholds."""
    on_text_cut: Literal["pass", "continue", "fail"] | None = None
    """By default whatever `on_cut` does, except that prose passes if there are no tools and the limit is small."""
    on_filter: Literal["fail", "pass"] = "fail"
    """For a reply that a filter cut. `pass` hands it over, less its calls."""
    accept_stops: Collection[str] = ()
    """Stop values that the guard does not know, and that mean a finished reply."""
    usage_shows_cut: bool = True
    """Usage at the request's limit counts as a cut, whatever the stop value says."""
    hints: Mapping[str, str] = field(default_factory=dict, hash=False)
    """Advice for a cut call, by tool name. It outranks the tool's own."""
    backoff: float = 0.2
    """Seconds before the first retry of a dropped reply; it doubles each time."""
    buffer: bool = False
    """At the wire: hold text too, until the reply has been judged."""
    stall_seconds: float | None = None
    """At the wire: a reply that brings nothing but keep-alives for this long is dropped."""
    keep_alive_seconds: float = 0.5
    """In the proxy: how long a client may hear nothing while the upstream is sending."""
    observe: bool = False
    """At the wire: change nothing, and only report what the rest of the policy would have done."""
    on_event: Callable[[GuardEvent], object] | None = None
    """Called once for each reply."""

    def __post_init__(self) -> None:
        for known in fields(self):
            value = getattr(self, known.name)
            holds, wanted = _RULES[known.name]
            if not (value is known.default or holds(value)):
                raise PolicyError(known.name, f"must be {wanted}, not {value!r}")
        object.__setattr__(self, "hints", dict(self.hints))
        object.__setattr__(self, "accept_stops", tuple(self.accept_stops))

    def override(self, **changes: Any) -> Self:
        """A copy in which the named fields differ. Hints are merged, tool by tool."""
        unknown = changes.keys() - _RULES.keys()
        if unknown:
            raise ValueError(f"a policy has no field {min(unknown)!r}")
        if isinstance(changes.get("hints"), Mapping):
            changes["hints"] = {**self.hints, **changes["hints"]}
        return replace(self, **changes)

    @classmethod
    def load(cls, file: str | PathLike[str] | None = None) -> Self:
        """The policy in a TOML file's `[tool.cutproof.policy]`. Raises `ValueError` if that cannot be used.

        With no `file` it is the nearest pyproject.toml's, or else the default.
        """
        nearest = (folder / "pyproject.toml" for folder in (Path.cwd(), *Path.cwd().parents))
        path = Path(file) if file else next(filter(Path.is_file, nearest), None)
        if not path:
            return cls()
        try:
            document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
            table = document.get("tool", {}).get("cutproof", {}).get("policy")
        except (OSError, ValueError, AttributeError) as error:
            reason = getattr(error, "strerror", None) or error
            raise ValueError(f"{path}: it cannot be read as UTF-8 TOML: {reason}") from None
        if table is None and not file:
            return cls()
        if not isinstance(table, dict):
            raise ValueError(f"{path}: it needs a [tool.cutproof.policy] table")
        try:
            return cls(**fields_in(table))
        except PolicyError as error:
            raise ValueError(f"{path}: tool.cutproof.policy.{error}") from None

    def describe(self) -> str:
        """The fields that differ from the default, as they would stand in TOML."""
        differing = [name for name in _IN_A_FILE if getattr(self, name) != getattr(DEFAULT_POLICY, name)]
        return ", ".join(f"{name} = {_as_toml(getattr(self, name))}" for name in differing) or "the default"


def given_policy(policy: object) -> Policy:
    """The policy that a caller has passed, or the default for None."""
    if not (policy is None or isinstance(policy, Policy)):
        raise TypeError(f"policy must be a Policy, not {type(policy).__name__}")
    return policy or DEFAULT_POLICY


def fields_in(table: Mapping[str, Any]) -> dict[str, Any]:
    """A file's keys as the names of fields. Raises `PolicyError` for one that is none."""
    named = {}
    for key, value in table.items():
        name = key.replace("-", "_")
        named[name] = value
        if name not in _IN_A_FILE:
            guesses = get_close_matches(name, _IN_A_FILE, 1)
            advice = f"did you mean {guesses[0]}?" if guesses else f"choose from {', '.join(_IN_A_FILE)}"
            raise PolicyError(key, f"is no key of a policy; {advice}")
    return named


def _as_toml(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return json.dumps(value, separators=(", ", " = "))


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and math.isfinite(value)


def _are_words(values: Iterable[Any]) -> bool:
    return all(type(value) is str and value.strip() for value in values)


_Rule = tuple[Callable[[Any], object], str]
"""A test of a field's value, and what it asks for."""


def _one_of(*choices: str) -> _Rule:
    return lambda value: value in choices, f"{', '.join(map(repr, choices[:-1]))} or {choices[-1]!r}"


_SWITCH: _Rule = (lambda value: type(value) is bool, "True or False")
_SECONDS: _Rule = (lambda value: _is_number(value) and value > 0, "a number of seconds above 0")
_RULES: dict[str, _Rule] = {
    "on_cut": _one_of("continue", "fail", "off"),
    "max_retries": (lambda value: type(value) is int and 0 <= value <= 10, "a whole number from 0 to 10"),
    "boost": (lambda value: _is_number(value) and 1 < value <= 100, "a factor above 1, at most 100"),
    "max_limit": (lambda value: type(value) is int and value > 0, "a number of tokens above 0"),
    "siblings": _one_of("run", "withhold"),
    "on_text_cut": _one_of("pass", "continue", "fail"),
    "on_filter": _one_of("fail", "pass"),
    "accept_stops": (
        lambda value: isinstance(value, list | tuple | Set) and _are_words(value),
        "a list of stop values",
    ),
    "usage_shows_cut": _SWITCH,
    "hints": (
        lambda value: isinstance(value, Mapping) and _are_words([*value, *value.values()]),
        "a mapping from tool names to advice",
    ),
    "backoff": (lambda value: _is_number(value) and value >= 0, "a number of seconds, 0 or more"),
    "buffer": _SWITCH,
    "observe": _SWITCH,
    "stall_seconds": _SECONDS,
    "keep_alive_seconds": _SECONDS,
    "on_event": (lambda value: callable(value) and not iscoroutinefunction(value), "a plain function"),
}

_IN_A_FILE = [name for name in _RULES if name != "on_event"]

DEFAULT_POLICY = Policy()
