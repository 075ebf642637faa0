"""`install`: the guard in every HTTP client of the process."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from importlib import import_module
from threading import RLock
from types import ModuleType
from typing import TYPE_CHECKING, Self

from cutproof.guard.clients.listening import Listener, listeners
from cutproof.guard.clients.patches import Patch, Patches
from cutproof.guard.policy import Policy, given_policy

if TYPE_CHECKING:
    from cutproof.guard.wire.gate import Gate


class _Installed:
    """A policy that has been installed."""

    def __init__(self, policy: Policy, *, guards: bool = True) -> None:
        self.policy = policy
        self._guards = guards

    @cached_property
    def gate(self) -> "Gate":
        # Most of the guard is loaded only once the program uses an HTTP client.
        from cutproof.guard.wire.gate import Gate, OpenGate

        return (Gate if self._guards else OpenGate)(self.policy, None)


_installed: list[_Installed] = []
"""The last one applies."""
# As one that only observes, it switches off no guard further down.
_NO_GUARD = _Installed(Policy(observe=True), guards=False)
_lock = RLock()


def install(policy: Policy | None = None) -> "Installation":
    """Guard every model request that this process makes through httpx2, httpx, aiohttp, requests, botocore or DSPy.

    Calling it again, with no policy or the same one, changes nothing. Another policy applies until it is uninstalled.
    """
    with _lock:
        if _installed and policy in (None, _installed[-1].policy):
            return Installation(_installed[-1], is_repeat=True)
        entry = _Installed(given_policy(policy))
        _installed.append(entry)
        if len(_installed) == 1:
            SDKS.apply()
            _CLIENTS.apply()
        return Installation(entry, is_repeat=False)


class Installation:
    """What `install` returns. Leaving it as a `with` block undoes what that call did, and no more."""

    def __init__(self, entry: _Installed, *, is_repeat: bool) -> None:
        self._entry = entry
        self._is_repeat = is_repeat

    def uninstall(self) -> None:
        """Requests that are under way stay guarded to their end."""
        with _lock:
            if self._entry not in _installed:
                return
            _installed.remove(self._entry)
            if not _installed:
                _CLIENTS.remove()
                SDKS.remove()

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


def _installed_gate() -> "Gate | None":
    try:
        return _installed[-1].gate
    except IndexError:
        return _NO_GUARD.gate if listeners else None


def _patches_in(name: str, function: str = "patches") -> Callable[[ModuleType], list[Patch]]:
    """A driver imports its client, so it is loaded only after the program has done so."""
    module = f"cutproof.guard.clients.{name}"
    return lambda client: getattr(import_module(module), function)(client, _installed_gate)


SDKS = Patches(
    {
        "botocore.auth": _patches_in("signing"),
        "botocore.crt.auth": _patches_in("signing"),  # boto3 signs with this where awscrt is installed.
        "openai.lib.streaming.responses._responses": _patches_in("openai_streams"),
    }
)
"""What the transports need too, since it stands above any HTTP client."""
_CLIENTS = Patches(
    {
        "httpx2": _patches_in("drivers.httpx_guard"),
        "httpx": _patches_in("drivers.httpx_guard"),
        "aiohttp": _patches_in("drivers.aiohttp_driver"),
        "aioresponses": _patches_in("drivers.aiohttp_driver", "patches_above_a_mock"),
        "vcr.stubs.aiohttp_stubs": _patches_in("drivers.aiohttp_driver", "patches_above_a_mock"),
        "requests": _patches_in("drivers.requests_driver"),
        "botocore.endpoint": _patches_in("drivers.botocore_driver"),
        "litellm.rust_bridge.catalog": _patches_in("drivers.litellm_route"),
        "urllib.request": _patches_in("unguarded", "urllib_patches"),
        "urllib3": _patches_in("unguarded", "urllib3_patches"),
        "dspy._vendor.lm15.transports": _patches_in("drivers.lm15_driver"),
    }
)
