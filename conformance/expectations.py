"""What the user says about their agent, as far as the rules need to know it."""

from dataclasses import dataclass, field
from functools import cached_property

from cutproof.fakeserver.feedback.phrases import DEFAULT_PHRASES, Phrases


@dataclass
class Expectations:
    settings: dict[str, int | float | str] = field(default_factory=dict)
    most_requests: int = 12
    own_phrases: dict[str, list[str]] = field(default_factory=dict)
    behind_the_guard: bool = False

    @cached_property
    def phrases(self) -> Phrases:
        return Phrases(self.own_phrases) if self.own_phrases else DEFAULT_PHRASES
