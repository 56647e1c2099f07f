"""Moves a signal's z on by one reading.

Where there is no sound reading the last one stands in, and `errors` says how far off that may be. So does the past of
a signal that starts afresh. Residuals that rest on such values count for less.
"""

import math

import numpy as np

from gvf.learners import circles
from gvf.learners.alarms import constants
from gvf.learners.alarms.constants import LAGS, LEVEL, OWN, SPEEDS
from gvf.learners.alarms.tables import Normal, Source
from gvf.learners.chunk import ACTION
from gvf.learners.kernel import Floats, flushed, part
from gvf.learners.screen.sensor import DISBELIEVED, FROZEN, HELD, LASTING, MISSING, SOUND, STALE, UNAVAILABLE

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
    is_sound, normal.period = _take_flaw(normal, x, flaw), period
    if (is_sound or normal.is_held_out) and _is_at_another_level(normal, x, is_sound):
        is_start, normal.is_held_out = True, False
    x -= normal.offset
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
    normal.trial = max(normal.trial - 1.0, 0.0)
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
def _take_flaw(normal: Normal, x: float, flaw: int) -> bool:
    """Gives whether the reading is sound."""
    if x != normal.sent and not normal.gap:
        normal.usual_repeats = flushed(normal.usual_repeats + (normal.repeats - normal.usual_repeats) / constants.BATCH)
    normal.repeats = normal.repeats + 1.0 if x == normal.sent else 0.0
    normal.sent = x
    # A sensor that is frozen may flicker. One that is not believed is stuck only if it repeats itself.
    least = np.floor(constants.SLOW_REPEATS * normal.usual_repeats) + (flaw == DISBELIEVED)
    normal.is_frozen = flaw in (FROZEN, DISBELIEVED) and (normal.is_frozen > 0 or normal.repeats >= least)
    # What stands at 0 is more often switched off than dead, and must be learned. If that is news, an alarm says so.
    is_off = normal.is_frozen and x == 0.0 and not normal.is_stuck
    is_sound = (flaw <= SOUND and abs(x) < constants.LARGEST) or is_off
    normal.is_held_out = not (is_sound or normal.is_frozen) and flaw not in (MISSING, STALE, UNAVAILABLE)
    for k in range(len(normal.rests)):
        if x == normal.rests[k]:  # It may stand there, and is then as good as missing.
            is_sound = normal.is_held_out = False
    return bool(is_sound)


@part
def _is_at_another_level(normal: Normal, x: float, is_sound: bool) -> bool:
    """One that was accepted. It is there if that alone fits its mean, or its last reading. A sound one then stays."""
    for k in range(len(normal.other_offsets)):
        other = normal.other_offsets[k]
        if not math.isnan(other) and (_fits(normal, x, k, LEVEL) or _fits(normal, x, k, OWN)):
            if is_sound:
                _switch(normal, k)
            return True
    return False


@part
def _switch(normal: Normal, k: int) -> None:
    left, normal.offset = normal.offset, normal.other_offsets[k]
    normal.other_offsets[k] = math.nan if normal.trial else left
    for c in range(len(normal.channels)):
        peak, normal.other_peaks[k, c] = normal.other_peaks[k, c], normal.peaks[c]
        if normal.trial and constants.SPANS[c] == 1.0:  # It is a spike of that size which has been accepted.
            peak = abs(left - normal.offset)
        normal.channels[c], normal.peaks[c] = 0.0, max(normal.peaks[c], peak)
        normal.limits[c] = max(normal.limits[c], constants.RECORD * peak)
    normal.trial = 0.0


@part
def _fits(normal: Normal, x: float, k: int, view: int) -> bool:
    at, c = normal.mean[0] if view == LEVEL else normal.z[0], constants.FASTEST[view]
    is_away = abs(circles.difference(x - normal.offset, at, normal.period)) > normal.limits[c]
    room = constants.FITS * max(normal.limits[c], constants.RECORD * normal.other_peaks[k, c])
    return bool(is_away and abs(circles.difference(x - normal.other_offsets[k], at, normal.period)) < room)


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
