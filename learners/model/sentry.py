"""Calls for the `monitor` as soon as a stream's steps go amiss. A review at every step would take too long.

It predicts each step by the monitor's own regression, straight from the stream's ring. It judges nothing, so where it
is a little off, as after a missing reading, that costs only a review.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from gvf.learners.circles import difference
from gvf.learners.kernel import Floats, in_place_kernel, part
from gvf.learners.model import constants
from gvf.learners.model.lags.terms import multiply
from gvf.learners.model.past import JOLTED, UNJUDGED, UNLIKE_MODEL, Watch
from gvf.learners.model.spec import ModelSpec
from gvf.learners.records import Record, Records

_PLAIN, _CHOICE, _SINE, _TRAIT, _TIME, _DURATION = range(6)


class _Source(Record):
    """Where a ring has a channel."""

    sort: int
    column: int
    is_earlier: bool
    """Whether it is in the row before the step."""
    number: float
    """The choice, or the period of a sine."""
    phase: float
    centre: float
    scale: float
    reach: int


class Sentry(NamedTuple):
    watched: Records
    factors: Records
    terms: Records
    weights: Floats
    sources: Records
    periods: Floats
    seconds: Floats
    """By value: how long a step takes in which it rises by 1."""
    sums: Floats
    values: Floats
    products: Floats
    """Room for those of one step."""


def sentry_of(
    spec: ModelSpec, watched: Records, channels: Records, factors: Records, terms: Records, weights: Floats
) -> tuple[Any, ...]:
    """As `is_startled` takes it. The arrays are those of a `Monitor`, whose indices are sound."""
    layout, sources = spec.layout, _Source.new(len(channels))
    for k, (source, column) in enumerate(zip(sources, channels["column"].clip(0).tolist(), strict=True)):
        source.centre, source.scale = channels["centre"][k], channels["scale"][k]
        source.reach = max(factors[edge][factors["channel"] == k].max(initial=0) for edge in ("middle", "stop"))
        if column < layout.values:
            source.column, source.is_earlier = column, True
        elif column in layout.action_columns:
            place = column - layout.action_columns[0]
            source.sort, source.number = _PLAIN if layout.is_continuous else _CHOICE, place
            source.column = layout.values + place * layout.is_continuous
        elif column in layout.sin_cos:
            angle, is_cosine = divmod(column - layout.sin_cos[0, 0], 2)
            source.sort, source.column, source.is_earlier = _SINE, layout.wrapping[angle], True
            source.number, source.phase = layout.periods[source.column], is_cosine * math.pi / 2
        elif column in layout.traits:
            source.sort, source.column = _TRAIT, column - layout.traits[0]
        elif 0 <= column - layout.width < layout.values:
            source.column = column - layout.width
        else:
            source.sort = _TIME if column < layout.width else _DURATION
    seconds = np.zeros(layout.values)
    if spec.duration:
        seconds[:] = np.nan_to_num(spec.duration(np.zeros((layout.values,) * 2), np.eye(layout.values)))
    room = np.zeros((layout.reach + 1, len(channels))), np.empty(len(factors)), np.empty(len(terms))
    return tuple(Sentry(watched, factors, terms, weights, sources, layout.periods, seconds, *room))


@in_place_kernel
def is_startled(plain: tuple[Any, ...], ring: Floats, watch: Watch, time: int) -> bool:
    """Takes the step that the ring has just been given. Says whether the stream is to be reviewed at once."""
    sentry = Sentry(*plain)
    if not len(sentry.watched) or watch.is_stranger or watch.verdict == UNJUDGED:
        return False
    at, is_wild, is_uneasy = (watch.rows - 1) % len(ring), False, False
    # Once a stream is unlike the model, only the reviews already called for remain. They clear a single knock.
    if watch.verdict != UNLIKE_MODEL and ring[at, -1] > max(sentry.watched[0].least_age, 0):
        _sum_channels(sentry, ring, at, watch, time)
        multiply(sentry.sums, len(sentry.sums) - 1, sentry.factors, sentry.terms, sentry.values, sentry.products)
        first = 0
        for k in range(len(sentry.watched)):
            watched = sentry.watched[k]
            size = abs(_error(sentry, watched, first, ring, at))
            first += watched.terms
            if math.isfinite(size):
                watch.unease[k] += (min(size, watched.largest_error) - watch.unease[k]) / constants.UNEASE_STEPS
                is_wild |= size > watched.wild_error
                is_uneasy |= watch.unease[k] > watched.largest_unease
    if is_wild or is_uneasy or watch.uneasy_steps:
        watch.uneasy_steps = (watch.uneasy_steps + 1) % constants.REVIEWED_STEPS
    return is_wild or watch.uneasy_steps in constants.UNEASY_REVIEWS or watch.verdict == JOLTED


@part
def _error(sentry: Sentry, watched: Any, first: int, ring: Floats, at: int) -> float:
    predicted = 0.0
    for term in range(first, first + watched.terms):
        predicted += sentry.weights[term] * sentry.products[term]
    before, period = ring[at - 1, watched.column], sentry.periods[watched.column]
    if not period:
        predicted = min(max(predicted, watched.low - before), watched.high - before)
    return difference(ring[at, watched.column], before, period) - predicted


@part
def _sum_channels(sentry: Sentry, ring: Floats, at: int, watch: Watch, time: int) -> None:
    """Running sums that end at 0, so that each need only go back as far as its channel is read."""
    sums, head = sentry.sums, len(sentry.sums) - 1
    oldest = int(min(ring[at, -1], len(sums))) - 1
    for c in range(len(sentry.sources)):
        source, z = sentry.sources[c], 0.0
        for back in range(source.reach):
            found = (_raw(sentry, source, ring, at - min(back, oldest), watch, time) - source.centre) * source.scale
            z = found if math.isfinite(found) else z
            sums[head - back - 1, c] = sums[head - back, c] - z


@part
def _raw(sentry: Sentry, source: _Source, ring: Floats, row: int, watch: Watch, time: int) -> float:
    """For the step that led to this row, which may be counted from the ring's end."""
    if source.sort == _TRAIT:
        return float(watch.traits[source.column])
    if source.sort == _TIME:
        return float(time)
    if source.sort == _DURATION:
        total = 0.0
        for v in range(len(sentry.seconds)):
            total += sentry.seconds[v] * (ring[row, v] - ring[row - 1, v]) if sentry.seconds[v] else 0.0
        return total
    x = float(ring[row - (source.is_earlier != 0), source.column])
    if source.sort == _SINE:
        return math.sin(2.0 * math.pi * x / source.number + source.phase)
    return 1.0 * (x == source.number) if source.sort == _CHOICE else x
