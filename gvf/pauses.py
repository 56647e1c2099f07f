"""The points in a long request at which its thread holds no lock, and can be made to wait."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class _OwnPause(threading.local):
    wait: Callable[[], None] | None = None


_own = _OwnPause()


def pause() -> None:
    if wait := _own.wait:
        wait()


@contextmanager
def pausing(wait: Callable[[], None]) -> Iterator[None]:
    """Each `pause` of this thread calls `wait`."""
    _own.wait = wait
    try:
        yield
    finally:
        _own.wait = None
