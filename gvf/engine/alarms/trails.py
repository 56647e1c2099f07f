"""Each stream's latest readings, so that the dashboard can show what led up to an alarm.

They are no part of a horde's state: after a restart there are only those that have come, or been replayed, since.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from gvf.engine.alarms.record import Alarm
from gvf.learners.kernel import Floats

READINGS_KEPT = 512
LEAD_UP = 128
"""The readings before an alarm that are shown with it."""
ALARMS_KEPT = 200

Sensor = tuple[str, int | None]


class Excerpt(NamedTuple):
    """Consecutive readings of one sensor, as they were sent."""

    sensor: Sensor
    first: int
    readings: Floats


class _Ring:
    """The writer moves `reserved` before it writes and `stop` after, so a reader can tell what it may have torn."""

    def __init__(self, sensors: int, first: int) -> None:
        self.readings = np.full((READINGS_KEPT, sensors), np.nan)
        self.start = self.stop = self.reserved = first
        self.uncut: list[tuple[int, int]] = []
        """The id and first reading of each alarm whose lead-up is still only here, oldest first."""

    def add(self, first: int, readings: Floats) -> None:
        self.reserved, at = first + len(readings), first % READINGS_KEPT
        if first > self.stop:  # A reading whose time was not believed is counted, but not watched.
            self.readings[np.arange(self.stop, first) % READINGS_KEPT] = np.nan
        fitting = min(len(readings), READINGS_KEPT - at)
        self.readings[at : at + fitting] = readings[:fitting]
        if fitting < len(readings):
            self.readings[: len(readings) - fitting] = readings[fitting:]
        self.stop = self.reserved

    def since(self, first: int, column: int) -> tuple[int, Floats]:
        stop = self.stop
        first = max(first, self.start, stop - READINGS_KEPT)
        readings = self.readings[np.arange(first, stop) % READINGS_KEPT, column]
        torn = max(self.reserved - READINGS_KEPT - first, 0)
        return first + torn, readings[torn:]


class Trails:
    """Any thread may call `of`."""

    def __init__(self, columns: Mapping[Sensor, int], width: int) -> None:
        """`columns` says where each sensor is among a stream's `width` readings."""
        self._columns, self._width = columns, width
        self._rings: dict[str, _Ring] = {}
        self._excerpts: dict[int, Excerpt] = {}

    def add(self, stream: str, first: int, readings: Floats, find: Callable[[int], Alarm | None]) -> None:
        """Takes at most `READINGS_KEPT` readings. What they would overwrite of an alarm's lead-up is cut out first."""
        if (ring := self._rings.get(stream)) is None:
            ring = self._rings[stream] = _Ring(self._width, first)
        while ring.uncut and ring.uncut[0][1] - LEAD_UP < first + len(readings) - READINGS_KEPT:
            if (alarm := find(ring.uncut.pop(0)[0])) and (excerpt := self._from_ring(alarm, alarm.first - LEAD_UP)):
                self._keep(alarm.id, excerpt, find)
        ring.add(first, readings)

    def expect(self, alarm: Alarm) -> None:
        """For an alarm that has just begun."""
        self._rings[alarm.stream].uncut.append((alarm.id, alarm.first))

    def of(self, alarm: Alarm) -> Excerpt | None:
        """How the alarm began. Where that is gone and the alarm is still on, its sensor's latest readings."""
        kept = self._excerpts.get(alarm.id)
        if kept and kept.sensor == (alarm.signal, alarm.element):
            return kept
        excerpt, ring = self._from_ring(alarm, alarm.first - LEAD_UP), self._rings.get(alarm.stream)
        is_in_ring = ring is not None and (alarm.id, alarm.first) in ring.uncut
        return excerpt if is_in_ring or alarm.ending is None else None

    def latest(self, alarm: Alarm, after: int) -> Excerpt | None:
        """Some of its sensor's latest readings, from that number on."""
        ring = self._rings.get(alarm.stream)
        return self._from_ring(alarm, max(after, ring.stop - LEAD_UP)) if ring else None

    def forget(self, stream: str) -> None:
        self._rings.pop(stream, None)

    def take_over(self, old: "Trails") -> None:
        """Under a new spec. The rings go on only if its readings lie as before."""
        self._excerpts = old._excerpts
        if (self._columns, self._width) == (old._columns, old._width):
            self._rings = old._rings

    def _from_ring(self, alarm: Alarm, first: int) -> Excerpt | None:
        ring, sensor = self._rings.get(alarm.stream), (alarm.signal, alarm.element)
        if ring is None or sensor not in self._columns:
            return None
        return Excerpt(sensor, *ring.since(first, self._columns[sensor]))

    def _keep(self, id: int, excerpt: Excerpt, find: Callable[[int], Alarm | None]) -> None:
        """The oldest that has ended gives way, so that passing alarms do not push out one that is on."""
        self._excerpts[id] = excerpt
        if len(self._excerpts) > ALARMS_KEPT:
            ended = (kept for kept in self._excerpts if (alarm := find(kept)) is None or alarm.ending)
            del self._excerpts[next(ended, next(iter(self._excerpts)))]


def bytes_needed(width: int, streams: int) -> int:
    return 8 * READINGS_KEPT * (width * streams + ALARMS_KEPT)
