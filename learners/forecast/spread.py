"""An answer's interval, which follows the state, and reaches as far on each side as outcomes have.

The *clues* c are logarithms of what may foretell a large error, such as the latest errors or the forecast's height,
each less its mean. With u the stream's usual |error|:

    scale = u·exp(aᵀc)                       the |error| that is expected, by gradient steps on a gamma deviance
    reach = scale·exp(bᵀc + offset)          for each tail, by steps that settle where one outcome in twenty is beyond it

All streams share a and b. Each has its own offsets: one for all times, and one for each two hours of the day.
"""

import math

from gvf.learners.forecast import constants, vectors
from gvf.learners.forecast.queues import Outcome
from gvf.learners.forecast.tables import Forecast, Gvf, UsualError
from gvf.learners.forecast.vectors import CLUES
from gvf.learners.kernel import NEGLIGIBLE, flushed, part
from gvf.learners.scoring.intervals import MISS_RATE, OUTCOMES_FOR_INTERVAL
from gvf.learners.tuning import T


@part
def describe_doubt(gvf: Gvf, height: float) -> float:
    """Sets the clues that every forecast has, and gives u. `height` is the answer's above the lowest, over the mean's."""
    history, forecast, clues = gvf.history, gvf.history.latest, gvf.history.latest.clues
    errors = history.errors if history.errors.count >= OUTCOMES_FOR_INTERVAL else gvf.fits.spread.errors
    unit = (1.0 - T(20, 0.5)) * errors.usual + T(20, 0.5) * errors.recent + NEGLIGIBLE
    swing = history.amplitudes[-1] + NEGLIGIBLE
    clues[vectors.LATEST_ERROR] = clue(errors.latest / unit, T(21, 0.1))
    clues[vectors.RECENT_ERROR] = clue(errors.recent / unit, 0.1)
    clues[vectors.LAST_MOVE] = clue(
        (abs(history.inputs[vectors.FIRST_LAG]) + T(22, 0.5) * history.amplitudes[0]) / swing, 0.1
    )
    clues[vectors.SIZE_OF_CHANGE] = clue(abs(forecast.change) / unit, 0.5)
    clues[vectors.HEIGHT] = clue(abs(height), T(23, 0.05))
    return unit


@part
def clue(ratio: float, least: float) -> float:
    """`least` keeps a ratio of 0 from being an infinite clue."""
    return math.log(least + ratio) if ratio < constants.LARGEST_CLUE_RATIO else math.log(constants.LARGEST_CLUE_RATIO)


@part
def set_reaches(gvf: Gvf, unit: float) -> None:
    """From the clues, which it centres."""
    spread, offsets, forecast = gvf.fits.spread, gvf.history.offsets, gvf.history.latest
    clues, slopes, part_of_day = forecast.clues, spread.slopes, _part_of_day(forecast)
    clues[vectors.CONSTANT] = 1.0
    size = below = above = 0.0
    for i in range(CLUES):
        clues[i] -= spread.means[i]
        size += slopes[0, i] * clues[i]
        below += slopes[1, i] * clues[i]
        above += slopes[2, i] * clues[i]
    forecast.scale = unit * _multiple(size)
    first = constants.FIRST_REACH * forecast.scale
    forecast.below = first * _multiple(below + offsets[0, -1] + offsets[0, part_of_day])
    forecast.above = first * _multiple(above + offsets[1, -1] + offsets[1, part_of_day])


@part
def has_interval(gvf: Gvf) -> bool:
    """Until then, scoring gives one."""
    return bool(gvf.history.latest.scale > 0.0 and gvf.fits.spread.judged >= constants.OUTCOMES_FOR_SPREAD)


@part
def note_error(gvf: Gvf, forecast: Forecast, outcome: Outcome, window: float, stretch: float) -> None:
    size = abs(_error_of(forecast, outcome)) / forecast.widening
    _add_error(gvf.fits.spread.errors, size, window, stretch)
    _add_error(gvf.history.errors, size, window, stretch)


@part
def _error_of(forecast: Forecast, outcome: Outcome) -> float:
    """The part of a sum that was not waited for would have added to it."""
    return (outcome.change - forecast.change) / math.sqrt(max(1.0 - outcome.rest**2, constants.LEAST_KNOWN))


@part
def learn_spread(gvf: Gvf, forecast: Forecast, outcome: Outcome, window: float, overlap: float) -> None:
    """`window` is the memory of the usual error, and `overlap` samples in a row have much the same outcome."""
    spread, offsets = gvf.fits.spread, gvf.history.offsets
    error, usual = _error_of(forecast, outcome), spread.errors.usual
    if not (forecast.scale > 0.0 and usual > 0.0):
        return

    spread.judged += 1
    clues, slopes, part_of_day = forecast.clues, spread.slopes, _part_of_day(forecast)
    norm, centring = 0.0, 1.0 / min(spread.judged, window)
    for i in range(CLUES):
        norm += clues[i] * clues[i]
    youth = max(1.0, math.sqrt(T(24, constants.YOUNG_SPREAD) / spread.judged))
    rate = forecast.activity / (
        overlap ** T(37, 0.75) / (T(25, constants.SLOPE_RATE) * youth) + constants.MOST_SURPRISE * T(39, 1.0) * norm
    )
    surprise = (
        min((abs(error) / forecast.widening + T(26, constants.LEAST_ERROR) * usual) / forecast.scale, T(27, constants.MOST_SURPRISE)) - 1.0
    )
    for i in range(CLUES):
        slopes[0, i] += rate * surprise * clues[i]
        spread.means[i] += centring * clues[i] if i != vectors.CONSTANT else 0.0

    pace = forecast.activity / overlap ** T(38, 0.5)
    for tail in range(2):
        reach = forecast.above if tail else forecast.below
        if forecast.is_cut[tail]:  # No outcome could have been beyond it.
            continue
        excess = ((error if tail else -error) > reach) - 0.5 * MISS_RATE
        if excess < 0.0 and reach < constants.LEAST_REACH * forecast.scale:
            continue
        for i in range(CLUES):
            slopes[1 + tail, i] += T(28, constants.TAIL_RATE) * rate * excess * clues[i]
        offsets[tail, -1] += pace * T(29, constants.OFFSET_RATE) * (excess - constants.OFFSET_PULL * offsets[tail, -1])
        if forecast.has_days:
            own = offsets[tail, part_of_day]
            offsets[tail, part_of_day] += pace * T(30, constants.HOURLY_RATE) * (excess - constants.OFFSET_PULL * own)


@part
def _part_of_day(forecast: Forecast) -> int:
    return forecast.part_of_day % constants.PARTS_OF_DAY


@part
def _multiple(logarithm: float) -> float:
    return math.exp(min(max(logarithm, -constants.MOST_LOG_MULTIPLE), constants.MOST_LOG_MULTIPLE))


@part
def _add_error(errors: UsualError, size: float, window: float, stretch: float) -> None:
    errors.count += 1
    if errors.usual:  # A glitch must not widen intervals for long. The quick averages soon forget one.
        size = min(size, constants.LARGEST_ERROR * max(errors.recent, errors.usual))
    lasting = min(size, constants.LARGEST_ERROR * errors.usual) if errors.usual else size
    longest = min(errors.count, window)
    errors.usual = flushed(errors.usual + (lasting - errors.usual) / longest)
    errors.recent = flushed(errors.recent + (size - errors.recent) / min(longest, T(31, constants.RECENT_ERRORS)))
    errors.latest = flushed(errors.latest + (size - errors.latest) / min(longest, T(32, constants.LATEST_ERRORS)))
    errors.peak = max(errors.peak, errors.recent)
    errors.age += 1.0 / min(stretch, window)
    if errors.age >= 1.0:
        # Errors from before a rhythm was learned are far larger, and would take many windows to fade.
        errors.usual = min(errors.usual, max(errors.peak, errors.last_peak))
        errors.last_peak = errors.peak
        errors.peak = errors.age = 0.0
