"""A file tool that can recover from a cut, because it can append."""

from pathlib import Path
from typing import Literal

from cutproof.guard.tool import APPEND_HINT


# The docstring is what a model reads, on every request. Advice about cuts belongs in the notice, once there is one.
def write_file(path: str, content: str, mode: Literal["overwrite", "append"] = "overwrite") -> str:
    """Write text to a file. Mode "overwrite" replaces the file, and "append" adds to its end."""
    if mode not in ("overwrite", "append"):
        raise ValueError(f'mode must be "overwrite" or "append", not {mode!r}')
    if not isinstance(content, str):
        raise ValueError("content must be a string")
    if mode == "append" and not content:
        raise ValueError("there is nothing to append: content is empty")
    # Encoding comes first, so that text which cannot be encoded never empties the file.
    data = content.encode()
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    with target.open("ab" if mode == "append" else "wb") as file:
        file.write(data)
    return f"{'Appended' if mode == 'append' else 'Wrote'} {len(data)} bytes to {path}."


write_file.truncation_hint = APPEND_HINT.format(how='mode="append"')  # type: ignore[attr-defined]
