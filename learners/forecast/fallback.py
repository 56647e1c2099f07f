"""Falls back on a naive forecast while a stream is unlike all that the fits remember, as in the calm after a storm.

Errors are compared by their logarithms. Squares from the storm would outweigh those from the calm for a long time.
"""

import math
from typing import NamedTuple

from gvf.learners.forecast import constants
from gvf.learners.kernel import NEGLIGIBLE, flushed, part
from gvf.learners.records import Record


class Spell(Record):
    """All that starts afresh when the fallback takes over, and when it withdraws."""

    since: int
    """The step at which it took over, or 0 while it has not."""

    # Until it does: CUSUMs of the logarithm of the mixture's error over each naive forecast's.
    worse_than_level: float
    worse_than_average: float

    # Once it has: fading sums of squared errors.
    mixture_squares: float
    level_squares: float
    average_squares: float
    saved: float
    """The squared error that it has saved."""


class Fallback(Record):
    spell: Spell
    mean_log_error: float
    """The mixture's."""
    count: int
    false_alarms: float
    """A fading count of the spells that cost more than they saved."""


class Errors(NamedTuple):
    mixture: float
    level: float
    average: float
    answer: float


_NEW_SPELL = Spell.new(1)


@part
def judge(fallback: Fallback, errors: Errors, rate: float, then: int, now: int) -> bool:
    """Takes the errors of step `then`, which count for `rate` of a window. Returns whether that makes it take over."""
    spell = fallback.spell
    size = abs(errors.mixture) + NEGLIGIBLE
    fallback.false_alarms = flushed(fallback.false_alarms * (1.0 - rate / constants.FALSE_ALARM_WINDOWS))
    fallback.count += 1
    fallback.mean_log_error += (math.log(size) - fallback.mean_log_error) * max(rate, 1.0 / fallback.count)
    if spell.since:
        if then >= spell.since:  # Earlier answers were not the fallback's.
            _judge_spell(fallback, errors, rate)
        return False

    spell.worse_than_level = _cusum(spell.worse_than_level, size, errors.level, rate)
    spell.worse_than_average = _cusum(spell.worse_than_average, size, errors.average, rate)
    threshold = math.log(constants.FAR_WORSE) * constants.FALSE_ALARM_FACTOR**fallback.false_alarms
    if max(spell.worse_than_level, spell.worse_than_average) > threshold:
        take_over(fallback, now)
        return True
    return False


@part
def corrected(fallback: Fallback, forecast: float, average: float) -> float:
    """The forecast, or during a spell a blend of the level and its average. All are changes from the level."""
    spell = fallback.spell
    if not spell.since:
        return forecast
    ratio = (spell.average_squares + NEGLIGIBLE) / (spell.level_squares + NEGLIGIBLE)
    odds_on_level = min(ratio, constants.MOST_NAIVE_RATIO) ** constants.NAIVE_SHARPNESS
    most = constants.MOST_CORRECTION * math.exp(fallback.mean_log_error) if fallback.count else math.inf
    naive = average / (1.0 + odds_on_level)
    return forecast + min(max(naive - forecast, -most), most)


@part
def take_over(fallback: Fallback, now: int) -> None:
    withdraw(fallback)
    fallback.spell.since = now


@part
def withdraw(fallback: Fallback) -> None:
    fallback.spell = _NEW_SPELL[0]


@part
def _cusum(total: float, size: float, naive_error: float, rate: float) -> float:
    ratio = size / (abs(naive_error) + NEGLIGIBLE)
    ratio = min(max(ratio, 1.0 / constants.MOST_RATIO), constants.MOST_RATIO)
    return max(total + rate * math.log(ratio / constants.TOLERATED_RATIO), 0.0)


@part
def _judge_spell(fallback: Fallback, errors: Errors, rate: float) -> None:
    """It ends once the mixture does better than both naive forecasts."""
    spell = fallback.spell
    spell.saved += errors.mixture**2 - errors.answer**2
    spell.mixture_squares = _with_square(spell.mixture_squares, errors.mixture, rate)
    spell.level_squares = _with_square(spell.level_squares, errors.level, rate)
    spell.average_squares = _with_square(spell.average_squares, errors.average, rate)
    if spell.mixture_squares < min(spell.level_squares, spell.average_squares):
        # A spell that has changed no answer has saved only a rounding error, whose sign depends on the processor.
        if spell.saved < -constants.ROUNDING * spell.mixture_squares:
            fallback.false_alarms += 1.0
        withdraw(fallback)


@part
def _with_square(total: float, error: float, rate: float) -> float:
    # The inner call keeps the square out of a fused multiply-add. Equal errors must give equal sums, to the last bit.
    return flushed((1.0 - rate) * total + flushed(error**2))
