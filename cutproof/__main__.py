"""The `cutproof` program."""

import atexit
import gc
import sys

_SERVERS = (["guard"], ["serve"])


def main() -> None:
    # Collecting during imports and at exit takes a quarter of a short command. A server needs its memory back sooner.
    if sys.argv[1:2] not in _SERVERS:
        gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    from cutproof.cli import app
    from cutproof.cli.streams import steady_streams

    with steady_streams():
        app(prog_name="cutproof")


if __name__ == "__main__":
    main()
