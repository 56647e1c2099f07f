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
def remember(normal: Normal, time: float, is_onset: bool) -> None:
    """For one that is over its limits with no excuse."""
    found = oldest = 0
    for k in range(OCCASIONS):
        found = k if normal.occasions[k].time > normal.occasions[found].time else found
        oldest = k if normal.occasions[k].last < normal.occasions[oldest].last else oldest
    occasion = normal.occasions[found]
    if not 0.0 <= time - occasion.time <= LASTING_SECONDS:
        if not is_onset or math.isnan(time):
            return
        occasion = normal.occasions[oldest]
        occasion.time = occasion.last = time
        occasion.low = occasion.high = 0.0
    level = normal.residuals[LEVEL]
    occasion.low, occasion.high = min(occasion.low, level), max(occasion.high, level)


@part
def _is_like(normal: Normal, occasion: Occasion) -> bool:
    level, room = normal.residuals[LEVEL], normal.limits[constants.FASTEST[LEVEL]]
    return bool(constants.RECURRING * occasion.low - room <= level <= constants.RECURRING * occasion.high + room)
