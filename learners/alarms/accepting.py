"""Takes what an alarm has seen as normal, and goes on judging.

A sensor that has moved to another level is read from there on with an offset, so its limits stay narrow.
For any other change, the limits widen to what was seen.
"""

import math

import numpy as np

from gvf.learners.alarms import constants, limits
from gvf.learners.alarms.constants import FASTEST, JOINT, LAGS, LEVEL, OWN, SPANS, VIEW_OF
from gvf.learners.alarms.readings import usual_difference
from gvf.learners.alarms.tables import Normal, Relations, Watch
from gvf.learners.kernel import Floats, Indices
from gvf.learners.records import Records

# The part of z that is most like an average over the alarm's last steps.
_AVERAGE = 2
_RMS_OVER_MEAN = math.sqrt(math.pi / 2)


def involved(watch: Watch, sensors: Records) -> Indices:
    """Those that the alarm is about, most blamed first. One that is only out of step with those is not."""
    evidence = sensors["evidence"]
    is_odd = evidence["over"][:, :JOINT].max(axis=1) >= min(constants.HOLD, watch.finding.excesses / 2.0)
    is_odd[watch.finding.sensor % len(sensors)] = True
    found = np.flatnonzero(is_odd)
    return found[np.argsort(-evidence["blamed"][found], kind="stable")]


@np.errstate(all="ignore")  # A damaged snapshot may have any numbers.
def accept(watch: Watch, normals: Records, sensors: int, relations: Relations, latest: float) -> None:
    """For the sensors that were part of the alarm by that step of it. It ends the alarm."""
    evidence = normals["evidence"]
    named = [k for k in involved(watch, normals[:sensors]).tolist() if evidence["since"][k] <= latest]
    moved = [k for k in named if abs(evidence["level"][k]) > normals[k].limits[FASTEST[LEVEL]] and not watch.quiet]
    for k, offset in zip(moved, _offsets(relations, evidence["level"], moved), strict=True):
        _move(normals[k], offset, min(watch.on, constants.RECENT))
    for k in range(sensors):
        normal = normals[k]
        if k in named and k not in moved:
            limits.allow(normal, _still_to_come(watch, normal))
        elif moved:  # What it saw of those that moved is over.
            normal.channels[VIEW_OF == JOINT] = 0.0
        elif normal.evidence.since <= latest:
            limits.allow(normal, _still_to_come(watch, normal) * (VIEW_OF == JOINT))
    # With a short memory, what the offsets and limits leave out is soon learned.
    normals["count"][named] = np.minimum(normals["count"][named], constants.WARM_UP)
    is_touched = np.isin(relations.members, named).any(axis=1)
    relations.groups["count"][is_touched] = np.minimum(relations.groups["count"][is_touched], constants.WARM_UP)
    watch.on = 0.0


def _still_to_come(watch: Watch, normal: Normal) -> Floats:
    """The sizes that its channels have had. In a young alarm, the slow ones have yet to catch up with the fast."""
    seen = normal.evidence.seen
    is_rising = (watch.on / 2.0 < SPANS) & (not watch.quiet)
    return np.where(is_rising, np.maximum(seen, np.abs(normal.evidence.uncapped[FASTEST[VIEW_OF]])), seen)


def _offsets(relations: Relations, levels: Floats, moved: list[int]) -> list[float]:
    """Their levels, less what the signals that stayed would have them be. Otherwise each relation would be off."""
    offsets = levels.copy()
    for members, covariance in zip(relations.members, relations.covariances, strict=True):
        is_moved, averages = np.isin(members, moved), covariance[_AVERAGE::LAGS, _AVERAGE::LAGS]
        stayed = ~is_moved & (members >= 0) & (members < len(levels)) & (np.diag(averages) > 0)
        if is_moved.any() and stayed.any() and np.isfinite(averages).all():
            known = averages[np.ix_(stayed, stayed)]
            weights = np.linalg.solve(
                known + constants.RIDGE_PER_VALUE * np.diag(np.diag(known)), levels[members[stayed]]
            )
            # A signal that is itself far out tells no more than one at its limit.
            reach = constants.SIGMAS * np.sqrt(np.diag(averages)[is_moved])
            offsets[members[is_moved]] -= (averages[np.ix_(is_moved, stayed)] @ weights).clip(-reach, reach)
    return list(offsets[moved].tolist())


def _move(normal: Normal, offset: float, steps: float) -> None:
    """The offset was measured over so many steps."""
    normal.other_offsets[:] = np.r_[normal.offset, normal.other_offsets[:-1]]
    normal.other_peaks[:] = np.r_[[normal.peaks], normal.other_peaks[:-1]]
    normal.offset += offset
    normal.channels[:] = 0.0
    normal.z[:] = (normal.sent if normal.is_held_out else normal.z[0] + normal.other_offsets[0]) - normal.offset
    normal.errors[:] = [constants.ERROR_MARGIN * usual_difference(normal, lag) for lag in range(LAGS)]
    # At its new level it may scatter more. And the averages will show whatever the offset is off by.
    pace = _RMS_OVER_MEAN * normal.evidence.move / usual_difference(normal, 1) if usual_difference(normal, 1) else 0.0
    usual = np.sqrt(normal.squares)
    error = constants.ERROR_MARGIN * max(pace, 1.0) * usual[FASTEST[OWN]] / math.sqrt(steps)
    limits.allow(normal, np.maximum(normal.peaks * pace, error))
