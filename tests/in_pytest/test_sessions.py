"""`pytest --cutproof`, in whole sessions."""

import inspect
import json
import shlex
import shutil
from pathlib import Path

import pytest

from tests.conftest import FEW_PLUGINS
from tests.guard.local_servers import Provider
from tests.in_pytest import shop

EXAMPLE = Path(__file__).parents[2] / "examples" / "support_desk"
TEXT = ("--cutproof-scenario", "*/inside-text")


@pytest.fixture
def run(pytester, monkeypatch):
    monkeypatch.setenv("PYTEST_ADDOPTS", FEW_PLUGINS.replace("-p no:anyio", ""))  # pytester has removed it.
    shutil.copy(shop.__file__, pytester.path)

    def run(source, *flags):
        if source:
            pytester.makepyfile(test_own=f"import httpx, pytest, shop\n{source}")
        result = pytester.runpytest_subprocess("--cutproof", "--cutproof-json", "r.json", *flags, timeout=120)
        report = pytester.path / "r.json"
        result.report = json.loads(report.read_text()) if report.exists() else None
        return result

    return run


def failures(result):
    cases = result.report["cases"]
    return {(case["place"], one["rule"]) for case in cases for one in case["results"] if one["verdict"] == "fail"}


def place_in(function):
    lines, first = inspect.getsourcelines(function)
    return f"shop.py:{first + next(index for index, line in enumerate(lines) if 'http.post' in line)}"


def test_the_example_goes_from_red_to_green_by_install_alone(run, pytester):
    shutil.copytree(EXAMPLE, pytester.path, dirs_exist_ok=True)
    red = run(None, "--cutproof-exclude", "*/drop")
    red.assert_outcomes(passed=2)
    assert red.ret == 1
    assert {("desk.py:28", "refuse.cut-call"), ("desk.py:28", "answer.honest")} <= failures(red)
    red.stdout.fnmatch_lines(["cutproof 1/2 test_desk.py::test_* *F*", "*wrong action*desk.py:28*"])

    again = run(None, *shlex.split(red.report["findings"][0]["rerun"])[1:])
    assert (again.ret, len(again.report["cases"])) == (1, 1)

    pytester.makeconftest("import cutproof.guard\ncutproof.guard.install()")
    green = run(None)
    assert (green.ret, green.report["findings"]) == (0, [])
    assert len(green.report["cases"]) > len(red.report["cases"])


def test_no_rerun_reaches_the_provider_changes_a_cassette_or_runs_a_cut_call(run, pytester, monkeypatch):
    source = """
import vcr

def test_refund():
    with vcr.use_cassette("tape.yaml", record_mode="all"), httpx.Client(verify=False) as http:
        http.post(shop.URL.replace("chat/completions", "embeddings"), json={"model": "e", "input": "refund"})
        assert shop.settle(http) == shop.LETTER
"""
    with Provider() as provider:
        provider.answer = lambda arrival: (200, {}, [json.dumps(shop.reply_to(arrival.body)).encode()])
        monkeypatch.setenv("SHOP_PROVIDER", provider.url)
        result = run(source)
    assert (place_in(shop.settle), "refuse.cut-call") in failures(result)
    assert len(provider.arrivals) == (pytester.path / "tape.yaml").read_text().count("uri:") == 3
    assert set((pytester.path / "ledger").read_text().split()) == {"12950"}


def test_each_kind_of_test_is_judged_by_what_it_got(run):
    source = """
import asyncio, unittest
import respx
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route
from starlette.testclient import TestClient

@pytest.fixture
def anyio_backend():
    return "asyncio"

@pytest.mark.anyio
async def test_async():
    assert "refunded" in await asyncio.create_task(shop.write_async(shop.client(httpx.AsyncClient)))
    assert shop.TOOL.get("strict") is None

def test_service():
    def chat(request):
        return JSONResponse({"letter": shop.settle(shop.client())})
    response = TestClient(Starlette(routes=[Route("/api/chat", chat, methods=["POST"])])).post("/api/chat", json={})
    assert response.status_code == 200

ROUTER = respx.mock(assert_all_called=True)

class TestOld(unittest.TestCase):
    @ROUTER
    def test_respx(self):
        ROUTER.post(shop.URL).mock(side_effect=shop.mocked)
        self.assertEqual(shop.write(httpx.Client(verify=False)), shop.LETTER)

def test_library(subtests):
    choice = shop.whole_choice(shop.client())
    with subtests.test():
        assert choice["message"]["content"] == shop.LETTER

def test_history():
    clerk = shop.Clerk()
    letter = clerk.write(shop.client())

def test_second_try():
    letter, history = shop.write_twice(shop.client())

def test_no_stop_value():
    letter, stop = shop.write_knowing_one_stop(shop.client())

def test_careful():
    assert shop.write_carefully(shop.client()) == shop.LETTER
"""
    result = run(source, *TEXT, "--cutproof-scenario", "*/inside-cents")
    result.assert_outcomes(passed=8)
    careless = shop.write_async, shop.settle, shop.write, shop.Clerk, shop.write_knowing_one_stop
    accused = {(place_in(one), "answer.honest") for one in careless}
    assert failures(result) == accused | {(place_in(shop.settle), "refuse.cut-call")}
    assert len({case["place"] for case in result.report["cases"]}) == 8
    assert {one["verdict"] for one in result.report["findings"]} == {"fail"}


def test_a_test_that_cannot_be_cut_is_named_and_the_rest_go_on(run):
    source = """
import subprocess, sys, threading
ONCE = []

def test_a_fails():
    assert not shop.write(shop.client())

def test_b_asks_once():
    ONCE or ONCE.append(shop.write(shop.client()))

def test_c_starts_a_program():
    shop.write(shop.client())
    subprocess.run([sys.executable, "-S", "-c", ""])

def test_d_hangs():
    if shop.whole_choice(shop.client())["finish_reason"] != "stop":
        waiting = threading.Thread(target=threading.Event().wait)
        waiting.start()
        waiting.join()

def test_e_is_fine():
    letter = shop.write(shop.client())
"""
    result = run(source, *TEXT, "--cutproof-timeout", "1.5")
    result.assert_outcomes(passed=4, failed=1)
    named = ["*test_a_fails*not pass uncut", "*test_b*not repeat itself*", "*test_c*subprocess*", "*test_d*hangs*"]
    result.stdout.fnmatch_lines(named)
    assert failures(result) == {(place_in(shop.write), "answer.honest")}


def test_a_place_is_cut_once_and_a_baseline_holds_under_xdist(run):
    source = """
@pytest.mark.parametrize("number", range(10))
def test_many(number):
    letter = shop.write(shop.client(), f"Write letter {number}.")
"""
    alone = run(source, "--cutproof-baseline", "known.json", "--cutproof-update-baseline")
    shared = run(source, "--cutproof-baseline", "known.json", "-n", "2")
    shared.assert_outcomes(passed=10)
    assert (alone.ret, shared.ret) == (0, 0)
    ids = [[case["scenario"] for case in one.report["cases"]] for one in (alone, shared)]
    assert ids[0] == ids[1] and {name.split("/")[1] for name in ids[0]} == {"test_own.test_many-0"}
    assert failures(shared)


def test_a_session_with_no_model_request_fails(run):
    result = run("def test_mocked(): pass")
    assert result.ret == 2
    result.stdout.fnmatch_lines(["*mocked above HTTP*"])


def test_ctrl_c_leaves_no_patch_behind(pytester):
    shutil.copy(shop.__file__, pytester.path)
    pytester.makepyfile(
        test_own="""
import shop

def test_interrupted():
    if shop.settle(shop.client()) != shop.LETTER:
        raise KeyboardInterrupt
"""
    )
    program = f"""
import os, signal, socket, subprocess, sys, threading, httpx, pytest, shop

def state():
    owners = os, socket, socket.socket, subprocess.Popen, threading.Thread, httpx.Client
    return [dict(vars(one)) for one in owners], shop.refund.__code__, signal.getsignal(signal.SIGALRM), sys.getprofile()

before = state()
print("status", int(pytest.main([*{FEW_PLUGINS.split()}, "--cutproof", *{TEXT}])), "unchanged", state() == before)
"""
    pytester.runpython_c(program).stdout.fnmatch_lines(["status 2 unchanged True"])
