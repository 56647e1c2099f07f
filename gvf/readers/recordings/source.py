"""What a reader of recordings gives."""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple, Protocol


class Topic(NamedTuple):
    kind: str
    """The type of its messages."""
    count: int  # type: ignore[assignment]
    fault: str | None = None
    """Why they cannot be decoded."""


class Message(NamedTuple):
    topic: str
    time: float
    """When it was recorded, in seconds."""
    content: Any
    """None if it is damaged."""


class Source(Protocol):
    topics: dict[str, Topic]
    clock: str
    """What a message's `time` is, in words."""
    notes: list[str]
    """What of it cannot be read."""

    def messages(self, topics: Collection[str]) -> Iterator[Message]:
        """In the order of their times. Several of these may be in progress at once."""
        ...
