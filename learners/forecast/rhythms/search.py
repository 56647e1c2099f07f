"""Finds the rough period of a cycle, with no clock.

The *misfit* at lag k is the recent mean of |xₜ − xₜ₋ₖ|, over its own mean at the lags up to k. That is about 1 for
noise and more for a drift, at any offset and scale, and it dips towards 0 at a period. Each coarser scale does the same
with means of the finer one's values, so a long period costs little.
"""

import math

import numpy as np

from gvf.learners.forecast.rhythms import constants
from gvf.learners.forecast.rhythms.constants import COARSENING, SEARCH_LAGS
from gvf.learners.forecast.rhythms.tables import Scale, Singles, Watch
from gvf.learners.kernel import flushed, part

_RATE = np.float32(1.0 / constants.SEARCH_MEMORY)
# Keeps a resting signal's distances from fading into slow denormal numbers.
_TINY = np.float32(1e-25)


@part
def search(watch: Watch, echoes: Singles, value: float) -> None:
    """Takes a step's value, and may change the watch's `period`."""
    for k in range(constants.SEARCH_SCALES):
        scale = watch.scales[k]
        if k:
            scale.total += value
            scale.parts += 1
            if scale.parts < COARSENING:
                return
            value = scale.total / COARSENING
            scale.total = 0.0
            scale.parts = 0
        _add(scale, echoes[k, 0], echoes[k, 1], np.float32(value))
        if scale.count % constants.SEARCH_EVERY == 0:
            _find_dip(scale, echoes[k, 1])
            _choose_period(watch)


@part
def begin_search(watch: Watch, echoes: Singles) -> None:
    watch.period = 0.0
    for k in range(constants.SEARCH_SCALES):
        scale = watch.scales[k]
        scale.count = scale.parts = 0
        scale.total = scale.period = 0.0
        for lag in range(SEARCH_LAGS):
            echoes[k, 1, lag] = 0.0


@part
def lowest_point(before: float, at: float, after: float) -> float:
    """Where a V through three neighbouring misfits has its point, from the middle one."""
    rise = max(before, after) - at
    return min(max(0.5 * (before - after) / rise, -0.5), 0.5) if rise > 0.0 else 0.0


@part
def _add(scale: Scale, ring: Singles, distances: Singles, value: np.float32) -> None:
    """The ring is written backwards, so that it is read forwards."""
    newest = -scale.count % SEARCH_LAGS
    known = min(max(scale.count, 0), SEARCH_LAGS)
    unwrapped = min(SEARCH_LAGS - newest, known)
    _compare(distances[:unwrapped], ring[newest:], value)
    _compare(distances[unwrapped:known], ring, value)
    scale.count += 1
    ring[-scale.count % SEARCH_LAGS] = value


@part
def _compare(distances: Singles, earlier: Singles, value: np.float32) -> None:
    for k in range(len(distances)):
        distances[k] += _RATE * (abs(value - earlier[k]) + _TINY - distances[k])


@part
def _find_dip(scale: Scale, distances: Singles) -> None:
    """The first that is nearly the deepest."""
    lags = min((scale.count - constants.FEWEST_PAIRS) // 3, SEARCH_LAGS)
    limit = constants.FOUND_MISFIT + (constants.KEPT_MISFIT - constants.FOUND_MISFIT if scale.period else 0.0)
    keep = 1.0 - 1.0 / constants.SEARCH_MEMORY
    unseen = flushed(math.pow(keep, float(scale.count)))
    scale.period, scale.misfit = 0.0, limit + constants.NEARLY_LEAST
    total = before = at = 0.0
    for lag in range(lags):  # `at` is the distance at this lag, and `after` at the next.
        unseen /= keep
        after = distances[lag] / (1.0 - unseen)  # A long lag began later, and its mean has yet to fill.
        if before > at <= after and at * lag < total * (scale.misfit - constants.NEARLY_LEAST):
            scale.period = lag + lowest_point(before, at, after)
            scale.misfit = at * lag / total
        total += after
        before, at = at, after
    scale.size = total / max(lags, 1)


@part
def _choose_period(watch: Watch) -> None:
    period, misfit, steps = 0.0, np.inf, 1.0
    for k in range(constants.SEARCH_SCALES):
        scale = watch.scales[k]
        is_beyond_finer = not k or scale.period * COARSENING > SEARCH_LAGS - 2 * COARSENING
        is_large = scale.size >= constants.LEAST_COARSE_SIZE * watch.scales[0].size
        if scale.period and is_beyond_finer and is_large and scale.misfit < constants.COARSER_MISFIT * misfit:
            period, misfit = scale.period * steps, scale.misfit
        steps *= COARSENING
    is_usable = constants.SHORTEST_PERIOD <= period < constants.CYCLE_STEPS - constants.LOCK_LAGS
    watch.period = period if is_usable else 0.0
