"""Takes one subject's reading, and moves its limits, its search and its profiles on."""

import math

from gvf.learners.forecast.rhythms import constants
from gvf.learners.forecast.rhythms.constants import DAY_CELLS
from gvf.learners.forecast.rhythms.cycle import follow_cycle, is_of_days, keep_time
from gvf.learners.forecast.rhythms.days import (
    CELL,
    contrast_at,
    follow_days,
    forget_days,
    has_seen,
    is_a_time,
    note_unread,
    read_days,
)
from gvf.learners.forecast.rhythms.drivers import (
    TERMS,
    Setting,
    effect_of,
    gap_and_bend,
    learn_effect,
    note_driver,
    set_terms,
)
from gvf.learners.forecast.rhythms.limits import is_provisional, note_level
from gvf.learners.forecast.rhythms.meters import note_move
from gvf.learners.forecast.rhythms.search import begin_search, search
from gvf.learners.forecast.rhythms.tables import (
    CYCLE,
    GAPS,
    NEEDS_CYCLE,
    NEEDS_DAYS,
    NEEDS_FITS,
    USUAL,
    Days,
    Limits,
    Moment,
    Present,
    Reading,
    Rhythms,
    Watch,
)
from gvf.learners.forecast.ridge import Workspace, forget_inputs
from gvf.learners.kernel import NEGLIGIBLE, flushed, part
from gvf.learners.local_time import DAY, local_time

# What single precision can hold, with room for a difference.
_LARGEST_SINGLE = 1e37
_NEW_LIMITS = Limits.new(1)
_NEW_PRESENT = Present.new(1)


@part
def follow(rhythms: Rhythms, subject: int, has: int, moment: Moment, reading: Reading, workspace: Workspace) -> None:
    """`has` is the needs for which there are arrays."""
    watch = rhythms.watches[subject]
    uses, was_meter = watch.needs & has, watch.meter.is_meter
    if reading.is_first and is_provisional(watch.limits):  # A GVF that is new or reset takes any reading for a first.
        watch.limits = _NEW_LIMITS[0]
        _begin_quantity(rhythms, subject, uses)
    _time_step(watch, moment, reading.is_start)
    quantity, weight = _quantity(watch, reading)
    if watch.meter.is_meter != was_meter:
        _begin_quantity(rhythms, subject, uses)
    is_read = math.isfinite(quantity)
    if is_read:
        _note_quantity(watch, quantity, weight)
    value = 0.0
    if watch.unit:
        value = min(max((watch.quantity - watch.origin) / watch.unit, -_LARGEST_SINGLE), _LARGEST_SINGLE)
        search(watch, rhythms.echoes[subject], value)

    if uses & NEEDS_FITS:
        present = rhythms.presents[subject]
        if uses & NEEDS_CYCLE:
            keep_time(watch, rhythms.cycles[subject], rhythms.rings[subject], local_time(moment.offsets, watch.time))
            follow_cycle(
                watch, present, rhythms.cycles[subject], rhythms.rings[subject], value if is_read else math.nan
            )
        if is_read:
            _compare(rhythms, subject, uses, moment, reading, weight, workspace)
        elif math.isnan(reading.level) and uses & NEEDS_DAYS and is_a_time(rhythms.days[subject], watch.time):
            note_unread(watch, rhythms.days[subject], moment)


@part
def needs_of(watch: Watch, horizon_seconds: float, drivers: int) -> int:
    """Those of a GVF with this horizon, which is 0 with no clock."""
    needs = NEEDS_FITS if drivers else 0
    if horizon_seconds >= constants.SHORTEST_HORIZON:
        needs |= NEEDS_FITS | NEEDS_DAYS
    if watch.period:
        is_served = (
            needs & NEEDS_DAYS
            and is_of_days(watch)
            and watch.step_seconds > 0.9 * CELL
            and watch.untimed <= constants.RECKONED_STEPS
        )
        if watch.needs & NEEDS_CYCLE or not is_served:  # One that it had before it had a clock is kept.
            needs |= NEEDS_FITS | NEEDS_CYCLE
    return needs


@part
def setting_at(watch: Watch, days: Days, cell: int, usual: float) -> Setting:
    deviation = watch.deviation + NEGLIGIBLE
    most = constants.MOST_DEVIATIONS
    shape, contrast = (usual - watch.mean) / deviation, contrast_at(days, cell) / deviation
    return Setting(min(max(shape, -most), most), min(max(contrast, -most), most))


@part
def steps_in_a_day(watch: Watch) -> float:
    return DAY / watch.step_seconds if watch.step_seconds > 0.0 else 0.0


@part
def floor_of(watch: Watch) -> float:
    """That of the quantity."""
    return 0.0 if watch.meter.is_meter else watch.limits.floor.value


@part
def has_clock_stopped(watch: Watch) -> bool:
    most = constants.CLOCK_REPEATS + constants.LONGER_REPEATS * watch.most_repeats
    return bool(watch.repeats > most and watch.step_seconds > 0.0)


@part
def _note_repeat(watch: Watch, time: float, is_start: bool) -> None:
    """A clock that goes on by about one step was only coarse. One that leaps had stopped."""
    if time == watch.stamp:
        watch.repeats += not is_start
        return
    if not watch.step_seconds or 0.0 < time - watch.stamp <= constants.NEW_RATE * watch.step_seconds:
        watch.most_repeats = max(watch.most_repeats, watch.repeats)
    watch.stamp, watch.repeats = time, 0


@part
def _time_step(watch: Watch, moment: Moment, is_start: bool) -> None:
    """A clock that has stopped counts as none, or every reading would be taken for one of the same time of day."""
    _note_repeat(watch, moment.time, is_start)
    time = math.nan if has_clock_stopped(watch) else moment.time
    steps = watch.repeats if has_clock_stopped(watch) and not watch.untimed else 1
    seconds, watch.time = time - watch.time, watch.time + steps * watch.step_seconds
    watch.untimed = 0 if math.isfinite(time) else watch.untimed + 1
    if is_start or not 0 < watch.untimed <= constants.RECKONED_STEPS:
        watch.time = time
    if is_start:
        watch.has_level = False
    elif math.isnan(seconds):
        watch.elapsed += 1.0
    elif watch.has_level and seconds > 0.0:
        if not seconds > constants.LONGEST_COUNTED_STEP * moment.usual_step > 0.0:
            if not 1.0 / constants.NEW_RATE <= watch.mean_step / moment.usual_step <= constants.NEW_RATE:
                watch.step_count = 0
            watch.step_count += 1
            watch.mean_step += (seconds - watch.mean_step) / min(watch.step_count, constants.MEAN_STEPS)
            watch.step_seconds = seconds if seconds == watch.last_step else watch.mean_step
        watch.last_step, watch.unit_seconds = seconds, watch.unit_seconds or watch.step_seconds
        watch.elapsed += seconds / watch.unit_seconds if watch.unit_seconds else 1.0


@part
def _quantity(watch: Watch, reading: Reading) -> tuple[float, float]:
    """NaN where there is none. It comes with its weight in means, which for a rate is the time that it held."""
    level, elapsed = reading.level, watch.elapsed
    if math.isnan(level):
        return math.nan, 0.0
    note_level(watch.limits, level)
    if watch.has_level and not elapsed:  # A second reading at one time has no rate, and its move waits for the next.
        return (math.nan if watch.meter.is_meter else level), 1.0
    last, move = watch.level, level - watch.level
    follows = watch.has_level and not (
        reading.is_shift and not (watch.meter.is_drifting and move * watch.meter.drift < 0.0)
    )  # Such a leap is a new meter, and no use.
    watch.level, watch.elapsed, watch.has_level = level, 0.0, True
    span = constants.RESET_DAYS * DAY / watch.unit_seconds if watch.unit_seconds else float(constants.CYCLE_STEPS)
    is_reset = follows and note_move(watch.meter, last, move, elapsed, span)
    if not watch.meter.is_meter:
        return level, 1.0
    return (move / elapsed if follows and not is_reset else math.nan), elapsed


@part
def _begin_quantity(rhythms: Rhythms, subject: int, uses: int) -> None:
    """As when the subject has turned out to be a meter, or not to be one."""
    watch = rhythms.watches[subject]
    watch.count = 0
    watch.unit = watch.quantity = watch.mean = 0.0
    begin_search(watch, rhythms.echoes[subject])
    if uses & NEEDS_FITS:
        rhythms.presents[subject] = _NEW_PRESENT[0]
        size = TERMS * rhythms.drivers.shape[1]
        if size:
            forget_inputs(rhythms.effects[subject, 0].ridge, rhythms.effect_moments[subject], 0, size, size)
    if uses & NEEDS_DAYS:
        forget_days(rhythms.days[subject])
    if uses & NEEDS_CYCLE:
        rhythms.cycles[subject].count = 0


@part
def _note_quantity(watch: Watch, quantity: float, weight: float) -> None:
    if not watch.count:
        watch.origin = watch.mean = quantity
        watch.deviation = watch.mean_weight = 0.0
    if not watch.unit:
        watch.unit = abs(quantity - watch.origin)
    watch.count += 1
    watch.quantity = quantity
    window = min(watch.count, constants.MEAN_STEPS)
    watch.mean_weight += (weight - watch.mean_weight) / window
    share = min(weight / (watch.mean_weight * window), 1.0)
    watch.mean = flushed(watch.mean + share * (quantity - watch.mean))
    watch.deviation = flushed(watch.deviation + share * (abs(quantity - watch.mean) - watch.deviation))


@part
def _compare(
    rhythms: Rhythms, subject: int, uses: int, moment: Moment, reading: Reading, weight: float, workspace: Workspace
) -> None:
    """Sets the new quantity beside its profiles, and then adds it to them."""
    watch, present, drivers = rhythms.watches[subject], rhythms.presents[subject], rhythms.drivers[subject]
    cell, usual, setting, day_steps = 0, watch.mean, Setting(0.0, 0.0), 0.0
    present.has_days = False
    if uses & NEEDS_DAYS and is_a_time(rhythms.days[subject], watch.time):
        days = rhythms.days[subject]
        follow_days(watch, days, drivers, moment, reading, weight)
        cell, day_steps = days.cell, steps_in_a_day(watch)
        present.has_days = has_seen(days, cell)
        if present.has_days:
            read_days(days, cell, present.profiles)
            is_resting = days.activity[cell % DAY_CELLS] < constants.ACTIVE_SHARE
            present.is_astir = is_resting and watch.quantity > floor_of(watch)
            usual = present.profiles[USUAL]
            setting = setting_at(watch, days, cell, usual)

    if len(drivers):
        effect, terms = rhythms.effects[subject, 0], workspace.ridges
        for k in range(len(drivers)):
            note_driver(drivers[k], moment.drivers[k], cell, present.has_days)
            gap, bend = gap_and_bend(drivers[k], moment.drivers[k], cell, present.has_days)
            set_terms(terms, k, gap, bend, setting)
        present.effect = effect_of(effect, terms, len(drivers))
        steps = day_steps if present.has_days else 0.0
        learn_effect(effect, rhythms.effect_moments[subject], len(drivers), watch.quantity - usual, steps, workspace)
    if present.has_days:
        _average_gap(watch, present, rhythms.days[subject].spread[cell % DAY_CELLS], day_steps)
    if present.has_cycle:
        gap = watch.quantity - present.profiles[CYCLE]
        present.cycle_gap = flushed(
            present.cycle_gap + (gap - present.cycle_gap) / (constants.CYCLE_GAP_SHARE * watch.period)
        )


@part
def _average_gap(watch: Watch, present: Present, spread: float, day_steps: float) -> None:
    usual, floor = present.profiles[USUAL], floor_of(watch)
    gap = watch.quantity - usual - present.effect
    height = abs(usual - floor) + constants.GAP_IN_HEIGHT * abs(gap) + constants.LEAST_HEIGHT * abs(watch.mean - floor)
    for k in range(GAPS):
        rate = 1.0 / (constants.GAP_STEPS + constants.GAP_DAYS[k] * day_steps)
        present.gaps[k] = flushed(present.gaps[k] + rate * (gap - present.gaps[k]))
        present.heights[k] = flushed(present.heights[k] + rate * (height - present.heights[k]))
        present.spreads[k] = flushed(
            present.spreads[k] + rate * (spread + constants.GAP_IN_HEIGHT * abs(gap) - present.spreads[k])
        )
