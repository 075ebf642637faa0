"""A warm process that imports a Python target once and runs it for one job after another."""

import gc
import importlib
import importlib.util
import json
import os
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any, cast

from cutproof.conformance.targets.inside.invoke import FORK_RETURNED, Caller, describe, end_fork, flush_streams


def _import_file(path: Path) -> ModuleType:
    root = path.parent
    while (root / "__init__.py").exists() and root.name.isidentifier():
        root = root.parent
    sys.path[:0] = dict.fromkeys([str(path.parent), str(root)])
    # A file inside a package gets its dotted name, so that its relative imports work.
    name = ".".join(path.relative_to(root).with_suffix("").parts)
    if name in sys.modules:  # The file is named like a module that is in use, such as `json.py`.
        name = f"_target_{name}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def load(source: str, name: str) -> Callable[..., Any]:
    sys.path.insert(0, os.getcwd())
    module = _import_file(Path(source).absolute()) if source.endswith(".py") else importlib.import_module(source)
    function: Any = module
    for part in name.split("."):
        function = getattr(function, part, None)
    if not callable(function):
        own = [key for key, value in vars(module).items() if getattr(value, "__module__", None) == module.__name__]
        raise LookupError(f"{source} has no function {name!r}; it has: {', '.join(own) or 'none'}")
    return cast(Callable[..., Any], function)


def main(source: str, name: str, shim: str) -> None:
    # The channel arrives as standard input, which the target must find empty.
    channel = socket.socket(fileno=os.dup(0))
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    pid = os.getpid()
    sys.argv = [source]

    def send(message: dict[str, Any]) -> None:
        flush_streams()
        channel.sendall(json.dumps(message, default=str, skipkeys=True).encode() + b"\n")

    def report_fork() -> None:
        with suppress(OSError):
            channel.sendall(FORK_RETURNED + b"\n")

    # A framework's modules live as long as the worker, so searching them for garbage only costs time.
    gc.disable()
    try:
        function = load(source, name)
    except BaseException as error:
        if os.getpid() != pid:
            end_fork(error)
        return send({"how": "not_started", "error": describe(error)})
    if os.getpid() != pid:
        report_fork()
        end_fork()
    gc.freeze()
    gc.enable()
    caller = Caller(shim, report_fork)
    send({"how": "ready"})
    for line in channel.makefile("rb"):
        job = json.loads(line)
        os.environ.update(CUTPROOF_PROMPT=job["prompt"], CUTPROOF_WORKDIR=job["workdir"])
        send(caller.call(function, job))
    return None


if __name__ == "__main__":
    main(*sys.argv[1:])
