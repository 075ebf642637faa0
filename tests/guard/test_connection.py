"""The proxy's own HTTP client, against the ways in which a server may frame a response."""

import asyncio
from base64 import b64encode

import httpx2
import pytest

from cutproof.guard.proxy import create_app

OK = b"HTTP/1.1 200 OK\r\n"


def through(answer, *, method="GET", times=1, closes=False, as_proxy=None):
    """What the client gets each time, the heads that the server saw, and its count of connections."""
    heads, connections = [], []

    async def serve(reader, writer):
        connections.append(writer)
        while not reader.at_eof():
            try:
                heads.append(await reader.readuntil(b"\r\n\r\n"))
            except (asyncio.IncompleteReadError, ConnectionError):
                break
            writer.write(answer)
            if closes:
                break
        writer.close()

    async def main():
        async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
            address = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
            app = create_app(as_proxy(address) if as_proxy else f"http://{address}")
            got = []
            async with httpx2.AsyncClient(transport=httpx2.ASGITransport(app), trust_env=False) as client:
                for _ in range(times):
                    response = await client.request(method, "http://127.0.0.1/v1/models")
                    got.append((response.status_code, response.content))
            await app.aclose()
            return got

    return asyncio.run(main()), heads, len(connections)


@pytest.mark.parametrize(
    ("method", "answer", "wanted"),
    [
        ("GET", OK + b"content-length: 2\r\n\r\nhi", (200, b"hi")),
        ("GET", OK + b"Transfer-Encoding: chunked\r\n\r\n1\r\nh\r\n1\r\ni\r\n0\r\nx-trailer: 1\r\n\r\n", (200, b"hi")),
        ("GET", b"HTTP/1.1 103 Early Hints\r\nlink: a\r\n\r\n" + OK + b"content-length: 2\r\n\r\nhi", (200, b"hi")),
        ("GET", b"HTTP/1.1 204 No Content\r\n\r\n", (204, b"")),
        ("GET", b"HTTP/1.1 304 Not Modified\r\ncontent-length: 2\r\n\r\n", (304, b"")),
        ("HEAD", OK + b"content-length: 2\r\n\r\n", (200, b"")),
    ],
)
def test_one_connection_serves_response_after_response(method, answer, wanted):
    got, _, connections = through(answer, method=method, times=3)
    assert (got, connections) == ([wanted] * 3, 1)


@pytest.mark.parametrize("head", [b"HTTP/1.0 200 OK\r\n", OK + b"connection: close\r\ncontent-length: 2\r\n"])
def test_a_connection_that_closes_is_not_kept(head):
    got, _, connections = through(head + b"\r\nhi", times=2, closes=True)
    assert (got, connections) == ([(200, b"hi")] * 2, 2)


@pytest.mark.parametrize("answer", [b"", b"SSH-2.0-OpenSSH\r\n", OK])
def test_what_is_no_response_is_a_502(answer):
    [(status, _)], _, _ = through(answer, closes=True)
    assert status == 502


def test_plain_http_goes_through_the_environments_proxy_with_its_credentials(monkeypatch):
    def as_proxy(address):
        monkeypatch.setenv("http_proxy", f"http://user:dummy@{address}")
        monkeypatch.setenv("no_proxy", "")
        return "http://provider.invalid"

    got, [head], _ = through(OK + b"content-length: 2\r\n\r\nhi", as_proxy=as_proxy)
    assert (got, head.startswith(b"GET http://provider.invalid/v1/models HTTP/1.1\r\n")) == ([(200, b"hi")], True)
    assert b"proxy-authorization: Basic " + b64encode(b"user:dummy") in head
