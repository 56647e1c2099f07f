"""What is kept for each subject and stream. A `Watch` always is, and the rest once the watch `needs` it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gvf.learners.forecast.rhythms import constants
from gvf.learners.forecast.rhythms.constants import DAY_CELLS, WEEK_CELLS
from gvf.learners.forecast.ridge import Ridge
from gvf.learners.kernel import Floats, Indices
from gvf.learners.records import Record, Records, array
from gvf.learners.told import MOST_DRIVERS, Told

Singles = NDArray[np.float32]

# The profiles. FAST_DAY is by the time of day alone, and KIND is the working day's or the weekend's. USUAL is a slow
# profile of the day, plus the weekday's departure from it.
USUAL, KIND, CYCLE, CYCLE_AGO, FAST_DAY, WEEK, DAY_AGO, WEEK_AGO, PROFILES = range(9)
MAIN_PROFILES = CYCLE_AGO
GAPS = len(constants.GAP_DAYS)
SUMMARIES = len(constants.DRIVER_SPANS)

# The bits of `Watch.needs`. Each of the last two comes with the first.
NEEDS_FITS, NEEDS_DAYS, NEEDS_CYCLE = 1, 2, 4


class Limit(Record):
    """The lowest reading. For a ceiling, that of the readings with their sign turned."""

    value: float
    age: int
    """The readings since it was first reached, or 0 before any."""
    hits: int
    visits: int
    """How many readings have been just that, and how many of those followed one that was not."""
    is_there: bool
    outlasted: int
    """The age of the last one that had been shown, when it was passed."""


class Limits(Record):
    floor: Limit
    ceiling: Limit
    readings: int
    has_been_negative: bool


class Meter(Record):
    """Times are in the unit of its rate."""

    is_meter: bool
    age: float
    span: float
    """How long it has been one, and how long it has been watched."""
    is_drifting: bool
    moves: int
    drift: float
    travel: float
    largest: float
    """The sums of the moves and of their sizes, and the largest, without the resets."""
    falls: int
    rises_since_fall: int

    resets: int
    are_resets_rare: bool
    since_reset: float
    cycle: float
    cycle_travel: float
    """The time and the way from one reset to the next."""
    regularity: int
    is_periodic: bool
    """Whether that time has lately been much the same."""
    top: float
    has_top: bool
    """The level before the last reset, and whether the one before came there too."""


class Scale(Record):
    """One scale of the search for a cycle."""

    count: int
    total: float
    parts: int
    """The sum and the number of the finer scale's values that make its next."""
    period: float
    misfit: float
    size: float
    """What it last found, in its own values or 0; the misfit there; and its values' mean distance from each other."""


class Watch(Record):
    needs: int
    has_level: bool
    """Whether the next reading follows from `level`."""
    level: float
    elapsed: float
    unit_seconds: float
    """`elapsed` is in steps, or with a clock in its first step, which lasted so long. So a rate keeps its unit."""
    time: float = math.nan
    untimed: int
    """That of the stream's last state, and how many states in a row have come without one."""
    stamp: float = math.nan
    repeats: int
    most_repeats: int
    """The time that the last state came with; how many in a row repeated it; and the most that a sound clock has."""
    last_step: float
    mean_step: float
    step_count: int
    step_seconds: float
    """How long the coming steps are expected to take."""

    count: int
    quantity: float
    mean: float
    deviation: float
    mean_weight: float
    origin: float
    unit: float
    """Rings have (quantity − origin)/unit, so that single precision is enough at any offset and scale."""

    limits: Limits
    meter: Meter
    scales: Sequence[Scale] = array(constants.SEARCH_SCALES)
    period: float
    """The rough one, in steps, or 0."""


class Present(Record):
    """How the latest reading lay among the profiles."""

    has_days: bool
    has_cycle: bool
    """Whether those profiles exist at this time."""
    is_astir: bool
    """The subject is off its floor at a time when it has lain there."""
    profiles: Floats = array(PROFILES)
    effect: float
    """What the drivers add to the usual."""
    gaps: Floats = array(GAPS)
    heights: Floats = array(GAPS)
    spreads: Floats = array(GAPS)
    """Means of the quantity's distance from the usual; of the usual's height above the floor; and of its spread."""
    cycle_gap: float
    confidence: float
    """From 1, while the subject keeps to its cycle, down to 0."""


class Usual(Record):
    """A slow profile of the day, and each weekday's departure from it."""

    day: Floats = array(DAY_CELLS)
    visits: Floats = array(DAY_CELLS)
    departures: Floats = array(WEEK_CELLS)


class OpenCell(Record):
    """The readings so far in the cell that the stream is in."""

    total: float
    weight: float
    last: float


class Days(Record):
    cell: int
    """That of the last reading, counted on the wall's clock from the start of some Monday."""
    time: float
    open: OpenCell
    usual: Usual
    fast: Floats = array(DAY_CELLS)
    day_ago: Floats = array(DAY_CELLS)
    spread: Floats = array(DAY_CELLS)
    """The mean distance from the usual."""
    activity: Floats = array(DAY_CELLS)
    """The share of days on which the subject was off its floor."""
    mean_activity: float
    kinds: Floats = array(2, DAY_CELLS)
    kind_visits: Floats = array(2, DAY_CELLS)
    week: Floats = array(WEEK_CELLS)
    week_ago: Floats = array(WEEK_CELLS, initial=math.nan)
    unread: Floats = array(DAY_CELLS)
    """On how many days running the stream went through the cell with no reading that was believed."""
    unread_cell: int
    """The last cell that was so counted."""


class Cycle(Record):
    count: int
    """The steps in the rings."""
    wall: float = math.nan
    """The time of the last on the wall's clock."""
    first_lag: int
    lags: int
    misfits: Floats = array(constants.LOCK_LAGS)
    compared: int
    """The steps that those rest on."""
    period: float
    misfit: float
    usual_misfit: float
    """The slow profile's, just now and in the long run."""


class Driver(Record):
    count: int
    mean: float
    square: float
    """The mean square of its distance from its usual value."""
    variance: float
    low: float
    high: float
    gap: float
    product: float
    """Its last distance from its usual value, and the mean product of two such in a row."""
    latest: float
    """Its last reading, in standard deviations from its mean."""
    open: OpenCell
    usual: Usual


class Effect(Record):
    """The regression of the quantity's gap on the drivers'."""

    ridge: Ridge
    samples: int
    evidence: Floats = array(MOST_DRIVERS)


class Ahead(Record):
    """What the profiles expect of one horizon. It is not stored."""

    has_days: bool
    has_week: bool
    has_cycle: bool
    is_unread: bool
    """It asks about a time of day when the subject has never been read, or is not being read."""
    changes: Floats = array(PROFILES)
    """From the present level to the outcome."""
    effect: float
    average: float
    """The usual profile's mean change on the way."""
    use: float
    """The change, were a meter to go on at its mean rate."""
    reach: float
    """The change that one more of the quantity would make, were it to last."""
    height: float
    """That of the usual outcome above the floor, or a meter's usual use."""
    spread: float
    cell_error: float
    activity: float
    cell: int
    """At the horizon."""
    summaries: Floats = array(MOST_DRIVERS, SUMMARIES)
    """Each driver's coming values, averaged in several ways."""
    is_told: Indices = array(MOST_DRIVERS)
    is_unheard_of: Indices = array(MOST_DRIVERS)

    # To work in.
    point: Floats = array(PROFILES)
    path: Floats = array(PROFILES)
    path_effect: float
    path_reach: float
    values: Floats = array(MOST_DRIVERS)
    weights: Floats = array(SUMMARIES)


class Rhythms(NamedTuple):
    """One stream's arrays. Each has a row for each subject, or none until it is needed."""

    watches: Records
    echoes: Singles
    """[subjects, scales, 2, lags]: a ring of the latest values, and their misfit at each lag."""
    presents: Records
    drivers: Records
    """[subjects, drivers]."""
    effects: Records
    """[subjects, 1 if there are drivers]."""
    effect_moments: Floats
    days: Records
    cycles: Records
    rings: Singles
    """[subjects, 2, steps]: the quantity, and its slow profile."""


class Moment(NamedTuple):
    """A state, apart from any subject."""

    time: float
    usual_step: float
    """In seconds. Both are NaN with no clock."""
    offsets: Floats
    """Those of the time zone."""
    drivers: Floats
    """Their readings, with NaN for one that is missing or at fault."""
    told: Told
    state: int


class Reading(NamedTuple):
    level: float
    """NaN where there is none that is believed."""
    is_start: bool
    """It does not follow from the last."""
    is_first: bool
    """All before it were placeholders."""
    is_shift: bool
    """It is a leap that has been borne out."""
    is_after_silence: bool
    """The stream is known to fall silent at the last level, so that one held until now."""
