"""What each rule says, the harm that breaking it does, and its fix. `rule_words.toml` holds the words."""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

Harm = Literal["wrong action", "lost work", "burnt tokens", "wording", "unknown"]
HARMS: dict[Harm, str] = {
    "wrong action": "A wrong action ran",
    "lost work": "Work was lost silently",
    "burnt tokens": "Tokens were burnt",
    "wording": "Wording",
    "unknown": "Not judged",
}
"""The heading of each harm, the worst first."""


class RuleWords(NamedTuple):
    level: Literal["MUST", "SHOULD"]
    sentence: str
    harm: Harm
    defect: str
    """What is wrong with a subject that breaks the rule, in a plain sentence."""
    fix: str
    """What to change, in one line."""
    advice: str = ""
    """What else one needs to know to make the fix."""
    same_as: str = ""
    """A rule that has the same cause, so that the two make one finding."""
    follows: Sequence[str] = ()
    """Globs of the rules that explain this one, where they are broken in the same case."""
    shows: str = ""
    """The label of the evidence that a finding quotes beside the message."""
    doubt: tuple[Harm, str] | None = None
    """The harm and the defect where a MUST rule only warns."""

    @property
    def remedy(self) -> str:
        return f"{self.fix} {self.advice}".strip()


_TABLES = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
RULE_WORDS = {rule_id: RuleWords(**keys) for rule_id, keys in _TABLES.items()}
