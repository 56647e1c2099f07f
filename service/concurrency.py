"""Caps on requests of one sort that are slow, and wait in no horde's queue."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from gvf.errors import Busy

_T = TypeVar("_T")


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


class Lane:
    """A few threads, with `places` for the calls that they run and those that wait. The threads end with it."""

    def __init__(self, threads: int, places: int, holders: str) -> None:
        self._threads = ThreadPoolExecutor(threads, thread_name_prefix="gvf-choice")
        self._places = ConcurrencyLimit(places, holders)

    async def run(self, work: Callable[[], _T]) -> _T:
        """If this is cancelled while it waits, the work is never begun."""
        with self._places:
            return await asyncio.wrap_future(self._threads.submit(work))
