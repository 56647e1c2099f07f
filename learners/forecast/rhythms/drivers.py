"""What the drivers add to a subject's usual value. One regression serves all horizons.

A driver enters as its *gap*: how far it is from its own usual value at that time, in its usual such distances. What it
does every day is in the subject's profiles already. With the *bend* of a parabola, the day's *shape* s (the usual value
less the mean), and the *contrast* c between a working day and a weekend:

    effect = Σ over the drivers of w·(gap, bend, gap·s, bend·s, gap·c)

So a warm day may add to the afternoon and not to the night, and a holiday may turn a Monday into a Sunday.
"""

import math
from typing import NamedTuple

from gvf.learners.forecast import ridge
from gvf.learners.forecast.rhythms import constants
from gvf.learners.forecast.rhythms.constants import DAY_CELLS
from gvf.learners.forecast.rhythms.days import usual_at
from gvf.learners.forecast.rhythms.tables import Driver, Effect
from gvf.learners.forecast.vectors import FULL
from gvf.learners.kernel import Floats, flushed, part

TERMS = 5


class Setting(NamedTuple):
    """What a driver's effect may depend on, over the quantity's mean deviation."""

    shape: float
    contrast: float


@part
def note_driver(driver: Driver, value: float, cell: int, has_days: bool) -> None:
    if not math.isfinite(value):
        return
    driver.count += 1
    window = min(driver.count, constants.MEAN_STEPS)
    driver.mean += (value - driver.mean) / window
    driver.variance = flushed(driver.variance + ((value - driver.mean) ** 2 - driver.variance) / window)
    driver.latest = standardised(driver, value)
    driver.low = min(driver.low, value) if driver.count > 1 else value
    driver.high = max(driver.high, value) if driver.count > 1 else value
    last, driver.gap = driver.gap, value - _usual(driver, cell, has_days)
    driver.product = flushed(driver.product + (last * driver.gap - driver.product) / window)
    driver.square = flushed(driver.square + (driver.gap**2 - driver.square) / window)


@part
def guess(driver: Driver, steps: int, cell: int, has_days: bool) -> float:
    """Its value so many steps on, where that was not told. Its gap fades as gaps have."""
    kept = min(max(driver.product / driver.square, 0.0), 1.0) if driver.square > 0.0 else 0.0
    return _usual(driver, cell, has_days) + driver.gap * math.pow(kept, steps)


@part
def is_unheard_of(driver: Driver, value: float) -> bool:
    margin = constants.UNHEARD_OF * (driver.high - driver.low)
    return bool(value < driver.low - margin or value > driver.high + margin)


@part
def sway_of(effect: Effect, k: int) -> float:
    """About how far the effect moves with one deviation of this driver."""
    total = 0.0
    for i in range(TERMS * k, TERMS * (k + 1)):
        total += effect.ridge.weights[FULL, i] ** 2
    return math.sqrt(total)


@part
def standardised(driver: Driver, value: float) -> float:
    """0 for a value that is not known."""
    if not (math.isfinite(value) and driver.variance > 0.0):
        return 0.0
    return min(
        max((value - driver.mean) / math.sqrt(driver.variance), -constants.MOST_DEVIATIONS), constants.MOST_DEVIATIONS
    )


@part
def gap_and_bend(driver: Driver, value: float, cell: int, has_days: bool) -> tuple[float, float]:
    """Both are 0 for a value that is not known, and on average."""
    if not (math.isfinite(value) and driver.square > 0.0):
        return 0.0, 0.0
    usual, deviation, most = _usual(driver, cell, has_days), math.sqrt(driver.square), constants.MOST_DEVIATIONS
    gap = min(max((value - usual) / deviation, -most), most)
    offset = min(max((usual - driver.mean) / deviation, -most), most)
    return gap, gap * (gap + 2.0 * offset) - 1.0


@part
def set_terms(terms: Floats, k: int, gap: float, bend: float, setting: Setting) -> None:
    first = TERMS * k
    terms[first] = gap
    terms[first + 1] = bend
    terms[first + 2] = gap * setting.shape
    terms[first + 3] = bend * setting.shape
    terms[first + 4] = gap * setting.contrast


@part
def effect_of(effect: Effect, terms: Floats, drivers: int) -> float:
    """A term that is larger than all that it was fitted to counts for less."""
    weights, inverse_squares, total = effect.ridge.weights[FULL], effect.ridge.inverse_squares, 0.0
    for i in range(TERMS * drivers):
        total += weights[i] * terms[i] / (1.0 + inverse_squares[i] * terms[i] * terms[i])
    return total


@part
def learn_effect(
    effect: Effect, moments: Floats, drivers: int, gap: float, day_steps: float, workspace: ridge.Workspace
) -> None:
    """From the terms in the workspace's `ridges`, and the quantity's gap. `day_steps` is 0 with no days."""
    size, ridges = TERMS * drivers, workspace.ridges
    ridges[size] = gap
    ridge.add_sample(effect.ridge, moments, ridges, size, 1.0)
    effect.samples += 1
    if effect.samples % constants.EFFECT_EVERY:
        return
    keep = 1.0 - constants.EFFECT_EVERY / (max(constants.EFFECT_DAYS * day_steps, constants.EFFECT_STEPS))
    for k in range(drivers):
        effect.evidence[k] = keep * effect.evidence[k] + constants.EFFECT_EVERY
        for i in range(TERMS * k, TERMS * (k + 1)):
            ridges[i] = max(day_steps, constants.EFFECT_RIDGE_STEPS) / effect.evidence[k]
    ridge.solve(effect.ridge, moments, ridges, (0, 0, 0, size), keep, workspace.factor)


@part
def _usual(driver: Driver, cell: int, has_days: bool) -> float:
    return usual_at(driver.usual, cell) if has_days and driver.usual.visits[cell % DAY_CELLS] else driver.mean
