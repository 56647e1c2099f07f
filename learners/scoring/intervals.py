"""From errors to an interval that holds nine outcomes in ten.

An interval is a multiple of some measure of the error that is to be expected. Each outcome moves the logarithm of that
multiple up if it missed and down if it hit, so that misses settle at the rate aimed for, also under drift: Gibbs and
Candès, "Adaptive conformal inference under distribution shift". The measure depends on the evidence that there is:

- For most learners it is the mean of a short and a long average of the stream's |error|, on both sides alike.
- The forecaster has its own, once it has seen enough outcomes: see `forecast.spread`.
- A forest knows the spread of the waits that followed states like this one. Waits are skewed, so each of its `Tails`
  has a multiple of its own.
- A what-if's outcomes never happen, so no multiple can be learned. Its interval is the quantiles of the returns that it
  imagined from states like this one, widened by its estimated error, and further outside the states seen.
"""

import math
from collections.abc import Sequence

import numpy as np

from gvf.learners.kernel import Floats, clamp_trace, part
from gvf.learners.outcomes import TIME
from gvf.learners.records import Record
from gvf.learners.scoring.tables import GvfScores, Question, Scores, StreamScores

MISS_RATE = 0.1
OUTCOMES_FOR_INTERVAL = 10
"""From fewer, the first intervals would be far too narrow or too wide."""

# The short average spans this many steps, or outcomes if those are further apart. It widens an interval within tens of
# steps when a calm ends, and the long one keeps it from collapsing in a lull.
SHORT_STEPS = 30.0
_SHORT_OUTCOMES = 8.0
# One outcome counts as at most this many usual errors, so that a glitch does not widen intervals for long.
_LARGEST_SURPRISE = 30.0
# An outcome moves the multiple's logarithm at this rate, times the root of the steps between outcomes, within bounds.
# Any slower, misses would take long to settle after a change. Any faster, the interval would shake with each of them.
_RATE = 0.012
_SLOWEST_RATE = 0.02
_FASTEST_RATE = 0.06
# It counts as at most this many usual outcomes, or one with a large ratio would throw the interval to its limit.
_HEAVIEST_OUTCOME = 8.0
# Bounds on a multiple's logarithm. After a long run of hits or of misses, it would take as long to come back.
_LOG_WIDTHS = (-2.0, 4.0)
_LOG_TAILS = (-3.0, 5.0)
# How many spreads the tails reach at first.
_FIRST_BELOW = 1.5
_FIRST_ABOVE = 2.0
# The error of a time grows with the time. This share of the usual time keeps it above 0 just before the event.
_LEAST_TIME_SHARE = 0.2

# A normal error is within this many standard deviations in all but `MISS_RATE` of cases.
NORMAL_REACH = 1.645
# The quantiles of fewer imagined returns are too narrow, so those of all states stand where they are wider.
_LEAST_RETURNS = 20
# An answer outside the states seen is a guess. Its interval grows by this share of how far it may overshoot.
_OVERSHOOT_SHARE = 0.25


class Tails(Record):
    """The logarithms of how far an interval reaches on each side, over how far it did at first."""

    log_below: float
    log_above: float


@part
def calibrate(scores: Scores, weight: float, size: float, missed: float) -> None:
    """Takes an error of this size. `missed` is 1 or 0, or NaN where the answer had no interval from these scores."""
    usual = scores.usual_weight
    share = weight / scores.weight_sum
    largest = _LARGEST_SURPRISE * max(scores.short_error, scores.long_error)
    size = min(size, largest) if largest > 0.0 else size
    short_share = weight / usual * min(max(usual, 1.0) / SHORT_STEPS, 1.0 / _SHORT_OUTCOMES)
    scores.short_error = moved_towards(scores.short_error, size, max(min(short_share, 0.5), share))
    # The short average may chase a run of huge errors, since it soon forgets them. The long one must not.
    lasting = min(size, _LARGEST_SURPRISE * scores.long_error) if scores.long_error > 0.0 else size
    scores.long_error = moved_towards(scores.long_error, lasting, share)
    if not math.isnan(missed):
        # Outcomes that are further apart overlap less, and so each says more.
        rate = min(max(_RATE * math.sqrt(usual), _SLOWEST_RATE), _FASTEST_RATE)
        rate *= min(weight / usual, _HEAVIEST_OUTCOME)
        scores.log_width = _corrected(scores.log_width, rate, missed - MISS_RATE, _LOG_WIDTHS)
    if scores.evidence >= OUTCOMES_FOR_INTERVAL or not math.isnan(scores.width):
        usual_error = (scores.short_error + scores.long_error) / 2.0
        scores.width = math.exp(scores.log_width) * usual_error


@part
def error_scale(question: Question, gvf: GvfScores, answer: float) -> float:
    """The unit in which this answer's error is measured."""
    if question.outcome != TIME:
        return 1.0
    return max(max(answer, 0.0) + _LEAST_TIME_SHARE * gvf.scores.mean_outcome, 1e-30)


@part
def interval_from_errors(question: Question, gvf: GvfScores, stream: StreamScores, value: float) -> tuple[float, float]:
    """A new stream goes by what the horde's streams have shown together."""
    width = gvf.scores.width if math.isnan(stream.scores.width) else stream.scores.width
    width *= error_scale(question, gvf, value)
    low = value - width
    if question.outcome == TIME and low < 0.0 <= value:
        low = 0.0
    return low, value + width


@part
def reach_of_tails(tails: Tails, spread: float) -> tuple[float, float]:
    """How far the interval reaches below and above the answer."""
    return _FIRST_BELOW * math.exp(tails.log_below) * spread, _FIRST_ABOVE * math.exp(tails.log_above) * spread


@part
def calibrate_tails(tails: Tails, spread: float, error: float, rate: float) -> None:
    """Takes an outcome less its answer, which had this spread. Each tail is allowed half of the misses."""
    below, above = reach_of_tails(tails, spread)
    tails.log_below = _corrected(tails.log_below, rate, (error < -below) - MISS_RATE / 2, _LOG_TAILS)
    tails.log_above = _corrected(tails.log_above, rate, (error > above) - MISS_RATE / 2, _LOG_TAILS)


def reach_of_returns(by_cell: Sequence[Floats], overall: Floats, squared_error: Floats) -> tuple[Floats, Floats]:
    """How far a what-if's interval reaches below and above its answer, each as [cells, GVFs].

    It takes imagined returns less their answers, as [returns, GVFs], for each cell of states and for all states.
    """
    everywhere = tails_of(overall)
    reaches = []
    for residuals in by_cell:
        own = tails_of(residuals) if len(residuals) else everywhere
        reaches.append(own if len(residuals) >= _LEAST_RETURNS else np.maximum(own, everywhere))
    below, above = np.hypot(np.stack(reaches, axis=1), NORMAL_REACH * np.sqrt(squared_error))
    return below, above


@part
def interval_from_returns(value: float, below: float, above: float, overshoot: float) -> tuple[float, float]:
    """`overshoot` is how far the answer may lie beyond all imagined returns: 0 within the states seen."""
    return value - below - _OVERSHOOT_SHARE * overshoot, value + above + _OVERSHOOT_SHARE * overshoot


def tails_of(residuals: Floats) -> Floats:
    """How far below and above 0 the quantiles lie that a further residual passes with half of the misses each."""
    ordered = np.sort(residuals, axis=0)
    rank = max(int(MISS_RATE / 2 * (len(residuals) + 1)) - 1, 0)
    return np.maximum([-ordered[rank], ordered[-1 - rank]], 0.0)


@part
def moved_towards(average: float, target: float, share: float) -> float:
    return clamp_trace(average + share * (target - average))


@part
def _corrected(log_multiple: float, rate: float, excess_misses: float, bounds: tuple[float, float]) -> float:
    return min(max(log_multiple + rate * excess_misses, bounds[0]), bounds[1])
