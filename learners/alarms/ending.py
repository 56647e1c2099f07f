"""How an alarm ends by itself, once no channel is over its limit."""

import math

from gvf.learners.alarms import constants, jumps, limits, rhythm
from gvf.learners.alarms.constants import CHANNELS, VIEWS
from gvf.learners.alarms.tables import BECAME_NORMAL, LOST, RECOVERED, Normal, Watch
from gvf.learners.kernel import part
from gvf.learners.records import Records


@part
def wait(watch: Watch, sensors: Records, time: float, is_learning: bool) -> None:
    """Takes such a step. It shows nothing while the blamed sensor, or those that showed it up, are missing."""
    blamed, view = sensors[watch.finding.sensor % len(sensors)], watch.finding.residual % VIEWS
    has_a_gap = has_a_jump = False
    for k in range(len(sensors)):
        has_a_gap |= sensors[k].gap > 0.0 and not sensors[k].is_frozen
        has_a_jump |= sensors[k].evidence.blamed > 0.0 and jumps.still_stands(sensors[k])
    is_shrunk = blamed.shares[view] * blamed.calibrated[view] < constants.UNSEEN * blamed.calibrated_weights[view]
    watch.on += 1.0
    watch.unseen += has_a_gap and is_shrunk
    watch.quiet += not (has_a_gap and is_shrunk)
    if watch.unseen > constants.LONG_GAP:
        watch.on, watch.finding.ending = 0.0, LOST
    elif has_a_jump:
        if watch.on > constants.ACCEPT and is_learning:
            watch.on, watch.finding.ending = 0.0, BECAME_NORMAL
    elif watch.quiet >= constants.HOLD:
        watch.on, watch.finding.ending = 0.0, RECOVERED
        for k in range(len(sensors) if is_learning else 0):
            if sensors[k].evidence.since:
                _take_as_recurring(sensors[k], time)
        blamed.recurrences += is_learning
        if blamed.recurrences >= constants.RECURRENCES and _is_within_limits(watch, blamed):
            blamed.recurrences, watch.finding.ending = 0.0, BECAME_NORMAL


@part
def _is_within_limits(watch: Watch, normal: Normal) -> bool:
    """Whether what it did in the alarm would be, were it to come again. It must have been well beyond the usual."""
    is_marked = False
    for c in range(CHANNELS):
        if normal.evidence.seen[c] > watch.factor * normal.limits[c]:
            return False
        is_marked |= normal.evidence.seen[c] > constants.MARKED * constants.SIGMAS * math.sqrt(normal.squares[c])
    return is_marked


@part
def _take_as_recurring(normal: Normal, time: float) -> None:
    rhythm.remember_return(normal, time)
    for c in range(CHANNELS):
        most = constants.RECURRING * normal.limits[c] / constants.RECORD
        if not normal.covariance[0, 0]:
            most = max(most, constants.FIRST_ROOM * normal.evidence.seen[c])
        normal.peaks[c] = max(normal.peaks[c], min(normal.evidence.seen[c], most) * (normal.evidence.worst[c] > 0.0))
    limits.set_limits(normal, True)
