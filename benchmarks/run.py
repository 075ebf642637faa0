"""Measures every figure in docs/performance.md in one run: python benchmarks/run.py [PART...]"""

import importlib
import os
import platform
import sys

PARTS = ("suite", "replay", "program", "server", "guard", "install", "proxy", "own_tests")

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(PARTS):
        sys.exit(f"error: {unknown.pop()!r} is none of {', '.join(PARTS)}")
    # An installed package has its bytecode.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    print(f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    for part in sys.argv[1:] or PARTS:
        for row, figure in importlib.import_module(part).measure().items():
            print(f"{part:8}{row:36}{figure:10.2f}", flush=True)
