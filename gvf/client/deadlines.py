"""One deadline for all that a call does, and a way to stop waiting for work that cannot be interrupted."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import Any, TypeVar

_T = TypeVar("_T")
_current: ContextVar[float | None] = ContextVar("gvf_deadline", default=None)


@contextmanager
def deadline_in(seconds: float) -> Iterator[float]:
    """A time on the monotonic clock. A call that is part of another keeps the outer one's."""
    deadline = _current.get() or time.monotonic() + seconds
    token = _current.set(deadline)
    try:
        yield deadline
    finally:
        _current.reset(token)


def seconds_until(deadline: float) -> float:
    """As a timeout that locks and sockets take."""
    return min(max(deadline - time.monotonic(), 1e-6), 1e6)


def in_background(work: Callable[[], _T], after: "Future[Any] | None" = None) -> "Future[_T]":
    """Unlike an executor's, this work cannot be cancelled, and does not hold up the program's exit."""
    future: Future[_T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    thread = threading.Thread(target=copy_context().run, args=[run], name="gvf", daemon=True)
    if after is None:
        thread.start()
    else:
        after.add_done_callback(lambda _: thread.start())
    return future


def wait_until(deadline: float, future: "Future[Any]") -> None:
    if not wait([future], seconds_until(deadline)).done:
        raise TimeoutError


def close_when_open(opening: "Future[Any]") -> None:
    """For a connection that is no longer wanted."""
    opening.add_done_callback(lambda opened: opened.exception() or opened.result().close())
