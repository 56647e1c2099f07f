"""The robot's time, as told by the stamps that a Foxglove server puts on messages.

These are the times that a bag records, so live steps are those of a bag of the same messages, even where the network
bunches them or a simulator runs fast.
"""

import math
import time
from collections import deque

_JUMP_SECONDS = 1.0
_RECENT_GAPS = 16


class RobotClock:
    def __init__(self, period: float, is_simulated: bool) -> None:
        self._period, self._is_simulated = period, is_simulated
        self._gaps: deque[float] = deque(maxlen=_RECENT_GAPS)
        self._stamps: dict[int | None, float] = {}
        self._last: tuple[float, float, float] | None = None
        """The latest stamp, when it came, and how far time may run on without another."""

    def went_back(self, channel: int | None, stamp: float) -> bool:
        """As when a bag loops. Channels are not compared, since a latched message keeps the stamp that it first had."""
        return stamp < self._stamps.get(channel, -math.inf) - _JUMP_SECONDS

    def take(self, channel: int | None, stamp: float) -> float:
        """Gives the time now, which only goes back by a jump. The server's own time messages have no channel."""
        if self.went_back(channel, stamp):
            self._stamps, self._last = {}, None
        self._stamps[channel] = stamp
        if self._last is not None:
            self._gaps.append(max(stamp - self._last[0], 0))
            stamp = max(stamp, self._last[0])
        self._last = stamp, time.monotonic(), 0.0 if self._is_simulated else max([self._period, *self._gaps])
        return stamp

    def now(self) -> float:
        stamp, heard_at, _ = self._last or (0.0, 0.0, 0.0)
        return stamp + time.monotonic() - heard_at

    def known_until(self) -> float:
        """It stops when the next message is overdue: the link may have stalled, with newer readings on their way."""
        stamp, heard_at, allowance = self._last or (0.0, 0.0, 0.0)
        return stamp + min(time.monotonic() - heard_at, allowance)
