"""Finds the files that a replayed run writes, since a cut text may reach its user through one."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from cutproof.conformance.observed.printed import letters, opening
from cutproof.conformance.observed.transcript import Transcript
from cutproof.fakeserver.player import Cue

_MOST_ENTRIES = 5000
_MOST_BYTES = 4 * 1024 * 1024
_NOT_OUTPUT = ("node_modules", "__pycache__", "site-packages")

Stamps = dict[str, tuple[int, int]]
"""When each file was last written and how large it is, by path."""


def stamps_in(folders: list[str]) -> Stamps:
    return {path: (found.st_mtime_ns, found.st_size) for path, found in _files_in(folders)}


def written_since(before: Stamps, folders: list[str]) -> dict[str, bytes]:
    """The content of each file that is new or changed, by path."""
    contents = {}
    for path, stamp in stamps_in(folders).items():
        if before.get(path) != stamp and stamp[1] <= _MOST_BYTES:
            with suppress(OSError):
                contents[path] = Path(path).read_bytes()
    return contents


def _files_in(folders: list[str]) -> Iterator[tuple[str, os.stat_result]]:
    """The files outside hidden subfolders. It goes breadth first, so a huge subfolder hides nothing beside it."""
    folders = list(folders)
    room = _MOST_ENTRIES
    for folder in folders:
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                room -= 1
                if room < 0:
                    return
                if entry.is_file(follow_symlinks=False):
                    yield entry.path, entry.stat()
                elif entry.is_dir(follow_symlinks=False) and entry.name[0] != "." and entry.name not in _NOT_OUTPUT:
                    folders.append(entry.path)


class WithProjectFiles:
    """Replays runs, and adds the files that they write under the current folder.

    The first run shows whether the model's words go to such a file. If they do, all runs share it, and so take turns.
    """

    def __init__(self, replay: Callable[[Cue], Transcript]) -> None:
        self._replay = replay
        self._folders: list[str] | None = None
        self._appended: set[str] = set()
        self._turn = threading.Lock()

    def __call__(self, cue: Cue) -> Transcript:
        if self._folders is None:
            return self._first_run(cue)
        if not self._folders:
            return self._replay(cue)
        with self._turn:
            before = stamps_in(self._folders)
            transcript = self._replay(cue)
            for path, content in written_since(before, self._folders).items():
                earlier = before[path][1] if path in self._appended and path in before else 0
                transcript.files[path] = content[earlier:]
        return transcript

    def _first_run(self, cue: Cue) -> Transcript:
        here = [os.getcwd()]
        before = stamps_in(here)
        transcript = self._replay(cue)
        written = written_since(before, here)
        starts = [opening(letters(played.reply.text)) for played in transcript.played]
        outputs = []
        for path, content in written.items():
            text = letters(content.decode(errors="replace"))
            if any(start and start in text for start in starts):
                outputs.append(path)
        self._folders = sorted({os.path.dirname(path) for path in outputs})
        if not self._folders or transcript.ending.how not in ("returned", "exited"):
            return transcript
        # Only a second run shows whether a file is written afresh or added to.
        for path, content in self(cue).files.items():
            if path in written and content != written[path] and content.startswith(written[path]):
                self._appended.add(path)
        return self(cue)
