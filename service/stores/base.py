"""What a store must do. It keeps bytes, and knows nothing of what they mean."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from enum import Enum, auto
from typing import NamedTuple

GRACE_SECONDS = 3.0
"""How long a standby leaves a store that may have lost data to its owner, who has that data in memory."""


class StoreError(Exception):
    """The store is down, full, or no longer ours. A write that raises this may still have happened."""


class Unusable(StoreError):
    """Waiting will not help: the address, the password, the file or a setting is wrong."""


class Unreadable(StoreError):
    """The store works, and what was asked for is damaged in it."""


class Claim(Enum):
    REFUSED = auto()
    """Another server owns the store."""
    KEPT = auto()
    """Nobody else has owned it since this server did."""
    REGAINED = auto()
    """As `KEPT`, but it was out of reach or restarted, and may have lost writes."""
    RETAKEN = auto()
    """Another server took over an older copy of the store. This server's state is newer, and replaces that."""
    TAKEN = auto()
    """It is newly ours, so what it holds must be read."""


class Position(NamedTuple):
    head: int
    """The number of the journal's last entry, or 0."""
    manifest: bytes | None
    """Says which checkpoints are complete."""


class Store(ABC):
    """Safe to call from many threads. Only the owner's writes succeed."""

    @property
    @abstractmethod
    def has_lapsed(self) -> bool:
        """Whether another server may own the store by now. It asks nothing of the store."""

    @abstractmethod
    def claim(self) -> Claim:
        """Become the owner, or stay it. To be called at least once a second, from one thread.

        An owner that another has displaced is `REFUSED` at least once before the store is `TAKEN` again.
        """

    @abstractmethod
    def close(self) -> None:
        """Give up ownership, so that a standby can take over at once."""

    def warnings(self) -> list[str]:
        """What in the store's own configuration could lose data."""
        return []

    def suit(self, horde_bytes: int) -> None:  # noqa: B027
        """A hint of the largest checkpoint's size, given only while no robot would have to wait. It raises nothing."""

    @abstractmethod
    def hordes(self) -> list[str]: ...

    @abstractmethod
    def position(self, horde: str) -> Position: ...

    @abstractmethod
    def append(self, horde: str, number: int, entry: bytes) -> None:
        """Fails unless `number` is the next one, so a write that arrives late can do no harm."""

    @abstractmethod
    def entries(self, horde: str, after: int) -> Iterator[tuple[int, bytes]]:
        """The entries that are kept with a number above `after`, in order."""

    @abstractmethod
    def truncate(self, horde: str, head: int) -> None:
        """Remove the entries above `head`."""

    @abstractmethod
    def put_chunk(self, horde: str, checkpoint: str, position: int, chunk: bytes) -> None: ...

    @abstractmethod
    def chunk(self, horde: str, checkpoint: str, position: int) -> bytes | None: ...

    @abstractmethod
    def switch(self, horde: str, manifest: bytes, restart_at: int | None = None) -> None:
        """Set the manifest. With `restart_at`, also empty the journal and set its head, all at once."""

    @abstractmethod
    def sweep(self, horde: str, checkpoints: Collection[str], trim_through: int) -> None:
        """Remove the chunks of all other checkpoints, and the entries up to that number."""

    @abstractmethod
    def delete(self, horde: str) -> None:
        """The horde is gone at once, even if this is interrupted before all its room is freed."""

    @abstractmethod
    def leftovers(self) -> list[str]:
        """The names that are no horde's and still have data, from an interrupted import or deletion."""
