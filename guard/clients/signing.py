"""Renews a SigV4 signature, for an attempt with another body or for a proxied request with another host.

A request is signed again only with a secret that reproduces the client's own signature. So the guard cannot pick other
credentials than the client did, and the proxy signs nothing for a caller that could not have signed it.
"""

import hmac
import os
import re
from collections import OrderedDict
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from hashlib import sha256
from time import time
from types import ModuleType
from typing import Any
from urllib.parse import quote, unquote

from cutproof.guard.clients.messages import is_model_url
from cutproof.guard.clients.patches import Method, Patch
from cutproof.guard.wire.headers import value_of
from cutproof.guard.wire.seam import Headers

SECRET_VARIABLE = "AWS_SECRET_ACCESS_KEY"
MOST_SECRETS = 1024

_ALGORITHM = b"AWS4-HMAC-SHA256"
_AUTHORIZATION = re.compile(
    _ALGORITHM + rb" Credential=(?P<key_id>[^/]+)/\d{8}/(?P<region_and_service>[^,]+),"
    rb" ?SignedHeaders=(?P<names>[^,]+), ?Signature=(?P<signature>\w+)"
)
_DATE = b"x-amz-date"
_DATE_FORMAT = "%Y%m%dT%H%M%SZ"
_PAYLOAD_HASH = b"x-amz-content-sha256"
_UNSIGNED_PAYLOAD = b"UNSIGNED-PAYLOAD"

_secrets: OrderedDict[str, str] = OrderedDict()
"""Those with which botocore has signed a model request in this process, by access key id."""


def is_signed(headers: Headers) -> bool:
    return value_of(headers, b"authorization").startswith(_ALGORITHM)


@dataclass(frozen=True, slots=True)
class Signer:
    """A signer for one client's request. A target is a path and a query, as they are sent."""

    authorization: re.Match[bytes]
    secret: bytes = field(repr=False)
    host: bytes
    """It counts where the headers have none."""
    signed_at: datetime
    """By the client's clock, which it may have corrected to agree with AWS's."""
    seen_at: float

    @classmethod
    def verified(
        cls, method: str, target: bytes, headers: Headers, body: bytes, *, host: bytes = b"", in_process: bool = False
    ) -> "Signer | None":
        """A signer with the client's secret: the environment's or, `in_process`, the one that botocore used."""
        authorization = _AUTHORIZATION.fullmatch(_canonical_value(headers, b"authorization"))
        if not authorization:
            return None
        try:
            signed_at = datetime.strptime(_canonical_value(headers, _DATE).decode(), _DATE_FORMAT)
        except ValueError:
            return None
        noted = _secrets.get(authorization["key_id"].decode("latin-1")) if in_process else None
        for secret in filter(None, (noted, os.environ.get(SECRET_VARIABLE))):
            signer = cls(authorization, os.fsencode(secret), host, signed_at, time())
            if hmac.compare_digest(signer._signature(method, target, headers, body), authorization["signature"]):
                return signer
        return None

    def sign(self, method: str, target: bytes, headers: Headers, body: bytes) -> Headers:
        # AWS takes a signature for five minutes, and a reply that is cut can take longer.
        now = self.signed_at + timedelta(seconds=time() - self.seen_at)
        renewed = {_DATE: now.strftime(_DATE_FORMAT).encode(), _PAYLOAD_HASH: _payload_hash(headers, body)}
        headers = _with_values(headers, renewed)
        authorization = b"%b Credential=%b/%b, SignedHeaders=%b, Signature=%b" % (
            _ALGORITHM,
            self.authorization["key_id"],
            self._scope(headers),
            self.authorization["names"],
            self._signature(method, target, headers, body),
        )
        return _with_values(headers, {b"authorization": authorization})

    def _scope(self, headers: Headers) -> bytes:
        return _canonical_value(headers, _DATE)[:8] + b"/" + self.authorization["region_and_service"]

    def _signature(self, method: str, target: bytes, headers: Headers, body: bytes) -> bytes:
        if not _canonical_value(headers, b"host"):
            headers = [*headers, (b"host", self.host)]
        path, _, query = target.partition(b"?")
        names = self.authorization["names"]
        canonical = [
            method.encode(),
            quote(re.sub(b"//+", b"/", path)).encode(),  # Encoded a second time, as for every service but S3.
            _canonical_query(query.decode("latin-1")),
            *(name + b":" + _canonical_value(headers, name) for name in names.split(b";")),
            b"",
            names,
            _payload_hash(headers, body),
        ]
        scope = self._scope(headers)
        key = b"AWS4" + self.secret
        for part in scope.split(b"/"):
            key = hmac.digest(key, part, "sha256")
        digest = sha256(b"\n".join(canonical)).hexdigest().encode()
        date = _canonical_value(headers, _DATE)
        return hmac.digest(key, b"\n".join((_ALGORITHM, date, scope, digest)), "sha256").hex().encode()


def _with_values(headers: Headers, values: dict[bytes, bytes]) -> Headers:
    return [(name, values.get(name.lower(), value)) for name, value in headers]


def _payload_hash(headers: Headers, body: bytes) -> bytes:
    is_unsigned = _canonical_value(headers, _PAYLOAD_HASH) == _UNSIGNED_PAYLOAD
    return _UNSIGNED_PAYLOAD if is_unsigned else sha256(body).hexdigest().encode()


def _canonical_value(headers: Headers, wanted: bytes) -> bytes:
    return b",".join(b" ".join(value.split()) for name, value in headers if name.lower() == wanted)


def _canonical_query(query: str) -> bytes:
    pairs = (pair.partition("=")[::2] for pair in query.split("&") if pair)
    encoded = sorted([quote(unquote(part), safe="") for part in pair] for pair in pairs)
    return "&".join("=".join(pair) for pair in encoded).encode()


def _noting_the_secret(add_auth: Method) -> Method:
    def add_auth_and_note(auth: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
        result = add_auth(auth, request, *args, **kwargs)
        # A request whose secret cannot be noted is only ever sent as it is.
        with suppress(Exception):
            if is_model_url(request.url):
                _secrets[auth.credentials.access_key] = auth.credentials.secret_key
                _secrets.move_to_end(auth.credentials.access_key)
                if len(_secrets) > MOST_SECRETS:
                    _secrets.popitem(last=False)
        return result

    return add_auth_and_note


def patches(auth: ModuleType, installed_gate: object) -> list[Patch]:
    """boto3, LiteLLM and the SDKs of Anthropic and OpenAI sign with botocore, wherever their credentials come from."""
    signer = getattr(auth, "CrtSigV4Auth", None) or auth.SigV4Auth
    return [Patch(signer, "add_auth", 2, _noting_the_secret)]
