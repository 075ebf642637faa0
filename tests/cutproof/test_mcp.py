"""`cutproof mcp -- SERVER`, between an agent and a server whose tool answers with the record that it made."""

import subprocess

import pytest

from cutproof.fakeserver.serving.server import listening_socket
from tests.cutproof.conftest import CLOSED, CUTPROOF

TOOL = {
    "name": "create_contact",
    "parameters": {"properties": {"name": {"type": "string"}, "notes": {"type": "string"}}},
}
SERVER = f"""
    import json, sys
    print("a banner", flush=True)
    for line in sys.stdin:
        request = json.loads(line)
        listed = request["method"] == "tools/list"
        print(json.dumps({{"result": {{"tools": [{TOOL}]}} if listed else request["params"]["arguments"]}}), flush=True)
"""
AGENT = """
    import subprocess
    command = [sys.executable, "-m", "cutproof", "mcp", "--effect-url", os.environ["CUTPROOF_EFFECT_URL"], "--"]
    with subprocess.Popen([*command, sys.executable, "server.py"], stdin=-1, stdout=-1, text=True, env={}) as server:
        def call(method, params):
            print(json.dumps({"method": method, "params": params}), file=server.stdin, flush=True)
            return server.stdout.readline()
        assert server.stdout.readline() == "a banner\\n"
        tool = json.loads(call("tools/list", {}))["result"]["tools"][0] | {"name": "mcp__crm__create_contact"}
        act = lambda **arguments: call("tools/call", {"name": "create_contact", "arguments": arguments})
        return loop(task.prompt, CAREFUL, act, [tool])
"""


@pytest.mark.parametrize(("careful", "verdict"), [(True, "pass"), (False, "fail")])
def test_a_call_is_known_to_have_run_or_not(project, careful, verdict):
    project.write("server.py", SERVER)
    target = project.function(AGENT.replace("CAREFUL", str(careful)))
    outcome = project.check(*CLOSED, "--call", "mcp__crm__create_contact", "--jobs", "1", target)
    assert outcome.verdict(CLOSED[1], "refuse.cut-call") == verdict, outcome.output


CALL = b'{"method": "tools/call", "params": {"name": "a"}}\r\n'


@pytest.mark.parametrize(
    ("words", "code", "passed", "said"),
    [
        (["sh", "-c", "cat; exit 7"], 7, CALL, b"--effect-url"),
        (["--", "no-such-server"], 2, b"", b"cannot run no-such-server"),
        (["--effect-url", "http://127.0.0.1:{closed}/", "--", "cat"], 2, b"", b"cannot be reported"),
    ],
)
def test_bytes_and_the_exit_code_pass_unless_a_call_cannot_be_reported(words, code, passed, said):
    with listening_socket() as closed:
        words = [word.format(closed=closed.getsockname()[1]) for word in words]
        done = subprocess.run([*CUTPROOF, "mcp", *words], input=CALL, capture_output=True)
    assert (done.returncode, done.stdout, said in done.stderr) == (code, passed, True)
