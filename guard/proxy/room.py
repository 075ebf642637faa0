"""Bounds the memory of all a proxy's requests together."""

MOST_HELD_BYTES = 128 * 1024 * 1024
"""Of request bodies and of replies that wait. With their copies, they take up to four times that."""
SMALL_BYTES = 1024 * 1024


class Room:
    """A proxy runs on one event loop, so this needs no lock."""

    def __init__(self) -> None:
        self.free = MOST_HELD_BYTES


class Share:
    """What one request holds."""

    def __init__(self, room: Room) -> None:
        self._room = room
        self._size = 0

    def take(self, size: int) -> bool:
        """Take this many more bytes, if there is room. An eighth is kept for small requests, so that they go on."""
        kept = 0 if self._size + size <= SMALL_BYTES else MOST_HELD_BYTES // 8
        if size > self._room.free - kept:
            return False
        self._room.free -= size
        self._size += size
        return True

    def give_back(self) -> None:
        self._room.free += self._size
        self._size = 0
