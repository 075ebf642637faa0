"""A live endpoint that the user named: its address, its key, and a budget that no request may pass."""

import ipaddress
import os
from typing import Any, Self

import httpx2

from cutproof.conformance.adapters.gateway_client import fetch, key_headers
from cutproof.conformance.capture.captured import CaptureError
from cutproof.conformance.redaction import Redactor
from cutproof.scenarios.format import DialectName

ROUTES: dict[DialectName, str] = {
    "openai-chat": "/chat/completions",
    "openai-responses": "/responses",
    "anthropic": "/messages",
}
REQUESTS_A_DIALECT = 6


class BudgetSpent(Exception):
    pass


class Endpoint:
    def __init__(self, url: str, dialects: list[str], key_variable: str | None, timeout: float) -> None:
        self._url = _checked(url)
        path = self._url.path.rstrip("/")
        named = [dialect for dialect, route in ROUTES.items() if path.endswith(route)]
        self._base = path.removesuffix(ROUTES[named[0]]) if named else path or "/v1"
        for dialect in dialects:
            if dialect not in ROUTES:
                raise CaptureError(f"--dialect: {dialect!r} is none of {', '.join(ROUTES)}")
        self.dialects = [dialect for dialect in ROUTES if dialect in (dialects or named or ROUTES)]
        # One key for the whole probe, so that no vendor is ever sent another's.
        anthropic = self._url.host.endswith(".anthropic.com") or self.dialects == ["anthropic"]
        self.key_variable = key_variable or ("ANTHROPIC_API_KEY" if anthropic else "OPENAI_API_KEY")
        self._key = os.environ.get(self.key_variable, "").strip()
        if key_variable and not self._key:
            # What was typed may be the key itself.
            raise CaptureError("--key-env takes the name of an environment variable that is set, not a key")
        if not (self._key.isascii() and self._key.isprintable()):
            raise CaptureError(f"{self.key_variable} holds characters that an HTTP header cannot")
        self._timeout = timeout
        self._redact = Redactor()
        self.sent = dict.fromkeys(self.dialects, 0)

    @property
    def has_key(self) -> bool:
        return bool(self._key)

    @property
    def address(self) -> str:
        """The URL without its user, password and query, any of which may hold a key."""
        return self.redact(f"{self._url.scheme}://{self._url.netloc.decode()}{self._base}")

    def redact(self, text: str) -> str:
        for secret in filter(None, (self._key, self._url.password, *self._url.params.values())):
            text = text.replace(secret, "[redacted]") if len(secret) > 3 else text
        return self._redact(text)

    def post(self, dialect: DialectName, body: dict[str, Any]) -> tuple[int, bytes, bool]:
        if self.sent[dialect] >= REQUESTS_A_DIALECT:
            raise BudgetSpent
        self.sent[dialect] += 1
        try:
            return fetch(self._http, str(self._url.copy_with(path=self._base + ROUTES[dialect])), body)
        except (httpx2.ConnectError, httpx2.ProxyError, httpx2.ConnectTimeout) as error:
            raise CaptureError(f"{self.address} cannot be reached: {self.redact(str(error))}") from None
        except httpx2.TimeoutException:
            raise CaptureError(f"{self.address} gave no answer in {self._timeout:g} s; raise --timeout") from None
        except httpx2.HTTPError:
            return 200, b"", True

    def __enter__(self) -> Self:
        uses_proxy = not _is_local(self._url.host)
        self._http = httpx2.Client(headers=key_headers(self._key), timeout=self._timeout, trust_env=uses_proxy)
        return self

    def __exit__(self, *error: object) -> None:
        self._http.close()


def _checked(url: str) -> httpx2.URL:
    try:
        parsed = httpx2.URL(url)
        if parsed.scheme in ("http", "https") and parsed.host.encode("idna") and (parsed.port or 0) < 65536:
            return parsed
    except (httpx2.InvalidURL, ValueError):
        pass
    raise CaptureError("the URL must be an http or https base URL, such as http://127.0.0.1:8080/v1")


def _is_local(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
