"""What a reply's usage says about the request's output limit. The guard and `capture` share this one definition."""

from enum import Enum, auto

from cutproof.guard.reply import Reply

# Gemini has been seen one token over.
_OVERSHOOT = 2


class UsageLevel(Enum):
    UNKNOWN = auto()
    """There is no limit, or no usage that can be compared with it."""
    UNDER_LIMIT = auto()
    AT_LIMIT = auto()
    """Usage shows a cut."""
    FAR_ABOVE = auto()
    """The server ignored the limit, or counts in another way. That neither shows a cut nor rules one out."""


def usage_level(reply: Reply, limit: int | None) -> UsageLevel:
    tokens = reply.output_tokens
    # With server-run tools the limit holds for each inner call, while usage is their sum.
    if not limit or not tokens or reply.server_tools:
        return UsageLevel.UNKNOWN
    limit *= reply.choices
    if tokens < limit:
        return UsageLevel.UNDER_LIMIT
    # Some servers hold only the answer to the limit, and add the reasoning on top.
    counts = (tokens, tokens - (reply.reasoning_tokens or 0), *reply.superseded_tokens)
    if any(limit <= count <= limit + _OVERSHOOT for count in counts):
        return UsageLevel.AT_LIMIT
    return UsageLevel.FAR_ABOVE
