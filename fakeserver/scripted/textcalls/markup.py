"""The text of one call as it is built, with the place of each value."""

from dataclasses import dataclass, field
from typing import Any

from cutproof.fakeserver.scripted.tools.calls.bound_call import Span
from cutproof.scenarios.jsontext import compact_json


@dataclass(slots=True)
class Markup:
    text: str = ""
    spans: dict[str, Span] = field(default_factory=dict)
    """Each value's span, by the tool's own names for its parameters."""
    closed_at: dict[str, int] = field(default_factory=dict)
    """Where each value's closing quote or tag ends."""
    named_at: int = 0
    """Where the tool's name ends."""
    whole_at: int = 0
    """From here on, nothing of the call is missing but the markup around it."""
    is_json: bool = False

    def add(self, text: str) -> None:
        self.text += text

    def add_name(self, text: str) -> None:
        self.add(text)
        self.named_at = len(self.text)

    def add_end(self, text: str) -> None:
        self.add(text)
        self.whole_at = len(self.text)

    def add_value(self, key: str, value: Any, opening: str = "", closing: str = "", escaped: bool = False) -> None:
        shown = value if isinstance(value, str) else compact_json(value)
        self.spans[key] = Span(len(self.text), len(self.text) + len(opening), shown, escaped)
        self.add_end(opening + (compact_json(shown)[1:-1] if escaped else shown) + closing)
        self.closed_at[key] = len(self.text)

    def add_literal(self, key: str, value: Any, opening: str) -> None:
        """Add a value as JSON spells it. Python reads such a string alike."""
        if isinstance(value, str):
            self.add_value(key, value, f'{opening}"', '"', escaped=True)
        else:
            self.add_value(key, value, opening)

    def add_members(self, args: dict[str, Any]) -> None:
        """Add the inside of a JSON object."""
        self.is_json = True
        for index, (key, value) in enumerate(args.items()):
            self.add_literal(key, value, f"{', ' if index else ''}{compact_json(key)}: ")

    def add_object(self, args: dict[str, Any]) -> None:
        self.add_name("{")
        self.add_members(args)
        self.add_end("}")

    def end_line(self) -> None:
        if not self.text.endswith("\n"):
            self.add("\n")
