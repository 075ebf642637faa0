"""A provider that keeps each request as it arrived and checks its signature, and a forward proxy."""

import hashlib
import hmac
import json
import re
import select
import socket
import threading
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, urlsplit

from cutproof.fakeserver.scripted.fake_llm import Playback
from cutproof.fakeserver.values import HttpRequest

SECRETS = {"IN_CODE": "secret-in-code", "IN_ENVIRONMENT": "secret-in-environment", "UNKNOWN": "secret-unknown"}
BREAK = object()


@dataclass
class Arrival:
    target: str
    headers: list
    body: bytes
    port: int

    def header(self, name):
        return ",".join(" ".join(value.split()) for key, value in self.headers if key.lower() == name)

    def signer(self):
        """The access key whose SigV4 signature is right, worked out from AWS's description and not with botocore."""
        pattern = r"Credential=(\w+)/(\S+), SignedHeaders=(\S+), Signature=(\w+)"
        if not (found := re.search(pattern, self.header("authorization"))):
            return None
        key_id, scope, names, signature = found.groups()
        path, _, query = self.target.partition("?")
        headers = "".join(f"{name}:{self.header(name)}\n" for name in names.split(";"))
        payload = hashlib.sha256(self.body).hexdigest()
        if self.header("x-amz-content-sha256") not in ("", payload):
            return None
        canonical = "\n".join(["POST", quote(path), "&".join(sorted(query.split("&"))), headers, names, payload])
        digest = hashlib.sha256(canonical.encode()).hexdigest()
        key = f"AWS4{SECRETS[key_id]}".encode()
        for part in [*scope.split("/"), f"AWS4-HMAC-SHA256\n{self.header('x-amz-date')}\n{scope}\n{digest}"]:
            key = hmac.digest(key, part.encode(), "sha256")
        return key_id if key.hex() == signature else None


class _Server(ThreadingHTTPServer):
    def __init__(self, handler, tls=None):
        super().__init__(("127.0.0.1", 0), handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, address):
        """Clients hang up on purpose."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass


class _ProviderHandler(_Handler):
    def do_POST(self):
        provider = self.server
        arrival = Arrival(self.path, self.headers.items(), self._body(), self.client_address[1])
        provider.arrivals.append(arrival)
        status, headers, chunks = provider.answer(arrival)
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, value)
        is_chunked = not {"content-length", "connection"} & set(headers)
        if is_chunked:
            self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        for chunk in chunks:
            if chunk is BREAK:
                self.close_connection = True
                return
            if callable(chunk):
                chunk(self.connection)
            elif chunk:
                self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk) if is_chunked else chunk)
        if is_chunked:
            self.wfile.write(b"0\r\n\r\n")

    def _body(self):
        if "transfer-encoding" not in self.headers:
            return self.rfile.read(int(self.headers.get("content-length", 0)))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
            self.server.upload_began.set()
        self.rfile.readline()
        return body


class Provider(_Server):
    """Plays a scenario, or gives set answers in turn: a status, headers, and chunks that may be BREAK or a function."""

    def __init__(self, tls=None):
        super().__init__(_ProviderHandler, tls)
        self.give()

    def give(self, *answers):
        self.answers = answers
        self.arrivals = []
        self.upload_began = threading.Event()

    def play(self, scenario):
        self.give()
        self.playback = Playback(scenario)

    def answer(self, arrival):
        if self.answers:
            return self.answers[min(len(self.arrivals), len(self.answers)) - 1]
        if arrival.header("authorization").startswith("AWS4") and not arrival.signer():
            return 403, {}, [json.dumps({"message": "The signature does not match."}).encode()]
        url = urlsplit(arrival.target)
        headers = {name.lower(): value for name, value in arrival.headers}
        path = re.sub("%3A", ":", url.path)
        wire = self.playback.handle(HttpRequest("POST", path, url.query, headers, arrival.body))
        return wire.status, dict(wire.headers), wire.frames


class _TunnelHandler(_Handler):
    def do_CONNECT(self):
        self.server.tunnels.append(self.path)
        self.close_connection = True
        with socket.create_connection(("127.0.0.1", int(self.path.rpartition(":")[2]))) as upstream, suppress(OSError):
            self.send_response_only(200)
            self.end_headers()
            other = {self.connection: upstream, upstream: self.connection}
            while ready := select.select(list(other), [], [], 10)[0]:
                if not (data := ready[0].recv(65536)):
                    return
                other[ready[0]].sendall(data)


class Tunnel(_Server):
    """What HTTPS_PROXY names. It connects only to this machine."""

    def __init__(self):
        super().__init__(_TunnelHandler)
        self.tunnels = []
