"""The threads on which choices are made. A quick one never queues behind a long one, and long ones give way to it."""

import asyncio
import threading
import time
import weakref
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import Any

from gvf.engine.answering.choice import Choice
from gvf.learners.model.jobs import pausing
from gvf.service.concurrency import ConcurrencyLimit

Answer = dict[str, Any]
# A long choice waits for so many seconds at most, and then runs for a share of that. Busy filters would starve it.
_LONGEST_WAIT, _SHARE = 0.05, 0.25


class Choosing:
    """Its methods are for the event loop."""

    def __init__(self) -> None:
        self._long = _Lane(32, "searches and long choices running or waiting")
        # Each horde has its own, since even a quick choice waits while its horde's model is awaited.
        self._quick: weakref.WeakKeyDictionary[object, _Lane] = weakref.WeakKeyDictionary()
        self._under_way, self._none_quick = 0, threading.Event()
        self._none_quick.set()

    async def answer(self, choice: Choice, horde: object) -> Answer:
        if not choice.is_quick:
            return await self._answer_long(choice)
        if horde not in self._quick:
            self._quick[horde] = _Lane(64, "quick choices running or waiting for this horde")
        self._under_way += 1
        self._none_quick.clear()
        try:
            return await self._quick[horde].run(choice.answer)
        finally:
            self._under_way -= 1
            if not self._under_way:
                self._none_quick.set()

    async def _answer_long(self, choice: Choice) -> Answer:
        """All threads share the interpreter, so a filter would otherwise take several times as long beside it."""
        is_wanted, runs_until = True, 0.0

        def pause() -> None:
            nonlocal runs_until
            if not is_wanted:
                raise CancelledError
            if not self._none_quick.is_set() and (began := time.monotonic()) >= runs_until:
                self._none_quick.wait(_LONGEST_WAIT)
                runs_until = (now := time.monotonic()) + _SHARE * (now - began)

        def work() -> Answer:
            with pausing(pause):
                return choice.answer()

        try:
            return await self._long.run(work)
        finally:
            is_wanted = False


class _Lane:
    """Two threads, with `places` for the calls that they run and those that wait. The threads end with it."""

    def __init__(self, places: int, holders: str) -> None:
        self._threads = ThreadPoolExecutor(2, thread_name_prefix="gvf-choice")
        self._places = ConcurrencyLimit(places, holders)

    async def run(self, work: Callable[[], Answer]) -> Answer:
        """If this is cancelled while it waits, the work is never begun."""
        with self._places:
            return await asyncio.wrap_future(self._threads.submit(work))
