"""What a subject's profiles and drivers expect of one horizon.

Each profile gives a path of coming levels: its own values, or for a meter their running sum. A value is the path's end,
a sum is its discounted mean, and a chance's margin is its highest point. A long path is looked at only at *points*,
each of which stands for a stride of steps.
"""

import math
from typing import NamedTuple

from gvf.learners.forecast.rhythms import constants
from gvf.learners.forecast.rhythms.constants import DAY_CELLS, WEEK_CELLS
from gvf.learners.forecast.rhythms.cycle import is_of_days, read_cycle, steps_on_the_wall
from gvf.learners.forecast.rhythms.days import CELL, cell_at, goes_unread, has_seen, has_seen_weekday, read_days
from gvf.learners.forecast.rhythms.drivers import (
    Setting,
    effect_of,
    gap_and_bend,
    guess,
    is_unheard_of,
    set_terms,
    standardised,
)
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
    Watch,
)
from gvf.learners.kernel import Floats, part
from gvf.learners.local_time import local_time
from gvf.learners.outcomes import EVENT_BY_THEN, SUM, VALUE_THEN
from gvf.learners.records import Records
from gvf.learners.told import told_value

# Beyond this, a count of steps could overflow.
_MOST_STEPS = 1e12


class Horizon(NamedTuple):
    kind: int
    """One of `gvf.learners.outcomes`."""
    steps: float
    seconds: float
    """0 with no clock."""


class _Point(NamedTuple):
    step: int
    cycle_step: int
    time: float
    cell: int
    is_seen: bool
    """Whether the days' profiles have that cell."""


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
    kind, length = horizon.kind, min(horizon.steps, _MOST_STEPS)
    is_path = kind != VALUE_THEN or watch.meter.is_meter
    steps = max(round(constants.SUM_HORIZONS * length if kind == SUM else length), 1)
    step_seconds = horizon.seconds / (horizon.steps if kind == SUM else steps)
    points = constants.PATH_POINTS if is_path else constants.DRIVER_POINTS if len(drivers) else 1
    if is_path and kind != SUM:  # A cell that was passed over could hold all of a day's use.
        points = max(points, int(min(horizon.seconds / CELL, WEEK_CELLS)))
    _begin(ahead, len(drivers))
    ahead.has_days = present.has_days and uses & NEEDS_DAYS != 0 and math.isfinite(watch.time)
    ahead.has_cycle = present.has_cycle and uses & NEEDS_CYCLE != 0

    done, left, weights, unseen, unread = 0, 1.0, 0.0, 0.0, 0.0
    while done < steps:
        if kind == SUM:  # Its strides grow as their weight falls.
            stride = min(max(round(2.0 * length / points / math.sqrt(left)), 1), steps - done)
            weight = -left * math.expm1(-stride / length)
            left -= weight
        else:
            stride = (steps - done - 1) % ((steps - 1) // points + 1) + 1
            weight = float(stride)
        # A point of a path lies in the middle of its stride.
        step, done, weights = done + ((stride + 1) // 2 if is_path else stride), done + stride, weights + weight
        time = watch.time + step * step_seconds
        cell = cell_at(moment, watch, time) if ahead.has_days else 0
        cycle_step = step
        if ahead.has_cycle and is_of_days(watch):
            cycle_step = max(
                steps_on_the_wall(watch, rhythms.cycles[subject], local_time(moment.offsets, time), step), 1
            )
        point = _Point(step, cycle_step, time, cell, ahead.has_days and has_seen(rhythms.days[subject], cell))
        is_read, setting = is_path or done == steps, Setting(0.0, 0.0)
        if is_read:
            share = weight / weights if is_path else 1.0
            unseen += share * ((not point.is_seen) - unseen)
            is_unread = ahead.has_days and goes_unread(rhythms.days[subject], cell)
            unread += (1.0 if kind == VALUE_THEN else share) * (is_unread - unread)
            _read_profiles(rhythms, subject, point, share, ahead)
            if point.is_seen and len(drivers):
                setting = setting_at(watch, rhythms.days[subject], cell, ahead.point[USUAL])
            if step <= length + 1.0:
                ahead.cell = cell
        if len(drivers):
            # The far end of a sum hardly counts.
            _read_drivers(drivers, moment, watch, point, kind != SUM or step <= length + 1.0, setting, ahead, terms)
            _summarise(drivers, (1.0 if kind == SUM else -1.0) * stride / max(length, 1.0), stride, ahead)
        if is_read:
            effect = effect_of(rhythms.effects[subject, 0], terms, len(drivers)) if len(drivers) else 0.0
            duration = stride * (step_seconds / watch.unit_seconds if watch.unit_seconds else 1.0)
            _extend(watch, kind, level, effect, duration, weight / weights, is_path, ahead)

    # Where a stream has no steps at all, a sum and a chance are of the steps that it has, and can be learned.
    ahead.is_unread = unread > constants.UNREAD_SHARE or (ahead.has_days and not is_path and unseen > 0.0)
    ahead.has_days = ahead.has_days and unseen < 0.5
    ahead.has_week = ahead.has_days and has_seen_weekday(rhythms.days[subject], ahead.cell)
    ahead.use = watch.mean * ahead.reach if watch.meter.is_meter else 0.0
    ahead.height = abs(ahead.changes[USUAL] + (0.0 if watch.meter.is_meter else level - floor_of(watch)))
    ahead.spread *= ahead.reach
    if ahead.has_days and not is_path and is_shown(watch.limits.floor) and not present.is_astir:
        days, cell = rhythms.days[subject], ahead.cell % DAY_CELLS
        if days.usual.visits[cell] >= constants.RESTING_DAYS and days.mean_activity >= constants.ACTIVE_SHARE:
            driven = (max(ahead.effect, 0.0) / watch.deviation) ** 2  # A schedule may start it at any hour.
            ahead.activity = min((days.activity[cell] + driven) / constants.ACTIVE_SHARE, 1.0)


@part
def _begin(ahead: Ahead, drivers: int) -> None:
    ahead.effect = ahead.average = ahead.spread = ahead.reach = ahead.path_effect = ahead.path_reach = 0.0
    ahead.activity = 1.0
    ahead.cell = 0
    for i in range(PROFILES):
        ahead.changes[i] = ahead.path[i] = ahead.point[i] = 0.0
    for i in range(SUMMARIES):
        ahead.weights[i] = 0.0
    for k in range(drivers):
        ahead.is_told[k] = ahead.is_unheard_of[k] = False
        for i in range(SUMMARIES):
            ahead.summaries[k, i] = 0.0


@part
def _read_profiles(rhythms: Rhythms, subject: int, point: _Point, share: float, ahead: Ahead) -> None:
    watch = rhythms.watches[subject]
    if point.is_seen:
        days = rhythms.days[subject]
        read_days(days, point.cell, ahead.point)
        ahead.spread += share * (days.spread[point.cell % DAY_CELLS] - ahead.spread)
    else:
        for i in range(PROFILES):
            ahead.point[i] = watch.mean
    if ahead.has_cycle:
        read_cycle(watch, rhythms.cycles[subject], rhythms.rings[subject], point.cycle_step, ahead.point)


@part
def _read_drivers(
    drivers: Records,
    moment: Moment,
    watch: Watch,
    point: _Point,
    counts: bool,
    setting: Setting,
    ahead: Ahead,
    terms: Floats,
) -> None:
    """Sets the terms of their effect. One that was not told is guessed."""
    time = point.time + constants.TOLD_LEAD * watch.step_seconds
    for k in range(len(drivers)):
        driver, value = drivers[k], told_value(moment.told, moment.state, k, point.step, time)
        if counts:
            ahead.is_told[k] = math.isfinite(value)
            ahead.is_unheard_of[k] |= is_unheard_of(driver, value)
        is_told = math.isfinite(value)
        value = value if is_told else guess(driver, point.step, point.cell, point.is_seen)
        gap, bend = gap_and_bend(driver, value, point.cell, point.is_seen)
        set_terms(terms, k, gap, bend if is_told else 0.0, setting)
        ahead.values[k] = standardised(driver, value)


@part
def _summarise(drivers: Records, pace: float, stride: int, ahead: Ahead) -> None:
    """`pace` is the share of the horizon that the point stands for: above 0 if earlier points weigh more."""
    for i in range(SUMMARIES):
        fading = math.exp(min(pace / constants.DRIVER_SPANS[i], constants.MOST_FADING))
        ahead.weights[i] = min(ahead.weights[i] * fading, _MOST_STEPS**2) + stride
        for k in range(len(drivers)):
            ahead.summaries[k, i] += (ahead.values[k] - ahead.summaries[k, i]) * stride / ahead.weights[i]


@part
def _extend(
    watch: Watch, kind: int, level: float, effect: float, duration: float, share: float, is_path: bool, ahead: Ahead
) -> None:
    """Adds the point to the paths, and those to the outcomes. It has this share of the weight so far."""
    is_meter, is_first = watch.meter.is_meter, not ahead.path_reach
    ahead.path_effect = ahead.path_effect + duration * effect if is_meter else effect
    ahead.path_reach = ahead.path_reach + duration if is_meter else 1.0
    latest = 1.0 if kind == VALUE_THEN else share
    ahead.effect += latest * (ahead.path_effect - ahead.effect)
    ahead.reach += latest * (ahead.path_reach - ahead.reach)
    for i in range(PROFILES):
        ahead.path[i] = ahead.path[i] + duration * ahead.point[i] if is_meter else ahead.point[i] - level
        if kind == EVENT_BY_THEN and not is_first:
            ahead.changes[i] = max(ahead.changes[i], ahead.path[i])
        else:
            ahead.changes[i] += latest * (ahead.path[i] - ahead.changes[i])
    if is_path:
        ahead.average += share * (ahead.path[USUAL] - ahead.average)
