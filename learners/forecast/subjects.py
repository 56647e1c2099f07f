"""Between a bank's GVFs and the `rhythms` that they share: who gives each subject its readings, and what each needs."""

import math
from typing import NamedTuple

from gvf.learners.forecast import constants
from gvf.learners.forecast.rhythms.ahead import Horizon
from gvf.learners.forecast.rhythms.follow import follow, needs_of
from gvf.learners.forecast.rhythms.tables import (
    NEEDS_CYCLE,
    NEEDS_DAYS,
    NEEDS_FITS,
    Ahead,
    Moment,
    Reading,
    Rhythms,
    Watch,
)
from gvf.learners.forecast.ridge import Workspace
from gvf.learners.forecast.seasonal import SeasonalArrays
from gvf.learners.forecast.tables import Gvf
from gvf.learners.kernel import Floats, Indices, part
from gvf.learners.records import Records
from gvf.learners.scoring.trust import is_faulty
from gvf.learners.screen.jumps import HELD_OUT, SHIFTED, STARTED


class Layout(NamedTuple):
    """What is fixed about a bank."""

    subjects: Indices
    horizons: Indices
    """The number of each GVF's."""
    readers: Indices
    """For each subject, the GVF whose screened readings it takes."""
    clock: int
    usual_step: int
    drivers: Indices
    """Columns of a state, as in `Setup`."""
    offsets: Floats


class Seasons(NamedTuple):
    """All of a bank's rhythms and second stages, for one stream."""

    layout: Layout
    rhythms: Rhythms
    arrays: SeasonalArrays
    has: int
    """The needs for which there are arrays."""
    ahead: Ahead
    workspace: Workspace


@part
def needs_met(rhythms: Rhythms, arrays: SeasonalArrays) -> int:
    """A damaged snapshot may have some of a need's arrays, and lack others."""
    of_subjects = (
        len(rhythms.presents) and len(rhythms.drivers) and len(rhythms.effects) and len(rhythms.effect_moments)
    )
    if not (of_subjects and len(arrays.fits) and len(arrays.moments) and len(arrays.latest)):
        return 0
    has_cycle = len(rhythms.cycles) and len(rhythms.rings)
    return (
        NEEDS_FITS
        | (NEEDS_DAYS if len(rhythms.days) and len(arrays.cell_errors) else 0)
        | (NEEDS_CYCLE if has_cycle else 0)
    )


@part
def read_state(layout: Layout, readings: Floats, doubts: Floats, drivers: Floats) -> tuple[float, float]:
    """Fills `drivers`, and gives the time and the usual step, as a `Moment` has them."""
    for k in range(len(drivers)):
        column = layout.drivers[k]
        is_known = abs(readings[column]) < constants.LARGEST and not (len(doubts) and is_faulty(doubts[column]))
        drivers[k] = readings[column] if is_known else math.nan
    return (readings[layout.clock], readings[layout.usual_step]) if layout.clock >= 0 else (math.nan, math.nan)


@part
def follow_subjects(seasons: Seasons, histories: Records, steps: Records, moment: Moment) -> None:
    for subject, g in enumerate(seasons.layout.readers):
        step, history = steps[g], histories[g]
        level = step.level if step.has_level and step.verdict != HELD_OUT and not step.is_unread else math.nan
        # A shift that leaves the level free to move is from a log's first readings, which are often placeholders.
        is_shift, is_silent = step.verdict == SHIFTED, history.silences >= constants.SILENCES
        is_first = is_shift and not step.is_stuck
        reading = Reading(level, step.verdict == STARTED or is_first, is_first, is_shift, is_silent)
        follow(seasons.rhythms, subject, seasons.has, moment, reading, seasons.workspace)


@part
def horizon_of(gvf: Gvf, watch: Watch) -> Horizon:
    seconds, pace = gvf.history.subject.seconds, gvf.step.usual_pace
    if seconds and watch.step_seconds > 0.0:
        return Horizon(gvf.kind, seconds / watch.step_seconds, seconds)
    steps = 1.0 / pace if pace > 1.0 / constants.LARGEST else 1.0
    return Horizon(gvf.kind, steps, steps * watch.step_seconds)


@part
def note_needs(gvf: Gvf, watch: Watch, drivers: int) -> int:
    """They are met from the next step on. A sum until an event looks no fixed way ahead, so no profile speaks of it."""
    gvf.history.needs = 0 if gvf.profile.has_lacked_level else needs_of(watch, horizon_of(gvf, watch).seconds, drivers)
    watch.needs |= gvf.history.needs
    return gvf.history.needs
