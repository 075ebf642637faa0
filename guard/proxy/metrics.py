"""The tally in Prometheus's format."""

from types import SimpleNamespace
from typing import Any

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from cutproof.guard.proxy.tally import Tally

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_COUNTERS = {
    "requests": ("Client requests, by whether the guard took them for a model's", ["kind"]),
    "replies": ("Upstream replies, by action and cause", ["action", "cause"]),
    "calls": ("Tool calls, by what became of them", ["fate"]),
    "tokens": ("Tokens of all attempts; input includes the cached kinds, and output the discarded", ["kind"]),
    "retry_tokens": ("The part of those tokens that retries used", ["kind"]),
    "recoveries": ("Requests that a retry brought to a whole reply", []),
    "unjudged": ("Model requests that passed without being judged", []),
    "upstream_failures": ("Requests on which the connection to the upstream failed", []),
}


def exposition(tally: Tally, *, observing: bool) -> bytes:
    families = {}
    for name, (meaning, labels) in _COUNTERS.items():
        families[name] = CounterMetricFamily(f"cutproof_guard_{name}", meaning, labels=labels)
    for (name, *values), total in tally.totals().items():
        families[name].add_metric(values, total)
    meaning = "1 if the counters say only what the guard would have done"
    gauge = GaugeMetricFamily("cutproof_guard_observing", meaning, int(observing))
    collector: Any = SimpleNamespace(collect=lambda: [*families.values(), gauge])
    return generate_latest(collector)
