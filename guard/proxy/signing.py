"""Carries a SigV4 signature across the proxy, which changes the host that it covers.

A request is signed again only if the secret in the proxy's own environment reproduces the client's signature. So the
proxy signs nothing for a caller that could not have signed it.
"""

import hmac
import os
import re
from dataclasses import dataclass, field
from hashlib import sha256
from urllib.parse import quote, unquote

import httpx2

from cutproof.guard.wire.seam import Headers

SECRET_VARIABLE = "AWS_SECRET_ACCESS_KEY"

_ALGORITHM = b"AWS4-HMAC-SHA256"
_AUTHORIZATION = re.compile(
    _ALGORITHM + rb" Credential=[^/]+/(?P<scope>[^,]+), ?SignedHeaders=(?P<names>[^,]+), ?Signature=(?P<signature>\w+)"
)
_PAYLOAD_HASH = b"x-amz-content-sha256"


def is_signed(headers: Headers) -> bool:
    return any(name == b"authorization" and value.startswith(_ALGORITHM) for name, value in headers)


@dataclass(frozen=True, slots=True)
class Signer:
    """Header names have to be in lower case."""

    authorization: re.Match[bytes]
    secret: bytes = field(repr=False)

    @classmethod
    def verified(cls, method: str, target: bytes, headers: Headers, body: bytes) -> "Signer | None":
        authorization = _AUTHORIZATION.fullmatch(dict(headers).get(b"authorization", b""))
        if not (authorization and (secret := os.environ.get(SECRET_VARIABLE))):
            return None
        signer = cls(authorization, os.fsencode(secret))
        expected = signer._signature(method, target, headers, body)
        return signer if hmac.compare_digest(expected, authorization["signature"]) else None

    def sign(self, method: str, url: httpx2.URL, headers: Headers, body: bytes) -> Headers:
        """The date and the credential scope stay the client's."""
        digest = sha256(body).hexdigest().encode()
        headers = [(name, digest if name == _PAYLOAD_HASH else value) for name, value in headers]
        before = self.authorization.string[: self.authorization.start("signature")]
        authorization = before + self._signature(method, url.raw_path, headers, body)
        return [(name, authorization if name == b"authorization" else value) for name, value in headers]

    def _signature(self, method: str, target: bytes, headers: Headers, body: bytes) -> bytes:
        path, _, query = target.partition(b"?")
        names = self.authorization["names"]
        scope = self.authorization["scope"]
        canonical = [
            method.encode(),
            quote(path).encode(),  # Encoded a second time, as for every service but S3.
            _canonical_query(query.decode("latin-1")),
            *(name + b":" + _canonical_value(headers, name) for name in names.split(b";")),
            b"",
            names,
            sha256(body).hexdigest().encode(),
        ]
        key = b"AWS4" + self.secret
        for part in scope.split(b"/"):
            key = hmac.digest(key, part, "sha256")
        digest = sha256(b"\n".join(canonical)).hexdigest().encode()
        date = _canonical_value(headers, b"x-amz-date")
        return hmac.digest(key, b"\n".join((_ALGORITHM, date, scope, digest)), "sha256").hex().encode()


def _canonical_value(headers: Headers, wanted: bytes) -> bytes:
    return b",".join(b" ".join(value.split()) for name, value in headers if name == wanted)


def _canonical_query(query: str) -> bytes:
    pairs = (pair.partition("=")[::2] for pair in query.split("&") if pair)
    encoded = sorted([quote(unquote(part), safe="") for part in pair] for pair in pairs)
    return "&".join("=".join(pair) for pair in encoded).encode()
