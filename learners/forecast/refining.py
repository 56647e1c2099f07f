"""From the plain forecast to the one that is given: with its rhythms, within its limits, and with an interval."""

import math

from gvf.learners.forecast import constants, naive, seasonal, spread, vectors
from gvf.learners.forecast import seasonal_vectors as places
from gvf.learners.forecast.answering import possible_changes
from gvf.learners.forecast.fallback import withdraw
from gvf.learners.forecast.queues import Outcome
from gvf.learners.forecast.rhythms import tables as rhythm
from gvf.learners.forecast.rhythms.ahead import look_ahead
from gvf.learners.forecast.rhythms.constants import DAY_CELLS
from gvf.learners.forecast.rhythms.limits import possible_levels
from gvf.learners.forecast.rhythms.tables import NEEDS_FITS, Moment, Watch
from gvf.learners.forecast.subjects import Seasons, horizon_of
from gvf.learners.forecast.tables import Forecast, Gvf, History, Rivals, UsualError
from gvf.learners.forecast.updates import overlap_of, window_of
from gvf.learners.kernel import NEGLIGIBLE, part
from gvf.learners.local_time import DAY
from gvf.learners.outcomes import EVENT_BY_THEN, SUM
from gvf.learners.tuning import T

_NEW_ERRORS = UsualError.new(1)
_NEW_RIVALS = Rivals.new(1)


@part
def refine(gvf: Gvf, seasons: Seasons, g: int, moment: Moment, is_learning: bool) -> None:
    """Changes the history's `latest`."""
    subject, uses = seasons.layout.subjects[g], gvf.history.needs & seasons.has
    forecast, watch = gvf.history.latest, seasons.rhythms.watches[subject]
    plain, level = forecast.change, gvf.step.level
    forecast.has_seasons = uses & NEEDS_FITS != 0 and watch.count > 0 and not gvf.step.is_stuck
    forecast.has_days = forecast.lacks_future = False
    forecast.activity = forecast.widening = 1.0
    if forecast.has_seasons:
        _add_seasons(gvf, seasons, g, subject, uses, moment, is_learning)
    forecast.scale = 0.0
    if gvf.kind != EVENT_BY_THEN and not gvf.profile.has_lacked_level:
        least, most = _limits(gvf, watch)
        if forecast.activity < 1.0 and math.isfinite(least):
            forecast.change = least + forecast.activity * (forecast.change - least)
        forecast.change = min(max(forecast.change, least), most)
        _set_interval(gvf, watch, seasons, g)
        forecast.is_cut[0] = forecast.below >= forecast.change - least
        forecast.is_cut[1] = forecast.above >= most - forecast.change
        forecast.least, forecast.most = level + least, level + most
    forecast.refinement = forecast.change - plain


@part
def enter_seasons(seasons: Seasons, g: int, slot: int, forecast: Forecast) -> None:
    """Keeps the second stage's part of a forecast that has entered its queue."""
    if forecast.has_seasons and seasons.has and len(seasons.arrays.queued):
        kept, latest = seasons.arrays.queued[g, slot], seasons.arrays.latest[g]
        for i in range(len(kept)):
            kept[i] = latest[i]


@part
def forget_errors(history: History) -> None:
    withdraw(history.seasonal_fallback)
    history.errors = _NEW_ERRORS[0]
    history.rivals = _NEW_RIVALS[0]


@part
def learn_refinement(gvf: Gvf, seasons: Seasons, g: int, slot: int, forecast: Forecast, outcome: Outcome) -> None:
    """From the outcome of the state that waited in this slot."""
    change, arrays = outcome.change, seasons.arrays
    window = window_of(gvf, outcome, gvf.fits.samples, constants.MIXTURE_STEPS, constants.MIXTURE_HORIZONS)
    day_ago = week_ago = forecast.change
    if forecast.has_seasons and seasons.has and len(arrays.queued):
        vector = arrays.queued[g, slot]
        day_ago, week_ago = vector[places.DAY_AGO], vector[places.WEEK_AGO]
        seasonal.learn_seasons(gvf, arrays.fits[g], arrays.moments[g], forecast, outcome, vector, seasons.workspace)
    if gvf.profile.has_lacked_level or outcome.seen < 1.0 and gvf.kind != SUM:
        return
    watch = seasons.rhythms.watches[seasons.layout.subjects[g]]
    day_steps = DAY / watch.step_seconds if forecast.has_days and watch.step_seconds > 0.0 else 0.0
    # So many samples span the calm and the busy times alike.
    stretch = max(T(64, 100.0), max(T(65, 2.0) * gvf.profile.horizon_steps, T(66, 1.5) * day_steps) / outcome.stride)
    spread.note_error(gvf, forecast, outcome, window, stretch)
    keep = 1.0 - 1.0 / min(window, T(67, 2.0) * stretch)
    if gvf.kind == EVENT_BY_THEN:
        error, level = outcome.happened - forecast.answer, forecast.level
        errors = error, _miss(outcome, level), _miss(outcome, level + day_ago), _miss(outcome, level + week_ago)
        naive.compare(gvf.history.rivals, errors, 1.0, keep, constants.NEGLIGIBLE_BRIER)
        return
    errors = change - forecast.change, change, change - day_ago, change - week_ago
    negligible = constants.NEGLIGIBLE_SHARE * gvf.fits.change_square + NEGLIGIBLE
    weight = 1.0 / (gvf.history.errors.recent**2 + negligible)
    naive.compare(gvf.history.rivals, errors, weight, keep, negligible)
    spread.learn_spread(gvf, forecast, outcome, window, overlap_of(gvf, outcome))


@part
def _miss(outcome: Outcome, margin: float) -> float:
    return outcome.happened - (1.0 if margin > 0.0 else 0.0)


@part
def _add_seasons(
    gvf: Gvf, seasons: Seasons, g: int, subject: int, uses: int, moment: Moment, is_learning: bool
) -> None:
    forecast, rhythms, ahead = gvf.history.latest, seasons.rhythms, seasons.ahead
    watch, present, drivers = rhythms.watches[subject], rhythms.presents[subject], rhythms.drivers[subject]
    fits, vector = seasons.arrays.fits[g], seasons.arrays.latest[g]
    horizon = horizon_of(gvf, watch, moment)
    look_ahead(rhythms, subject, uses, moment, horizon, gvf.step.level, ahead, seasons.workspace.ridges)
    forecast.has_days = ahead.has_days
    forecast.has_seasons = ahead.has_days or ahead.has_cycle or watch.meter.is_meter or len(drivers) > 0
    if not forecast.has_seasons:
        return
    seasonal.describe_seasons(gvf, watch, present, drivers, ahead, vector)
    change = seasonal.seasonal_change(gvf, fits, present, ahead, vector, len(drivers))
    least, most = possible_changes(gvf.fits.range, forecast)
    if math.isfinite(change):
        forecast.change = change if watch.meter.is_meter else min(max(change, least), most)
    forecast.activity = ahead.activity
    forecast.part_of_day = ahead.cell * constants.PARTS_OF_DAY // DAY_CELLS
    if is_learning:
        seasonal.note_told(fits, ahead, len(drivers), gvf.profile.horizon_steps)


@part
def _limits(gvf: Gvf, watch: Watch) -> tuple[float, float]:
    """As changes."""
    level = gvf.step.level
    if gvf.history.subject.period:
        return -math.inf, math.inf
    least, most = possible_levels(watch, level, level + gvf.history.latest.change, gvf.profile.horizon_steps)
    if gvf.kind == SUM and gvf.profile.has_ended:  # The end of an episode may cut it short.
        least, most = min(least, 0.0), max(most, 0.0)
    return least - level, most - level


@part
def _set_interval(gvf: Gvf, watch: Watch, seasons: Seasons, g: int) -> None:
    forecast, ahead, clues = gvf.history.latest, seasons.ahead, gvf.history.latest.clues
    if forecast.has_seasons and watch.meter.is_meter:
        height = forecast.change / (abs(ahead.use) + NEGLIGIBLE)
    else:
        height = (forecast.level + forecast.change - forecast.low) / (abs(gvf.step.mean - forecast.low) + NEGLIGIBLE)
    unit = spread.describe_doubt(gvf, height)
    for i in range(vectors.DISCORD, vectors.CLUES):
        clues[i] = gvf.fits.spread.means[i]
    if forecast.has_seasons and (ahead.has_days or ahead.has_cycle):
        first, second, usual = (rhythm.FAST_DAY, rhythm.WEEK, rhythm.USUAL)
        if not ahead.has_days:
            first, second, usual = rhythm.CYCLE_AGO, rhythm.CYCLE, rhythm.CYCLE
        changes, change = ahead.changes, forecast.change
        discord = abs(changes[first] - change) + abs(changes[second] - change) + abs(changes[usual] - change)
        clues[vectors.DISCORD] = spread.clue(discord / (3.0 * unit), 0.5)
        clues[vectors.DEPARTURE] = min(max(0.5 * (change - changes[usual]) / unit, -2.0), 2.0)
        if ahead.has_days:
            clues[vectors.USUAL_SPREAD] = spread.clue(ahead.spread / unit, T(33, 0.1)) * (T(34, 1.0) > 0.5)
    spread.set_reaches(gvf, unit)
    wider = forecast.activity * forecast.widening
    forecast.below *= wider
    forecast.above *= wider
