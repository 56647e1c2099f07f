"""From the plain forecast to the one that is given: with its rhythms, within its limits, and with an interval."""

import math

from gvf.learners.forecast import constants, naive, seasonal, spread, vectors
from gvf.learners.forecast.answering import possible_changes
from gvf.learners.forecast.fallback import withdraw
from gvf.learners.forecast.queues import Outcome
from gvf.learners.forecast.rhythms import tables as rhythm
from gvf.learners.forecast.rhythms.ahead import look_ahead
from gvf.learners.forecast.rhythms.days import kind_of_cell
from gvf.learners.forecast.rhythms.follow import has_clock_stopped, steps_in_a_day
from gvf.learners.forecast.rhythms.limits import possible_levels
from gvf.learners.forecast.rhythms.meters import is_reset_due
from gvf.learners.forecast.rhythms.tables import NEEDS_FITS, Ahead, Moment, Watch
from gvf.learners.forecast.subjects import Seasons, horizon_of
from gvf.learners.forecast.tables import Forecast, Gvf, History, Rivals, UsualError
from gvf.learners.forecast.updates import overlap_of, window_of
from gvf.learners.kernel import NEGLIGIBLE, flushed, part
from gvf.learners.outcomes import EVENT_BY_THEN, SUM
from gvf.learners.scoring import doubts

_NEW_ERRORS = UsualError.new(1)
_NEW_RIVALS = Rivals.new(1)


@part
def begin_refining(gvf: Gvf, watch: Watch, has: int) -> bool:
    """After the plain forecast. Says whether the second stage is to be asked."""
    forecast = gvf.history.latest
    forecast.has_seasons = forecast.has_days = False
    gvf.history.doubt = doubts.NONE
    forecast.activity = forecast.widening = forecast.excuse = 1.0
    forecast.refinement = forecast.scale = 0.0
    return bool(gvf.history.needs & has & NEEDS_FITS and watch.count and not gvf.step.is_stuck)


@part
def add_seasons(gvf: Gvf, seasons: Seasons, g: int, moment: Moment, is_learning: bool) -> None:
    """The second stage."""
    forecast, rhythms, ahead, subject = gvf.history.latest, seasons.rhythms, seasons.ahead, seasons.layout.subjects[g]
    watch, present, drivers = rhythms.watches[subject], rhythms.presents[subject], rhythms.drivers[subject]
    fits, vector, uses = seasons.arrays.fits[g], seasons.arrays.latest[g], gvf.history.needs & seasons.has
    look_ahead(rhythms, subject, uses, moment, horizon_of(gvf, watch), gvf.step.level, ahead, seasons.workspace.ridges)
    if ahead.is_unread:  # Whether the subject stays as it was then, as at night in a log of office hours, is not known.
        gvf.history.doubt = doubts.NEVER_READ_THEN
    if not (ahead.has_days or ahead.has_cycle or watch.meter.is_meter or len(drivers)):
        return
    forecast.has_seasons, forecast.has_days = True, ahead.has_days
    forecast.activity, forecast.cell = ahead.activity, kind_of_cell(ahead.cell)
    ahead.cell_error = seasons.arrays.cell_errors[g, forecast.cell] if ahead.has_days else 0.0
    seasonal.describe_seasons(gvf, watch, present, drivers, ahead, vector)
    change = seasonal.seasonal_change(gvf, fits, present, ahead, vector, len(drivers))
    least, most = possible_changes(gvf.fits.range, forecast)
    if len(drivers):
        effect, usual = rhythms.effects[subject, 0], spread.usual_error(gvf)
        judged = seasonal.judge_future(fits, effect, ahead, len(drivers), usual)
        forecast.widening, forecast.excuse, is_unheard_of = judged
        gvf.history.doubt = doubts.UNHEARD_OF_FUTURE if is_unheard_of else gvf.history.doubt
    # A meter is always at the end of its range, and a driver may take a subject further than it has lately gone.
    if watch.meter.is_meter or gvf.history.doubt == doubts.UNHEARD_OF_FUTURE:
        width = forecast.high - forecast.low
        least, most = forecast.low - width - forecast.level, forecast.high + width - forecast.level
    if math.isfinite(change):
        _set_change(forecast, min(max(change, least), most))
    if is_learning:
        seasonal.note_known(gvf, fits, ahead, len(drivers))


@part
def heed_lack(gvf: Gvf, fits: seasonal.SeasonalFits, ahead: Ahead) -> None:
    """Streams share their usual errors, but not the rhythms that those were earned with."""
    history, forecast = gvf.history, gvf.history.latest
    has_rhythm = bool(forecast.has_seasons and (ahead.has_days or ahead.has_cycle))
    wider = seasonal.judge_rhythm(fits, has_rhythm, has_rhythm and bool(ahead.has_week or not ahead.has_days))
    forecast.widening *= wider
    forecast.excuse *= wider
    history.without_rhythm = 0 if has_rhythm else history.without_rhythm
    if wider > constants.WEAK_WIDENING and history.without_rhythm < constants.OUTCOMES_WITHOUT_RHYTHM:
        history.doubt = history.doubt or doubts.LACKS_RHYTHM


@part
def heed_clock(gvf: Gvf, watch: Watch) -> None:
    """Steps that take no time bring no outcome, so nothing would show that the answers have gone wrong."""
    if has_clock_stopped(watch) and not gvf.step.pace:
        gvf.history.doubt = doubts.CLOCK_STOPPED


@part
def heed_short_past(gvf: Gvf, is_learning: bool) -> None:
    """A history begins as if the subject had stood still. The usual errors were earned with a real past."""
    history, profile, fits = gvf.history, gvf.profile, gvf.fits
    is_young = 0 < history.count <= constants.LAGS  # A damaged snapshot may have any count.
    if is_learning:
        window = min(max(profile.steps, 1), constants.YOUNG_STEPS)
        profile.young_share = flushed(profile.young_share + (is_young - profile.young_share) / window)
    needs_past = fits.memoryless_error_square > constants.WEAK_WIDENING**2 * fits.usual_error_square
    if is_young and needs_past and profile.young_share < constants.USUALLY_YOUNG:
        history.doubt = history.doubt or doubts.SHORT_PAST


@part
def confine(gvf: Gvf, watch: Watch, ahead: Ahead) -> None:
    """Keeps a value or a sum within its subject's limits, and gives it an interval."""
    forecast, level = gvf.history.latest, gvf.step.level
    if gvf.kind == EVENT_BY_THEN or gvf.profile.has_lacked_level:
        return
    least, most = -math.inf, math.inf
    if not (gvf.history.subject.period or gvf.history.doubt == doubts.UNHEARD_OF_FUTURE):
        least, most = possible_levels(watch, level, level + forecast.change, gvf.profile.horizon_steps)
    if gvf.kind == SUM and gvf.profile.has_ended:  # The end of an episode may cut it short.
        least, most = min(least, 0.0), max(most, 0.0)
    forecast.least, forecast.most, change = least, most, forecast.change
    if forecast.activity < 1.0 and math.isfinite(least):
        change = least - level + forecast.activity * (level + change - least)
    _set_change(forecast, min(max(change, least - level), most - level))
    if watch.meter.resets and is_reset_due(watch.meter, level, forecast.change, _duration(gvf, watch)):
        gvf.history.doubt, forecast.least = doubts.RESET_DUE, -math.inf

    if forecast.has_seasons and watch.meter.is_meter:
        height = forecast.change / (abs(ahead.use) + NEGLIGIBLE)
    else:
        height = (level + forecast.change - forecast.low) / (abs(gvf.step.mean - forecast.low) + NEGLIGIBLE)
    spread.set_clues(gvf, height)
    if forecast.has_seasons and (ahead.has_days or ahead.has_cycle):
        _set_clues_of_rhythm(forecast, ahead)
    spread.set_reaches(gvf)


@part
def forget_errors(history: History) -> None:
    withdraw(history.seasonal_fallback)
    history.errors = _NEW_ERRORS[0]
    history.rivals = _NEW_RIVALS[0]


@part
def judge_answer(
    gvf: Gvf, watch: Watch, forecast: Forecast, outcome: Outcome, rarer: Outcome, naive_changes: tuple[float, float]
) -> None:
    """Learns the intervals from an outcome, and sets the answer beside naive ones. `rarer` is the same, `thinned`."""
    change, (day_ago, week_ago) = outcome.change, naive_changes
    if gvf.profile.has_lacked_level or (outcome.seen < 1.0 and gvf.kind != SUM):
        return
    day_steps = steps_in_a_day(watch) if forecast.has_days else 0.0
    longest = max(constants.MIXTURE_STEPS, constants.USUAL_ERROR_DAYS * day_steps)
    window = window_of(gvf, outcome, gvf.fits.spread.errors.count, longest, constants.MIXTURE_HORIZONS)
    steps = max(constants.STRETCH_HORIZONS * gvf.profile.horizon_steps, constants.STRETCH_DAYS * day_steps)
    stretch = max(constants.STRETCH_SAMPLES, steps / outcome.stride)
    gvf.history.without_rhythm += 1
    spread.note_error(gvf, forecast, outcome, window, stretch)
    keep = 1.0 - 1.0 / min(window, 2.0 * stretch)
    if gvf.kind == EVENT_BY_THEN:
        error, level = outcome.happened - forecast.answer, forecast.level
        errors = error, _miss(outcome, level), _miss(outcome, level + day_ago), _miss(outcome, level + week_ago)
        naive.compare(gvf.history.rivals, errors, 1.0, keep, constants.NEGLIGIBLE_BRIER)
        return
    errors = change - forecast.change, change, change - day_ago, change - week_ago
    negligible = constants.NEGLIGIBLE_SHARE * gvf.fits.change_square + NEGLIGIBLE
    # Without this weight, the large errors of a start would keep an answer weak long after it had caught up.
    naive.compare(gvf.history.rivals, errors, 1.0 / (gvf.history.errors.recent**2 + negligible), keep, negligible)
    if forecast.scale > 0.0 and gvf.fits.spread.errors.usual > 0.0:
        spread.learn_offsets(gvf, forecast, outcome, overlap_of(gvf, outcome))
        if rarer.seen and not gvf.history.seasonal_fallback.spell.since:
            spread.learn_slopes(
                gvf.fits.spread, forecast, rarer, window * outcome.stride / rarer.stride, overlap_of(gvf, rarer)
            )


@part
def _duration(gvf: Gvf, watch: Watch) -> float:
    """The horizon, in the unit of a meter's rate."""
    horizon = horizon_of(gvf, watch)
    return horizon.seconds / watch.unit_seconds if watch.unit_seconds else horizon.steps


@part
def _set_change(forecast: Forecast, change: float) -> None:
    forecast.refinement += change - forecast.change
    forecast.change = change


@part
def _miss(outcome: Outcome, margin: float) -> float:
    return outcome.happened - (1.0 if margin > 0.0 else 0.0)


@part
def _set_clues_of_rhythm(forecast: Forecast, ahead: Ahead) -> None:
    changes, change, unit, clues = ahead.changes, forecast.change, forecast.unit, forecast.clues
    if ahead.has_days:
        first, second, usual = changes[rhythm.FAST_DAY], changes[rhythm.WEEK], changes[rhythm.USUAL]
        clues[vectors.USUAL_SPREAD] = spread.clue(ahead.spread, unit)
        clues[vectors.CELL_ERROR] = spread.clue(ahead.cell_error or unit, unit)
    else:
        first, second, usual = changes[rhythm.CYCLE_AGO], changes[rhythm.CYCLE], changes[rhythm.CYCLE]
    discord = abs(first - change) + abs(second - change) + abs(usual - change)
    clues[vectors.DISCORD] = spread.clue(discord + unit, 3.0 * unit)
    most = constants.MOST_DEPARTURE
    clues[vectors.DEPARTURE] = min(max(0.5 * (change - usual) / unit, -most), most)
