"""One deadline for all that a call does, and a way to stop waiting for work that cannot be interrupted."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import Any, TypeVar

from gvf.client.forks import start_thread
from gvf.errors import GvfError

_T = TypeVar("_T")
_current: ContextVar[float | None] = ContextVar("gvf_deadline", default=None)
_unwanted: ContextVar[threading.Event | None] = ContextVar("gvf_unwanted", default=None)
WANTED_SECONDS = 0.5
"""How often a call that waits should `check_wanted`."""


@contextmanager
def deadline_in(seconds: float) -> Iterator[float]:
    """A time on the monotonic clock. A call that is part of another keeps the outer one's."""
    deadline = _current.get() or time.monotonic() + seconds
    token = _current.set(deadline)
    try:
        yield deadline
    finally:
        _current.reset(token)


@contextmanager
def wanted_meanwhile() -> Iterator[None]:
    """Work that this block begins in the background ends at its first `check_wanted` after the block has."""
    token = _unwanted.set(unwanted := threading.Event())
    try:
        yield
    finally:
        unwanted.set()
        _unwanted.reset(token)


def check_wanted() -> None:
    if (unwanted := _unwanted.get()) and unwanted.is_set():
        raise GvfError("the call was cancelled")


def seconds_until(deadline: float) -> float:
    """As a timeout that locks and sockets take."""
    return min(max(deadline - time.monotonic(), 1e-6), 1e6)


def as_job(work: Callable[[], _T]) -> "tuple[Callable[[], None], Future[_T]]":
    """A function for another thread to call, under this one's deadline, and its outcome. It cannot be cancelled."""
    future: Future[_T] = Future()
    future.set_running_or_notify_cancel()
    context = copy_context()

    def job() -> None:
        try:
            future.set_result(context.run(work))
        except BaseException as error:
            future.set_exception(error)

    return job, future


def in_background(work: Callable[[], _T]) -> "Future[_T]":
    """Unlike an executor's, this work cannot be cancelled, and does not hold up the program's exit."""
    job, future = as_job(work)
    try:
        start_thread(job, "gvf")
    except RuntimeError:  # Python 3.12 starts no thread during the exit, when a feed may still have to connect.
        job()
    return future


def close_when_open(opening: "Future[Any]") -> None:
    """For a connection that is no longer wanted."""
    opening.add_done_callback(lambda opened: opened.exception() or opened.result().close())
