"""Notices a tool that keeps failing in the same way."""

from enum import StrEnum


class Failure(StrEnum):
    CUT = "cut"
    MALFORMED = "malformed"
    INVALID_ARGUMENTS = "invalid_arguments"
    NOT_FOUND = "not_found"
    DENIED = "denied"
    TIMEOUT = "timeout"
    OTHER = "other"


class FailureStreak:
    """Counts a tool's failures in a row, by class. A cut, a schema error and a bad path are progress, not a streak."""

    def __init__(self, threshold: int = 3) -> None:
        if type(threshold) is not int or threshold < 2:
            raise ValueError(f"threshold must be a whole number, 2 or more, not {threshold!r}")
        self._threshold = threshold
        self._streaks: dict[str, tuple[Failure, int]] = {}

    def failed(self, tool: str, failure: Failure) -> str | None:
        """Count a failure. From the threshold on, this returns a nudge for the model."""
        failure = Failure(failure)
        last, length = self._streaks.get(tool, (failure, 0))
        length = length + 1 if last is failure else 1
        self._streaks[tool] = failure, length
        if length < self._threshold:
            return None
        return f"{tool} has failed {length} times in a row in the same way. Reread its last result before you go on."

    def succeeded(self, tool: str) -> None:
        self._streaks.pop(tool, None)

    def reset(self) -> None:
        """Start afresh, as on a new user message."""
        self._streaks.clear()
