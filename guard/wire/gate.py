"""What the requests of one transport or proxy share, and the choice of which of them to guard."""

from cutproof.guard.deciding.limits import Limits
from cutproof.guard.dialects.base import CannotJudge, Dialect
from cutproof.guard.policy import Policy
from cutproof.guard.reading.jsontext import WRONG_SHAPE, loads
from cutproof.guard.telemetry import log
from cutproof.guard.wire.exchange import Exchange
from cutproof.guard.wire.recent import Recent
from cutproof.guard.wire.request import Asking, Shared

MOST_SPLICED_IDS = 4096


class Gate:
    """It keeps no count of cuts: each client request starts afresh."""

    def __init__(self, policy: Policy | None, limits: Limits | None) -> None:
        if not (policy is None or isinstance(policy, Policy)):
            raise TypeError(f"policy must be a Policy, not {type(policy).__name__}")
        if not (limits is None or isinstance(limits, Limits)):
            raise TypeError(f"limits must be a Limits, not {type(limits).__name__}")
        policy = policy or Policy()
        if policy.siblings == "run":
            log.warning("siblings='run' has no effect at the wire: a batch with a cut call is withheld whole")
        self.policy = policy.override(siblings="withhold")
        self._shared = Shared(self.policy, limits or Limits(), Recent(MOST_SPLICED_IDS), Recent(1000))

    def admit(self, dialect: Dialect, target: str, content: bytes) -> Exchange | None:
        """The exchange for a model request, or None if it has to pass through unguarded."""
        try:
            return Exchange(self._shared, dialect, Asking(self._shared, dialect, target, content, loads(content)))
        except CannotJudge as refusal:
            reason = str(refusal)
        except WRONG_SHAPE:
            reason = "its body is not JSON of the expected shape"
        log.warning("a request to %s passes through unguarded: %s", dialect.name, reason)
        return None
