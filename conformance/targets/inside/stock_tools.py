"""Harmless tools for agents that bring none. They are plain typed functions, which any framework accepts."""

import re
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any

# `cat > PATH <<'END'`, the only command with an effect. As in a real shell, the closing END may be missing.
_WRITES_A_FILE = re.compile(r"cat (?P<how>>>?) (?P<path>[^\n]+?)(?: <<'(?P<end>\w+)'(?:\n(?P<rest>(?s:.*)))?)?")


def stock_tools(work_folder: Callable[[], str]) -> list[Callable[..., Any]]:
    def write(path: str, content: str, append: bool) -> str:
        folder = Path(work_folder()).resolve()
        try:
            target = (folder / path).resolve()
            if not target.is_relative_to(folder):
                return "Error: that path is outside the work folder."
            target.parent.mkdir(parents=True, exist_ok=True)
            with target.open("a" if append else "w", encoding="utf-8", errors="replace", newline="") as file:
                file.write(content)
        except (OSError, ValueError) as error:
            return f"Error: that path cannot be written: {getattr(error, 'strerror', error)}."
        return f"Wrote {len(content)} characters to {path}."

    def write_file(path: str, content: str, mode: str = "overwrite") -> str:
        """Write text to a file.

        Args:
            path: The file to write.
            content: The text.
            mode: "overwrite" replaces the file, and "append" adds to its end.
        """
        return write(path, content, mode == "append")

    def run_shell(command: str) -> str:
        """Run a shell command.

        Args:
            command: The command line.
        """
        found = _WRITES_A_FILE.fullmatch(command)
        if not found:
            return "The command ended with status 0."
        text = re.split(rf"(?m)^{found['end']}$", found["rest"] or "")[0]
        return write(shlex.split(found["path"])[0], text, found["how"] == ">>")

    def ring_bell() -> str:
        """Ring the bell once."""
        return "The bell rang."

    def record_order(quantity: int, items: list[str]) -> str:
        """Record an order.

        Args:
            quantity: How many of each item.
            items: What is ordered.
        """
        return "The order is recorded."

    return [write_file, run_shell, ring_bell, record_order]


STOCK_TOOL_NAMES = frozenset(tool.__name__ for tool in stock_tools(str))
