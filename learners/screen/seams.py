"""Notices a signal that plainly is an angle: it leaps from one end of a full turn to the other, and never halfway."""

import math

from gvf.learners.kernel import part
from gvf.learners.screen.sensor import Sensor, is_graded

CIRCLES = ((0.0, 360.0), (-180.0, 180.0), (0.0, 2.0 * math.pi), (-math.pi, math.pi))
# One may be a coincidence.
_CROSSINGS = 2.0
# As shares of a turn. A crossing is longer than the first, and a leap between the two shows that there is no circle.
_CROSSING = 0.95
_LEAP = 0.25
# A logger may round π up.
_ROUNDING = 0.001


@part
def watch(sensor: Sensor, before: float, x: float) -> None:
    """Takes two readings in a row, as they were sent."""
    leap = abs(x - before)
    if not leap > _LEAP * 2.0 * math.pi:
        return
    for k in range(len(CIRCLES)):
        low, high = CIRCLES[k]
        turn = high - low
        is_within = low - _ROUNDING * turn <= min(before, x) and max(before, x) <= high + _ROUNDING * turn
        if is_within and leap > _CROSSING * turn:
            sensor.crossings = sensor.crossings + 1.0 if sensor.circle == k else 1.0
            sensor.circle = k
            return
        if sensor.circle == k and (leap > _LEAP * turn or not is_within):
            sensor.crossings = 0.0


def circle_of(sensor: Sensor) -> tuple[float, float] | None:
    """The range of a turn, if it has plainly crossed the seam of one."""
    return CIRCLES[sensor.circle % len(CIRCLES)] if sensor.crossings >= _CROSSINGS and is_graded(sensor) else None
