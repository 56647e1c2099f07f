"""Lets a robot's step go before other hordes' backlogs, with which it shares the cores and the interpreter's lock.

A backlog waits at its pauses while a step is being answered. While any robot is stepping, the backlogs also take turns,
so that a step finds a core free. Every wait is bounded, so that neither a stuck step nor a stuck backlog stops another.
"""

import math
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from gvf.learners.compiling.workers import core_count
from gvf.pauses import pausing

# A simulator with a few copies of its plant sends a transition for each, and waits for the answers as a robot does.
STEP_TRANSITIONS = 16
PATIENCE_SECONDS = 0.05
"""For how long a step holds backlogs back, or a backlog's turn is kept for it though it comes to no pause."""
TURN_SECONDS = 0.01
ROBOT_SECONDS = 2.0
"""For how long after a step another is expected."""


def is_backlog(request: Any) -> bool:
    transitions = request.get("transitions") if isinstance(request, dict) else None
    return isinstance(transitions, list) and len(transitions) > STEP_TRANSITIONS


@dataclass(eq=False)
class Backlog:
    woken: threading.Condition
    turn_began: float = -math.inf
    is_owed_its_turn: bool = False
    """It has waited as long as it may, and so gives way to nothing for one turn."""
    waited: float = 0.0


class Precedence:
    def __init__(self, cores: int | None = None) -> None:
        self._places = max((cores or core_count()) - 1, 1)
        self._steps: dict[object, float] = {}
        """Those being answered, and when each came."""
        self._stepped_at = -math.inf
        self._running: set[Backlog] = set()
        self._waiting: deque[Backlog] = deque()
        self._lock = threading.Lock()

    def begin_step(self, step: object) -> None:
        self._steps[step] = self._stepped_at = time.monotonic()

    def end_step(self, step: object) -> None:
        del self._steps[step]
        if self._waiting:
            with self._lock:
                self._wake_next()

    @contextmanager
    def backlog(self) -> Iterator[Backlog]:
        """Surrounds the work on one, in its thread."""
        backlog = Backlog(threading.Condition(self._lock))
        try:
            with pausing(lambda: self._give_way(backlog)):
                self._give_way(backlog)
                yield backlog
        finally:
            with self._lock:
                self._running.discard(backlog)
                self._wake_next()

    def _give_way(self, backlog: Backlog) -> None:
        now = time.monotonic()
        if now - self._stepped_at > ROBOT_SECONDS:
            return
        used = now - backlog.turn_began
        if (is_its_turn := used < TURN_SECONDS) and (backlog.is_owed_its_turn or not self._steps):
            return
        with self._lock:
            self._running.discard(backlog)
            self._waiting.insert(0 if is_its_turn else len(self._waiting), backlog)
            self._wake_next()
            # Only the first in line loses patience. Otherwise a long line would all run at once.
            backlog.woken.wait_for(lambda: self._waiting[0] is backlog)
            backlog.is_owed_its_turn = not backlog.woken.wait_for(lambda: self._may_run(backlog), PATIENCE_SECONDS)
            backlog.waited += time.monotonic() - now
            backlog.turn_began = time.monotonic() - (used if is_its_turn and not backlog.is_owed_its_turn else 0.0)
            self._waiting.remove(backlog)
            self._running.add(backlog)
            self._wake_next()

    def _may_run(self, backlog: Backlog) -> bool:
        since = time.monotonic() - PATIENCE_SECONDS
        if self._waiting[0] is not backlog or any(came > since for came in self._steps.copy().values()):
            return False
        return sum(other.turn_began > since for other in self._running) < self._places

    def _wake_next(self) -> None:
        if self._waiting:
            self._waiting[0].woken.notify()
