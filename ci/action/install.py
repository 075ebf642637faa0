"""The GitHub Action's first step: installs cutproof into the interpreter that runs this."""

import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

installer = [sys.executable, "-m", "pip", "install"]
# An environment that uv made has no pip.
if not find_spec("pip"):
    if shutil.which("uv"):
        installer = ["uv", "pip", "install", "--python", sys.executable]
    else:
        subprocess.call([sys.executable, "-m", "ensurepip"], stdout=subprocess.DEVNULL)
sys.exit(subprocess.call([*installer, "--quiet", str(Path(__file__).resolve().parents[2])]))
