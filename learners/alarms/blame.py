"""What an alarm is about: which sensor, what kind of thing, and what was expected of it."""

import math

from gvf.learners import circles
from gvf.learners.alarms import constants, residuals
from gvf.learners.alarms.constants import CHANNELS, FASTEST, JOINT, LEVEL, OWN, VIEWS
from gvf.learners.alarms.tables import NOISY, RELATION, SHIFT, SPIKE, Finding, Normal
from gvf.learners.kernel import part
from gvf.learners.records import Records


@part
def begin(normal: Normal) -> None:
    evidence = normal.evidence
    evidence.since = evidence.blamed = 0.0
    evidence.level = evidence.good = normal.residuals[LEVEL]
    evidence.readings = not normal.gap
    for view in range(VIEWS):
        evidence.scatter[view] = math.sqrt(normal.squares[FASTEST[max(view, OWN)]])
        evidence.latest[view] = normal.residuals[view]
        evidence.over[view] = evidence.total[view] = evidence.magnitude[view] = evidence.largest[view] = 0.0
    for c in range(CHANNELS):
        evidence.worst[c], evidence.uncapped[c], evidence.seen[c] = 0.0, normal.channels[c], abs(normal.channels[c])


@part
def follow(normal: Normal) -> None:
    """For each later step of the alarm. A glitch or a jump is no part of the level or the scatter that is accepted."""
    evidence = normal.evidence
    level = circles.nearest_turn(normal.residuals[LEVEL], evidence.level, normal.period)
    is_smooth = abs(level - evidence.latest[LEVEL]) <= constants.SIGMAS * evidence.scatter[LEVEL]
    if not evidence.readings and normal.shares[LEVEL]:
        evidence.level = evidence.good = level
    elif is_smooth and not normal.gap:
        evidence.good = level
    # All signals are averaged over the same steps, or the offsets would not fit their relations.
    evidence.readings += evidence.readings > 0.0 or not normal.gap
    evidence.level += (evidence.good - evidence.level) / min(max(evidence.readings, 1.0), constants.RECENT)
    if not normal.gap:
        for view in range(VIEWS):
            residual, scatter = level if view == LEVEL else normal.residuals[view], evidence.scatter[view]
            step = min(abs(residual - evidence.latest[view]), constants.SIGMAS * scatter or math.inf)
            evidence.scatter[view], evidence.latest[view] = scatter + (step - scatter) / constants.RECENT, residual
    residuals.average(evidence.uncapped, normal, evidence.over[LEVEL] > 0.0)  # That level will then shrink nothing.
    for c in range(CHANNELS):
        evidence.seen[c] = max(evidence.seen[c] * (1.0 - 1.0 / constants.SEEN_STEPS), abs(evidence.uncapped[c]))


@part
def note_excess(normal: Normal) -> None:
    """Some channel of this sensor is over its limit."""
    evidence = normal.evidence
    for view in range(VIEWS):
        residual = normal.residuals[view] * normal.shares[view]
        evidence.total[view] += residual
        evidence.magnitude[view] += abs(residual)
        if abs(residual) >= evidence.largest[view] and normal.shares[view]:
            evidence.largest[view], evidence.reading[view] = abs(residual), normal.sent
            usual = normal.mean[0] + normal.offset  # A reading of 1e30, less its residual, would leave nothing of it.
            evidence.expected[view] = usual if view == LEVEL else normal.sent - normal.residuals[view]


@part
def charge(finding: Finding, normals: Records, sensor: int) -> None:
    """This sensor is furthest over. The alarm is told by the plainest residual that has often shown it."""
    evidence = normals[sensor].evidence
    evidence.blamed += 1.0
    finding.excesses += 1.0
    if not 0 <= finding.sensor < len(normals) or evidence.blamed > normals[finding.sensor].evidence.blamed:
        finding.sensor = sensor
    if finding.sensor != sensor:
        return
    often = constants.OFTEN * max(evidence.over[LEVEL], evidence.over[OWN], evidence.over[JOINT])
    view = LEVEL if evidence.over[LEVEL] >= often else OWN if evidence.over[OWN] >= often else JOINT
    finding.kind, finding.residual = _kind(normals[sensor], view), view
    finding.reading, finding.expected = evidence.reading[view], evidence.expected[view]


@part
def _kind(normal: Normal, view: int) -> int:
    evidence = normal.evidence
    largest, magnitude = evidence.largest[view], evidence.magnitude[view]
    if largest >= constants.SPIKE_SHARE * magnitude and evidence.worst[FASTEST[view]]:
        return SPIKE
    if abs(evidence.total[view]) < constants.SPIKE_SHARE * magnitude:
        return NOISY
    return RELATION if view == JOINT else SHIFT
