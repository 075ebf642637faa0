"""`install`: the guard in every HTTP client of the process."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from threading import RLock
from types import ModuleType
from typing import Self

from cutproof.guard.clients.listening import Listener, listeners
from cutproof.guard.clients.patches import Patch, Patches
from cutproof.guard.clients.signing import SIGNERS
from cutproof.guard.policy import Policy
from cutproof.guard.wire.gate import Gate
from cutproof.guard.wire.seam import ClientRequest

_gates: list[tuple[Policy, Gate]] = []
"""One for each policy that is installed. The last applies."""
_lock = RLock()


def install(policy: Policy | None = None) -> "Installation":
    """Guard every model request that this process makes through httpx2, httpx, aiohttp, requests, botocore or DSPy.

    Calling it again, with no policy or the same one, changes nothing. Another policy applies until it is uninstalled.
    """
    with _lock:
        if _gates and policy in (None, _gates[-1][0]):
            return Installation(_gates[-1], is_repeat=True)
        gate = Gate(policy, None)
        entry = policy or Policy(), gate
        _gates.append(entry)
        if len(_gates) == 1:
            SIGNERS.apply()
            _CLIENTS.apply()
        return Installation(entry, is_repeat=False)


class Installation:
    """What `install` returns. Leaving it as a `with` block undoes what that call did, and no more."""

    def __init__(self, entry: tuple[Policy, Gate], *, is_repeat: bool) -> None:
        self._entry = entry
        self._is_repeat = is_repeat

    def uninstall(self) -> None:
        """Requests that are under way stay guarded to their end."""
        with _lock:
            if self._entry not in _gates:
                return
            _gates.remove(self._entry)
            if not _gates:
                _CLIENTS.remove()
                SIGNERS.remove()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if not self._is_repeat:
            self.uninstall()


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Show a listener the requests that `install` would guard, whether or not it is installed."""
    listeners.append(listener)
    try:
        _CLIENTS.apply()
        yield
    finally:
        listeners.remove(listener)
        _CLIENTS.remove()


class _NoGuard(Gate):
    """Has the drivers show their requests to a listener while no guard is installed."""

    def admit(self, request: ClientRequest) -> None:
        return None


# As one that only observes, it switches off no guard further down.
_NO_GUARD = _NoGuard(Policy(observe=True), None)


def _installed_gate() -> Gate | None:
    try:
        return _gates[-1][1]
    except IndexError:
        return _NO_GUARD if listeners else None


def _patches_in(driver: str, function: str = "patches") -> Callable[[ModuleType], list[Patch]]:
    """A driver imports its client, so it is loaded only after the program has done so."""
    module = f"cutproof.guard.clients.drivers.{driver}"
    return lambda client: getattr(import_module(module), function)(client, _installed_gate)


_CLIENTS = Patches(
    {
        "httpx2": _patches_in("httpx_guard"),
        "httpx": _patches_in("httpx_guard"),
        "aiohttp": _patches_in("aiohttp_driver"),
        "aioresponses": _patches_in("aiohttp_driver", "patches_above_a_mock"),
        "vcr.stubs.aiohttp_stubs": _patches_in("aiohttp_driver", "patches_above_a_mock"),
        "requests": _patches_in("requests_driver"),
        "botocore.endpoint": _patches_in("botocore_driver"),
        "dspy._vendor.lm15.transports": _patches_in("lm15_driver"),
    }
)
