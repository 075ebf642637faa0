"""What the requests of one transport or proxy share, and the choice of which of them to guard."""

from collections.abc import Callable
from urllib.parse import unquote

from cutproof.guard.deciding.limits import Limits
from cutproof.guard.dialects import dialect_of
from cutproof.guard.dialects.facts import CannotJudge, NotForAModel
from cutproof.guard.jsontext import WRONG_SHAPE
from cutproof.guard.policy import Policy
from cutproof.guard.recent import Recent
from cutproof.guard.telemetry import GuardEvent, log
from cutproof.guard.wire.give_ups import GiveUps
from cutproof.guard.wire.guarded import GuardedRequest
from cutproof.guard.wire.observed import ObservedRequest, describe_fault
from cutproof.guard.wire.request import Shared
from cutproof.guard.wire.seam import ClientRequest

MOST_SPLICED_IDS = 4096
MOST_MODELS = 1000


class Gate:
    """Each client request has its own count of retries, unless it repeats one on which they were all spent."""

    def __init__(
        self,
        policy: Policy | None,
        limits: Limits | None,
        *,
        on_event: Callable[[GuardEvent], object] | None = None,
        on_unjudged: Callable[[], object] | None = None,
    ) -> None:
        """The two callbacks are the owner's, and leave `Policy.on_event` to the user."""
        if not (policy is None or isinstance(policy, Policy)):
            raise TypeError(f"policy must be a Policy, not {type(policy).__name__}")
        if not (limits is None or isinstance(limits, Limits)):
            raise TypeError(f"limits must be a Limits, not {type(limits).__name__}")
        policy = policy or Policy()
        if policy.siblings == "run":
            log.warning("siblings='run' has no effect at the wire: a batch with a cut call is withheld whole")
        self.policy = policy.override(siblings="withhold")
        self._shared = Shared(
            policy=self.policy,
            limits=limits or Limits(),
            real_ids=Recent(MOST_SPLICED_IDS),
            usage_refused=Recent(MOST_MODELS),
            give_ups=GiveUps(0 if policy.observe else policy.give_up_seconds),
            on_event=on_event,
            on_unjudged=on_unjudged,
        )

    def forget_give_ups(self) -> None:
        self._shared.give_ups.forget()

    def may_guard(self, method: str, path: str) -> bool:
        """Whether a request to this decoded path is worth showing to `admit`. No other's body may be read."""
        return method == "POST" and dialect_of(path) is not None

    def admit(self, request: ClientRequest) -> GuardedRequest | None:
        """None means that the request has to pass through as it is."""
        dialect = dialect_of(unquote(request.target.partition("?")[0]))
        if dialect is None:
            return None
        kind = ObservedRequest if self.policy.observe else GuardedRequest
        try:
            return kind(self._shared, dialect, request)
        except NotForAModel:
            return None
        except CannotJudge as refusal:
            reason = str(refusal)
        except WRONG_SHAPE:
            reason = "its body is not JSON of the expected shape"
        except Exception as fault:
            if not self.policy.observe:
                raise
            reason = describe_fault(fault)
        self._shared.note_unjudged(dialect, reason)
        return None
