"""Signs an attempt as its client signed the request.

boto3, LiteLLM and the SDKs of Anthropic and OpenAI all sign with botocore. So the guard notes which signer made each
model request's signature, and asks that one again. It never looks for credentials itself, and so cannot pick others.
"""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from hashlib import sha256
from importlib import import_module
from typing import Any

from cutproof.guard.clients.messages import is_model_url, to_bytes
from cutproof.guard.clients.patches import Method, Patch, Patches
from cutproof.guard.recent import Recent
from cutproof.guard.wire.headers import without
from cutproof.guard.wire.seam import Headers, Send

MOST_SIGNATURES = 1024
"""Each is needed only from the signing of a request until its sending."""

_SIGNED_HEADERS = re.compile(r"SignedHeaders=([^, ]+)")
_SIGNATURE = ("authorization", "x-amz-date", "date", "x-amz-security-token", "x-amz-region-set")
_PAYLOAD_HASH = "x-amz-content-sha256"


@dataclass(frozen=True, slots=True, repr=False)
class Signer:
    auth: Any
    """botocore's signer, which holds the credentials, the region and the service."""
    url: str
    signed: dict[str, str]
    """The headers under the client's signature."""

    def sign(self, command: Send) -> Send:
        about_the_body = {}
        if "content-length" in self.signed:
            about_the_body["content-length"] = str(len(command.body))
        if self.signed.get(_PAYLOAD_HASH, "UNSIGNED-PAYLOAD") != "UNSIGNED-PAYLOAD":
            about_the_body[_PAYLOAD_HASH] = sha256(command.body).hexdigest()
        new_request = import_module("botocore.awsrequest").AWSRequest
        request = new_request("POST", self.url, headers=self.signed | about_the_body, data=command.body)
        self.auth.add_auth(request)
        renewed = [name for name in (*_SIGNATURE, *about_the_body) if name in request.headers]
        fresh = [(name.encode(), to_bytes(request.headers[name])) for name in renewed]
        return replace(command, headers=[*without(command.headers, frozenset(dict(fresh))), *fresh])


_signers: Recent[Signer] = Recent(MOST_SIGNATURES)


def signer_of(headers: Headers) -> Signer | None:
    for name, value in headers:
        if name.lower() == b"authorization" and value.startswith(b"AWS4"):
            return _signers.get(value.decode("latin-1"))
    return None


def _noting(add_auth: Method) -> Method:
    def add_auth_and_note(auth: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
        result = add_auth(auth, request, *args, **kwargs)
        # A request that cannot be noted is only ever sent as it is.
        with suppress(AttributeError, TypeError):
            if request.method.upper() == "POST" and is_model_url(request.url):
                _note(auth, request)
        return result

    return add_auth_and_note


def _note(auth: Any, request: Any) -> None:
    authorization = request.headers.get("authorization", "")
    if found := _SIGNED_HEADERS.search(authorization):
        names = found[1].split(";")
        signed = {
            name: ",".join(map(_text, request.headers.get_all(name))) for name in names if name in request.headers
        }
        _signers.put(authorization, Signer(auth, request.prepare().url, signed))


def _text(value: object) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)


SIGNERS = Patches(
    {
        "botocore.auth": lambda module: [Patch(module.SigV4Auth, "add_auth", 2, _noting)],
        # boto3 signs with these where awscrt is installed.
        "botocore.crt.auth": lambda module: [
            Patch(module.CrtSigV4Auth, "add_auth", 2, _noting),
            Patch(module.CrtSigV4AsymAuth, "add_auth", 2, _noting),
        ],
    }
)
