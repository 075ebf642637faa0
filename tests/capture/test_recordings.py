"""A HAR file or a cassette gives the same recording, or a message that names the cause."""

import base64
import gzip
import json

import brotli
import pytest
import zstandard

from cutproof.conformance.capture.recordings import load_recording
from cutproof.scenarios.documents import DocumentError

URL = "https://api.test/v1/chat/completions?key=private&api-version=1"
ASKED = '{"messages": ["é"]}'
SAID = b'{"choices": []}'


def b64(content):
    return base64.b64encode(content).decode()


def har(content, url=URL, **log):
    request = {"method": "POST", "url": url, "postData": {"text": ASKED}}
    request["headers"] = [{"name": "X-Gateway", "value": "private"}]
    response = {"status": 200, "content": {"mimeType": "application/json", **content}}
    blocked = {"request": {"url": "https://ads.test"}, "response": {"status": 0}}
    return json.dumps({"log": {**log, "entries": [blocked, {"request": request, "response": response}]}})


def cassette(response, request=f"body: '{ASKED}'", encoding="gzip", key="interactions"):
    headers = f"{{Content-Type: [application/json], Content-Encoding: [{encoding}], Set-Cookie: [private]}}"
    return (
        f"{key}:\n- request:\n    uri: {URL}\n    method: post\n    headers: {{Authorization: [private]}}\n"
        f"    {request}\n  response:\n    status: {{code: 200}}\n    headers: {headers}\n    {response}\n"
    )


def binary(content):
    return f"body: {{string: !!binary {b64(content)}}}"


FILES = {
    "har": har({"text": SAID.decode()}),
    "polly": har({"text": json.dumps([b64(SAID[:4]), b64(SAID[4:])]), "encoding": "base64"}),
    "gzip": cassette(binary(gzip.compress(SAID))),
    "brotli": cassette(binary(brotli.compress(SAID)), encoding="br"),
    "zstd": cassette(binary(zstandard.compress(SAID)), encoding="zstd"),
    "decoded, with its header": cassette(binary(SAID), encoding="br"),
    "parsed": cassette("parsed_body: {choices: []}", f"parsed_body: {ASKED}"),
    "ruby": cassette(f"body: {{base64_string: {b64(SAID)}}}", f"body: {{string: '{ASKED}'}}", key="http_interactions"),
    "botocore": cassette(
        binary(SAID), f"body: !!python/object/new:_io.BytesIO {{state: !!python/tuple ['{ASKED}', 0, null]}}"
    ),
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("text", FILES.values(), ids=FILES)
def test_every_form_gives_the_same_exchange_without_keys(tmp_path, text, encoding):
    path = tmp_path / "test_a[b c].yaml"
    path.write_text(text, encoding, newline="\r\n")
    recording = load_recording(path)
    (exchange,) = recording.exchanges
    request = exchange.request
    assert recording.name == "test_a-b-c"
    assert (request.method, request.path, request.query) == ("POST", "/v1/chat/completions", "api-version=1")
    assert json.loads(request.body) == json.loads(ASKED)
    assert (exchange.status, exchange.headers, exchange.body) == (200, [("content-type", "application/json")], SAID)
    assert "private" not in repr(recording)


BAD = {
    "No such file": None,
    "it is empty": " \n",
    "neither a HAR file nor": "name: x",
    "is not JSON": FILES["har"][:-9],
    "not valid YAML": "interactions: " + "[" * 200_000,
    "with no exchanges": "interactions: []",
    "none of its 2 exchanges": har({"text": "{}"}, url="https://api.test/v1/embeddings"),
    "exchange 2: the reply was saved without its body": har({}),
    "exchange 1: its gzip data is damaged": cassette(binary(b"\x1f\x8b" + SAID)),
    "larger than 64 MiB": cassette(binary(zstandard.compress(bytes(65 << 20)))),
    "upgrade cutproof": har({"text": "{}"}, _format=2),
}


@pytest.mark.parametrize("words", BAD)
def test_a_file_that_cannot_be_used_is_named_with_the_cause(tmp_path, words):
    path = tmp_path / "run.har"
    if BAD[words]:
        path.write_text(BAD[words])
    with pytest.raises(DocumentError, match=f"run.har: .*{words}"):
        load_recording(path)
