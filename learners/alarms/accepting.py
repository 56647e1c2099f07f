"""Takes what an alarm has seen as normal, and goes on judging.

A sensor that has moved to another level is read from there on with an offset, so its limits stay narrow.
For any other change, the limits widen to what was seen.
"""

import math

import numpy as np

from gvf.learners.alarms import constants, limits
from gvf.learners.alarms.constants import FASTEST, JOINT, LAGS, LEVEL, OWN, SPANS, VIEW_OF
from gvf.learners.alarms.readings import usual_difference
from gvf.learners.alarms.relations import implied_by_others
from gvf.learners.alarms.tables import Jump, Normal, Relations, Watch
from gvf.learners.kernel import Floats, Indices
from gvf.learners.records import Records

# The part of z that is most like an average over the alarm's last steps.
_AVERAGE = 2
# Noise has residuals of either sign, and a changed gain has in the end. An offset would cure neither.
_STEADY = 0.9
# The mean size of the steps of white noise, over its RMS.
_STEP_OF_NOISE = 2.0 / math.sqrt(math.pi)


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
    moved = [k for k in named if _has_moved(normals[k]) and not watch.quiet]
    for k, offset in zip(moved, _offsets(relations, normals, moved, evidence["level"]), strict=True):
        _move(normals[k], offset)
    _await_partners(relations, normals, moved)
    is_touched = np.isin(relations.members, named).any(axis=1)
    touched = set(relations.members[is_touched].ravel().tolist())
    widened, shifted = set(named) - set(moved), set(moved)
    for k in range(sensors):
        normal = normals[k]
        if k in widened:
            limits.allow(normal, _still_to_come(watch, normal))
        elif moved or watch.finding.residual != JOINT:  # If it has a fault of its own, that shows again.
            normal.channels[VIEW_OF == JOINT] = 0.0
            if k not in shifted and k in touched:  # It may lean on them, and so have their scatter.
                limits.allow(normal, _for_its_scatter(normal) * (VIEW_OF == JOINT))
        elif 0.0 < normal.evidence.since <= latest:  # A relation has two ends.
            limits.allow(normal, _still_to_come(watch, normal) * (VIEW_OF == JOINT))
    # With a short memory, what the offsets and limits leave out is soon learned.
    normals["count"][named] = np.minimum(normals["count"][named], constants.WARM_UP)
    relations.groups["count"][is_touched] = np.minimum(relations.groups["count"][is_touched], constants.WARM_UP)
    normals["jump"][named] = Jump.new()
    watch.on = 0.0


@np.errstate(all="ignore")
def set_right(watch: Watch, normals: Records, relations: Relations) -> None:
    """Finds the rough offsets again, now that a partner shows how much of each was the sensor's usual wandering."""
    levels = normals["z"][:, _AVERAGE] - normals["mean"][:, _AVERAGE]
    is_usual = (np.abs(levels) < normals["limits"][:, FASTEST[LEVEL]]) & (normals["gap"] <= constants.SHORT_GAP)
    rough = np.flatnonzero((normals["rough_offset"] == normals["offset"]) & is_usual).tolist()
    for k, error in zip(rough, _offsets(relations, normals, rough, levels), strict=True):
        normal = normals[k]
        normal.offset = normal.rough_offset = normal.offset + error
        normal.z[:] -= error
    if not normals["awaited"].any():
        normals["rough_offset"] = np.nan
    watch.has_a_partner_back, watch.waiting = False, 0  # The rows that wait have the old offsets.


def _await_partners(relations: Relations, normals: Records, moved: list[int]) -> None:
    is_missing = (normals["gap"] > 0.0) & (normals["count"] > 0.0)
    for members in relations.members:
        missing, rough = np.intersect1d(members, np.flatnonzero(is_missing)), np.intersect1d(members, moved)
        if len(partners := np.setdiff1d(missing, moved)) and len(rough):
            normals["awaited"][partners] = constants.RECENT
            normals["rough_offset"][rough] = normals["offset"][rough]


def _still_to_come(watch: Watch, normal: Normal) -> Floats:
    """The sizes that its channels have had. In a young alarm, the slow ones have yet to catch up with the fast."""
    seen = normal.evidence.seen
    is_rising = (watch.on / 2.0 < SPANS) & (not watch.quiet)
    return np.where(is_rising, np.maximum(seen, np.abs(normal.evidence.uncapped[FASTEST[VIEW_OF]])), seen)


def _has_moved(normal: Normal) -> bool:
    """Whether it is off to one side."""
    evidence = normal.evidence
    is_steady = (evidence.over > 0.0) & (np.abs(evidence.total) > _STEADY * evidence.magnitude)
    return bool(is_steady[LEVEL] or is_steady[JOINT] or abs(evidence.level) > normal.limits[FASTEST[LEVEL]])


def _offsets(relations: Relations, normals: Records, moved: list[int], levels: Floats) -> list[float]:
    """Their levels, less what the signals that stayed would have them be. Otherwise each relation would be off."""
    has_stayed = (np.abs(levels) < normals["limits"][:, FASTEST[LEVEL]]) & (normals["gap"] <= constants.SHORT_GAP)
    has_stayed[moved] = False
    offsets = levels.copy()
    for g in np.flatnonzero(np.isin(relations.members, moved).any(axis=1)).tolist():
        members, averages = relations.members[g], relations.covariances[g, _AVERAGE::LAGS, _AVERAGE::LAGS].copy()
        is_given, is_moved = np.isin(members, np.flatnonzero(has_stayed)), np.isin(members, moved)
        values = np.where(is_given, levels[members % len(levels)], 0.0)
        implied_by_others(averages, max(float(relations.groups[g].count), 1.0), np.flatnonzero(~is_given), values)
        offsets[members[is_moved]] -= values[is_moved]
    return list(offsets[moved].tolist())


def _move(normal: Normal, offset: float) -> None:
    normal.trial = max(constants.HOLD - normal.evidence.readings, 0.0)
    normal.other_offsets[:] = np.r_[normal.offset, normal.other_offsets[:-1]]
    normal.other_peaks[:] = np.r_[[normal.peaks], normal.other_peaks[:-1]]
    normal.offset += offset
    normal.channels[:] = 0.0
    normal.z[:] = (normal.sent if normal.is_held_out else normal.z[0] + normal.other_offsets[0]) - normal.offset
    normal.errors[:] = [constants.ERROR_MARGIN * usual_difference(normal, lag) for lag in range(LAGS)]
    limits.allow(normal, _for_its_scatter(normal))


def _for_its_scatter(normal: Normal) -> Floats:
    """The records that its channels would have, at the scatter that it has now, and with an offset's error."""
    usual = np.sqrt(normal.squares[FASTEST])
    paces = np.where(usual > 0.0, normal.evidence.scatter / (_STEP_OF_NOISE * usual), 0.0)
    steps = min(max(normal.evidence.readings, 1.0), constants.RECENT)
    scatter = normal.evidence.scatter  # That error comes of noise, and of any step that was left out.
    errors = constants.ERROR_MARGIN * (scatter / math.sqrt(steps) + scatter[OWN] / constants.RECENT)
    return np.asarray(np.maximum(normal.peaks * paces[VIEW_OF], errors[VIEW_OF]))
