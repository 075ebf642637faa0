"""Keeps citations on their words, when the text that they count from is joined to other text."""

from typing import Any

_HOLDERS = ("annotation", "annotations", "groundingSupports", "citationMetadata")
_FOREIGN = ("args", "arguments", "input", "tools", "metadata")
_IN_CHARACTERS = ("start_index", "end_index", "index")
_IN_BYTES = ("startIndex", "endIndex")


class Shift:
    """How far a retry's text moves: past what stands `before` it, and back by what it `repeated` of that."""

    def __init__(self, before: str = "", repeated: str = "") -> None:
        self._characters = len(before) - len(repeated)
        self._bytes = len(before.encode(errors="surrogatepass")) - len(repeated.encode(errors="surrogatepass"))

    def apply(self, value: Any, *, cites: bool = False) -> None:
        """Alter the offsets in an event or a part of one. OpenAI counts characters, and Gemini counts UTF-8 bytes."""
        if isinstance(value, list):
            for member in value:
                self.apply(member, cites=cites)
        elif isinstance(value, dict):
            if cites:
                self._move(value)
            for key, member in value.items():
                if key not in _FOREIGN:
                    self.apply(member, cites=cites or key in _HOLDERS)

    def _move(self, citation: dict[str, Any]) -> None:
        if "endIndex" in citation:
            citation.setdefault("startIndex", 0)  # Gemini leaves out a zero.
        for keys, distance in ((_IN_CHARACTERS, self._characters), (_IN_BYTES, self._bytes)):
            for key in keys:
                if type(citation.get(key)) is int:
                    citation[key] = max(citation[key] + distance, 0)
