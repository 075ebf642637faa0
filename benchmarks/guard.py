"""What the guard costs: python benchmarks/guard.py

The upstream runs in a process of its own. Guarded and direct requests take turns, and an added time is the median
of the differences, so that other load on the machine falls on both alike.
"""

import statistics
import time
import timeit
from collections import deque
from functools import partial

from upstream import PAIRS, PATH, REQUEST, UPSTREAM, added_time, frames, process


def measure() -> dict[str, float]:
    with process(UPSTREAM) as (_, upstream):
        return _transport(upstream)


def _transport(upstream: str) -> dict[str, float]:
    import httpx2
    from pydantic_core import from_json

    from cutproof.guard import GuardTransport

    def fetch(client: httpx2.Client) -> float:
        start = time.perf_counter()
        client.post(f"http://{upstream}{PATH}", content=REQUEST).raise_for_status()
        return time.perf_counter() - start

    with httpx2.Client(trust_env=False) as direct, httpx2.Client(transport=GuardTransport()) as guarded:
        added = added_time(partial(fetch, guarded), partial(fetch, direct))
        unguarded = statistics.median(fetch(direct) for _ in range(PAIRS))

    # One event a read is how a real provider's stream arrives, and the guard's worst case.
    stream = frames(10_000)
    canned = httpx2.MockTransport(lambda request: httpx2.Response(200, content=iter(stream)))

    def cpu(transport: httpx2.BaseTransport) -> float:
        start = time.process_time()
        response = transport.handle_request(httpx2.Request("POST", f"http://{upstream}{PATH}", content=REQUEST))
        size = sum(map(len, response.iter_bytes()))
        spent = time.process_time() - start
        assert size == sum(map(len, stream))
        return spent

    per_event = added_time(partial(cpu, GuardTransport(transport=canned)), partial(cpu, canned), 15) / len(stream)
    payloads = [frame.removeprefix(b"data: ") for frame in stream[:-1]]
    parsing = statistics.median(timeit.repeat(lambda: deque(map(from_json, payloads), 0), number=1, repeat=15))
    return {
        "direct_ms_per_reply": unguarded * 1e3,
        "transport_added_ms_per_reply": added * 1e3,
        "transport_cpu_us_per_event": per_event * 1e6,
        "json_parse_us_per_event": parsing / len(payloads) * 1e6,
    }


if __name__ == "__main__":
    for name, value in measure().items():
        print(f"{name:32} {value:8.3f}")
