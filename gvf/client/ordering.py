"""The steps of an asyncio horde, which are sent in order even if whoever began them is cancelled."""

import asyncio
import functools
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Coroutine, Generator
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar

from gvf.client.closing import call_at_exit
from gvf.client.deadlines import as_job, in_background
from gvf.client.forks import ForkAware
from gvf.client.transport import log

_T = TypeVar("_T")
GRACE_SECONDS = 1.0
"""How long a stalled server holds up a task that was cancelled, or the exit. A sound one takes a step far sooner."""
_queues: "weakref.WeakSet[StepQueue]" = weakref.WeakSet()


class StepQueue(ForkAware):
    """Runs calls one after another, in a thread that lasts while there are any."""

    _last: "Future[Any] | None"

    def __init__(self) -> None:
        self._after_fork()
        self._watch_for_forks()
        _queues.add(self)

    def submit(self, call: Callable[[], _T]) -> "Future[_T]":
        job, future = as_job(call)
        with self._changed:
            self._jobs.append(job)
            self._last = future
            if is_first := len(self._jobs) == 1:
                self._progress_at = time.monotonic()
        if is_first:
            in_background(self._work)
        return future

    async def catch_up(self) -> None:
        """Until those that were submitted so far have ended, well or not."""
        if (last := self._last) and not last.done():
            with suppress(Exception):
                await asyncio.wrap_future(last)

    def wait(self, stall_seconds: float, since: float = 0.0) -> int:
        """Until all have ended, or none has for `stall_seconds`, counted from `since`. Gives how many are left."""
        with self._changed:
            while self._jobs and (seconds := max(since, self._progress_at) + stall_seconds - time.monotonic()) > 0:
                self._changed.wait(min(seconds, threading.TIMEOUT_MAX))
            return len(self._jobs)

    def _work(self) -> None:
        while True:
            self._jobs[0]()
            with self._changed:
                self._jobs.popleft()
                self._progress_at = time.monotonic()
                self._changed.notify_all()
                if not self._jobs:
                    return

    def _after_fork(self) -> None:
        self._jobs: deque[Callable[[], None]] = deque()
        self._last = None
        self._changed, self._progress_at = threading.Condition(), 0.0


class Step(Coroutine[Any, Any, _T]):
    """Begins when it is awaited, as a coroutine does, or else when it is cancelled.

    A plain coroutine never runs if its task is cancelled before its first turn, as by `wait_for` with no time left.
    The step would be left out unnoticed, and the steps around it joined.
    """

    def __init__(self, begin: "Callable[[], Future[_T]]") -> None:
        self._begin = functools.cache(begin)
        self._coroutine = _result_of(self._begin)

    def send(self, value: Any, /) -> Any:
        return self._coroutine.send(value)

    def throw(self, error: Any, /, *details: Any) -> Any:
        if error is asyncio.CancelledError or isinstance(error, asyncio.CancelledError):
            self._begin()
        return self._coroutine.throw(error, *details)

    def close(self) -> None:
        self._coroutine.close()

    def __await__(self) -> Generator[Any, None, _T]:
        return self._coroutine.__await__()


async def _result_of(begin: "Callable[[], Future[_T]]") -> _T:
    return await asyncio.wrap_future(begin())


def _wait_at_exit() -> None:
    since = time.monotonic()
    if left := sum(queue.wait(GRACE_SECONDS, since) for queue in list(_queues)):
        log.warning("the program ended with %d steps unacknowledged", left)


call_at_exit(_wait_at_exit)
