"""Reports the model calls that go through urllib or straight through urllib3, for which the guard has no driver."""

from collections.abc import Callable
from types import ModuleType
from typing import TYPE_CHECKING, Any

from cutproof.guard.clients.patches import Method, Patch

if TYPE_CHECKING:
    from cutproof.guard.wire.gate import Gate

InstalledGate = Callable[[], "Gate | None"]


def urllib_patches(request: ModuleType, installed_gate: InstalledGate) -> list[Patch]:
    def wrap(do_open: Method) -> Method:
        def note_and_open(handler: Any, connection: Any, sent: Any, **options: Any) -> Any:
            _note(installed_gate(), sent.get_method(), sent.full_url)
            return do_open(handler, connection, sent, **options)

        return note_and_open

    return [Patch(request.AbstractHTTPHandler, "do_open", 3, wrap)]


def urllib3_patches(urllib3: ModuleType, installed_gate: InstalledGate) -> list[Patch]:
    """requests and botocore go to a pool without this method."""

    def wrap(urlopen: Method) -> Method:
        def note_and_open(manager: Any, method: str, url: str, *args: Any, **options: Any) -> Any:
            _note(installed_gate(), method, url)
            return urlopen(manager, method, url, *args, **options)

        return note_and_open

    return [Patch(urllib3.PoolManager, "urlopen", 3, wrap)]


def _note(gate: "Gate | None", method: str, url: str) -> None:
    if gate and gate.may_guard(method.upper(), url.partition("?")[0]):
        gate.note_unjudged("a model's path", "install() does not guard urllib or urllib3; use the proxy")
