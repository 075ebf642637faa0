"""What `cutproof guard` says when it ends."""

from typing import Any

from cutproof.guard.deciding.causes import CUTS
from cutproof.guard.policy import Policy
from cutproof.guard.proxy.tally import OUTCOMES, Tally

_DONE = {"retried": "asked for again", "ended": "handed over as cut", "failed": "ended in an error"}


def summary_facts(tally: Tally, policy: Policy) -> dict[str, Any]:
    totals = tally.totals()
    counts = {"_".join(series): total for series, total in totals.items() if series[0] != "replies"}
    replies = [
        {"action": action, "cause": cause, "count": count}
        for action, cause in OUTCOMES
        if (count := totals["replies", action, cause])
    ]
    return {"observed": policy.observe, **counts, "replies": replies}


def summary_text(tally: Tally, policy: Policy) -> str:
    totals = tally.totals()
    mode = "cutproof guard, observing (no reply was changed)" if policy.observe else "cutproof guard"
    if not (totals["requests", "model"] or totals["unjudged",]):
        return f"{mode}: no model request came through it. A client with a base URL of its own is not guarded."
    would = "would have been " if policy.observe else ""
    passed = sum(totals["replies", *outcome] for outcome in OUTCOMES if outcome[0] == "passed")
    rows = [_row(passed, "reply", "replies", "passed")]
    for action, cause in OUTCOMES:
        if action in _DONE and (count := totals["replies", action, cause]):
            rows.append((count, f"{cause}: {would}{_DONE[action]}"))
    rows.append(_row(totals["calls", "withheld"], "tool call", "tool calls", f"{would}withheld"))
    if_any = [
        _row(totals["recoveries",], "request", "requests", "recovered on a retry"),
        _row(totals["replies", "abandoned", "none"], "reply", "replies", "left by the client"),
        _row(totals["unjudged",], "request", "requests", "not judged; the log says why"),
        _row(totals["upstream_failures",], "connection", "connections", "to the upstream failed"),
    ]
    rows += [row for row in if_any if row[0]]
    requests = totals["requests", "model"]
    lines = [f"{mode}: {requests:,} model request{'' if requests == 1 else 's'}"]
    lines += [f"{count:>7,}  {meaning}" for count, meaning in rows]
    cached = totals["tokens", "cache_read"] + totals["tokens", "cache_write"]
    tokens = f"Tokens: {totals['tokens', 'input']:,} in ({cached:,} cached), {totals['tokens', 'output']:,} out."
    if retried := totals["retry_tokens", "input"]:
        tokens += f" Retries used {retried:,} in and {totals['retry_tokens', 'output']:,} out."
    lines.append(tokens)
    if not policy.boost and any(totals["replies", "failed", cause] for cause in CUTS):
        lines.append("Some cuts ended in an error. --boost 2 raises the output limit on each retry.")
    return "\n".join(lines)


def _row(count: int, one: str, several: str, rest: str) -> tuple[int, str]:
    return count, f"{one if count == 1 else several} {rest}"
