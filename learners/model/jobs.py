"""Runs a fit beside the steps. Its result depends on its input alone, so it does not matter when or where it runs."""

import contextlib
import os
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

import gvf.learners.compiling.compilers  # noqa: F401 (a fork takes its lock after ours, since a fit may need that one)

_Result = TypeVar("_Result")
_local = threading.local()


class _Unwanted(Exception):
    pass


class _Gate:
    """Holds fits at a `safe_point` during a fork. Elsewhere one may hold a lock, which no child could ever take."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._working = self.forks = 0

    def __enter__(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self.forks)
            self._working += 1

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._working -= 1
            self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            self.forks += 1
            self._changed.wait_for(lambda: not self._working)

    def open(self) -> None:
        with self._changed:
            self.forks -= 1
            self._changed.notify_all()


_gate = _Gate()


def _renew_gate() -> None:
    global _gate
    _gate = _Gate()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=lambda: _gate.close(), after_in_parent=lambda: _gate.open(), after_in_child=_renew_gate)


def safe_point() -> None:
    """For the work to call often, while it holds no lock. Here it ends if it is unwanted, and waits for a fork."""
    if pause := getattr(_local, "pause", None):
        pause()
    if unwanted := getattr(_local, "unwanted", None):
        if unwanted.is_set():
            raise _Unwanted
        if _gate.forks:
            _gate.__exit__()
            _gate.__enter__()


@contextlib.contextmanager
def pausing(pause: Callable[[], None]) -> Iterator[None]:
    """Has this thread call `pause` at each safe point. It may wait there, or end the work by raising."""
    _local.pause = pause
    try:
        yield
    finally:
        _local.pause = None


class Job(Generic[_Result]):
    """The work stops soon after the last reference to its job is gone, or the process begins to exit."""

    def __init__(self, work: Callable[[], _Result]) -> None:
        self._work = work
        self._gate = _gate
        unwanted = threading.Event()
        self._done: list[tuple[_Result, float]] = []
        """The result and its processor time, once there is one. The thread holds this list, and not the job."""
        self._thread = threading.Thread(target=_run, args=(work, self._done, unwanted), name="gvf-fit", daemon=True)
        self._thread.start()
        weakref.finalize(self, unwanted.set)
        # The interpreter must not be torn down under compiled code.
        weakref.finalize(self._thread, _stop, weakref.ref(self._thread), unwanted)

    @property
    def is_done(self) -> bool:
        return bool(self._done)

    @property
    def is_running(self) -> bool:
        return not self._done and self._thread.is_alive()

    @property
    def is_lost(self) -> bool:
        """It was under way at a fork, and this is the child."""
        return self._gate is not _gate and not self._done

    @property
    def seconds(self) -> float:
        """The processor time that it took, once it is done."""
        return self._done[0][1] if self._done else 0.0

    def result(self) -> _Result:
        """Waits for it. If its thread has failed, the work is done here."""
        self._thread.join()
        if not self._done:
            self._done.append((self._work(), 0.0))
        return self._done[0][0]


def _run(work: Callable[[], _Result], done: list[tuple[_Result, float]], unwanted: threading.Event) -> None:
    _local.unwanted = unwanted
    with _gate, contextlib.suppress(_Unwanted):
        done.append((work(), time.thread_time()))


def _stop(reference: "weakref.ref[threading.Thread]", unwanted: threading.Event) -> None:
    unwanted.set()
    if thread := reference():
        thread.join()
