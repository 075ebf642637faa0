"""Writes the files that users keep, whole or not at all."""

import os
from contextlib import suppress
from pathlib import Path

from cutproof.scenarios.documents import DocumentError


def check_writable(path: Path) -> None:
    """Raises DocumentError if the file cannot be written. A run asks first, so that its results are not lost."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise DocumentError(f"{path}: its folder cannot be made: {error.strerror}") from None
    if os.path.isdir(path) or not os.access(path if os.path.exists(path) else path.parent, os.W_OK):
        raise DocumentError(f"{path}: it cannot be written; give a file in a folder that you may write to")


def write_atomically(path: Path, text: str) -> None:
    check_writable(path)
    content = text.encode(errors="replace")
    try:
        # A device or a pipe, such as /dev/stdout, must not be replaced by a file.
        if path.exists() and not path.is_file():
            # A reader such as `head` may close the pipe early, which is no error.
            with suppress(BrokenPipeError):
                path.write_bytes(content)
        else:
            _replace(path.resolve(), content)
    except OSError as error:
        raise DocumentError(f"{path}: {error.strerror}") from None


def _replace(path: Path, content: bytes) -> None:
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
