"""LiteLLM sends its native Messages route from Rust, past every Python client. This has it take its Python route."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

from cutproof.guard.clients.patches import Method, Patch
from cutproof.guard.wire.gate import Gate


def patches(catalog: ModuleType, installed_gate: Callable[[], Gate | None]) -> list[Patch]:
    messages, in_python = catalog.Route.MESSAGES, catalog.Rollout.PYTHON_ONLY

    def wrap(rollout: Method) -> Method:
        def rollout_in_python(context: Any, *args: Any, **kwargs: Any) -> Any:
            return in_python if context.route is messages and installed_gate() else rollout(context, *args, **kwargs)

        return rollout_in_python

    return [Patch(catalog, "rollout", 2, wrap)]
