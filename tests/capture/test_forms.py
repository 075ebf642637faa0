"""Each form in which people keep a reply gives the scenario that the bare body gives."""

import base64
import gzip
import json
from pathlib import Path

import pytest
from google.genai.types import GenerateContentResponse
from openai.types.chat import ChatCompletionChunk

from cutproof.scenarios.loader import load_scenario
from tests.guard.support import CUT_CALL, PROSE, WRITE, rendered

URL = "https://api.test/v1/chat/completions?key=private"
CUT = rendered("openai-chat", True, calls=[WRITE], fault=CUT_CALL)
WHOLE = rendered("openai-chat", False, text=PROSE)
ZIPPED = base64.b64encode(gzip.compress(CUT)).decode()
HEAD = b"> POST /v1/chat/completions HTTP/1.1\r\n> authorization: private\r\n> \r\n< HTTP/1.1 200 OK\r\n< \r\n"


def har(*bodies):
    contents = [{"text": base64.b64encode(body).decode(), "encoding": "base64"} for body in bodies]
    entries = [{"request": {"url": URL}, "response": {"status": 200, "content": content}} for content in contents]
    page = {"request": {"url": "https://api.test/favicon.ico"}, "response": {"status": 404, "content": {}}}
    return json.dumps({"log": {"entries": [*entries, page]}}).encode()


def cassette(key, body):
    return f"---\n{key}:\n- request: {{uri: '{URL}'}}\n  response:\n    status: {{code: 200}}\n    {body}\n".encode()


def chunk_dumps():
    lines = [line[5:] for line in CUT.splitlines() if line.startswith(b"data: {")]
    return "\n".join(ChatCompletionChunk.model_validate_json(line).model_dump_json() for line in lines).encode()


FORMS = {
    "har": har(WHOLE, CUT),
    "har with a mark": b"\xef\xbb\xbf" + har(CUT),
    "vcrpy": cassette("interactions", f"body: {{string: !!binary {ZIPPED}}}"),
    "vcrpy for httpx": cassette("interactions", f"content: {json.dumps(CUT.decode())}"),
    "vcrpy as json": json.dumps(
        {"version": 1, "interactions": [{"response": {"body": {"string": CUT.decode()}}}]}
    ).encode(),
    "ruby": cassette("http_interactions", f"body: {{encoding: ASCII-8BIT, string: !binary {ZIPPED}}}"),
    "ruby, exact bytes": cassette("http_interactions", f"body: {{base64_string: {ZIPPED}}}"),
    "curl -v": b"*   Trying x\n" + HEAD + CUT[:99] + b"* Connection #0 to host x left intact\n" + CUT[99:],
    "curl -i": b"HTTP/1.1 100 Continue\r\n\r\nHTTP/2 200 \r\nset-cookie: private\r\n\r\n" + CUT,
    "curl with its meter": b"  % Total    % Received % Xferd\n      Dload  Upload   Total\n" + CUT,
    "curl -v, pasted": HEAD
    + 2 * b"100  2680    0  2292  100   388   233k  40505 --:--:-- --:--:-- --:--:--  261k\n"
    + CUT,
    "curl -v, padded": (HEAD + b"{ [99 bytes data]\n" + CUT).replace(b"\r", b"").replace(b"\n", b"  \n"),
    "in a fence": b"```text\n" + CUT + b"```\n",
    "gzip": gzip.compress(CUT),
    "dumps of chunks": chunk_dumps(),
}


def imported(cutproof, content, *flags):
    Path("capture").write_bytes(content)
    result = cutproof("import", "capture", *flags)
    assert "private" not in result.output
    return result


@pytest.mark.parametrize("content", FORMS.values(), ids=FORMS)
def test_the_form_does_not_matter(cutproof, content):
    result = imported(cutproof, content)
    assert (result.exit_code, result.stdout) == (0, imported(cutproof, CUT).stdout)


def test_geminis_dump_keeps_its_stop_value(cutproof):
    body = rendered("gemini", False, text=PROSE, fault={"cut": {"in": "text"}})
    dump = GenerateContentResponse.model_validate_json(body).model_dump_json()
    assert "end: output_limit" in imported(cutproof, dump.encode()).stdout


def test_curl_shows_how_the_connection_ended(cutproof):
    body = CUT[: CUT.index(b"data:", len(CUT) // 2)]
    assert "end: reset" in imported(cutproof, HEAD + body + b"curl: (56) Recv failure: reset by peer\n").stdout


def test_curls_second_head_is_taken_off_a_binary_stream(cutproof):
    body = rendered("bedrock", True, calls=[WRITE], fault=CUT_CALL)
    result = imported(cutproof, HEAD + b"HTTP/1.1 200 OK\r\nserver: x\r\n\r\n" + body)
    assert (result.exit_code, result.stdout) == (0, imported(cutproof, body).stdout)


def test_many_exchanges_yield_each_faulty_shape_once(cutproof):
    other = rendered("anthropic", False, text=PROSE, fault={"cut": {"in": "text"}})
    assert imported(cutproof, har(WHOLE, CUT, CUT, other), "-o", "found").exit_code == 0
    files = sorted(Path("found").iterdir())
    assert [file.name for file in files] == ["capture-2.yaml", "capture-4.yaml"]
    assert all(load_scenario(file).turns[0].fault for file in files)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (har(WHOLE, WHOLE), "no faulty model reply"),
        (har(b""), "Exchange 1 is left out: it is empty"),
        (har(b"").replace(b'"text": ""', b'"_file": "private.dat"'), "a file of its own"),
        (har(b"").replace(b'"status": 200', b'"_failureText": "net::ERR_CONNECTION_RESET"'), "its connection broke"),
        (har(CUT)[:-9], "line 1 is not JSON"),
        (b"interactions:\n- a: [private\n- b", "line 3 is not valid YAML"),
        (b"ChatCompletion(id='private')", "a printed Python object"),
        (b"\x28\xb5\x2f\xfdprivate", "zstd"),
        (HEAD + b"{ [99 bytes data]\n", "without the body"),
        (b'{"finish_reason": "MAX_TOKENS", "message": {}}', "a Cohere reply"),
    ],
    ids=range(10),
)
def test_what_cannot_be_read_is_named(cutproof, content, words):
    result = imported(cutproof, content)
    assert (result.exit_code, words in result.stderr) == (2, True)
