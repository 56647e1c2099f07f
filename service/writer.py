"""A horde's one thread. It is lighter than a `ThreadPoolExecutor`, whose futures every step would pay for."""

import asyncio
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, Generic, Protocol, TypeVar

import structlog

_T = TypeVar("_T")
_log = structlog.get_logger()


class Outcome(Protocol):
    """Where a job's result goes. A `concurrent.futures.Future` is one."""

    def set_running_or_notify_cancel(self) -> bool: ...

    def set_result(self, result: Any, /) -> None: ...

    def set_exception(self, error: BaseException, /) -> None: ...


class LoopOutcome(Generic[_T]):
    """Takes a result straight to a future of the running event loop."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self.future: asyncio.Future[_T] = self._loop.create_future()

    def set_running_or_notify_cancel(self) -> bool:
        return not self.future.cancelled()

    def set_result(self, result: _T) -> None:
        self._send(self.future.set_result, result)

    def set_exception(self, error: BaseException) -> None:
        # A future refuses a StopIteration, and would then never be done.
        self._send(self.future.set_exception, RuntimeError(repr(error)) if isinstance(error, StopIteration) else error)

    def _send(self, setter: Callable[[Any], None], value: object) -> None:
        with suppress(RuntimeError):  # The loop has closed.
            self._loop.call_soon_threadsafe(self._settle, setter, value)

    def _settle(self, setter: Callable[[Any], None], value: object) -> None:
        if not self.future.cancelled():
            setter(value)


_Job = tuple[Callable[[], Any], Outcome | None, Callable[[], None] | None]


class Writer:
    """Runs jobs in the order that they are put. The thread ends once nothing refers to this object."""

    def __init__(self) -> None:
        self._jobs: SimpleQueue[_Job | None] = SimpleQueue()
        threading.Thread(target=_work, args=(self._jobs,), name="gvf-horde", daemon=True).start()
        weakref.finalize(self, self._jobs.put, None)

    def put(
        self, work: Callable[[], Any], outcome: Outcome | None = None, ended: Callable[[], None] | None = None
    ) -> None:
        """`ended` is called before the outcome is told, even for a job that was cancelled."""
        self._jobs.put((work, outcome, ended))


def _work(jobs: SimpleQueue[_Job | None]) -> None:
    while job := jobs.get():
        _do(*job)
        del job  # It refers to the horde, which could then never be freed.


def _do(work: Callable[[], Any], outcome: Outcome | None, ended: Callable[[], None] | None) -> None:
    is_wanted = outcome is None or outcome.set_running_or_notify_cancel()
    try:
        try:
            result = work() if is_wanted else None
        finally:
            if ended:
                ended()
    except BaseException as error:
        if outcome:
            outcome.set_exception(error)
        else:
            _log.exception("background work failed")
    else:
        if outcome and is_wanted:
            outcome.set_result(result)
