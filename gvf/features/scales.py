"""The centre and spread of each signal that has no range, learned as its readings arrive."""

import math

import numpy as np

from gvf.learners.kernel import Floats, Indices, in_place_kernel, part

# A table has a row for each value, and these columns. The last ones hold its first few distinct readings.
CENTRE, SPREAD, COUNT, DISTINCT, FIRST = range(5)
_SAMPLE = 5
COLUMNS = FIRST + _SAMPLE

# Long, because every move of a scale changes what the weights on it mean.
_WINDOW_STEPS = 50_000.0
_OUTLIER = 10.0
_LARGEST = 1e150


@in_place_kernel
def track_scales(table: Floats, values: Floats, registers: Indices) -> None:
    """A running mean and standard deviation, to which a reading counts as at most ten deviations away."""
    for k in range(len(registers)):
        scale, value = table[k], values[registers[k]]
        if not math.isfinite(value):
            continue
        value = min(max(value, -_LARGEST), _LARGEST)
        distance, distinct = value - scale[CENTRE], int(scale[DISTINCT])
        if distinct == _SAMPLE and scale[SPREAD]:
            distance = min(max(distance, -_OUTLIER * scale[SPREAD]), _OUTLIER * scale[SPREAD])
        scale[COUNT] = min(scale[COUNT] + 1.0, _WINDOW_STEPS)
        share = 1.0 / scale[COUNT]
        scale[CENTRE] += share * distance
        scale[SPREAD] = math.sqrt((1.0 - share) * (scale[SPREAD] ** 2 + share * distance**2))
        if distinct < _SAMPLE and (not distinct or value != scale[FIRST + distinct - 1]):
            scale[FIRST + distinct], scale[DISTINCT] = value, distinct + 1
            if distinct + 1 == _SAMPLE:
                _drop_early_glitch(scale)


@part
def _drop_early_glitch(scale: Floats) -> None:
    """Starts again from the first readings but one, if that one alone made the spread."""
    for left_out in range(_SAMPLE):
        low, high = np.inf, -np.inf
        for k in range(_SAMPLE):
            if k != left_out:
                low, high = min(low, scale[FIRST + k]), max(high, scale[FIRST + k])
        middle = 0.5 * (low + high)
        if abs(scale[FIRST + left_out] - middle) > _OUTLIER * (high - low):
            scale[CENTRE], scale[SPREAD], scale[COUNT] = middle, 0.5 * (high - low), _SAMPLE
