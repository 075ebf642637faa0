"""A process of its own that outlives cutproof, however that ends, just long enough to end what it started.

It runs as a script, and so imports nothing of ours.
"""

import os
import shutil
import signal
import sys
from contextlib import suppress
from pathlib import Path


def marked(marker: bytes) -> list[int]:
    """Processes that left their group but still carry the run's marker. Only Linux can tell."""
    found = []
    for environment in Path("/proc").glob("[0-9]*/environ"):
        with suppress(OSError):
            if marker in environment.read_bytes().split(b"\0"):
                found.append(int(environment.parent.name))
    return found


def main(marker: str, folder: str) -> None:
    groups: set[int] = set()
    for line in sys.stdin:
        (groups.add if line[0] == "+" else groups.discard)(int(line[1:]))
    for group in groups:
        with suppress(OSError):
            os.killpg(group, signal.SIGKILL)
    for process in marked(marker.encode()):
        with suppress(OSError):
            os.kill(process, signal.SIGKILL)
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
