"""Lets xdist's workers agree on who cuts what, through a folder of the controller's."""

import json
import time
from pathlib import Path
from typing import Any

from cutproof.conformance.files import write_atomically


class Workers:
    """Each worker has a folder for as long as it lives. Without xdist, or on another machine, it works alone."""

    def __init__(self, own_folder: str | None) -> None:
        self._own = Path(own_folder) if own_folder and Path(own_folder).is_dir() else None
        self._round = 0

    def exchange(self, message: Any) -> list[Any]:
        """Every worker's message, once all have given theirs. Waiting for all makes the choice the same in each run."""
        if not self._own:
            return [message]
        self._round += 1
        write_atomically(self._own / str(self._round), json.dumps(message))
        while True:
            folders = list(self._own.parent.iterdir())
            if all((folder / str(self._round)).exists() or (folder / "gone").exists() for folder in folders):
                files = [folder / str(self._round) for folder in folders]
                return [json.loads(file.read_bytes()) for file in files if file.exists()]
            time.sleep(0.02)
