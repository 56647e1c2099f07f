"""What a stream has been told of its *drivers*, which are the values of the signals that are known ahead."""

import math
from typing import NamedTuple

import numpy as np

from gvf.learners.kernel import Floats, Indices, part


class Told(NamedTuple):
    """For each of a chunk's states. Many states share one future, so each has only its place in `values`."""

    spans: Indices
    """[states, drivers, 2]: where the driver's coming values begin and end."""
    values: Floats
    times: Floats
    """Like `values`: the time of each, or NaN in a future that has one value for each reading."""


NOTHING_TOLD = Told(np.empty((0, 0, 2), np.int64), np.empty(0), np.empty(0))


@part
def told_value(told: Told, state: int, driver: int, steps: int, time: float) -> float:
    """That of the reading so many steps after a state, which is expected at this time. NaN where it was not told."""
    if not len(told.spans):
        return math.nan
    at = told.spans[state, driver, 0] + steps - 1
    return told.values[at] if at < told.spans[state, driver, 1] else math.nan
