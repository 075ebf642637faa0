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
        (f"check {SOME} --html r.html --json r.json --junit r.xml agent.py:careless", 1),
        (f"check {SOME} --guard agent.py:careless", 0),
        ("sweep --seed 1 --examples 3 --guard agent.py:careless", 0),
    ],
)
def test_a_command(words, exit_code):
    done = subprocess.run([sys.executable, "-m", "cutproof", *words.split()], capture_output=True, text=True)
    assert done.returncode == exit_code, done.stdout + done.stderr
    assert "Traceback" not in done.stderr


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
