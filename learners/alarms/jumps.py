"""Keeps count of how far a sensor has jumped, and has not jumped back.

A slow sensor may jump to a level that is still within its usual range. Its forecasts soon follow it there, and then no
residual shows the fault. So the alarm rests on the jump alone, until the sensor jumps back or its mean since rules out
an offset of that size.
"""

import math

from gvf.learners import circles
from gvf.learners.alarms import constants, limits
from gvf.learners.alarms.constants import FASTEST, LAGS, LEVEL, OWN, SLOWEST, SPANS, SPEEDS
from gvf.learners.alarms.readings import usual_difference
from gvf.learners.alarms.tables import Jump, Normal, Watch
from gvf.learners.kernel import part


@part
def follow(watch: Watch, normal: Normal, before: float, is_after_a_break: bool) -> None:
    """`before` is the sensor's last z."""
    jump, move = normal.jump, circles.difference(normal.z[0], before, normal.period)
    is_sudden = abs(move) > max(_usual_move(normal), constants.PART_OF_A_JUMP * jump.largest)
    # A sensor that is elsewhere after a break may have been mended, or the plant may have moved.
    if (is_sudden and is_after_a_break) or (jump.steps > constants.JUMP_STEPS and not watch.on):
        _forget(jump)
    # One that was already at fault, as by a drift, jumps when it is mended.
    was_at_fault = 0.0 < normal.evidence.since < watch.on - constants.SHORT_GAP
    if is_sudden and not is_after_a_break and (jump.travel or not was_at_fault):
        if not jump.travel:
            jump.course, jump.slope = before, (normal.z[1] - normal.z[LAGS - 1]) * SPEEDS[LAGS - 1]
        jump.size, jump.travel, jump.largest = jump.size + move, jump.travel + abs(move), max(jump.largest, abs(move))
    if jump.travel and not normal.gap:
        jump.steps, jump.course = jump.steps + 1.0, jump.course + jump.slope
        jump.level += (normal.z[0] - normal.mean[0] - jump.level) / jump.steps
        # A knock dies away by itself, where an offset stays. Later, the old course tells nothing.
        left = circles.difference(normal.z[0], jump.course, normal.period)
        if jump.steps <= constants.JUMP_STEPS and left * jump.size < constants.SPIKE_SHARE * jump.size**2:
            jump.has_faded = True


@part
def still_stands(normal: Normal) -> bool:
    jump, slowest = normal.jump, SLOWEST[LEVEL]
    size = abs(jump.size)
    if jump.has_faded or size <= max(constants.MARKED * _usual_move(normal), constants.SPIKE_SHARE * jump.travel):
        return False
    # How far the mean of so many readings strays by chance.
    slowness = SPANS[slowest] / (1.0 - limits.share_kept(normal, LEVEL))
    scatter = math.sqrt(normal.squares[slowest] * 2.0 * slowness / max(jump.steps, 2.0 * slowness))
    return bool(size - math.copysign(1.0, jump.size) * jump.level < constants.SIGMAS * scatter)


@part
def _usual_move(normal: Normal) -> float:
    return float(max(normal.limits[FASTEST[OWN]], constants.SIGMAS * usual_difference(normal, 1)))


@part
def _forget(jump: Jump) -> None:
    jump.size = jump.travel = jump.largest = jump.steps = jump.level = 0.0
    jump.has_faded = False
