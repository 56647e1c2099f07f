"""Excuses what a sensor also did at this time on an earlier day, such as the start of a shift.

Where a day has more steps than the warm-up, it may outlast the model's memory too, and each morning would be news.
"""

import math

from gvf.learners.alarms import constants
from gvf.learners.alarms.constants import EARLY_SECONDS, LASTING_SECONDS, LEVEL, OCCASIONS
from gvf.learners.alarms.tables import Normal, Occasion
from gvf.learners.circles import difference
from gvf.learners.kernel import part
from gvf.learners.local_time import DAY


@part
def is_routine(normal: Normal, time: float) -> bool:
    """For a sensor that is over its limits. `time` is local, or NaN."""
    for k in range(OCCASIONS):
        occasion = normal.occasions[k]
        is_recent = time - occasion.time > DAY / 2.0 and time - occasion.last < constants.REMEMBERED_DAYS * DAY
        is_due = -EARLY_SECONDS <= difference(time, occasion.time, DAY) <= LASTING_SECONDS + EARLY_SECONDS
        if is_recent and is_due and _is_like(normal, occasion):
            occasion.last = time
            return True
    return False


@part
def remember(normal: Normal, time: float, ratio: float, is_onset: bool) -> None:
    """For one that is so many times over its limits, with no excuse."""
    k = _occasion_at(normal, time, is_onset)
    if k >= 0:
        occasion, level = normal.occasions[k], normal.residuals[LEVEL]
        occasion.low, occasion.high = min(occasion.low, level), max(occasion.high, level)
        occasion.weight += ratio


@part
def remember_return(normal: Normal, time: float) -> None:
    """Its alarm has ended. Tomorrow the change will be learned as it lasts, and the way back will be the news."""
    k = _occasion_at(normal, time, True)
    if k >= 0 and not normal.occasions[k].weight:
        occasion, size = normal.occasions[k], normal.evidence.largest[LEVEL]
        occasion.low, occasion.high, occasion.weight = -size, size, normal.evidence.blamed


@part
def _occasion_at(normal: Normal, time: float, may_begin: bool) -> int:
    """The one that is being recorded, or a new one, or else -1."""
    least, lightest = math.inf, -1
    for k in range(OCCASIONS):
        occasion = normal.occasions[k]
        if 0.0 <= time - occasion.time <= LASTING_SECONDS:
            return k
        weight = occasion.weight if time - occasion.last < constants.REMEMBERED_DAYS * DAY else 0.0
        if weight < least:
            least, lightest = weight, k
    if not may_begin or math.isnan(time) or lightest < 0:
        return -1
    occasion = normal.occasions[lightest]
    occasion.time = occasion.last = time
    occasion.low = occasion.high = occasion.weight = 0.0
    return lightest


@part
def _is_like(normal: Normal, occasion: Occasion) -> bool:
    level, room = normal.residuals[LEVEL], normal.limits[constants.FASTEST[LEVEL]]
    return bool(constants.RECURRING * occasion.low - room <= level <= constants.RECURRING * occasion.high + room)
