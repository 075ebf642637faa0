"""Calls a target's function, sync or async, and turns its end into JSON."""

import inspect
import traceback
from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import asyncio

CALL_AGENT = "cutproof.conformance.targets.inside.task:call_agent"
_MOST_CHARACTERS = 1024 * 1024


class Caller:
    def __init__(self, adapter: str) -> None:
        """`adapter` is given the target's function and the job. Every one but `CALL_AGENT` returns JSON."""
        module, _, name = adapter.partition(":")
        self._adapter = getattr(import_module(module), name)
        self._gives_json = adapter != CALL_AGENT
        self._loop: asyncio.AbstractEventLoop | None = None

    def call(self, function: Callable[..., Any], job: dict[str, Any]) -> dict[str, Any]:
        """The fields of an `Ending`."""
        try:
            result = self._adapter(function, job)
            if inspect.isawaitable(result):
                result = self._await(result)
            answer = "" if result is None else str(result)
        # A test framework's own outcomes, and `sys.exit`, are no `Exception`.
        except BaseException as error:
            if isinstance(error, SystemExit) and not error.code:
                return {"how": "returned"}
            return {"how": "raised", "error": _shortened(describe(error))}
        return {"how": "returned", "answer": _shortened(answer), "value": result if self._gives_json else None}

    def _await(self, awaitable: Any) -> Any:
        import asyncio

        # One loop for life: a client that was built at import is tied to the first loop that uses it.
        self._loop = self._loop or asyncio.new_event_loop()
        asyncio.set_event_loop(self._loop)
        return self._loop.run_until_complete(awaitable)


def describe(error: BaseException) -> str:
    """The error, and where in the target it arose."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not _is_machinery(frame.filename)]
    message = "".join(traceback.format_exception_only(error)).strip()
    return f"{message}\n(from {frames[0].filename}, line {frames[0].lineno})" if frames else message


def _is_machinery(filename: str) -> bool:
    return filename.startswith("<frozen") or any(
        part in filename for part in ("/conformance/", "/asyncio/", "/importlib/")
    )


def _shortened(text: str) -> str:
    half = _MOST_CHARACTERS // 2
    return text if len(text) <= _MOST_CHARACTERS else f"{text[:half]}\n[output shortened]\n{text[-half:]}"
