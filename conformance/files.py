"""Writes the files that users keep, whole or not at all."""

import os
from pathlib import Path

from cutproof.scenarios.documents import DocumentError


def check_writable(path: Path) -> None:
    """Called before a run, so that its results are not lost at the end."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise DocumentError(f"{path}: its folder cannot be made: {error.strerror}") from None
    if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
        raise DocumentError(f"{path}: it cannot be written; give a file in a folder that you may write to")


def write_atomically(path: Path, text: str) -> None:
    check_writable(path)
    content = text.encode(errors="replace")
    # A device or a pipe, such as /dev/stdout, must not be replaced by a file.
    if path.exists() and not path.is_file():
        path.write_bytes(content)
        return
    path = path.resolve()
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    except OSError as error:
        raise DocumentError(f"{path}: {error.strerror}") from None
    finally:
        draft.unlink(missing_ok=True)
