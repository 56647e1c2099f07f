"""The alarms that have begun and ended since the log last looked. A look alone would miss the short ones."""

from collections import deque
from collections.abc import Iterable, Sequence
from typing import Any

_KEPT = 10_000


class UnloggedAlarms:
    """The horde's writer adds to the two queues, and the log takes from them."""

    def __init__(self, on: Iterable[int] = ()) -> None:
        self.began: deque[dict[str, Any]] = deque(maxlen=_KEPT)
        self.ended: deque[dict[str, Any]] = deque(maxlen=_KEPT)
        self._on = set(on)

    def note(self, alarms: Sequence[dict[str, Any]]) -> None:
        for alarm in alarms:
            if alarm["id"] not in self._on:
                self._on.add(alarm["id"])
                self.began.append(alarm)
            if alarm["ending"] is not None:
                self._on.remove(alarm["id"])
                self.ended.append(alarm)
