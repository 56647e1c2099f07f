"""For a horde in process: a thread that puts an awaited fit in use as soon as it has finished.

It looks now and then rather than waiting on the fit, since holding a fit would keep it running when it is no longer
wanted. All that it does, it does under the horde's lock, so a fork never comes in the middle.
"""

import atexit
import logging
import threading
import time
import weakref

from gvf.engine.engine import AnyEngine

LOOK_SECONDS = 0.01


class FitWaiter:
    """Its methods are called under the horde's lock. It does not keep the engine alive."""

    def __init__(self, engine: AnyEngine, lock: "threading.RLock") -> None:
        self._engine, self._lock = weakref.ref(engine), lock
        self._thread: threading.Thread | None = None
        self._is_exiting = False

    def start(self) -> None:
        """For whenever a fit may have become awaited."""
        if self._is_exiting or (self._thread and self._thread.is_alive()):
            return
        self._thread = None
        if (engine := self._engine()) and engine.awaits_fit():
            self._thread = threading.Thread(target=self._run, name="gvf-fit-waiter", daemon=True)
            # Registered after the fit began, this runs before the exit stops the fit, which would look like a failure.
            atexit.register(self._stop)
            self._thread.start()

    def resume(self) -> None:
        """The child of a fork has lost the thread. It gets another once it uses the horde."""
        if self._thread:
            self.start()

    def _run(self) -> None:
        while not self._is_exiting:
            time.sleep(LOOK_SECONDS)
            if self._lock.acquire(timeout=LOOK_SECONDS):
                try:
                    if self._look():
                        self._thread = None
                        atexit.unregister(self._stop)
                        return
                finally:
                    self._lock.release()

    def _look(self) -> bool:
        """Whether there is nothing more to wait for."""
        engine = self._engine()
        try:
            return engine is None or self._is_exiting or engine.serve_awaited()
        except Exception:  # `refit`, or the step at which the fit falls due, raises it to a caller.
            logging.getLogger("gvf").exception("a fit failed")
            return True

    def _stop(self) -> None:
        """The interpreter must not be torn down under compiled code."""
        self._is_exiting = True
        if (thread := self._thread) and thread.is_alive():
            thread.join()
