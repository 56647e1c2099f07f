"""Moves a signal's z on by one reading.

Where there is no sound reading the last one stands in, and `errors` says how far off that may be. So does the past of
a signal that starts afresh. Residuals that rest on such values count for less.
"""

import math

from gvf.learners import circles
from gvf.learners.alarms import constants
from gvf.learners.alarms.constants import LAGS, LEVEL, SPEEDS
from gvf.learners.alarms.tables import Normal, Source
from gvf.learners.chunk import ACTION
from gvf.learners.kernel import Floats, part
from gvf.learners.screen.sensor import DISBELIEVED, FROZEN, HELD, LASTING, REPLACED, SOUND, UNAVAILABLE

# An error that has faded to this share of a usual step is dropped, or joint residuals would stay slow to find.
_NEGLIGIBLE = 1e-3


@part
def read(source: Source, state: Floats, readings: int, facts: Floats, is_new_episode: bool) -> tuple[float, int]:
    """A signal as it was sent, and its flaw. `facts` is empty at a start."""
    if source.column >= 0:
        flaw = int(state[source.column - readings])
        return state[source.column - 2 * readings], flaw if flaw == HELD else flaw % LASTING
    if source.fact < 0:
        return 1.0 * is_new_episode, SOUND
    if not len(facts) or math.isnan(facts[ACTION]):
        return math.nan, UNAVAILABLE
    return facts[source.fact] if source.position < 0 else 1.0 * (facts[source.fact] == source.position), SOUND


@part
def follow(normal: Normal, x: float, flaw: int, period: float, is_start: bool) -> None:
    normal.repeats = normal.repeats + 1.0 if x == normal.sent else 0.0
    normal.sent = x
    is_sound = flaw <= SOUND and abs(x) < constants.LARGEST
    # A code that is repeated for longer than any reading stands in for it is a sensor that has died.
    normal.is_frozen = flaw == FROZEN or (flaw == DISBELIEVED and (normal.repeats > 0.0 or normal.is_frozen))
    normal.is_held_out = flaw in (REPLACED, DISBELIEVED) and not normal.is_frozen
    z, errors = normal.z, normal.errors
    for lag in range(1, LAGS):
        z[lag] = z[0] if lag == 1 else z[lag] + SPEEDS[lag] * (z[0] - z[lag])
        errors[lag] += SPEEDS[lag] * (errors[0] - errors[lag])
    if not is_sound:
        normal.gap = max(normal.gap + 1.0, normal.repeats * normal.is_frozen)
        errors[0] = _error_after(normal, normal.gap)
        return
    if is_start or normal.gap > constants.SHORT_GAP:
        for lag in range(LAGS):
            z[lag], errors[lag] = x, constants.ERROR_MARGIN * usual_difference(normal, lag)
    elif errors[LAGS - 1] and errors[LAGS - 1] < _NEGLIGIBLE * usual_difference(normal, 1):
        for lag in range(LAGS):
            errors[lag] = 0.0
    z[0], errors[0], normal.gap = circles.nearest_turn(x, z[0], period), 0.0, 0.0
    if flaw == HELD:
        errors[0] = _error_after(normal, normal.repeats)
    if period and normal.count:  # An angle's whole past turns with it, so that the seam is no jump.
        turns = circles.nearest_turn(z[0], normal.mean[0], period) - z[0]
        for lag in range(LAGS):
            z[lag] += turns
    # The regressions know nothing of a reading that far out. It would spread blame, and alarm long after it has ended.
    level = abs(z[0] - normal.mean[0])
    errors[0] += min(max(constants.ERROR_MARGIN * (level - normal.limits[constants.FASTEST[LEVEL]]), 0.0), level)


@part
def _error_after(normal: Normal, steps: float) -> float:
    """Of a reading that has been held for so long."""
    reach = min(steps * usual_difference(normal, 1), math.sqrt(2.0 * normal.covariance[0, 0]))
    return constants.ERROR_MARGIN * reach if normal.count else 0.0


@part
def usual_difference(normal: Normal, lag: int) -> float:
    """The RMS of the reading less that part of z."""
    covariance = normal.covariance
    return math.sqrt(max(covariance[0, 0] + covariance[lag, lag] - 2.0 * covariance[0, lag], 0.0))
