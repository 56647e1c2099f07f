"""Runs a fit beside the steps. Its result depends on its input alone, so it does not matter when or where it runs."""

import contextlib
import threading
import weakref
from collections.abc import Callable
from typing import Generic, TypeVar

_Result = TypeVar("_Result")
_local = threading.local()


class _Unwanted(Exception):
    pass


def stop_if_unwanted() -> None:
    """For the work to call often."""
    if (unwanted := getattr(_local, "unwanted", None)) and unwanted.is_set():
        raise _Unwanted


class Job(Generic[_Result]):
    """The work stops soon after the last reference to its job is gone, or the process begins to exit."""

    def __init__(self, work: Callable[[], _Result]) -> None:
        self._work, self._results, unwanted = work, list[_Result](), threading.Event()
        self._thread = threading.Thread(target=_run, args=(work, self._results, unwanted), name="gvf-fit", daemon=True)
        self._thread.start()
        weakref.finalize(self, unwanted.set)
        # The interpreter must not be torn down under compiled code.
        weakref.finalize(self._thread, _stop, weakref.ref(self._thread), unwanted)

    def result(self) -> _Result:
        """Waits for it. After a fork, which threads do not survive, the work is done here."""
        self._thread.join()
        return self._results[0] if self._results else self._work()


def _run(work: Callable[[], _Result], results: list[_Result], unwanted: threading.Event) -> None:
    _local.unwanted = unwanted
    with contextlib.suppress(_Unwanted):
        results.append(work())


def _stop(reference: "weakref.ref[threading.Thread]", unwanted: threading.Event) -> None:
    unwanted.set()
    if thread := reference():
        thread.join()
