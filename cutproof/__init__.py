"""Shows whether an agent survives a model reply that was cut off, and gives it the fix."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cutproof.version import __version__

if TYPE_CHECKING:
    from cutproof.conformance.adapters.values import AdapterCall, Observed, ObservedCall
    from cutproof.conformance.targets.inside.task import Task
    from cutproof.fakeserver.scripted.fake_llm import FakeLLM
    from cutproof.fakeserver.scripted.respx_mount import RespxLLM
    from cutproof.scenarios.format import Scenario

__all__ = ["AdapterCall", "FakeLLM", "Observed", "ObservedCall", "RespxLLM", "Scenario", "Task", "__version__"]

# Loaded on first use, so that importing the guard or the pytest plugin costs nothing more.
_HOMES = {
    "AdapterCall": "conformance.adapters.values",
    "FakeLLM": "fakeserver.scripted.fake_llm",
    "Observed": "conformance.adapters.values",
    "ObservedCall": "conformance.adapters.values",
    "RespxLLM": "fakeserver.scripted.respx_mount",
    "Scenario": "scenarios.format",
    "Task": "conformance.targets.inside.task",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'cutproof' has no attribute {name!r}")
    return getattr(import_module(f"cutproof.{_HOMES[name]}"), name)
