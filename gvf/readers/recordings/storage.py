"""What a reader of one of a bag's files gives: messages that are not yet decoded."""

from collections import Counter
from collections.abc import Collection, Iterator
from typing import NamedTuple, Protocol


class Channel(NamedTuple):
    topic: str
    kind: str
    encoding: str
    language: str
    """That of the definition."""
    definition: str


Stored = tuple[Channel, int, bytes]
"""A message, with the nanoseconds at which it was recorded."""


class Storage(Protocol):
    counts: Counter[Channel]
    unread: int | None
    """If the file is cut off, the bytes at its end that give nothing."""

    def messages(self, topics: Collection[str]) -> Iterator[Stored]:
        """In the order of their times. Several of these may be in progress at once."""
        ...
