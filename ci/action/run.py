"""The GitHub Action's second step. Inputs arrive as variables, so that no shell ever reads them."""

import os
import secrets
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

FILES = {"--json": "report.json", "--html": "report.html", "--junit": "junit.xml", "--markdown": "summary.md"}
QUICK_FLAGS = {"": [], "true": ["--quick"], "false": ["--no-quick"]}


def append(variable: str, text: str) -> None:
    with open(os.environ[variable], "a", encoding="utf-8") as file:
        file.write(text)


def main() -> int:
    try:
        words = shlex.split(os.environ["INPUT_ARGUMENTS"]) + shlex.split(os.environ["INPUT_TARGET"])
    except ValueError as error:
        print(f"error: the inputs `arguments` and `target` cannot be split into words: {error}", file=sys.stderr)
        return 2
    quick = os.environ.get("INPUT_QUICK", "").strip().lower()
    if quick not in QUICK_FLAGS:
        print("error: the input `quick` is true or false", file=sys.stderr)
        return 2
    words = [
        *QUICK_FLAGS[quick],
        *(f"--exclude={glob}" for glob in os.environ.get("INPUT_EXCLUDE", "").split()),
        *words,
    ]
    folder = Path(tempfile.mkdtemp(prefix="cutproof-", dir=os.environ["RUNNER_TEMP"]))
    append("GITHUB_OUTPUT", f"reports={folder}\n")
    reports = [word for flag, name in FILES.items() for word in (flag, str(folder / name))]
    # The runner would obey a `::command::` in an agent's output.
    print(f"::stop-commands::{(token := secrets.token_hex())}", flush=True)
    exit_code = subprocess.call([sys.executable, "-m", "cutproof", os.environ["INPUT_COMMAND"], *reports, *words])
    print(f"::{token}::")
    if (summary := folder / FILES["--markdown"]).exists():
        append("GITHUB_STEP_SUMMARY", summary.read_text(encoding="utf-8"))
    return exit_code


if __name__ == "__main__":
    sys.exit(main())
