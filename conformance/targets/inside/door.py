"""Finds the Python function behind each tool in a run of an application, with no help from its framework."""

import os
import sys
import sysconfig
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from inspect import CO_OPTIMIZED, CO_VARARGS, CO_VARKEYWORDS
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

from cutproof.conformance.targets.inside.watching import as_json

_NOT_THE_USERS = (sysconfig.get_path("stdlib"), f"{Path(__file__).parents[3]}{os.sep}", "<frozen")


class StoppedAtTheDoor(Exception):
    """Is raised in place of a tool's body, when the tool is entered with the arguments of a cut call."""


@cache
def is_users(filename: str) -> bool:
    """Whether a file is the user's own, and not Python's, an installed package's or ours."""
    return not (filename.startswith(_NOT_THE_USERS) or "site-packages" in filename or "dist-packages" in filename)


def arguments_in(frame: FrameType, names: set[str]) -> dict[str, Any]:
    """What a function that has just been entered was given for these parameters of a tool, as JSON."""
    code = frame.f_code
    count = code.co_argcount + code.co_kwonlyargcount
    values = frame.f_locals
    given = {name: values.get(name) for name in code.co_varnames[:count]}
    if code.co_flags & CO_VARKEYWORDS:
        given |= values.get(code.co_varnames[count + bool(code.co_flags & CO_VARARGS)], {})
    if not names & given.keys():
        # Some tools take all their arguments in one object.
        for value in list(given.values()):
            fields = value if isinstance(value, dict) else getattr(value, "__dict__", {})
            if len(names & fields.keys()) > len(names & given.keys()):
                given = fields
    return {name: as_json(value) for name, value in given.items() if name in names}


class ToolFinder:
    """Looks at every function that is entered after a reply with calls. That is slow, so it is for one run."""

    def __init__(self) -> None:
        self.calls: list[tuple[str, dict[str, Any]]] = []
        """The tool and the arguments of each call that the application has been sent so far."""
        self._found: dict[str, tuple[int, CodeType]] = {}

    @property
    def tools(self) -> dict[str, CodeType]:
        return {tool: code for tool, (_, code) in self._found.items()}

    @contextmanager
    def looking(self) -> Iterator[None]:
        before: Any = sys.getprofile()
        in_running_threads: Callable[[Any], None] = getattr(threading, "setprofile_all_threads", threading.setprofile)
        in_running_threads(self._look)
        sys.setprofile(self._look)
        try:
            yield
        finally:
            in_running_threads(None)
            sys.setprofile(before if callable(before) else None)
            self.calls = []

    def _look(self, frame: FrameType, event: str, argument: object) -> None:
        if event != "call":
            return
        for tool, arguments in self.calls:
            try:
                fit = _fit(frame, tool, arguments)
            except Exception:  # The application's objects may raise anything when they are looked at.
                continue
            if fit > self._found.get(tool, (0,))[0]:
                self._found[tool] = fit, frame.f_code


def _fit(frame: FrameType, tool: str, arguments: dict[str, Any]) -> int:
    """How surely this is the tool's own function. With 0 it is not."""
    code = frame.f_code
    if not code.co_flags & CO_OPTIMIZED or code.co_name.startswith("__"):
        return 0
    is_own = is_users(code.co_filename)
    parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    if code.co_name == tool:
        if arguments:
            return 3 * (arguments_in(frame, set(arguments)).keys() == arguments.keys())
        # A library has many functions with names such as `close`.
        return 3 * (is_own or not parameters)
    if not arguments or not arguments.keys() <= set(parameters):
        return 0
    if parameters[0] == "self" and getattr(frame.f_locals["self"], "name", None) == tool:
        return 2
    return int(is_own and arguments_in(frame, set(arguments)) == arguments)
