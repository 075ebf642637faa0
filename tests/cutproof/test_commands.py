import asyncio
import re
import subprocess
import sys

import pytest

from cutproof.conformance.agents.rules import RULES


def test_the_demo_measures_both_loops(project):
    outcome = project.run("demo", fresh=True)
    rows = {row[0]: row[1:] for row in (re.split(r"\s{2,}", line.strip()) for line in outcome.output.splitlines())}
    size = re.search(r"file of ([\d,]+) bytes", outcome.output)[1]
    assert (outcome.code, rows["turns"], rows["bytes written"]) == (0, ["40", "5"], ["0", size])
    assert (rows["tokens wasted"], rows["hint.names-cut"]) == (["40,960", "1,024"], ["fail", "pass"])


def test_explain(project):
    listed = project.run("explain").output
    assert all(rule in listed for rule in RULES)
    assert "Remedy" in project.run("explain", "refuse.once", fresh=True).output
    slip = project.run("explain", "refuse.cutcall")
    assert slip.code == 2 and "refuse.cut-call" in slip.output


def test_a_sweep_saves_a_scenario_that_fails_again(project):
    first = project.run("sweep", "--seed", "7", "agent:careless")
    (saved,) = (project.path / "cutproof-scenarios").rglob("*.yaml")
    assert first.code == 1 and "seed 7" in first.output
    assert project.run("sweep", "--seed", "7", "--out", "again", "agent:careless", fresh=True).code == 1
    assert (project.path / "again/sweep" / saved.name).read_text() == saved.read_text()
    again = project.check("--scenarios", "cutproof-scenarios", "--scenario", "sweep/*", "agent:careless")
    assert again.code == 1 and f"FAIL {re.search('breaks (.*)[.]', saved.read_text())[1]}" in again.output


def test_a_sweep_finds_nothing_in_the_reference_loop(project):
    outcome = project.run("sweep", "--seed", "1", "--examples", "25", "cutproof.conformance.demo.reference:run")
    assert outcome.code == 0 and not (project.path / "cutproof-scenarios").exists()


def test_stock_tools_over_mcp_write_only_in_the_work_folder(tmp_path):
    from mcp import ClientSession, StdioServerParameters, stdio_client

    async def use():
        server = StdioServerParameters(
            command=sys.executable, args=["-m", "cutproof", "mcp", "--workdir", str(tmp_path / "w")]
        )
        async with stdio_client(server) as streams, ClientSession(*streams) as session:
            await session.initialize()
            for path, mode in (("a.txt", "overwrite"), ("a.txt", "append"), ("../outside.txt", "overwrite")):
                await session.call_tool("write_file", {"path": path, "content": "x", "mode": mode})
            return [tool.name for tool in (await session.list_tools()).tools]

    assert asyncio.run(use()) == ["write_file", "run_shell", "ring_bell", "record_order"]
    assert [(file.name, file.read_text()) for file in tmp_path.rglob("*.txt")] == [("a.txt", "xx")]


@pytest.mark.parametrize("module", ["cutproof.guard", "cutproof.pytest_plugin", "cutproof.cli"])
def test_light_imports_stay_light(module):
    loaded = subprocess.check_output(
        [sys.executable, "-c", f"import sys, {module}; print(*sys.modules)"], text=True
    ).split()
    assert not {"uvicorn", "starlette", "pydantic", "hypothesis", "cutproof.conformance", "cutproof.fakeserver"} & set(
        loaded
    )
