"""Floors and ceilings: values that a subject keeps coming to, and has never passed."""

import math

from gvf.learners.forecast.rhythms import constants
from gvf.learners.forecast.rhythms.meters import only_rises
from gvf.learners.forecast.rhythms.tables import Limit, Limits, Watch
from gvf.learners.kernel import part
from gvf.learners.screen.jumps import PROVISIONAL_READINGS


@part
def note_level(limits: Limits, level: float) -> None:
    limits.readings += 1
    if level < 0.0:
        limits.has_been_negative = True
    _note(limits.floor, level)
    _note(limits.ceiling, -level)


@part
def is_provisional(limits: Limits) -> bool:
    """All readings so far may have been placeholders."""
    return bool(limits.readings <= PROVISIONAL_READINGS or limits.floor.value == -limits.ceiling.value)


@part
def is_shown(limit: Limit) -> bool:
    return bool(limit.hits >= constants.LIMIT_HITS and limit.visits >= constants.LIMIT_VISITS)


@part
def possible_levels(watch: Watch, level: float, expected: float, horizon_steps: float) -> tuple[float, float]:
    """The least and the most that a subject at this level can come to, where it is forecast to be `expected`."""
    limits, age = watch.limits, constants.LIMIT_HORIZONS * horizon_steps
    floor, ceiling = limits.floor, limits.ceiling
    least = floor.value if is_shown(floor) and _has_stood(floor, age) else -math.inf
    most = -ceiling.value if is_shown(ceiling) and _has_stood(ceiling, age) else math.inf
    # One that has only just been at its lowest, and is forecast to pass 0, is on its way there.
    is_crossing = expected < 0.0 and floor.age < horizon_steps + 1.0
    if limits.readings >= constants.READINGS_FOR_SIGN and not (limits.has_been_negative or is_crossing):
        least = max(least, 0.0)
    if only_rises(watch.meter):
        least = level
    return min(least, level), max(most, level)


@part
def _has_stood(limit: Limit, steps: float) -> bool:
    return bool(limit.age >= max(steps, min(constants.LIMIT_OUTLASTS * limit.outlasted, constants.LIMIT_MEMORY)))


@part
def _note(limit: Limit, level: float) -> None:
    is_stale = limit.age >= constants.LIMIT_MEMORY and not is_shown(limit) and level != limit.value
    if level < limit.value or is_stale or not limit.age:
        limit.outlasted = limit.age if is_shown(limit) else limit.outlasted
        limit.value = level
        limit.age = limit.hits = limit.visits = 0
        limit.is_there = False
    limit.age += 1
    if level == limit.value:
        limit.hits += 1
        limit.visits += not limit.is_there
    limit.is_there = level == limit.value
