"""Finds the line of the user's code that is making a request."""

import asyncio
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

from cutproof.conformance.targets.inside.door import is_users

THROUGH = " through "
"""Joins a test's own line to the place in a framework, where no code of the user's lies between the two."""
SDKS = {
    *("openai", "anthropic", "google", "ollama", "boto3", "botocore", "aiobotocore", "groq", "mistralai", "cohere"),
    *("httpx", "httpx2", "requests", "aiohttp", "tenacity", "anyio", "wrapt", "opentelemetry", "cutproof"),
    *("_pytest", "pytest", "pluggy", "pytest_asyncio", "xdist", "execnet", "coverage", "vcr", "respx", "__main__"),
    *sys.stdlib_module_names,
}
"""These hand a reply on, and do not act on it."""


def package_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def place_of_request(test: CodeType | None, root: Path) -> str:
    stack = list(outwards(sys._getframe()))
    own = list(filter(_is_users, stack))
    # A framework may have moved the request to a task or a thread, for which the user's code is waiting.
    own += filter(_is_users, _in_other_tasks())
    own = own or list(filter(_is_users, outwards(sys._current_frames().get(threading.main_thread().ident or 0))))
    for frame in own:
        if not (test and _is_part_of(frame.f_code, test)):
            return _line(frame, root)
    # Many tests that call one framework run the same code. One that calls an SDK handles the reply itself.
    frameworks = [frame for frame in stack if package_of(frame) not in SDKS and not _is_users(frame)]
    return THROUGH.join(_line(frames[0], root) for frames in (own, frameworks) if frames) or "an unknown place"


def _is_users(frame: FrameType) -> bool:
    name = frame.f_code.co_filename
    is_plumbing = package_of(frame) in ("__main__", "cutproof") or frame.f_code.co_name.startswith("pytest_")
    return is_users(name) and not name.startswith("<") and not is_plumbing


def _is_part_of(code: CodeType, test: CodeType) -> bool:
    return code.co_filename == test.co_filename and f"{code.co_qualname}.".startswith(f"{test.co_qualname}.")


def _line(frame: FrameType, root: Path) -> str:
    name = frame.f_code.co_filename.rpartition(f"-packages{os.sep}")[2].removeprefix(f"{root}{os.sep}")
    return f"{name}:{frame.f_lineno}"


def outwards(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back


def _in_other_tasks() -> list[FrameType]:
    """The frames of the tasks that are waiting, each task's innermost first."""
    frames: list[FrameType] = []
    with suppress(RuntimeError):  # No event loop runs here.
        for task in sorted(asyncio.all_tasks(), key=lambda task: task.get_name()):
            waiting: Any = task.get_coro()
            while frame := getattr(waiting, "cr_frame", None):
                frames.insert(0, frame)
                waiting = waiting.cr_await
    return frames
