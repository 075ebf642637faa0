"""Wraps methods of other packages, without importing one that the program has not."""

import sys
from collections.abc import Callable, Iterable, Sequence
from functools import partial, wraps
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from inspect import signature
from threading import RLock, get_ident
from types import ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple

from cutproof.guard.log import warn

if TYPE_CHECKING:
    from cutproof.guard.wire.gate import Gate

Method = Callable[..., Any]
InstalledGate = Callable[[], "Gate | None"]
"""Gives the gate of the policy that is installed at the moment, if there is one."""


class Patch(NamedTuple):
    owner: type | ModuleType
    name: str
    arguments: int
    """How many the wrapper passes by position, with `self`. A version that takes others is left alone."""
    wrap: Callable[[Method], Method]
    """Makes the wrapper. Another library may keep that after its removal, so it has to be harmless then."""


class Patches:
    """An import hook. While it is applied, each named module gets its patches, at once or when it is imported."""

    def __init__(self, by_module: dict[str, Callable[[ModuleType], Iterable[Patch]]]) -> None:
        self._by_module = by_module
        self._users = 0
        self._wrappers: dict[tuple[type | ModuleType, str], tuple[Method, Method]] = {}
        """Each wrapper, and what it wraps."""
        self._warned: set[str] = set()
        self._finding: set[tuple[int, str]] = set()
        self._lock = RLock()

    def apply(self) -> None:
        with self._lock:
            self._users += 1
            if self._users > 1:
                return
            self._warned.clear()
            sys.meta_path.insert(0, self)
        for name in self._by_module:
            if sys.modules.get(name):
                # This waits, if another thread is still importing it.
                self._patch(name, import_module(name))

    def remove(self) -> None:
        """Undoes one `apply`."""
        with self._lock:
            self._users -= 1
            if self._users:
                return
            if self in sys.meta_path:
                sys.meta_path.remove(self)
            for (owner, name), (wrapper, original) in self._wrappers.items():
                # A wrapper that another library has put over ours is not ours to take away.
                if vars(owner).get(name) is wrapper:
                    setattr(owner, name, original)

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        search = get_ident(), name
        if name not in self._by_module or search in self._finding:
            return None
        self._finding.add(search)
        try:
            spec = find_spec(name)
        finally:
            self._finding.discard(search)
        if spec and spec.loader and name not in sys.modules:
            spec.loader = _ThenPatch(spec.loader, partial(self._patch, name))  # type: ignore[assignment]
            return spec
        return None

    def _patch(self, name: str, module: ModuleType) -> None:
        try:
            patches = list(self._by_module[name](module))
            for patch in patches:
                signature(getattr(patch.owner, patch.name)).bind(*[None] * patch.arguments)
        except Exception as error:  # Whatever a version does differently, the program's import has to succeed.
            if name not in self._warned:
                self._warned.add(name)
                warn(f"this version of {name} cannot be instrumented, so cutproof leaves it unguarded: {error!r}")
            return
        with self._lock:
            if self._users:
                for patch in patches:
                    self._wrap(patch)

    def _wrap(self, patch: Patch) -> None:
        place = patch.owner, patch.name
        original = getattr(*place)
        if place not in self._wrappers or self._wrappers[place][0] is not original:
            wrapper = wraps(original)(patch.wrap(original))
            self._wrappers[place] = wrapper, original
            setattr(*place, wrapper)


class _ThenPatch:
    """A loader that patches its module once the real loader has run it."""

    def __init__(self, loader: Any, patch: Callable[[ModuleType], None]) -> None:
        self._loader = loader
        self._patch = patch

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        # The module keeps no trace of this loader.
        module.__loader__ = self._loader
        if module.__spec__:
            module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._patch(module)
