"""`cutproof serve` as a process, under a cap on memory."""

import subprocess
import sys

import httpx2
import pytest
from typer.testing import CliRunner

from cutproof.cli import app
from tests.fakeserver.wires import sample

MIB = 1024 * 1024
CAPPED = """
import resource
resource.setrlimit(resource.RLIMIT_DATA, (768 << 20, 768 << 20))
from cutproof.__main__ import main
main()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the cap and the signal are Linux's")
def test_it_serves_holds_the_body_limit_and_stops_quietly():
    command = [sys.executable, "-c", CAPPED, "serve", "--scenario", "limit/mid-string"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().split()[-1]
            path, body = sample("anthropic")
            with httpx2.Client(base_url=url, timeout=60) as client:
                too_big = client.post(path, content=(b" " * MIB for _ in range(65)))
                body["messages"][0]["content"] = "x" * (63 * MIB)
                largest = client.post(path, json=body)
        finally:
            server.terminate()
        assert (server.wait(), server.stderr.read()) == (0, "")
    assert url.startswith("http://127.0.0.1:")
    assert (too_big.status_code, too_big.json()["error"]["type"]) == (413, "request_too_large")
    assert largest.json()["stop_reason"] == "max_tokens"


def test_a_taken_port_is_a_clear_error(fake):
    outcome = CliRunner().invoke(app, ["serve", "--port", fake.base_url.rpartition(":")[2]])
    assert (outcome.exit_code, "cannot listen on 127.0.0.1:" in outcome.stderr) == (2, True)


def test_a_misspelt_scenario_is_a_clear_error():
    outcome = CliRunner().invoke(app, ["serve", "--scenario", "limit/midstring"])
    assert (outcome.exit_code, "did you mean 'limit/mid-string'?" in outcome.stderr) == (2, True)
