"""LiteLLM sends its native Messages route from Rust, past every Python client. This has it take its Python route."""

from types import ModuleType
from typing import Any

from cutproof.guard.clients.patches import InstalledGate, Method, Patch


def patches(catalog: ModuleType, installed_gate: InstalledGate) -> list[Patch]:
    messages, in_python = catalog.Route.MESSAGES, catalog.Rollout.PYTHON_ONLY

    def wrap(rollout: Method) -> Method:
        def rollout_in_python(context: Any, *args: Any, **kwargs: Any) -> Any:
            return in_python if context.route is messages and installed_gate() else rollout(context, *args, **kwargs)

        return rollout_in_python

    return [Patch(catalog, "rollout", 2, wrap)]
