"""Reads a reply of several choices, each of which has its own calls and its own ending."""

from dataclasses import replace
from typing import Any

from cutproof.guard.dialects.reader import Reader
from cutproof.guard.dialects.stops import CLEAN
from cutproof.guard.jsontext import Json
from cutproof.guard.reply import Reply


class SeveralChoices(Reader):
    """Each choice has a reader of the dialect's, which sees every event as if there were no other choice."""

    def __init__(self, new_reader: type[Reader]) -> None:
        super().__init__()
        self._new_reader = new_reader
        self._key = new_reader.choices_key
        self._readers: dict[Any, Reader] = {0: new_reader()}

    @staticmethod
    def recognises(event: Json) -> bool:
        return True

    def read_event(self, event: Json) -> str:
        choices: dict[Any, list[Json]] = {}
        for choice in event.get(self._key) or ():
            choices.setdefault(choice.get("index") or 0, []).append(choice)
        try:
            return "".join([reader.read_event(view) for reader, view in self._views(event, choices)])
        finally:
            self._gather()

    def read_body(self, body: Json) -> None:
        choices = {position: [choice] for position, choice in enumerate(body.get(self._key) or ())}
        for reader, view in self._views(body, choices):
            reader.read_body(view)

    def fail(self, error: Any) -> None:
        for reader in self._readers.values():
            reader.fail(error)

    def ended(self, *, cleanly: bool) -> bool:
        return all(reader.ended(cleanly=cleanly) for reader in self._readers.values())

    def seems_ended(self) -> bool:
        return all(reader.seems_ended() for reader in self._readers.values())

    def reply(self, status: int, *, terminal: bool) -> Reply:
        """The worst choice, with the calls of all, since the client may use any of them."""
        replies = [reader.reply(status, terminal=terminal) for reader in self._readers.values()]
        worst = min(replies, key=lambda reply: (reply.stop in CLEAN, not reply.text))
        return replace(worst, calls=tuple(call for reply in replies for call in reply.calls), choices=len(replies))

    def _views(self, event: Json, choices: dict[Any, list[Json]]) -> list[tuple[Reader, Json]]:
        for index in choices.keys() - self._readers.keys():
            self._readers[index] = self._new_reader()
        return [
            (reader, {**event, self._key: choices.get(index, [])} if choices else event)
            for index, reader in self._readers.items()
        ]

    def _gather(self) -> None:
        """Bring up to date what is asked of a reader in the course of a stream."""
        readers = self._readers.values()
        first = self._readers[0]
        self.id = first.id
        self.model = first.model
        self.error = first.error
        self.terminal = first.terminal
        self.calls = [call for reader in readers for call in reader.calls]
        self.media = any(reader.media for reader in readers)
        for reader in readers:
            self.has_news = self.has_news or reader.has_news
            reader.has_news = False
        # One choice's end must not hold up the others' text.
        self.finishing = all(reader.finishing for reader in readers)
        self.raw_stop = first.raw_stop if self.finishing else None
