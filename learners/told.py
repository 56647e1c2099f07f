"""What a stream has been told of its *drivers*, which are the values of the signals that are known ahead."""

import math
from typing import NamedTuple

import numpy as np

from gvf.learners.kernel import Floats, Indices, last_reached, part

# A time that is reckoned from a clock may fall just short of the one that was meant, and would get the value before.
# So each value begins early, by this share of the interval before it, and by no more than these seconds.
_EARLY_SHARE, _EARLY_SECONDS = 1e-3, 0.25


MOST_DRIVERS = 15
"""How many a default learner takes. Its stored regressions have no room for more."""


class Told(NamedTuple):
    """For each of a chunk's states. Many states share one future, so each has only its place in `values`."""

    spans: Indices
    """[states, drivers, 2]: where the driver's coming values begin and end."""
    values: Floats
    """In a future with times, each holds until the next. NaN is not told, and such a future ends with one."""
    times: Floats
    """Like `values`: the time of each, or NaN in a future that has one value for each reading."""


NOTHING_TOLD = Told(np.empty((0, 0, 2), np.int64), np.empty(0), np.empty(0))


def told_in(told: Told, state: int) -> Told:
    """For that one state."""
    return Told(told.spans[state : state + 1], told.values, told.times) if len(told.spans) else told


@part
def told_value(told: Told, state: int, driver: int, steps: int, time: float) -> float:
    """That of the reading so many steps after a state, which is expected at this time. NaN where it was not told."""
    if not len(told.spans):
        return math.nan
    first, end = told.spans[state, driver, 0], told.spans[state, driver, 1]
    if first >= end:
        return math.nan
    if math.isnan(told.times[first]):
        at = first + steps - 1
        return told.values[at] if first <= at < end else math.nan
    low = last_reached(told.times, time, first, end)
    high = low + 1
    if high < end:
        early = min(_EARLY_SHARE * (told.times[high] - told.times[low]), _EARLY_SECONDS)
        if time >= told.times[high] - early:
            low = high
        elif not time >= told.times[low] - early:
            return math.nan
    value: float = told.values[low]
    return value
