"""Chooses which requests of one transport or proxy to guard."""

import re
from collections.abc import Callable
from urllib.parse import unquote

from cutproof.guard.deciding.limits import Limits
from cutproof.guard.dialects import DIALECTS, UNKNOWN_ROUTES, dialect_of, is_model_call
from cutproof.guard.dialects.facts import CannotJudge, NotForAModel
from cutproof.guard.event import GuardEvent
from cutproof.guard.jsontext import WRONG_SHAPE
from cutproof.guard.log import log
from cutproof.guard.policy import Policy, given_policy
from cutproof.guard.wire.guarded import GuardedRequest
from cutproof.guard.wire.headers import value_of
from cutproof.guard.wire.observed import ObservedRequest, describe_fault
from cutproof.guard.wire.seam import ClientRequest
from cutproof.guard.wire.shared import Shared

_SIGN_OF_A_MODEL = re.compile(rb'"(model|agent|messages|contents)"')


class Gate:
    def __init__(
        self, policy: Policy | None, limits: Limits | None, *, on_event: Callable[[GuardEvent], object] | None = None
    ) -> None:
        if not (limits is None or isinstance(limits, Limits)):
            raise TypeError(f"limits must be a Limits, not {type(limits).__name__}")
        policy = given_policy(policy)
        if policy.siblings == "run":
            log.warning("siblings='run' has no effect at the wire: a batch with a cut call is withheld whole")
        self.policy = policy.override(siblings="withhold")
        self._shared = Shared(self.policy, limits or Limits(), on_event)

    def note_unjudged(self, route: str, reason: str) -> None:
        self._shared.note_unjudged(route, reason)

    def may_guard(self, method: str, path: str) -> bool:
        """Whether a request to this decoded path is worth showing to `admit`. No other's body may be read."""
        return is_model_call(method, path)

    def admit(self, request: ClientRequest) -> GuardedRequest | None:
        """The guarded request. None means that it has to pass through as it is."""
        path = unquote(request.target.partition("?")[0]).rstrip("/")
        dialect = DIALECTS["openai-responses"] if request.method == "GET" else dialect_of(path)
        if dialect is None:
            for route in UNKNOWN_ROUTES:
                if path.endswith(route) and _SIGN_OF_A_MODEL.search(request.body):
                    self.note_unjudged(route, "the guard does not know that API")
            return None
        kind = ObservedRequest if self.policy.observe else GuardedRequest
        try:
            return kind(self._shared, dialect, request)
        except NotForAModel:
            return None
        except CannotJudge as refusal:
            reason = str(refusal)
        except WRONG_SHAPE:
            if not (_SIGN_OF_A_MODEL.search(request.body) or value_of(request.headers, b"content-encoding")):
                return None  # It is a form or an upload, for another service.
            reason = "its body is not JSON of the expected shape"
        except Exception as fault:
            if not self.policy.observe:
                raise
            reason = describe_fault(fault)
        self.note_unjudged(dialect.name, reason)
        return None


class OpenGate(Gate):
    """A gate that guards nothing, so that a listener hears requests while no guard is installed."""

    def admit(self, request: ClientRequest) -> None:
        return None

    def note_unjudged(self, route: str, reason: str) -> None:
        pass
