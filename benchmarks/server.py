"""The fake server's CPU and memory, side by side with aimock and llmock on loopback.

    python benchmarks/server.py

Linux only: it reads /proc. The peers are installed on the first run, with npm and pip, into the folder that
CUTPROOF_PEERS names, or else under ~/.cache.
"""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from statistics import median
from typing import Any

from cutproof.fakeserver.dialects import DIALECTS
from cutproof.fakeserver.scripted.fake_llm import Playback
from cutproof.fakeserver.scripted.preview import PROMPT, ROLE_TOOLS
from cutproof.fakeserver.values import HttpRequest
from cutproof.scenarios.catalogue import BUILT_IN, scenario_files
from cutproof.scenarios.format import Scenario
from cutproof.scenarios.loader import load_files

PEERS = Path(os.environ.get("CUTPROOF_PEERS") or Path.home() / ".cache" / "cutproof-peers")
ROUTE = "/v1/chat/completions"
ROUNDS = 3
ARGS = {"path": "notes.txt", "content": "Plant the beans in May.\nWater them at dawn.\nPick them in August.\n"}
ANSWER = "The beans go in during May."
LONG_ANSWER = "Rivers run to seas. " * 1000
CHUNK_CHARS = 20
# The least that our stack can cost: the same server, with a fixed answer.
FLOOR = """
import sys, threading, types
from cutproof.fakeserver.serving.delivery import json_wire
from cutproof.fakeserver.serving.server import ServerThread
answer = json_wire({})
ServerThread().serve(types.SimpleNamespace(handle=lambda http: answer), port=int(sys.argv[-1]))
threading.Event().wait()
"""


def chat(prompt: str = PROMPT, *, tools: bool = False, stream: bool = False) -> dict[str, Any]:
    _, body = DIALECTS["openai-chat"].sample(prompt, [ROLE_TOOLS["write"]] if tools else [], stream, 1_000_000)
    return {**body, "model": "gpt-4o"}


# Workload: the request, our scenario's turn, and aimock's fixture. llmock makes up its own answers.
WORKLOADS: dict[str, tuple[dict[str, Any], dict[str, Any], dict[str, Any]]] = {
    "text": (chat(), {"text": ANSWER}, {"content": ANSWER}),
    "call": (
        chat(tools=True),
        {"calls": [{"tool": "write", "args": ARGS}]},
        {"toolCalls": [{"name": "write_file", "arguments": json.dumps(ARGS)}]},
    ),
    "stream": (
        chat(stream=True),
        {"text": LONG_ANSWER, "chunk_chars": CHUNK_CHARS},
        {"content": LONG_ANSWER},
    ),
}


class Server:
    def __init__(self, pid: int, connection: HTTPConnection) -> None:
        self._proc = Path(f"/proc/{pid}")
        self._connection = connection

    def post(self, body: bytes) -> bytes:
        self._connection.request("POST", ROUTE, body, {"content-type": "application/json"})
        response = self._connection.getresponse()
        if response.status != 200:
            raise RuntimeError(f"HTTP {response.status}: {response.read()!r}")
        return response.read()

    def cpu_us(self, body: bytes, requests: int) -> float:
        """For one request, in all of the server's threads, the kernel's share included."""
        before = self._ticks()
        for _ in range(requests):
            self.post(body)
        return (self._ticks() - before) / os.sysconf("SC_CLK_TCK") / requests * 1e6

    def resident_mib(self) -> float:
        return int((self._proc / "statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20

    def _ticks(self) -> int:
        return sum(map(int, (self._proc / "stat").read_text().rpartition(")")[2].split()[11:13]))


def install_peers() -> None:
    PEERS.mkdir(parents=True, exist_ok=True)
    run = partial(subprocess.run, cwd=PEERS, check=True, stdout=sys.stderr)
    if not (PEERS / "node_modules/.bin/llmock").exists():
        run(["npm", "install", "--prefix", ".", "--no-audit", "--no-fund", "@copilotkit/aimock@1.44"])
    if not (PEERS / "venv/bin/llmock").exists():
        run([sys.executable, "-m", "venv", "venv"])
        run([str(PEERS / "venv/bin/pip"), "install", "--quiet", "llmock==0.2.2"])


@contextmanager
def serving(name: str, workload: str) -> Iterator[Server]:
    _, turn, fixture = WORKLOADS[workload]
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "ours.yaml").write_text(json.dumps({"turns": [turn]}))
        Path(folder, "theirs.json").write_text(json.dumps({"fixtures": [{"match": {}, "response": fixture}]}))
        command = {
            "cutproof": [sys.executable, "-m", "cutproof", "serve", "--scenario", "ours.yaml"],
            "floor": [sys.executable, "-c", FLOOR],
            # aimock's fixture server is the program that its package calls `llmock`.
            "aimock": [f"{PEERS}/node_modules/.bin/llmock", "--fixtures", "theirs.json", "--log-level", "silent"],
            "llmock": [f"{PEERS}/venv/bin/llmock", "serve", "--log-level", "error", "--response-style", "varied"],
        }[name]
        command += ["--host", "127.0.0.1", "--port", str(port)]
        with subprocess.Popen(command, cwd=folder, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as process:
            try:
                yield Server(process.pid, _Reconnecting(port, process))
            finally:
                process.kill()


class _Reconnecting(HTTPConnection):
    """Waits for the server to start, and does not trust a connection that the peers may have timed out."""

    def __init__(self, port: int, process: "subprocess.Popen[bytes]") -> None:
        super().__init__("127.0.0.1", port, timeout=60)
        self._process = process
        self._used = 0.0

    def request(self, *arguments: Any, **options: Any) -> None:
        if time.monotonic() - self._used > 1:
            self.close()
        super().request(*arguments, **options)
        self._used = time.monotonic()

    def connect(self) -> None:
        while self._process.poll() is None:
            try:
                return super().connect()
            except ConnectionRefusedError:
                time.sleep(0.05)
        raise RuntimeError(f"{self._process.args!r} ended before it listened")


def side_by_side(workload: str, overhead: dict[str, float] | None = None) -> dict[str, float]:
    """Microseconds of CPU for a request, or for an event once a request's `overhead` is taken off.

    The servers take turns, so that load on the machine hits all.
    """
    body = json.dumps(WORKLOADS[workload][0]).encode()
    batches = {"cutproof": 2000, "aimock": 4000, "llmock": 400, "floor": 4000}
    if workload == "stream":
        batches = {"cutproof": 200, "aimock": 50, "llmock": 50}
    with ExitStack() as stack:
        servers = {name: stack.enter_context(serving(name, workload)) for name in batches}
        units = {name: max(server.post(body).count(b"data: "), 1) for name, server in servers.items()}
        for name, server in servers.items():
            server.cpu_us(body, batches[name] * (5 if name == "aimock" else 1))  # Node is slow to warm up.
        rounds = [{n: s.cpu_us(body, batches[n]) for n, s in servers.items()} for _ in range(ROUNDS)]
    return {name: (median(r[name] for r in rounds) - (overhead or {}).get(name, 0)) / units[name] for name in batches}


def memory(requests: int = 20_000) -> dict[str, float]:
    """Each request opens a new conversation, which is the most that a server can be made to remember."""
    resident = {}
    with serving("cutproof", "call") as server:
        for number in range(1, requests + 1):
            server.post(json.dumps(chat(f"Do task {number}.", tools=True)).encode())
            if number in (1000, requests):
                resident[number] = server.resident_mib()
    return {
        "memory_mib_after_1000": resident[1000],
        f"memory_mib_after_{requests}": resident[requests],
        "memory_growth": resident[requests] / resident[1000],
    }


def _answering(scenario: Scenario, body: dict[str, Any]) -> Callable[[], object]:
    http = HttpRequest("POST", ROUTE, "", {}, json.dumps(body).encode())
    return lambda: Playback(scenario).handle(http)


def with_payload(scale: int, folder: Path) -> Callable[[], object]:
    call = {"tool": "write", "args": {**ARGS, "content": ARGS["content"] * 500 * scale}}
    turn = {"calls": [call], "chunk_chars": CHUNK_CHARS, "fault": {"cut": {"inside": "content"}}}
    return _answering(Scenario.model_validate({"turns": [turn]}), chat(tools=True, stream=True))


def with_history(scale: int, folder: Path) -> Callable[[], object]:
    body = chat(tools=True)
    for number in range(100 * scale):
        call = {"id": f"c{number}", "function": {"name": "write_file", "arguments": json.dumps(ARGS)}}
        body["messages"].append({"role": "assistant", "tool_calls": [call]})
        body["messages"].append({"role": "tool", "tool_call_id": call["id"], "content": f"Wrote file {number}."})
    fake = Playback("limit/forever")
    http = HttpRequest("POST", ROUTE, "", {}, json.dumps(body).encode())
    scenario = load_files({"forever": BUILT_IN / "limit/forever.yaml"})[0]
    # The second request is compared with the first, message by message.
    return lambda: [fake.play(scenario), fake.handle(http), fake.handle(http)]


def with_files(scale: int, folder: Path) -> Callable[[], object]:
    for number in range(100 * scale):
        (folder / f"{number}.yaml").write_bytes((BUILT_IN / "limit/mid-string.yaml").read_bytes())
    return lambda: load_files(scenario_files(folder))


def cost(work: Callable[[], object]) -> tuple[float, int]:
    """The least CPU time of a few runs, and the peak of allocated bytes."""
    seconds = []
    for _ in range(ROUNDS):
        started = time.process_time()
        work()
        seconds.append(time.process_time() - started)
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return min(seconds), peak


def growth() -> dict[str, float]:
    """What ten times the input multiplies time and memory by. Linear growth gives about 10, or less."""
    figures = {}
    for name, prepare in {"payload": with_payload, "history": with_history, "files": with_files}.items():
        with tempfile.TemporaryDirectory() as folder:
            usual, tenfold = (cost(prepare(scale, Path(folder))) for scale in (1, 10))
        figures[f"tenfold_{name}_time"] = tenfold[0] / usual[0]
        figures[f"tenfold_{name}_memory"] = tenfold[1] / usual[1]
    return figures


def measure() -> dict[str, float]:
    install_peers()
    figures: dict[str, float] = {}
    text = side_by_side("text")
    rows = {"text_request": text, "call_request": side_by_side("call"), "event": side_by_side("stream", text)}
    for row, cpu in rows.items():
        figures |= {f"{row}_us_{name}": value for name, value in cpu.items()}
        figures |= {f"{row}_over_{peer}": cpu["cutproof"] / cpu[peer] for peer in ("aimock", "llmock")}
    return figures | memory() | growth()


if __name__ == "__main__":
    for row, figure in measure().items():
        print(f"{row:32}{figure:10.2f}")
