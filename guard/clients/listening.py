"""A place for a listener in every HTTP client: below the guard, if there is one, and above mocks and recorders."""

from typing import Any, Protocol


class Listener(Protocol):
    def wants(self, url: str) -> bool:
        """Whether it would hear a POST to a URL that is no model's."""

    def hear(self, admitted: Any) -> bool:
        """Take an `Admitted` on, by putting its own commands in place of its `guarded`. False leaves it alone."""


listeners: list[Listener] = []
"""The last one applies."""


def is_heard(url: object) -> bool:
    return bool(listeners) and listeners[-1].wants(str(url))
