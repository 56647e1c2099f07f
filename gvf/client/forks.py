"""What the child of a fork does with the client's objects.

It has copies of its parent's sockets, none of its threads, and locks that those threads may have held. So it closes the
copies, and each object replaces whatever belongs to one process. None of this may wait or start a thread.
"""

import os
import socket
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from pathlib import Path

_ENDING_SECONDS = 1.0
"""A fork waits no longer for a thread to end, since its id may have gone to a new one."""
_gate = threading.RLock()
_ending: deque[tuple[int, float]] = deque(maxlen=256)
"""The ids of the threads that last finished their work, and when they did."""
_sockets: "weakref.WeakSet[socket.socket]" = weakref.WeakSet()
_objects: "weakref.WeakKeyDictionary[ForkAware, None]" = weakref.WeakKeyDictionary()


class ForkAware:
    def _watch_for_forks(self) -> None:
        """To be called once the object is whole. Objects are renewed in this order, so a part is before its user."""
        _objects[self] = None

    def _after_fork(self) -> None:
        raise NotImplementedError


def close_in_children(connection: socket.socket) -> None:
    """A child then cannot write to it, shut it down, or keep it open after the parent has gone."""
    _sockets.add(connection)


def no_fork() -> AbstractContextManager[object]:
    """A fork waits for this block, which must not block."""
    return _gate


def start_thread(work: Callable[[], object], name: str) -> None:
    """A daemon thread that is not in the middle of ending when the process forks.

    After its last line of Python, a thread takes one of OpenSSL's locks to free its state. A child that inherited that
    lock held would hang at its first connection.
    """

    def run() -> None:
        try:
            work()
        finally:
            with no_fork():
                _ending.append((threading.get_native_id(), time.monotonic()))

    threading.Thread(target=run, name=name, daemon=True).start()


def is_running(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return True


def _prepare() -> None:
    _gate.acquire()
    while _ending:
        thread, finished_at = _ending.pop()
        # `Thread.join` returns too early, and only Linux shows the real end.
        while time.monotonic() < finished_at + _ENDING_SECONDS and Path(f"/proc/self/task/{thread}").exists():
            time.sleep(0.0005)


def _renew() -> None:
    global _gate
    _gate = threading.RLock()
    for connection in list(_sockets):
        with suppress(OSError):
            connection.close()  # Unlike a shutdown, this sends nothing, even under TLS.
    for inherited in list(_objects):
        inherited._after_fork()


if hasattr(os, "register_at_fork"):  # Windows does not fork.
    os.register_at_fork(before=_prepare, after_in_parent=lambda: _gate.release(), after_in_child=_renew)
