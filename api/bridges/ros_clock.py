"""The robot's time, as told by the stamps that a Foxglove server puts on messages, or by a simulator's `/clock`.

These are the times that a bag records, so live steps are those of a bag of the same messages, even where the network
bunches them or a simulator runs fast.
"""

import math
import time
from collections import deque
from typing import Generic, TypeVar

from gvf.api.bridges.reports import log

_JUMP_SECONDS = 1.0
# A wall clock that leaps by both of these was set, as by NTP, and the time between must not be filled with steps.
_LEAP_SECONDS, _LEAP_STEPS = 600.0, 1000
_RECENT_GAPS = 16
# A `/clock` that has said nothing for this long is paused, and messages wait for it no longer.
_PAUSE_SECONDS = 2.0
_T = TypeVar("_T")


class RobotClock:
    def __init__(self, period: float, is_simulated: bool) -> None:
        self._period, self.is_simulated = period, is_simulated
        self._gaps: deque[float] = deque(maxlen=_RECENT_GAPS)
        self._stamps: dict[int | None, float] = {}
        self._last: tuple[float, float, float] | None = None
        """The latest stamp, when it came, and how far time may run on without another."""
        self._was_set = self._is_running = False
        self._ran_on_to = -math.inf

    @property
    def latest(self) -> float | None:
        return self._last[0] if self._last else None

    def went_back(self, channel: int | None, stamp: float) -> bool:
        """As when a bag loops. Channels are not compared, since a latched message keeps the stamp that it first had."""
        earlier = self._stamps.get(channel, self.latest if channel is None else None)
        # Time has run on too far if a player was paused.
        return earlier is not None and stamp < max(earlier, self._ran_on_to) - _JUMP_SECONDS

    def was_behind(self, channel: int | None, stamp: float) -> bool:
        """Whether this stamp is much later because the clock was set, or the earlier were those of latched messages."""
        if self._last and not self.is_simulated and stamp > self.now() + max(_LEAP_SECONDS, _LEAP_STEPS * self._period):
            return True
        is_unproven = not (self._is_running or self._was_set or self._stamps.keys() & {None, channel})
        return is_unproven and self.latest is not None and stamp > self.latest + _JUMP_SECONDS

    def set(self, stamp: float) -> None:
        self._stamps, self._last, self._was_set = {}, (stamp, time.monotonic(), 0.0), True
        self._ran_on_to = -math.inf

    def run_on(self, quiet_at: float) -> None:
        """The link is known to have had nothing on its way at that monotonic time, so the topics are only quiet."""
        if self._last and not self.is_simulated and quiet_at > self._last[1]:
            stamp, heard_at, allowance = self._last
            self._ran_on_to = stamp + quiet_at - heard_at
            self._last = self._ran_on_to, quiet_at, max(allowance, time.monotonic() - quiet_at)

    def take(self, channel: int | None, stamp: float) -> float:
        """Gives the time now, which only goes back by a jump. The server's own time messages have no channel."""
        if self.went_back(channel, stamp):
            self.set(stamp)
        self._is_running |= channel in self._stamps
        if self._is_from_before_a_reset(channel, stamp):
            self._stamps[channel], stamp = -math.inf, -math.inf
        else:
            self._stamps[channel] = stamp
        if self._last is not None:
            self._gaps.append(max(stamp - self._last[0], 0))
            stamp = max(stamp, self._last[0])
        self._last = stamp, time.monotonic(), 0.0 if self.is_simulated else max([self._period, *self._gaps])
        return stamp

    def forget(self, channel: int) -> None:
        self._stamps.pop(channel, None)

    def now(self) -> float:
        stamp, heard_at, _ = self._last or (0.0, 0.0, 0.0)
        return stamp + time.monotonic() - heard_at

    def known_until(self) -> float:
        """It stops when the next message is overdue: the link may have stalled, with newer readings on their way."""
        stamp, heard_at, allowance = self._last or (0.0, 0.0, 0.0)
        return stamp + min(time.monotonic() - heard_at, allowance)

    def _is_from_before_a_reset(self, channel: int | None, stamp: float) -> bool:
        """A channel's first message may be latched, or have been on its way. Its stamp would stop time until then."""
        if channel is None or channel in self._stamps or self._last is None:
            return False
        return (self._was_set or None in self._stamps) and stamp > self._last[0] + _JUMP_SECONDS


class ClockTopic(Generic[_T]):
    """Gives messages the time of `/clock`, where the server has stamped them by the wall clock.

    Gazebo Classic publishes `/clock` ten times a wall second, which is every few steps of a fast simulation. Messages
    then wait for its next value, and are spread between the two by their stamps.
    """

    def __init__(self, period: float, stamp: float, simulated: float) -> None:
        self._period, self._stamp, self._simulated = period, stamp, simulated
        self._is_coarse, self._is_paused = True, False
        self._waiting: list[tuple[_T, float]] = []

    def take_message(self, message: _T, stamp: float) -> list[tuple[_T, float]]:
        """Gives the messages whose time is now known."""
        self._waiting.append((message, stamp))
        if abs(stamp - self._stamp) > _PAUSE_SECONDS and not self._is_paused:
            self._is_paused = True
            log.warning("/clock has stopped, so there are no steps until it goes on")
        return [] if self._is_coarse and not self._is_paused else self._release(0.0, 1.0)

    def take_time(self, stamp: float, simulated: float) -> list[tuple[_T, float]]:
        """Gives the messages that came before this value of `/clock`."""
        step, took = simulated - self._simulated, stamp - self._stamp
        if step > 0:
            self._is_coarse = step > 1.5 * self._period  # The half allows for rounding, where it ticks once a step.
        timed = self._release(step, took) if self._is_coarse and step > 0 and took > 0 else self._release(0.0, 1.0)
        self._stamp, self._simulated, self._is_paused = stamp, simulated, False
        return timed

    def _release(self, step: float, took: float) -> list[tuple[_T, float]]:
        waiting, self._waiting = self._waiting, []
        shares = (min(max((stamp - self._stamp) / took, 0.0), 1.0) for _, stamp in waiting)
        return [(message, self._simulated + step * share) for (message, _), share in zip(waiting, shares, strict=True)]
