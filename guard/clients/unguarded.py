"""Reports the model calls that go through urllib or straight through urllib3, for which the guard has no driver."""

from types import ModuleType
from typing import Any

from cutproof.guard.clients.patches import InstalledGate, Method, Patch


def urllib_patches(request: ModuleType, installed_gate: InstalledGate) -> list[Patch]:
    def wrap(do_open: Method) -> Method:
        def note_and_open(handler: Any, connection: Any, sent: Any, **options: Any) -> Any:
            _note(installed_gate, sent.get_method(), sent.full_url)
            return do_open(handler, connection, sent, **options)

        return note_and_open

    return [Patch(request.AbstractHTTPHandler, "do_open", 3, wrap)]


def urllib3_patches(urllib3: ModuleType, installed_gate: InstalledGate) -> list[Patch]:
    """The patch for `PoolManager.urlopen`, which requests and botocore do not use."""

    def wrap(urlopen: Method) -> Method:
        def note_and_open(manager: Any, method: str, url: str, *args: Any, **options: Any) -> Any:
            _note(installed_gate, method, url)
            return urlopen(manager, method, url, *args, **options)

        return note_and_open

    return [Patch(urllib3.PoolManager, "urlopen", 3, wrap)]


def _note(installed_gate: InstalledGate, method: str, url: str) -> None:
    gate = installed_gate()
    if gate and gate.may_guard(method.upper(), url.partition("?")[0]):
        gate.note_unjudged("a model's path", "install() does not guard urllib or urllib3; use the proxy")
