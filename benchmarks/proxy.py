"""What the guard's proxy costs, beside a bare relay and the LiteLLM proxy: python benchmarks/proxy.py

Each server runs in a process of its own. Requests take turns, and an added time is the median of the differences, so
that other load on the machine falls on all alike. LiteLLM is installed on the first run, beside the fake's peers.
"""

import json
import os
import random
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, aclosing, closing, contextmanager
from functools import partial
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from upstream import CROWD, PAIRS, PATH, REQUEST, UPSTREAM, added_time, frames, process, read_body, serve

LITELLM = "litellm[proxy]==1.108.22"
LITELLM_ROUNDS = 100
HEADERS = {"content-type": "application/json", "authorization": "Bearer sk-dummy"}
UNSTREAMED = json.dumps({key: value for key, value in json.loads(REQUEST).items() if "stream" not in key}).encode()


def measure() -> dict[str, float]:
    with process(UPSTREAM) as (_, upstream):
        with _guard(upstream) as (pid, proxy):
            results = _memory(proxy, pid)
            with process(__file__, "relay", upstream) as (_, relay):
                results |= _beside_a_relay(upstream, proxy, relay)
            with _litellm(upstream) as litellm:
                results |= _beside_litellm(upstream, proxy, litellm)
        with _guard(upstream, "--workers", "2") as (_, proxy):
            results |= _crowd(proxy)
    return results


def _guard(upstream: str, *flags: str) -> AbstractContextManager[tuple[int, str]]:
    return process("-m", "cutproof", "guard", "--port", "0", "--upstream", f"http://{upstream}", *flags)


def _fetch(connection: HTTPConnection, until: bytes = b"[DONE]", path: str = PATH, body: bytes = REQUEST) -> float:
    start = time.perf_counter()
    connection.request("POST", path, body, HEADERS)
    response = connection.getresponse()
    received = b""
    while until not in received:
        chunk = response.read1()
        assert chunk, received
        received += chunk
    elapsed = time.perf_counter() - start
    response.read()
    return elapsed


def _added_by(upstream: str, servers: list[str], rounds: int, until: bytes, body: bytes) -> list[float]:
    """The seconds that each server adds to the same request."""
    with ExitStack() as stack:
        connections = [stack.enter_context(closing(HTTPConnection(each))) for each in (upstream, *servers)]
        times: list[list[float]] = [[] for _ in connections]
        seeded = random.Random(0)
        for _ in range(rounds):
            # In a fixed order, the same server would always follow one that is still at work, or find its caches warm.
            for place in seeded.sample(range(len(connections)), len(connections)):
                times[place].append(_fetch(connections[place], until, body=body))
    direct, *others = times
    return [statistics.median(through - bare for through, bare in zip(each, direct, strict=True)) for each in others]


def _beside_a_relay(upstream: str, proxy: str, relay: str) -> dict[str, float]:
    by_proxy, by_relay = _added_by(upstream, [proxy, relay], PAIRS, b"[DONE]", REQUEST)
    to_first = {}
    with closing(HTTPConnection(upstream)) as direct, closing(HTTPConnection(proxy)) as guarded:
        for kind in ("text", "reasoning"):
            first = partial(_fetch, until=b"word0", path=f"/paced-{kind}{PATH}")
            to_first[f"proxy_added_ms_to_first_{kind}"] = (
                added_time(partial(first, guarded), partial(first, direct), 300) * 1e3
            )
    return {
        "proxy_added_ms_per_reply": by_proxy * 1e3,
        "bare_relay_added_ms_per_reply": by_relay * 1e3,
        "proxy_added_over_bare_relay": by_proxy / by_relay,
        **to_first,
    }


def _beside_litellm(upstream: str, proxy: str, litellm: str) -> dict[str, float]:
    results = {}
    for name, until, body in (("streamed", b"[DONE]", REQUEST), ("unstreamed", b"total_tokens", UNSTREAMED)):
        by_proxy, by_litellm = _added_by(upstream, [proxy, litellm], LITELLM_ROUNDS, until, body)
        results[f"{name}_proxy_added_ms"] = by_proxy * 1e3
        results[f"{name}_litellm_added_ms"] = by_litellm * 1e3
        results[f"{name}_proxy_over_litellm"] = by_proxy / by_litellm
    return results


def _crowd(proxy: str) -> dict[str, float]:
    """All streams are open at once, and a quarter are cut the first time."""
    from cutproof.guard import read_reply

    def arrives(number: int) -> bool:
        word, is_cut = f"caller{number}-", number % 4 == 0
        wanted = b"".join(frames(20)).replace(b"word", word.encode())
        body = json.dumps({**json.loads(REQUEST), "user": word}).encode()
        with closing(HTTPConnection(proxy, timeout=60)) as connection:
            try:
                connection.request("POST", f"/{'crowd-cut' if is_cut else 'crowd'}{PATH}", body, HEADERS)
                received = connection.getresponse().read().replace(b": keep-alive\n\n", b"")
            except (OSError, HTTPException):
                return False
        if not is_cut:
            return received == wanted
        got, meant = (read_reply("openai-chat", each, streamed=True) for each in (received, wanted))
        arguments = [[call.arguments for call in reply.calls] for reply in (got, meant)]
        return got.stop is meant.stop and got.text.startswith(meant.text) and arguments[0] == arguments[1]

    with ThreadPoolExecutor(CROWD) as pool:
        lost = CROWD - sum(pool.map(arrives, range(CROWD)))
    with closing(HTTPConnection(proxy)) as connection:
        connection.request("GET", "/_cutproof/metrics")
        counted = connection.getresponse().read().partition(b'calls_total{fate="released"} ')[2].split()[0]
    return {f"lost_of_{CROWD}_streams_on_2_workers": lost, "calls_in_their_metrics": float(counted)}


def _memory(proxy: str, pid: int) -> dict[str, float]:
    """Each conversation is a new one. A tenth are cut for ever and given up on, and another tenth recover."""

    def after(numbers: range) -> float:
        for number in numbers:
            body = REQUEST.replace(b"the garden", b"garden %d" % number)
            if number % 10 == 0:
                _fetch(guarded, b"3 attempts in a row", f"/forever{PATH}", body)
            else:
                _fetch(guarded, path=f"/cut{PATH}" if number % 10 == 1 else PATH, body=body)
        return _resident_mib(pid)

    with closing(HTTPConnection(proxy)) as guarded:
        early = after(range(1000))
        late = after(range(1000, 5000))
    return {
        "proxy_mib_after_1000_replies": early,
        "proxy_mib_after_5000_replies": late,
        "proxy_memory_growth_percent": (late / early - 1) * 100,
    }


def _resident_mib(pid: int) -> float:
    if (status := Path(f"/proc/{pid}/status")).exists():
        return int(status.read_text().partition("VmRSS:")[2].split()[0]) / 1024
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(pid)])) / 1024


def _installed_litellm() -> Path:
    from server import PEERS

    folder = PEERS / "litellm"
    if not (folder / "bin/litellm").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "--quiet", LITELLM], check=True, stdout=sys.stderr)
    return folder / "bin/litellm"


@contextmanager
def _litellm(upstream: str) -> Iterator[str]:
    """At its leanest: one model, and no database, callback or request log."""
    program = _installed_litellm()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    model = {"model": "openai/model", "api_base": f"http://{upstream}/v1", "api_key": "dummy"}
    config = {
        "model_list": [{"model_name": "model", "litellm_params": model}],
        "general_settings": {"master_key": "sk-dummy"},
        "litellm_settings": {"telemetry": False},
    }
    offline = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True"}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "config.yaml").write_text(json.dumps(config))
        environment = {"PATH": os.environ["PATH"], "HOME": folder, "LITELLM_LOG": "ERROR", **offline}
        command = [str(program), "--config", "config.yaml", "--host", "127.0.0.1", "--port", str(port)]
        with subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL) as server:
            try:
                while not _is_listening(port):
                    if server.poll() is not None:
                        sys.exit("error: the LiteLLM proxy did not start")
                    time.sleep(0.2)
                yield f"127.0.0.1:{port}"
            finally:
                server.kill()


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _serve_relay(upstream: str) -> None:
    """The floor for the proxy: the same server and client, passing bytes on unread."""
    import httpx2

    transport = httpx2.AsyncHTTPTransport()

    async def app(scope, receive, send):  # type: ignore[no-untyped-def]
        body = await read_body(receive)
        request = httpx2.Request("POST", f"http://{upstream}{scope['path']}", content=body, headers=scope["headers"])
        async with aclosing(await transport.handle_async_request(request)) as response:
            headers = [(b"content-type", response.headers["content-type"].encode())]
            await send({"type": "http.response.start", "status": response.status_code, "headers": headers})
            async for chunk in response.aiter_raw():
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
        await send({"type": "http.response.body"})

    serve(app)


if __name__ == "__main__":
    if sys.argv[1:2] == ["relay"]:
        _serve_relay(sys.argv[2])
    else:
        for name, value in measure().items():
            print(f"{name:36} {value:8.3f}")
