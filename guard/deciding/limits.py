"""Works out a model's output limit. No table of models is kept here."""

from collections.abc import Mapping
from typing import Any

from cutproof.guard.dialects.provider_errors import allowed_limit
from cutproof.guard.jsontext import count

FALLBACK_LIMIT = 16384


class Limits:
    """What is known about models: a catalogue in the form of LiteLLM's `model_cost`, and what errors have taught."""

    def __init__(self, catalogue: Mapping[str, Mapping[str, Any]] | None = None) -> None:
        if not (catalogue is None or isinstance(catalogue, Mapping)):
            raise ValueError("a catalogue maps each model's name to an object with max_output_tokens")
        self._catalogue = catalogue or {}
        self._taught: dict[str, int] = {}

    def resolve(self, model: str, setting: int | None = None) -> int:
        """The limit to send: the user's setting, else the model's own, else 16384. Never one known to be rejected."""
        if setting is not None and (type(setting) is not int or setting < 1):
            raise ValueError(f"a limit must be a number of tokens above 0, not {setting!r}")
        limit = setting or self.ceiling(model) or FALLBACK_LIMIT
        return min(limit, self._taught.get(model) or limit)

    def ceiling(self, model: str) -> int | None:
        """The most that the model can write in one reply, if that is known."""
        entry = self._entry(model)
        # In LiteLLM's catalogue `max_tokens` is the older name, and holds the window when no output limit is known.
        older = None if entry.get("max_tokens") == entry.get("max_input_tokens") else entry.get("max_tokens")
        return self._taught.get(model) or count(entry.get("max_output_tokens")) or count(older) or None

    def learn(self, model: str, error: str | None) -> int | None:
        """Remember the limit that a provider's "too large" error states, and return it."""
        allowed = allowed_limit(error or "")
        if allowed:
            self._taught[model] = allowed
        return allowed

    def _entry(self, model: str) -> Mapping[str, Any]:
        # Routers put their own name, and the vendor's, in front of the model's.
        while model:
            if isinstance(self._catalogue.get(model), Mapping):
                return self._catalogue[model]
            model = model.partition("/")[2]
        return {}
