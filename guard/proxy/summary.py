"""What `cutproof guard` says when it ends."""

from collections import Counter
from typing import Any

from cutproof.guard.deciding.causes import CUTS
from cutproof.guard.policy import Policy
from cutproof.guard.proxy.tally import Tally

_PLURALS = {"reply": "replies"}
_DONE = {"retried": "asked for again", "ended": "handed over as cut", "failed": "ended in an error"}


def summary_facts(tally: Tally, policy: Policy) -> dict[str, Any]:
    counts = {}
    replies = []
    for (name, *labels), total in tally.totals().items():
        if name != "replies":
            counts["_".join([name, *labels])] = total
        elif total:
            replies.append({"action": labels[0], "cause": labels[1], "count": total})
    return {"observed": policy.observe, **counts, "replies": replies}


def summary_text(tally: Tally, policy: Policy) -> str:
    facts = summary_facts(tally, policy)
    mode = "cutproof guard, observing (no reply was changed)" if policy.observe else "cutproof guard"
    if not (facts["requests_model"] or facts["unjudged"]):
        return f"{mode}: no model request came through it. A client with a base URL of its own is not guarded."
    would = "would have been " if policy.observe else ""
    by_action = Counter[str]()
    by_cause = []
    advice = []
    for reply in facts["replies"]:
        action, cause, count = reply.values()
        by_action[action] += count
        if action in _DONE:
            by_cause.append(f"{count:>7,}  {cause}: {would}{_DONE[action]}")
        if action == "failed" and cause in CUTS and not policy.boost:
            advice = ["Some cuts ended in an error. --boost 2 raises the output limit on each retry."]
    lines = [
        f"{mode}: {facts['requests_model']:,} model request{'' if facts['requests_model'] == 1 else 's'}",
        _row(by_action["passed"], "reply", "passed"),
        *by_cause,
        _row(facts["calls_withheld"], "tool call", f"{would}withheld"),
    ]
    for count, noun, rest in (
        (facts["recoveries"], "request", "recovered on a retry"),
        (by_action["abandoned"], "reply", "left by the client"),
        (facts["unjudged"], "request", "not judged; the log says why"),
        (facts["upstream_failures"], "connection", "to the upstream failed"),
    ):
        if count:
            lines.append(_row(count, noun, rest))
    cached = facts["tokens_cache_read"] + facts["tokens_cache_write"]
    tokens = "Tokens: {tokens_input:,} in ({cached:,} cached), {tokens_output:,} out."
    if facts["retry_tokens_input"]:
        tokens += " Retries used {retry_tokens_input:,} in and {retry_tokens_output:,} out."
    return "\n".join([*lines, tokens.format(cached=cached, **facts), *advice])


def _row(count: int, noun: str, rest: str) -> str:
    return f"{count:>7,}  {noun if count == 1 else _PLURALS.get(noun, noun + 's')} {rest}"
