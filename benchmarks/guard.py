"""What the guard costs: python benchmarks/guard.py

The upstream runs in a process of its own. Guarded and direct requests take turns, and an added time is the median
of the differences, so that other load on the machine falls on both alike.
"""

import statistics
import time
from functools import partial

import events
from upstream import PAIRS, PATH, REQUEST, UPSTREAM, added_time, process


def measure() -> dict[str, float]:
    with process(UPSTREAM) as (_, upstream):
        return _transport(upstream) | events.measure()


def _transport(upstream: str) -> dict[str, float]:
    import httpx2

    from cutproof.guard import GuardTransport

    def fetch(client: httpx2.Client) -> float:
        start = time.perf_counter()
        client.post(f"http://{upstream}{PATH}", content=REQUEST).raise_for_status()
        return time.perf_counter() - start

    def first_word(client: httpx2.Client, kind: str) -> float:
        start = time.perf_counter()
        with client.stream("POST", f"http://{upstream}/paced-{kind}{PATH}", content=REQUEST) as response:
            times = [time.perf_counter() for chunk in response.iter_bytes() if b"word0" in chunk]
        return times[0] - start

    to_first = {}
    with httpx2.Client(trust_env=False) as direct, httpx2.Client(transport=GuardTransport()) as guarded:
        added = added_time(partial(fetch, guarded), partial(fetch, direct))
        unguarded = statistics.median(fetch(direct) for _ in range(PAIRS))
        for kind in ("text", "reasoning"):
            seconds = added_time(partial(first_word, guarded, kind), partial(first_word, direct, kind), 300)
            to_first[f"transport_added_ms_to_first_{kind}"] = seconds * 1e3

    return {
        "direct_ms_per_reply": unguarded * 1e3,
        "transport_added_ms_per_reply": added * 1e3,
        **to_first,
    }


if __name__ == "__main__":
    for name, value in measure().items():
        print(f"{name:44} {value:8.3f}")
