"""How long closing waits for a stalled server, and what is closed when a process ends."""

import atexit
import math
import multiprocessing.util
import sys
import threading
import time
from asyncio import CancelledError
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

STALL_SECONDS = 5.0
"""Closing gives up on a server that has taken nothing for this long."""
_since: ContextVar[float | None] = ContextVar("gvf_closing_since", default=None)
_at_exit: dict[Callable[[], object], None] = {}


def is_interrupted() -> bool:
    """Whether the caller is cleaning up after Ctrl-C or a cancellation."""
    return isinstance(sys.exc_info()[1], KeyboardInterrupt | CancelledError)


@contextmanager
def closing_since(*, interrupted: bool = False) -> Iterator[float]:
    """The time from which a stall counts. All that is closed inside shares it, so the waits do not add up.

    After Ctrl-C, the part of a stall that came before counts too.
    """
    since = -math.inf if interrupted or is_interrupted() else _since.get() or time.monotonic()
    token = _since.set(since)
    try:
        yield since
    finally:
        _since.reset(token)


def call_at_exit(close: Callable[[], object]) -> None:
    """As `atexit.register`, but also in a child of `multiprocessing`, which skips `atexit`."""
    _at_exit[close] = None


def cancel_at_exit(close: Callable[[], object]) -> None:
    _at_exit.pop(close, None)


def _close_all() -> None:
    with closing_since(interrupted=isinstance(getattr(sys, "last_value", None), KeyboardInterrupt)):
        for close in reversed(list(_at_exit)):
            close()


def _other_threads() -> list[threading.Thread]:
    current = threading.current_thread()
    return [thread for thread in threading.enumerate() if thread.is_alive() and not thread.daemon and thread != current]


def _close_after_other_threads() -> None:
    while threads := _other_threads():
        threads[0].join()
    _close_all()


def _end_child() -> None:
    """`multiprocessing` may call this before it waits for the child's threads, which may still be pushing."""
    if _other_threads():
        threading.Thread(target=_close_after_other_threads, name="gvf-exit", daemon=False).start()
    else:
        _close_all()


def _begin_child(_: object = None) -> None:
    multiprocessing.util.Finalize(None, _end_child, exitpriority=0)


atexit.register(_close_all)
# A child of multiprocessing discards the finalizers that it inherits, and then calls this.
multiprocessing.util.register_after_fork(_begin_child, _begin_child)
if multiprocessing.parent_process():
    _begin_child()
