"""Each HTTP client behind one blocking interface, so that a test can ask the same of them all."""

import asyncio
import ssl
from contextlib import contextmanager
from dataclasses import dataclass

import aiohttp
import botocore.exceptions
import httpx
import httpx2
import requests
import urllib3
from botocore.awsrequest import AWSRequest
from botocore.config import Config
from botocore.endpoint import Endpoint
from botocore.httpsession import URLLib3Session
from botocore.utils import get_environ_proxies
from yarl import URL

JSON = {"content-type": "application/json"}


@dataclass
class Got:
    status: int
    headers: object
    chunks: object


class Client:
    def post(self, url, body, **options):
        with self.open(url, body, **options) as got:
            return got.status, b"".join(got.chunks)


class Httpx(Client):
    def __init__(self, library, ca=None, **options):
        self.client = library.Client(verify=ssl.create_default_context(cafile=ca) if ca else False, **options)
        self.close = self.client.close
        self.refused, self.timed_out = library.ConnectError, library.ReadTimeout

    @contextmanager
    def open(self, url, body, headers=JSON, timeout=10):
        with self.client.stream("POST", url, content=body, headers=headers, timeout=timeout) as response:
            yield Got(response.status_code, response.headers, response.iter_bytes())


class Requests(Client):
    refused, timed_out = requests.ConnectionError, requests.ReadTimeout

    def __init__(self, ca=None):
        self.client, self.verify = requests.Session(), ca or True
        self.close = self.client.close

    @contextmanager
    def open(self, url, body, headers=JSON, timeout=10):
        with self.client.post(url, body, headers=headers, timeout=timeout, stream=True, verify=self.verify) as response:
            yield Got(response.status_code, response.headers, response.iter_content(4096))


class Botocore(Client):
    refused, timed_out = botocore.exceptions.EndpointConnectionError, botocore.exceptions.ReadTimeoutError

    def __init__(self, ca=None):
        session = URLLib3Session(verify=ca or True, proxies=get_environ_proxies("https://127.0.0.1"))
        self.client = Endpoint("", "", None, http_session=session)
        self.close = self.client.close

    @contextmanager
    def open(self, url, body, headers=JSON, timeout=10):
        request = AWSRequest("POST", url, headers, body, stream_output=True).prepare()
        request.context = {"client_config": Config(), "read_timeout": timeout}
        response = self.client._send(request)
        assert isinstance(response.raw, urllib3.HTTPResponse)
        try:
            yield Got(response.status_code, response.headers, response.raw.stream(decode_content=True))
        finally:
            response.raw.close()


class AsyncClient(Client):
    def __init__(self):
        self.runner = asyncio.Runner()

    def run(self, awaitable):
        async def wait():
            return await awaitable

        return self.runner.run(wait())

    @contextmanager
    def open(self, url, body, headers=JSON, timeout=10):
        opening = self.opening(url, body if isinstance(body, bytes) else _async(body), headers, timeout)
        response = self.run(opening.__aenter__())
        status, chunks = self.parts(response)
        try:
            yield Got(status, response.headers, iter(lambda: self.run(anext(chunks, None)), None))
        finally:
            self.run(opening.__aexit__(None, None, None))
            self.run(asyncio.sleep(0))


async def _async(chunks):
    while (chunk := await asyncio.to_thread(next, chunks, None)) is not None:
        yield chunk


class AsyncHttpx(AsyncClient):
    def __init__(self, library, ca=None, **options):
        super().__init__()
        self.client = library.AsyncClient(verify=ssl.create_default_context(cafile=ca) if ca else False, **options)
        self.refused, self.timed_out = library.ConnectError, library.ReadTimeout

    def opening(self, url, body, headers, timeout):
        return self.client.stream("POST", url, content=body, headers=headers, timeout=timeout)

    def parts(self, response):
        return response.status_code, response.aiter_bytes()

    def close(self):
        self.run(self.client.aclose())
        self.runner.close()


class Aiohttp(AsyncClient):
    refused, timed_out = aiohttp.ClientConnectorError, aiohttp.ServerTimeoutError

    def __init__(self, ca=None):
        async def session():
            return aiohttp.ClientSession(trust_env=bool(ca), cookie_jar=aiohttp.CookieJar(unsafe=True))

        super().__init__()
        self.client = self.run(session())
        self.tls = ssl.create_default_context(cafile=ca) if ca else True

    def opening(self, url, body, headers, timeout):
        limits = aiohttp.ClientTimeout(sock_read=timeout)
        return self.client.post(URL(url, encoded=True), data=body, headers=headers, timeout=limits, ssl=self.tls)

    def parts(self, response):
        assert isinstance(response, aiohttp.ClientResponse)
        return response.status, response.content.iter_any()

    def close(self):
        self.run(self.client.close())
        self.runner.close()


CLIENTS = {
    "httpx2": lambda **options: Httpx(httpx2, **options),
    "httpx": lambda **options: Httpx(httpx, **options),
    "httpx2-async": lambda **options: AsyncHttpx(httpx2, **options),
    "httpx-async": lambda **options: AsyncHttpx(httpx, **options),
    "aiohttp": Aiohttp,
    "requests": Requests,
    "botocore": Botocore,
}
