"""What Anthropic and Bedrock share: a reply is a list of blocks, among them signed thinking."""

from abc import abstractmethod
from itertools import takewhile
from typing import ClassVar

from cutproof.guard.dialects.base import Dialect, TextSlot
from cutproof.guard.jsontext import Json


class BlockDialect(Dialect):
    signs_reasoning = True
    stop_key: ClassVar[str]

    @abstractmethod
    def blocks(self, document: Json) -> list[Json]:
        """The body's own list of blocks, or else a list of the event's delta."""

    @abstractmethod
    def is_thinking(self, block: Json) -> bool: ...

    @abstractmethod
    def is_call(self, block: Json) -> bool: ...

    def text_slots(self, document: Json) -> list[TextSlot]:
        return [(block, "text") for block in self.blocks(document) if "text" in block]

    def drop_thinking(self, body: Json) -> None:
        blocks = self.blocks(body)
        blocks[:] = [block for block in blocks if not self.is_thinking(block)]

    def carry_reasoning(self, earlier: Json, body: Json) -> None:
        # The server cannot check the thinking of two replies in one turn, so the first's takes the other's place.
        thinking = list(filter(self.is_thinking, self.blocks(earlier)))
        if thinking:
            self.drop_thinking(body)
            self.blocks(body)[:0] = thinking

    def cut_body(self, body: Json, stop_value: str | None) -> None:
        blocks = self.blocks(body)
        blocks[:] = takewhile(lambda block: not self.is_call(block), blocks)
        body[self.stop_key] = stop_value or "max_tokens"
