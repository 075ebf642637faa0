"""The `cutproof` program."""

import atexit
import gc
import io
import sys

_SERVERS = (["guard"], ["serve"])


def main() -> None:
    # Collecting during imports and at exit takes a quarter of a short command. A server needs its memory back sooner.
    if sys.argv[1:2] not in _SERVERS:
        gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    # Agents print anything, and not every terminal can show it.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    from cutproof.cli import app

    app(prog_name="cutproof")


if __name__ == "__main__":
    main()
