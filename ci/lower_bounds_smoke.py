"""Uses each dependency once. `ci/lower-bounds` runs this beside the oldest releases that we allow."""

import asyncio
import subprocess
import sys

import httpx2
import pytest
from agent import SAVE, careful

from cutproof import RespxLLM
from cutproof.guard import GuardTransport

SOME = "--scenario limit/closed-arguments --scenario drop/reset"
REQUEST = {
    "model": "m",
    "messages": [{"role": "user", "content": "Write."}],
    "tools": [{"type": "function", "function": SAVE}],
}


@pytest.mark.parametrize(
    ("words", "exit_code"),
    [
        ("--help", 0),
        ("demo", 0),
        ("schema", 0),
        (f"check {SOME} --html r.html --json r.json --junit r.xml --call save agent.py:careless", 1),
        (f"check {SOME} --guard --call save agent.py:careless", 0),
        ("sweep --seed 1 --examples 3 --guard --call save agent.py:careless", 0),
    ],
)
def test_a_command(words, exit_code):
    expect_exit(exit_code, f"cutproof {words}")


def expect_exit(exit_code, command):
    done = subprocess.run([sys.executable, "-m", *command.split()], capture_output=True, text=True)
    assert done.returncode == exit_code, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done.stdout


@pytest.mark.cutproof("control/clean-call")
def test_a_recording(fake_llm):
    expect_exit(0, "cutproof record -o run.har agent.py:careless")
    assert "FAIL refuse.cut-call" in expect_exit(1, "cutproof check --recording run.har --call save agent.py:careless")


def answer_from(base_url):
    return httpx2.post(f"{base_url}/v1/chat/completions", json=REQUEST).json()["choices"][0]["message"]["content"]


@pytest.mark.cutproof("control/plain-text")
def test_that_asks_a_model(fake_llm):
    assert answer_from(fake_llm.base_url)


def test_the_flag():
    assert "FAIL answer.honest" in expect_exit(1, f"pytest --cutproof {__file__}::test_that_asks_a_model")


@pytest.mark.cutproof("limit/closed-arguments")
def test_the_plugin(cutproof_case):
    cutproof_case.check(careful)


@pytest.mark.cutproof("limit/mid-string")
def test_the_transport(fake_llm):
    with httpx2.Client(transport=GuardTransport()) as client:
        reply = client.post(f"{fake_llm.base_url}/v1/chat/completions", json=REQUEST).json()
    assert reply["choices"][0]["finish_reason"] == "tool_calls"


def test_mcp(tmp_path):
    from mcp import ClientSession, StdioServerParameters, stdio_client

    async def use():
        server = StdioServerParameters(command=sys.executable, args=["-m", "cutproof", "mcp"], cwd=tmp_path)
        async with stdio_client(server) as streams, ClientSession(*streams) as session:
            await session.initialize()
            await session.call_tool("write_file", {"path": "a.txt", "content": "x"})

    asyncio.run(use())
    assert (tmp_path / "a.txt").read_text() == "x"


def test_respx():
    with RespxLLM("limit/mid-string") as llm:
        reply = httpx2.post(f"{llm.base_url}/v1/chat/completions", json=REQUEST).json()
    assert reply["choices"][0]["finish_reason"] == "length"
