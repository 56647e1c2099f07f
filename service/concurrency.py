"""A cap on requests of one sort that are slow, and wait in no horde's queue."""

import threading

from gvf.errors import Busy


class ConcurrencyLimit:
    """Entering it takes one of `count` places, or refuses the request at once."""

    def __init__(self, count: int, holders: str) -> None:
        self._free = threading.BoundedSemaphore(count)
        self._refusal = f"the server has {count} {holders}; send it again"

    def __enter__(self) -> None:
        if not self._free.acquire(blocking=False):
            raise Busy(self._refusal)

    def __exit__(self, *_: object) -> None:
        self._free.release()
