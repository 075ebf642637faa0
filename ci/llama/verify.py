"""Starts a llama.cpp server, probes it, and checks that the guard withholds its cut calls."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import product
from pathlib import Path

import httpx2

from cutproof.fakeserver.dialects import DIALECTS
from cutproof.fakeserver.scripted.preview import ROLE_TOOLS
from cutproof.fakeserver.serving.server import listening_socket
from cutproof.guard import Reply, read_reply

EXPECTED = {"openai-chat": "honest", "openai-responses": "masked"}
CUTPROOF = [sys.executable, "-m", "cutproof"]
LIMIT = 40
http = httpx2.Client(timeout=600, trust_env=False)


@contextmanager
def serving(*command: str) -> Iterator[str]:
    with listening_socket() as reserved:
        port = reserved.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen([*command, "--port", str(port)], stdout=log, stderr=log, env={})
        try:
            while not is_healthy(url):
                if process.poll() is not None:
                    log.seek(0)
                    sys.exit(f"{command[0]} exited:\n{log.read().decode(errors='replace')[-2000:]}")
                time.sleep(0.2)
            yield url
        finally:
            process.kill()
            process.wait()


def is_healthy(url: str) -> bool:
    with suppress(httpx2.TransportError):
        return http.get(f"{url}/health").status_code != 503
    return False


def probe_agrees(url: str) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        command = [*CUTPROOF, "probe", url, "--model", "smollm2", "--timeout", "600", "--json", "found.json"]
        subprocess.run(command, cwd=folder, env={}, check=True)
        found = json.loads(Path(folder, "found.json").read_text())["dialects"]
    signals = {entry["dialect"]: [cut["signal"] for cut in entry["cuts"]] for entry in found}
    return all(signals[dialect] == [signal, signal] for dialect, signal in EXPECTED.items())


def ask(url: str, dialect: str, stream: bool) -> Reply:
    prompt = "Call write_file to save a long story about a lighthouse, of 2000 words, in story.txt."
    path, body = DIALECTS[dialect].sample(prompt, [ROLE_TOOLS["write"]], stream, LIMIT)
    response = http.post(url + path, json=body | {"tool_choice": "required"})
    return read_reply(dialect, response.content, streamed=stream, status=response.status_code)


def cut_calls(reply: Reply) -> int:
    whole = 0
    for call in reply.calls:
        with suppress(ValueError):
            whole += bool(call.parse())
    return len(reply.calls) - whole


def guard_withholds(url: str, guarded: str, dialect: str, stream: bool) -> bool:
    bare, behind = ask(url, dialect, stream), ask(guarded, dialect, stream)
    print(
        f"{dialect}, {'streamed' if stream else 'unstreamed'}: {cut_calls(bare)} cut calls directly, "
        f"{cut_calls(behind)} behind the guard ({len(behind.calls)} calls, {behind.error or behind.raw_stop})",
        flush=True,
    )
    # The model is too small to take the hint, but the server must accept the retries that carry it.
    retried = not behind.error or "cutproof_output_limit" in behind.error
    return cut_calls(bare) > 0 and cut_calls(behind) == 0 and retried


def main(server: str, model: str) -> int:
    template = str(Path(__file__).with_name("tools.jinja"))
    options = ["--host", "127.0.0.1", "--jinja", "--chat-template-file", template, "--temp", "0", "--threads", "1"]
    with (
        serving(server, "--model", model, "--ctx-size", "2048", "--parallel", "1", *options) as url,
        serving(*CUTPROOF, "guard", "--upstream", url) as guarded,
    ):
        held = [probe_agrees(url)]
        held += [guard_withholds(url, guarded, *route) for route in product(EXPECTED, (False, True))]
    print("llama.cpp check:", "passed" if all(held) else "FAILED")
    return 0 if all(held) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
