"""The profiles of the day and the week, in cells of a quarter of an hour on the wall's clock.

A cell's value is the mean of the readings in it, so memory does not grow with the rate of steps. It joins the profiles
when the stream has left the cell. A cell with no reading lies on the line between its neighbours, if those are near.
"""

import math

import numpy as np

from gvf.learners.forecast.rhythms import constants
from gvf.learners.forecast.rhythms.constants import DAY_CELLS, WEEK_CELLS
from gvf.learners.forecast.rhythms.tables import (
    DAY_AGO,
    FAST_DAY,
    KIND,
    USUAL,
    WEEK,
    WEEK_AGO,
    Days,
    Moment,
    OpenCell,
    Reading,
    Usual,
    Watch,
)
from gvf.learners.kernel import Floats, flushed, part
from gvf.learners.local_time import DAY, WORKING_DAYS, local_time
from gvf.learners.records import Records

CELL = DAY / DAY_CELLS
# A clock beyond this is no time, and its cell would overflow.
_LATEST = 1e15
# One beyond this was itself wrong, so the way back from it is no loss.
_LATEST_UNIX_TIME = 5e9


@part
def cell_at(moment: Moment, watch: Watch, time: float) -> int:
    """Cells begin a little early, so that readings which are sent on the hour fall in one cell despite jitter."""
    early = 0.5 * min(watch.step_seconds, CELL)
    wall = local_time(moment.offsets, time) + early
    return math.floor(wall / CELL) if abs(wall) < _LATEST else 0


@part
def follow_days(watch: Watch, days: Days, drivers: Records, moment: Moment, reading: Reading, weight: float) -> None:
    """Takes the watch's new quantity, and the drivers' readings."""
    cell, floor = cell_at(moment, watch, watch.time), watch.limits.floor.value
    if cell != days.cell and days.open.weight:
        _remember(days, days.cell, _close(days.open), floor)
        for k in range(len(drivers)):
            if drivers[k].open.weight:
                _remember_usual(drivers[k].usual, days.cell, _close(drivers[k].open))
        is_near = watch.time - days.time <= constants.FILLED_STEPS * watch.step_seconds + CELL
        if (is_near or reading.is_after_silence) and cell - WEEK_CELLS <= days.cell:
            _fill_up_to(cell, watch, days, drivers, moment, reading)
    days.cell, days.time = cell, watch.time
    days.unread_cell = cell
    _add(days.open, watch.quantity, weight)
    for k in range(len(drivers)):
        _add(drivers[k].open, moment.drivers[k], weight)


@part
def note_unread(watch: Watch, days: Days, moment: Moment) -> None:
    """Takes a state with no reading. Only an outage's first day counts, or all hours would be in doubt after it."""
    cell = cell_at(moment, watch, watch.time)
    if days.cell < cell < days.cell + DAY_CELLS and cell > days.unread_cell:
        for passed in range(max(days.cell, days.unread_cell) + 1, cell + 1):
            days.unread[passed % DAY_CELLS] += 1.0
        days.unread_cell = cell


@part
def goes_unread(days: Days, cell: int) -> bool:
    return bool(days.unread[cell % DAY_CELLS] >= constants.UNREAD_DAYS)


@part
def forget_days(days: Days) -> None:
    """A cell's first visit overwrites the rest. To assign a new record would take the compiler minutes."""
    days.open.total = days.open.weight = 0.0
    for cell in range(DAY_CELLS):
        days.usual.visits[cell] = days.kind_visits[0, cell] = days.kind_visits[1, cell] = days.spread[cell] = 0.0
    for cell in range(WEEK_CELLS):
        days.usual.departures[cell], days.week_ago[cell] = 0.0, math.nan


@part
def is_a_time(days: Days, time: float) -> bool:
    is_lost = days.time > constants.EARLIEST_UNIX_TIME and time < constants.LOST_CLOCK * days.time
    return math.isfinite(time) and not (is_lost and days.time < _LATEST_UNIX_TIME)


@part
def kind_of_cell(cell: int) -> int:
    """Its place among the cells of a working day and then of a weekend's."""
    return _kind(cell) * DAY_CELLS + cell % DAY_CELLS


@part
def has_seen(days: Days, cell: int) -> bool:
    return bool(days.usual.visits[cell % DAY_CELLS] > 0.0)


@part
def has_seen_weekday(days: Days, cell: int) -> bool:
    return not math.isnan(days.week_ago[cell % WEEK_CELLS])


@part
def usual_at(usual: Usual, cell: int) -> float:
    found: float = usual.day[cell % DAY_CELLS] + usual.departures[cell % WEEK_CELLS]
    return found


@part
def read_days(days: Days, cell: int, profiles: Floats) -> None:
    """Of a cell that it `has_seen`. Where a profile lacks it, one that knows less stands in."""
    of_day, of_week, kind = cell % DAY_CELLS, cell % WEEK_CELLS, _kind(cell)
    profiles[FAST_DAY] = days.fast[of_day]
    profiles[USUAL] = usual_at(days.usual, cell)
    profiles[KIND] = days.kinds[kind, of_day] if days.kind_visits[kind, of_day] else days.usual.day[of_day]
    profiles[WEEK] = profiles[KIND] if math.isnan(days.week_ago[of_week]) else days.week[of_week]
    is_open = cell > days.cell and (cell - days.cell) % DAY_CELLS == 0 and days.open.weight > 0.0
    profiles[DAY_AGO] = days.open.total / days.open.weight if is_open else days.day_ago[of_day]
    week_ago = days.week_ago[of_week]
    is_stale = math.isnan(week_ago) or (is_open and (cell - days.cell) % WEEK_CELLS == 0)
    profiles[WEEK_AGO] = profiles[DAY_AGO] if is_stale else week_ago


@part
def contrast_at(days: Days, cell: int) -> float:
    """A working day's profile less a weekend's. A holiday moves the subject by about that."""
    of_day = cell % DAY_CELLS
    is_known = days.kind_visits[0, of_day] and days.kind_visits[1, of_day]
    return days.kinds[0, of_day] - days.kinds[1, of_day] if is_known else 0.0


def move_clock(days: Records, drivers: Records, seconds: float) -> None:
    """For one stream whose wall clock is now so much later, under another time zone. Both have its subjects' rows."""
    cells = round(seconds / CELL)
    days["cell"] += cells
    days["unread_cell"] += cells
    of_days = [days[name] for name in ("fast", "day_ago", "spread", "activity", "kinds", "kind_visits", "unread")]
    usuals = [usual[name] for usual in (days["usual"], drivers["usual"]) for name in Usual.DTYPE.names or ()]
    for table in (*of_days, days["week"], days["week_ago"], *usuals):
        table[...] = np.roll(table, cells, axis=-1)


@part
def _kind(cell: int) -> int:
    return 1 if cell % WEEK_CELLS >= WORKING_DAYS * DAY_CELLS else 0


@part
def _add(cell: OpenCell, value: float, weight: float) -> None:
    cell.last = value
    if math.isfinite(value):
        cell.total += weight * value
        cell.weight += weight


@part
def _close(cell: OpenCell) -> float:
    mean = cell.total / cell.weight
    cell.total = cell.weight = 0.0
    return mean


@part
def _fill_up_to(cell: int, watch: Watch, days: Days, drivers: Records, moment: Moment, reading: Reading) -> None:
    """A meter's rate is that of the whole step."""
    for between in range(days.cell + 1, cell):
        share = (between - days.cell) / (cell - days.cell)
        own = 1.0 if watch.meter.is_meter else 0.0 if reading.is_after_silence else share
        _remember(days, between, days.open.last + own * (watch.quantity - days.open.last), watch.limits.floor.value)
        for k in range(len(drivers)):
            last = drivers[k].open.last
            if drivers[k].count and math.isfinite(last + moment.drivers[k]):
                _remember_usual(drivers[k].usual, between, last + share * (moment.drivers[k] - last))


@part
def _remember(days: Days, cell: int, value: float, floor: float) -> None:
    of_day, of_week, kind = cell % DAY_CELLS, cell % WEEK_CELLS, _kind(cell)
    visits = days.usual.visits[of_day]
    clipped = value
    if visits:
        usual = usual_at(days.usual, cell)
        distance, most = abs(value - usual), constants.MOST_SPREADS * days.spread[of_day]
        if visits >= constants.VISITS_FOR_SPREAD and most:
            clipped = min(max(value, usual - most), usual + most)
        days.spread[of_day] = _moved(days.spread[of_day], distance, constants.SLOW_RATE, visits - 1.0)
    _remember_usual(days.usual, cell, clipped)
    days.fast[of_day] = _moved(days.fast[of_day], value, constants.FAST_RATE, visits)
    days.activity[of_day] = _moved(days.activity[of_day], 1.0 if value > floor else 0.0, constants.SLOW_RATE, visits)
    days.kinds[kind, of_day] = _moved(
        days.kinds[kind, of_day], value, constants.SLOW_RATE, days.kind_visits[kind, of_day]
    )
    days.mean_activity = flushed(
        days.mean_activity + (days.activity[of_day] - days.mean_activity) / constants.ACTIVITY_CELLS
    )
    days.kind_visits[kind, of_day] += 1.0
    is_new = math.isnan(days.week_ago[of_week])
    days.week[of_week] = value if is_new else _moved(days.week[of_week], value, constants.WEEK_RATE, visits // 7)
    days.day_ago[of_day] = days.week_ago[of_week] = value
    days.unread[of_day] = 0.0


@part
def _remember_usual(usual: Usual, cell: int, value: float) -> None:
    of_day, of_week = cell % DAY_CELLS, cell % WEEK_CELLS
    visits = usual.visits[of_day]
    if visits:  # A departure starts from 0, as if that had been seen once.
        departure = value - usual.day[of_day]
        usual.departures[of_week] = _moved(usual.departures[of_week], departure, constants.SLOW_RATE, visits // 7 + 1.0)
    usual.day[of_day] = _moved(usual.day[of_day], value, constants.SLOW_RATE, visits)
    usual.visits[of_day] += 1.0


@part
def _moved(mean: float, value: float, rate: float, visits: float) -> float:
    """It is a plain mean until there have been enough visits for that rate."""
    return flushed(mean + (value - mean) * max(rate, 1.0 / (visits + 1.0))) if visits else value
