"""A recipe's service, and its values."""

import pytest

from cutproof.conformance.targets.recipe import Recipe
from cutproof.scenarios.documents import load_document
from tests.cutproof.conftest import CLOSED

SERVICE = """
    import os, sys, time
    from http.server import BaseHTTPRequestHandler, HTTPServer
    from agent import loop

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if self.path == "/health" else 503)
            self.end_headers()

        def do_POST(self):
            print("." * 200_000)  # More than a pipe holds.
            try:
                answer = loop(self.rfile.read(int(self.headers["content-length"])).decode(), CAREFUL)
            except RuntimeError:
                ON_A_CUT
            self.send_response(200)
            self.end_headers()
            self.wfile.write(answer.encode())

    print("started", file=open("starts", "a"), flush=True)
    print("warming up")
    HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"""
DRIVE = "import sys, urllib.request as r; print(r.urlopen(sys.argv[1], sys.argv[2].encode()).read().decode())"


def service(
    project, careful=True, on_a_cut="answer = ''; print('the reply was cut off')", port="{port}", path="health"
):
    project.write("service.py", SERVICE.replace("CAREFUL", str(careful)).replace("ON_A_CUT", on_a_cut))
    project.write(
        "service.yaml",
        f"""
        service: {{command: ["{{python}}", service.py, "{port}"], ready: "http://127.0.0.1:{{port}}/{path}"}}
        command: ["{{python}}", -c, "{DRIVE}", "http://127.0.0.1:{{port}}", "{{prompt}}"]
        tools: {{call: [save]}}
        """,
    )
    return "service.yaml"


def starts(project):
    return len((project.path / "starts").read_text().split())


@pytest.mark.parametrize(("careful", "verdict"), [(True, "pass"), (False, "fail")])
def test_one_service_serves_every_case(project, careful, verdict):
    outcome = project.check(*CLOSED, "--jobs", "1", service(project, careful))
    assert (outcome.verdict(CLOSED[1], "refuse.cut-call"), starts(project)) == (verdict, 1)
    assert not careful or "the reply was cut off" in str(outcome.case(CLOSED[1]))


@pytest.mark.parametrize("mishap", ["os._exit(3)", "time.sleep(60)"])
def test_a_service_that_dies_or_hangs_is_started_again(project, mishap):
    two = (*CLOSED, "--scenario", "limit/after-brace")
    outcome = project.check(*two, "--jobs", "1", "--timeout", "2", service(project, on_a_cut=mishap))
    assert starts(project) >= 2 and "could not start" not in outcome.output


@pytest.mark.parametrize(
    ("flaw", "words"),
    [({"port": "x"}, "exited with 1"), ({"port": "0"}, "raise --timeout"), ({"path": "other"}, "with status 503")],
)
def test_a_service_that_never_gets_ready_is_explained(project, flaw, words):
    outcome = project.check(*CLOSED, "--jobs", "1", "--timeout", "1", service(project, **flaw))
    assert outcome.code == 2 and words in outcome.output and "end of stderr" in outcome.output


def test_a_service_needs_a_port_of_its_own(project):
    project.write("fixed.yaml", "command: [a]\nservice: {command: [b], ready: 'http://127.0.0.1:8000'}")
    outcome = project.check("fixed.yaml")
    assert outcome.code == 2 and "fixed.yaml:2: service.ready" in outcome.output


def test_values_reach_the_program_as_typed(tmp_path):
    typed = ["3.10", "007", "yes", "True", "1e3", "null", "~", "0x1F", "1_000", ".inf", "2027-01-01", "12:30"]
    listed = f"[{', '.join(typed)}]"
    path = tmp_path / "recipe.yaml"
    path.write_text(f"format: 1\ncommand: {listed}\nmatrix: {{a: {listed}}}\nenv: {{<<: {{A: 1.0}}, 1: 01}}\ncwd: null")
    recipe = load_document(path, Recipe)
    assert (recipe.command, recipe.matrix["a"], recipe.env, recipe.cwd) == (typed, typed, {"A": "1.0", "1": "01"}, None)
