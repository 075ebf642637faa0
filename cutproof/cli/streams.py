"""Standard streams that cannot stop a command halfway, before it has written its files."""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class _Outlet(io.FileIO):
    """Drops what it cannot write, and remembers why."""

    error: OSError | None = None

    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except OSError as error:
            self.error = error
            return len(data)


def _through_an_outlet(name: str) -> _Outlet | None:
    stream = getattr(sys, name)
    if not isinstance(stream, io.TextIOWrapper):
        return None
    # Agents print anything, and not every terminal can show it.
    stream.reconfigure(errors="backslashreplace")
    if stream.isatty() or stream is not getattr(sys, f"__{name}__"):
        return None
    outlet = _Outlet(stream.fileno(), "w", closefd=False)
    by_line = stream.line_buffering or stream.write_through
    setattr(sys, name, io.TextIOWrapper(io.BufferedWriter(outlet), stream.encoding, stream.errors, None, by_line))
    return outlet


@contextmanager
def steady_streams() -> Iterator[None]:
    """A reader that leaves early, such as `head`, changes nothing. Output that is lost otherwise ends in exit 2."""
    stdout = _through_an_outlet("stdout")
    _through_an_outlet("stderr")
    try:
        yield
    finally:
        if stdout and not stdout.closed:
            sys.stdout.flush()
        if stdout and stdout.error and not isinstance(stdout.error, BrokenPipeError):
            print(f"error: standard output: {stdout.error.strerror}", file=sys.stderr)
            raise SystemExit(2)
