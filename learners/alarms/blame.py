"""What an alarm is about: which sensor, what kind of thing, and what was expected of it."""

from gvf.learners.alarms import constants, residuals
from gvf.learners.alarms.constants import CHANNELS, JOINT, LEVEL, OWN, VIEWS
from gvf.learners.alarms.readings import usual_difference
from gvf.learners.alarms.tables import NOISY, RELATION, SHIFT, SPIKE, Finding, Normal
from gvf.learners.kernel import part
from gvf.learners.records import Records


@part
def begin(normal: Normal) -> None:
    evidence = normal.evidence
    evidence.since = evidence.blamed = 0.0
    evidence.level, evidence.move = normal.residuals[LEVEL], usual_difference(normal, 1)
    for view in range(VIEWS):
        evidence.over[view] = evidence.total[view] = evidence.magnitude[view] = evidence.largest[view] = 0.0
    for c in range(CHANNELS):
        evidence.worst[c], evidence.uncapped[c], evidence.seen[c] = 0.0, normal.channels[c], abs(normal.channels[c])


@part
def follow(normal: Normal, step: float) -> None:
    """For each later step of the alarm, which counts from 1."""
    evidence = normal.evidence
    if normal.shares[LEVEL]:
        evidence.level += (normal.residuals[LEVEL] - evidence.level) / min(step, constants.RECENT)
        move = min(abs(normal.z[0] - normal.z[1]), constants.SIGMAS * evidence.move)  # A jump is no new pace.
        evidence.move += (move - evidence.move) / constants.RECENT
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
    if largest >= constants.SPIKE_SHARE * magnitude and evidence.worst[constants.FASTEST[view]]:
        return SPIKE
    if abs(evidence.total[view]) < constants.SPIKE_SHARE * magnitude:
        return NOISY
    return RELATION if view == JOINT else SHIFT
