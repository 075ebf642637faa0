"""Calls back when chosen functions are entered, in any thread, and costs no other function anything."""

import dis
import gc
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from types import CodeType, FrameType, FunctionType
from typing import Any

OnEntry = Callable[[FrameType], None]
"""Is given the new frame. What it raises is raised there, before the function's first statement."""


def code_key(code: CodeType) -> tuple[str, int, str]:
    """The same for a function's code and for the copy that Python 3.11 runs while it is watched."""
    return code.co_filename, code.co_firstlineno, code.co_qualname


@contextmanager
def _monitored(codes: Collection[CodeType], on_entry: OnEntry) -> Iterator[None]:
    monitoring: Any = vars(sys)["monitoring"]
    # The other numbers are meant for debuggers, coverage, profilers and optimizers.
    tool = 4 if monitoring.get_tool(4) is None else 3
    monitoring.use_tool_id(tool, "cutproof")
    try:
        monitoring.register_callback(tool, monitoring.events.PY_START, lambda code, offset: on_entry(sys._getframe(1)))
        for code in codes:
            monitoring.set_local_events(tool, code, monitoring.events.PY_START)
        yield
    finally:
        for code in codes:
            monitoring.set_local_events(tool, code, 0)
        monitoring.register_callback(tool, monitoring.events.PY_START, None)
        monitoring.free_tool_id(tool)


@contextmanager
def _rewritten(codes: Collection[CodeType], on_entry: OnEntry) -> Iterator[None]:
    """Python 3.11 has only hooks that slow every call and miss running threads. So the code itself makes the call."""
    is_open = True

    def call_back() -> None:
        # A closure that was made meanwhile keeps its copy of the code.
        if is_open:
            on_entry(sys._getframe(1))

    def rewrite(code: CodeType) -> CodeType:
        constants = tuple(rewrite(each) if isinstance(each, CodeType) else each for each in code.co_consts)
        if any(new is not old for new, old in zip(constants, code.co_consts, strict=True)):
            code = code.replace(co_consts=constants)
        return _calling_first(code, call_back) if code_key(code) in keys else code

    keys = {code_key(code) for code in codes}
    files = {code.co_filename for code in codes}
    functions = [each for each in _objects() if type(each) is FunctionType and each.__code__.co_filename in files]
    originals = [function.__code__ for function in functions]
    try:
        for function in functions:
            function.__code__ = rewrite(function.__code__)
        yield
    finally:
        is_open = False
        for function, original in zip(functions, originals, strict=True):
            function.__code__ = original


def _objects() -> list[Any]:
    """All that the collector knows, with those that a program has frozen."""
    was_frozen = gc.get_freeze_count()
    gc.unfreeze()
    objects = gc.get_objects()
    if was_frozen:
        gc.freeze()
    return objects


def _calling_first(code: CodeType, function: Callable[[], None]) -> CodeType:
    """A copy of the code of Python 3.11 that begins by calling `function`. Its jumps are relative, and stay right."""
    high, low = divmod(len(code.co_consts), 256)
    steps = [("PUSH_NULL", 0), ("EXTENDED_ARG", high), ("LOAD_CONST", low), ("PRECALL", 0), ("CACHE", 0), ("CALL", 0)]
    steps += [("CACHE", 0)] * 4 + [("POP_TOP", 0)]
    call = b"".join(bytes((dis.opmap[name], argument)) for name, argument in steps)
    start = 2 * (code.co_code[::2].index(dis.opmap["RESUME"]) + 1)
    handlers = b""
    for entry in vars(dis)["_parse_exception_table"](code):
        handlers += _varint(entry.start // 2 + len(steps), first_flag=128) + _varint((entry.end - entry.start) // 2)
        handlers += _varint(entry.target // 2 + len(steps)) + _varint(entry.depth << 1 | entry.lasti)
    return code.replace(
        co_code=code.co_code[:start] + call + code.co_code[start:],
        co_consts=(*code.co_consts, function),
        co_stacksize=code.co_stacksize + 2,
        co_exceptiontable=handlers,
        # Each pair says that one more instruction is on the first line.
        co_linetable=b"\xe8\x00" * len(steps) + code.co_linetable,
    )


def _varint(number: int, first_flag: int = 0) -> bytes:
    """Six bits to a byte, the highest first. The next bit says that more follow."""
    digits = [number & 63]
    while number > 63:
        number >>= 6
        digits.insert(0, number & 63 | 64)
    digits[0] |= first_flag
    return bytes(digits)


entries_of = _monitored if sys.version_info >= (3, 12) else _rewritten
