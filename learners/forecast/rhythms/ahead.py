"""What a subject's profiles and drivers expect of one horizon.

Each profile gives a path of coming levels: its own values, or for a meter their running sum. A value is the path's end,
a sum is its discounted mean, and a chance's margin is its highest point.
"""

import math
from typing import NamedTuple

from gvf.learners.forecast.rhythms import constants
from gvf.learners.forecast.rhythms.constants import DAY_CELLS
from gvf.learners.forecast.rhythms.cycle import read_cycle
from gvf.learners.forecast.rhythms.days import cell_at, has_seen, read_days
from gvf.learners.forecast.rhythms.drivers import Setting, effect_of, gap_and_bend, set_terms, standardised
from gvf.learners.forecast.rhythms.follow import floor_of, setting_at
from gvf.learners.forecast.rhythms.limits import is_shown
from gvf.learners.forecast.rhythms.tables import (
    NEEDS_CYCLE,
    NEEDS_DAYS,
    PROFILES,
    SUMMARIES,
    USUAL,
    Ahead,
    Moment,
    Rhythms,
)
from gvf.learners.kernel import Floats, part
from gvf.learners.outcomes import EVENT_BY_THEN, SUM, VALUE_THEN
from gvf.learners.told import told_value

# Beyond this, a count of steps could overflow.
_MOST_STEPS = 1e12


class Horizon(NamedTuple):
    kind: int
    """One of `gvf.learners.outcomes`."""
    steps: float
    seconds: float
    """0 with no clock."""


@part
def look_ahead(
    rhythms: Rhythms,
    subject: int,
    uses: int,
    moment: Moment,
    horizon: Horizon,
    level: float,
    ahead: Ahead,
    terms: Floats,
) -> None:
    """`uses` is the needs of the GVF that asks. `terms` is to work in."""
    watch, present, drivers = rhythms.watches[subject], rhythms.presents[subject], rhythms.drivers[subject]
    kind, is_meter = horizon.kind, watch.meter.is_meter
    is_path = kind != VALUE_THEN or is_meter
    horizons = constants.SUM_HORIZONS if kind == SUM else 1.0
    steps = max(round(min(horizons * horizon.steps, _MOST_STEPS)), 1)
    most = constants.SUM_POINTS if kind == SUM else constants.PATH_POINTS
    points = min(steps, most if is_path else constants.DRIVER_POINTS if len(drivers) else 1)
    stride = steps / points
    step_seconds = horizon.seconds / (horizon.steps if kind == SUM else steps)
    # How much a meter gains between two points, for each of its rate.
    duration = stride * (step_seconds if watch.has_clock else 1.0)
    discount = math.exp(-stride / horizon.steps) if kind == SUM else 1.0

    _begin(ahead, len(drivers), (1.0 if kind == SUM else -1.0) * stride / max(horizon.steps, 1.0))
    ahead.has_days = present.has_days and uses & NEEDS_DAYS != 0 and math.isfinite(moment.time)
    ahead.has_cycle = present.has_cycle and uses & NEEDS_CYCLE != 0
    weight, weights, effect, usual, missed = 1.0, 0.0, 0.0, watch.mean, 0
    for j in range(1, points + 1):
        # A point of a path stands for the steps since the last, so it lies in their middle.
        step = round(j * stride - (0.5 * (stride - 1.0) if is_path else 0.0))
        time, cell, setting, is_seen = moment.time + step * step_seconds, 0, Setting(0.0, 0.0), False
        weights += weight
        share = weight / weights
        weight *= discount

        if ahead.has_days:
            cell = cell_at(moment, watch, time)
            is_seen = has_seen(rhythms.days[subject], cell)
        if is_path or j == points:
            if is_seen:
                days = rhythms.days[subject]
                read_days(days, cell, ahead.point)
                usual = ahead.point[USUAL]
                ahead.spread += (days.spread[cell % DAY_CELLS] - ahead.spread) * (share if is_path else 1.0)
                setting = setting_at(watch, days, cell, usual) if len(drivers) else setting
            else:
                missed += 1
                for i in range(PROFILES):
                    ahead.point[i] = watch.mean
            if ahead.has_cycle:
                read_cycle(watch, rhythms.cycles[subject], rhythms.rings[subject], step, ahead.point)

        for i in range(SUMMARIES if len(drivers) else 0):
            ahead.weights[i] = min(ahead.weights[i] * ahead.fading[i] + 1.0, _MOST_STEPS)
        for k in range(len(drivers)):
            value = told_value(moment.told, moment.state, k, step, time + constants.TOLD_LEAD * watch.step_seconds)
            gap, bend = gap_and_bend(drivers[k], value, cell, is_seen)
            set_terms(terms, k, gap, bend, setting)
            z = standardised(drivers[k], value)
            for i in range(SUMMARIES):
                ahead.summaries[k, i] += (z - ahead.summaries[k, i]) / ahead.weights[i]
            if 2 * j <= points + 1 or kind != SUM:  # The far end of a sum hardly counts.
                ahead.is_told[k] = math.isfinite(value)
        if not (is_path or j == points):
            continue

        now = effect_of(rhythms.effects[subject, 0], terms, len(drivers)) if len(drivers) else 0.0
        effect = effect + duration * now if is_meter else now
        last = 1.0 if kind == VALUE_THEN else share
        ahead.effect += last * (effect - ahead.effect)
        ahead.reach += last * ((j * duration if is_meter else 1.0) - ahead.reach)
        ahead.cell = cell % DAY_CELLS if kind != SUM or j == 1 + points // 3 else ahead.cell
        for i in range(PROFILES):
            change = ahead.path[i] = ahead.path[i] + duration * ahead.point[i] if is_meter else ahead.point[i] - level
            if kind == EVENT_BY_THEN and j > 1:
                ahead.changes[i] = max(ahead.changes[i], change)
            else:
                ahead.changes[i] += last * (change - ahead.changes[i])
        ahead.average += share * (ahead.path[USUAL] - ahead.average) if is_path else 0.0

    ahead.has_days = ahead.has_days and 2 * missed < (points if is_path else 1)
    ahead.use = watch.mean * ahead.reach if is_meter else 0.0
    ahead.height = abs(ahead.changes[USUAL] + (0.0 if is_meter else level - floor_of(watch)))
    ahead.spread *= ahead.reach
    if ahead.has_days and not is_path and is_shown(watch.limits.floor) and not present.is_astir:
        days = rhythms.days[subject]
        if days.usual.visits[ahead.cell] >= constants.RESTING_DAYS:
            driven = (max(ahead.effect, 0.0) / watch.deviation) ** 2  # A schedule may start it at any hour.
            ahead.activity = min((days.activity[ahead.cell] + driven) / constants.ACTIVE_SHARE, 1.0)


@part
def _begin(ahead: Ahead, drivers: int, pace: float) -> None:
    ahead.effect = ahead.average = ahead.spread = ahead.reach = 0.0
    ahead.activity = 1.0
    ahead.cell = 0
    for i in range(PROFILES):
        ahead.changes[i] = ahead.path[i] = ahead.point[i] = 0.0
    for i in range(SUMMARIES if drivers else 0):
        ahead.fading[i], ahead.weights[i] = math.exp(min(pace / constants.DRIVER_SPANS[i], 30.0)), 0.0
        for k in range(drivers):
            ahead.summaries[k, i] = 0.0
