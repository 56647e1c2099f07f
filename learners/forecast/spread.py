"""An answer's interval, which follows the state, and reaches as far on each side as outcomes have.

The *clues* c are logarithms of what may foretell a large error, such as the latest errors or the forecast's height,
each less its mean. With u the stream's usual |error|:

    scale = u·exp(aᵀc)                  the |error| that is expected
    reach = scale·exp(bᵀc + offset)     for each tail, so that one outcome in twenty lies beyond it

All streams share a and b, which a Kalman filter follows. Each stream has its own offsets: one for all times, and one
for each two hours of the day. A miss moves them up and a hit down, as in `scoring.intervals`.
"""

import math

from gvf.learners.forecast import constants, vectors
from gvf.learners.forecast.queues import Outcome
from gvf.learners.forecast.rhythms.constants import DAY_CELLS
from gvf.learners.forecast.tables import Forecast, Gvf, Spread, UsualError
from gvf.learners.forecast.vectors import CLUES
from gvf.learners.kernel import NEGLIGIBLE, Floats, flushed, part
from gvf.learners.outcomes import SUM
from gvf.learners.scoring.intervals import MISS_RATE, OUTCOMES_FOR_INTERVAL

_BELOW, _ABOVE, _SCALE = range(3)


@part
def set_clues(gvf: Gvf, height: float) -> None:
    """Sets u, and the clues that need no rhythm. `height` is the answer's above the lowest, over the usual one."""
    history, forecast, clues = gvf.history, gvf.history.latest, gvf.history.latest.clues
    errors = _errors_in_use(gvf)
    unit = forecast.unit = usual_error(gvf) + NEGLIGIBLE
    clues[vectors.CONSTANT] = 1.0
    clues[vectors.LATEST_ERROR] = clue(errors.latest, unit)
    clues[vectors.RECENT_ERROR] = clue(errors.recent, unit)
    clues[vectors.LAST_MOVE] = clue(abs(history.inputs[vectors.FIRST_LAG]), history.amplitudes[-1] + NEGLIGIBLE)
    clues[vectors.SIZE_OF_CHANGE] = clue(abs(forecast.change) + unit, 2.0 * unit)
    clues[vectors.HEIGHT] = clue(abs(height), 1.0)
    for i in range(vectors.DISCORD, CLUES):
        clues[i] = gvf.fits.spread.means[i]


@part
def usual_error(gvf: Gvf) -> float:
    errors = _errors_in_use(gvf)
    return errors.usual + constants.RECENT_SHARE * (errors.recent - errors.usual)


@part
def clue(size: float, usual: float) -> float:
    least, most = constants.CLUE_RATIOS
    ratio = size / usual
    return math.log(least + (ratio if ratio < most else most))


@part
def set_reaches(gvf: Gvf) -> None:
    """From the clues, which it centres."""
    spread, offsets, forecast = gvf.fits.spread, gvf.history.offsets, gvf.history.latest
    for i in range(CLUES):
        forecast.clues[i] -= spread.means[i]
    forecast.scale = _scale(spread, forecast)
    least = constants.LEAST_REACH_OF_A_SUM * math.sqrt(gvf.fits.usual_error_square) if gvf.kind == SUM else 0.0
    most = forecast.high - forecast.low + abs(forecast.change) or math.inf  # No error has been larger.
    for tail in (_BELOW, _ABOVE):
        forecast.offsets[tail] = offsets[tail, -1] + (offsets[tail, _hours(forecast)] if forecast.has_days else 0.0)
        reach = _reach(spread, forecast, forecast.scale, tail)
        forecast.reaches[tail] = min(max(reach, least) * forecast.widening, most) * forecast.activity


@part
def has_interval(gvf: Gvf) -> bool:
    """Until then, scoring gives one."""
    return bool(gvf.history.latest.scale > 0.0 and gvf.fits.spread.judged >= constants.OUTCOMES_FOR_SPREAD)


@part
def note_error(gvf: Gvf, forecast: Forecast, outcome: Outcome, window: float, stretch: float) -> None:
    """`window` is the memory of the usual error, and `stretch` samples span calm and busy times alike."""
    size = abs(_error_of(forecast, outcome)) / forecast.excuse
    _add_error(gvf.fits.spread.errors, size, window, stretch)
    _add_error(gvf.history.errors, size, window, stretch)


@part
def note_cell_error(errors: Floats, forecast: Forecast, outcome: Outcome, cell_samples: float) -> None:
    """A cell has so many samples a day."""
    cell, size = forecast.cell % len(errors), abs(_error_of(forecast, outcome)) / forecast.excuse
    usual = errors[cell] or forecast.unit
    errors[cell] = flushed(usual + (size - usual) / (constants.CELL_ERROR_DAYS * max(cell_samples, 1.0)))


@part
def learn_offsets(gvf: Gvf, forecast: Forecast, outcome: Outcome, overlap: float) -> None:
    """`overlap` samples in a row have much the same outcome."""
    gvf.fits.spread.judged += 1
    error = _error_of(forecast, outcome)
    rate = constants.OFFSET_RATE * forecast.activity / math.sqrt(overlap)
    for tail in (_BELOW, _ABOVE):
        offsets, excess = gvf.history.offsets, _excess(forecast, tail, error, forecast.reaches[tail])
        offsets[tail, -1] += rate * (excess - constants.OFFSET_PULL * offsets[tail, -1])
        if forecast.has_days:
            hours = _hours(forecast)
            offsets[tail, hours] += rate * (excess - constants.OFFSET_PULL * offsets[tail, hours])


@part
def learn_slopes(spread: Spread, forecast: Forecast, outcome: Outcome, window: float, overlap: float) -> None:
    """It judges today's slopes. To judge those that made the interval, a horizon ago, would set them swinging."""
    clues, slopes, certainty, gain = forecast.clues, spread.slopes, spread.certainty, spread.gain
    error = _error_of(forecast, outcome) / forecast.widening
    scale, side = _scale(spread, forecast), _ABOVE if error > 0.0 else _BELOW
    surprise = min((abs(error) + constants.LEAST_ERROR * forecast.unit) / scale, constants.MOST_SURPRISE) - 1.0
    reach = _reach(spread, forecast, scale, side)
    below = _excess(forecast, _BELOW, error, reach if side == _BELOW else forecast.reaches[_BELOW])
    above = _excess(forecast, _ABOVE, error, reach if side == _ABOVE else forecast.reaches[_ABOVE])

    for i in range(CLUES):
        gain[i] = clues[i]
    for j in range(CLUES):
        for i in range(CLUES):
            gain[i] -= certainty[j, i] * clues[j]
    variance = 0.0
    for i in range(CLUES):
        variance += gain[i] * clues[i]
    share = forecast.activity / (overlap / constants.SLOPE_VARIANCE + max(variance, 0.0))
    keep = 1.0 - 1.0 / (constants.SLOPE_WINDOWS * window)
    for i in range(CLUES):
        step = share * gain[i]
        slopes[_SCALE, i] = flushed(keep * slopes[_SCALE, i] + step * surprise)
        slopes[_BELOW, i] = flushed(keep * slopes[_BELOW, i] + step * constants.MISS_WEIGHT * below)
        slopes[_ABOVE, i] = flushed(keep * slopes[_ABOVE, i] + step * constants.MISS_WEIGHT * above)
        for j in range(CLUES):
            certainty[i, j] = flushed(keep * keep * certainty[i, j] + step * gain[j])
    spread.centred += 1
    centring = 1.0 / min(spread.centred, window)
    for i in range(vectors.CONSTANT + 1, CLUES):
        spread.means[i] += centring * clues[i]


@part
def _errors_in_use(gvf: Gvf) -> UsualError:
    return gvf.history.errors if gvf.history.errors.count >= OUTCOMES_FOR_INTERVAL else gvf.fits.spread.errors


@part
def _scale(spread: Spread, forecast: Forecast) -> float:
    return forecast.unit * _multiple(spread, forecast, _SCALE, 0.0)


@part
def _reach(spread: Spread, forecast: Forecast, scale: float, tail: int) -> float:
    return constants.FIRST_REACH * scale * _multiple(spread, forecast, tail, forecast.offsets[tail])


@part
def _multiple(spread: Spread, forecast: Forecast, row: int, logarithm: float) -> float:
    for i in range(CLUES):
        logarithm += spread.slopes[row, i] * forecast.clues[i]
    return math.exp(min(max(logarithm, -constants.MOST_LOG_MULTIPLE), constants.MOST_LOG_MULTIPLE))


@part
def _hours(forecast: Forecast) -> int:
    return forecast.cell % DAY_CELLS * constants.PARTS_OF_DAY // DAY_CELLS


@part
def _error_of(forecast: Forecast, outcome: Outcome) -> float:
    """The part of a sum that was not waited for would have added to it."""
    error = outcome.change - forecast.change
    return error / math.sqrt(max(1.0 - outcome.rest**2, constants.LEAST_KNOWN)) if outcome.rest else error


@part
def _excess(forecast: Forecast, tail: int, error: float, reach: float) -> float:
    """Of a tail's misses, over those that it is allowed. One that a limit cut off could not have missed."""
    if (error if tail == _ABOVE else -error) > reach:
        return 1.0 - 0.5 * MISS_RATE
    room = forecast.most - forecast.answer if tail == _ABOVE else forecast.answer - forecast.least
    return 0.0 if reach >= room or reach < constants.LEAST_REACH * forecast.scale else -0.5 * MISS_RATE


@part
def _add_error(errors: UsualError, size: float, window: float, stretch: float) -> None:
    errors.count += 1
    lasting, share = size, 1.0 / min(errors.count, window)
    if errors.usual:  # The quick means may chase a run of huge errors, since they soon forget them.
        size = min(size, constants.LARGEST_ERROR * max(errors.recent, errors.usual))
        lasting = min(size, constants.LARGEST_ERROR * errors.usual)
    errors.usual = flushed(errors.usual + share * (lasting - errors.usual))
    errors.recent = flushed(errors.recent + max(share, 1.0 / constants.RECENT_ERRORS) * (size - errors.recent))
    errors.latest = flushed(errors.latest + max(share, 1.0 / constants.LATEST_ERRORS) * (size - errors.latest))
    errors.peak = max(errors.peak, errors.recent)
    errors.age += max(share, 1.0 / stretch)
    if errors.age >= 1.0:
        # Errors from before a rhythm was learned are far larger, and would take many windows to fade.
        errors.usual = min(errors.usual, max(errors.peak, errors.last_peak))
        errors.last_peak = errors.peak
        errors.peak = errors.age = 0.0
