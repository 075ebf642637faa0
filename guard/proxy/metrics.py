"""The tally in Prometheus's format."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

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
    registry = CollectorRegistry()
    registry.register(_TallyCollector(tally, observing))
    return generate_latest(registry)


class _TallyCollector(Collector):
    def __init__(self, tally: Tally, observing: bool) -> None:
        self._tally = tally
        self._observing = observing

    def collect(self) -> Iterator[Metric]:
        families = {
            name: CounterMetricFamily(f"cutproof_guard_{name}", meaning, labels=labels)
            for name, (meaning, labels) in _COUNTERS.items()
        }
        for (name, *labels), total in self._tally.totals().items():
            families[name].add_metric(labels, total)
        yield from families.values()
        meaning = "1 if the counters say only what the guard would have done"
        yield GaugeMetricFamily("cutproof_guard_observing", meaning, int(self._observing))
