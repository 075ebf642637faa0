"""Calls a target's function, sync or async, and turns its end into JSON."""

import inspect
import os
import sys
import traceback
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import suppress
from importlib import import_module
from itertools import pairwise
from types import FrameType
from typing import TYPE_CHECKING, Any, NoReturn

if TYPE_CHECKING:
    import asyncio

CALL_AGENT = "cutproof.conformance.targets.inside.task:call_agent"
FORK_RETURNED = b"\0"
"""What a forked child sends in place of an ending. No JSON holds this byte."""
_MOST_CHARACTERS = 1024 * 1024
_MACHINERY = ("cutproof.conformance.", "asyncio.", "importlib.")


class Caller:
    def __init__(self, shim: str, on_fork_return: Callable[[], object] = lambda: None) -> None:
        """`shim` is given the target's function and the job. Every one but `CALL_AGENT` returns JSON."""
        module, _, name = shim.partition(":")
        self._shim = getattr(import_module(module), name)
        self._gives_json = shim != CALL_AGENT
        self._on_fork_return = on_fork_return
        self._loop: asyncio.AbstractEventLoop | None = None

    def call(self, function: Callable[..., Any], job: dict[str, Any]) -> dict[str, Any]:
        """Call the function, and return the fields of an `Ending`."""
        pid = os.getpid()
        try:
            result = self._shim(function, job)
            if inspect.isawaitable(result):
                result = self._await(result)
            if not self._gives_json:
                result = self._drained(result)
            answer = "" if result is None else _in_words(result)
        # `sys.exit` and pytest's failures do not derive from `Exception`.
        except BaseException as error:
            if os.getpid() != pid:
                end_fork(error)
            if isinstance(error, SystemExit) and not error.code:
                return {"how": "returned"}
            return {"how": "raised", "error": _shortened(describe(error))}
        if os.getpid() != pid:
            self._on_fork_return()
            end_fork()
        return {"how": "returned", "answer": _shortened(answer), "value": result if self._gives_json else None}

    def _drained(self, result: Any) -> Any:
        """What a caller is left with at the end of a stream: all of its text, or its last partial object."""
        if isinstance(result, AsyncIterator):
            items = self._await(_all_of(result))
        elif isinstance(result, Iterator):
            items = list(result)
        else:
            return result
        if not all(isinstance(item, str) for item in items):
            return items[-1]
        # Some streams give the whole text so far, and others only what is new.
        is_cumulative = len(items) > 1 and all(later.startswith(earlier) for earlier, later in pairwise(items))
        return items[-1] if is_cumulative else "".join(items)

    def _await(self, awaitable: Any) -> Any:
        import asyncio

        # Every case uses one loop, since a client that was built at import is tied to the first loop that uses it.
        self._loop = self._loop or asyncio.new_event_loop()
        asyncio.set_event_loop(self._loop)
        return self._loop.run_until_complete(awaitable)


def _in_words(result: object) -> str:
    """An object of a plain class prints only its address, so its attributes stand for it."""
    text = str(result)
    return str(getattr(result, "__dict__", text)) if text == object.__repr__(result) else text


async def _all_of(items: AsyncIterator[Any]) -> list[Any]:
    return [item async for item in items]


def flush_streams() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(Exception):
            stream.flush()


def end_fork(error: BaseException | None = None) -> NoReturn:
    """Ends a child that the target forked as a script would end, before it can take its parent's next job."""
    code = error.code if isinstance(error, SystemExit) else error
    if error and not isinstance(code, int | None):
        print(describe(error), file=sys.stderr)
        code = 1
    flush_streams()
    os._exit(code if isinstance(code, int) else 0)


def describe(error: BaseException) -> str:
    """The error, and where in the target it arose."""
    message = "".join(traceback.format_exception_only(error)).strip()
    for frame, line in traceback.walk_tb(error.__traceback__):
        if not _is_machinery(frame):
            return f"{message}\n(from {frame.f_code.co_filename}, line {line})"
    return message


def _is_machinery(frame: FrameType) -> bool:
    """Whether the frame is ours or Python's. Its package decides, since a user's folders may have any name."""
    package = frame.f_globals.get("__package__")
    return frame.f_code.co_filename.startswith("<frozen") or f"{package}.".startswith(_MACHINERY)


def _shortened(text: str) -> str:
    half = _MOST_CHARACTERS // 2
    return text if len(text) <= _MOST_CHARACTERS else f"{text[:half]}\n[output shortened]\n{text[-half:]}"
