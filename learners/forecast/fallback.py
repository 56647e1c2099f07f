"""Falls back on a naive forecast while a stream is unlike all that the fits remember, as in the calm after a storm.

Errors are compared by their logarithms. Squares from the storm would outweigh those from the calm for a long time.
"""

import math
from typing import Any

import numpy as np

from gvf.learners.kernel import NEGLIGIBLE, flushed, part

FALLBACK = np.dtype(
    [
        ("handicaps", "f8", 2),  # CUSUMs of the log of the mixture's error over the level's, and its average's.
        ("typical", "f8"),  # The mean log of the mixture's error, and how many that was taken from.
        ("count", "f8"),
        ("since", "f8"),  # The step at which it took over, or 0.
        ("squares", "f8", 3),  # The three forecasts' squared errors since then, and the share of a window they span.
        ("evidence", "f8"),
        ("saved", "f8"),  # The squared error that it has saved since then.
        ("false_alarms", "f8"),  # Recent spells that cost more than they saved.
    ]
)
Fallback = Any

# It takes over once the errors have exceeded those tolerated by this factor for a window, or by less for longer.
_FAR_WORSE = 3.0
_TOLERATED = 1.3
_LEAST_EVIDENCE = 0.3
_RELEASE = 1.0
_WARINESS = 3.0
_FORGIVEN_WINDOWS = 50.0
_MOST_RATIO = 100.0
# It corrects only errors of about the size that it has seen, or a quiet spell would silence a rare event's warning.
_MOST_CORRECTION = 10.0


@part
def judge(fallback: Fallback, errors: tuple[float, float, float, float], rate: float, then: float, now: float) -> bool:
    """Takes the errors at step `then` of the mixture, the level, its average and the answer. True if it takes over.

    A signal that often rests and then leaps sets off false alarms, so each makes the next take longer.
    """
    fallback.false_alarms = flushed(fallback.false_alarms * (1.0 - rate / _FORGIVEN_WINDOWS))
    own = abs(errors[0]) + NEGLIGIBLE
    fallback.count += 1.0
    fallback.typical += (math.log(own) - fallback.typical) * max(rate, 1.0 / fallback.count)
    if not fallback.since:
        for k in range(2):
            ratio = min(max(own / (abs(errors[k + 1]) + NEGLIGIBLE), 1.0 / _MOST_RATIO), _MOST_RATIO)
            fallback.handicaps[k] = max(fallback.handicaps[k] + rate * math.log(ratio / _TOLERATED), 0.0)
        if max(fallback.handicaps[0], fallback.handicaps[1]) > math.log(_FAR_WORSE) * _WARINESS**fallback.false_alarms:
            take_over(fallback, now)
        return bool(fallback.since)
    if then >= fallback.since:
        squares, fallback.evidence = fallback.squares, fallback.evidence + rate
        fallback.saved += errors[0] ** 2 - errors[3] ** 2
        for k in range(3):
            squares[k] = flushed((1.0 - rate) * squares[k] + errors[k] ** 2)
        if fallback.evidence >= _LEAST_EVIDENCE and squares[0] < _RELEASE * min(squares[1], squares[2]):
            fallback.false_alarms += fallback.saved < 0.0
            withdraw(fallback)
    return False


@part
def corrected(fallback: Fallback, forecast: float, average: float) -> float:
    """Forecasts are changes from the latest level."""
    if not fallback.since:
        return forecast
    odds = min((fallback.squares[2] + NEGLIGIBLE) / (fallback.squares[1] + NEGLIGIBLE), 1e6) ** 4
    most = _MOST_CORRECTION * math.exp(fallback.typical) if fallback.count else np.inf
    return float(forecast + min(max(average / (1.0 + odds) - forecast, -most), most))


@part
def take_over(fallback: Fallback, now: float) -> None:
    withdraw(fallback)
    fallback.since = now


@part
def withdraw(fallback: Fallback) -> None:
    fallback.since = fallback.evidence = fallback.saved = fallback.handicaps[0] = fallback.handicaps[1] = 0.0
    fallback.squares[0] = fallback.squares[1] = fallback.squares[2] = 0.0
