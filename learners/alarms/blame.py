"""What an alarm is about: which sensor, what kind of thing, and what was expected of it."""

from gvf.learners.alarms import constants, residuals
from gvf.learners.alarms.constants import CHANNELS, JOINT, LEVEL, OWN, VIEWS
from gvf.learners.alarms.tables import NOISY, RELATION, SHIFT, SPIKE, Finding, Normal
from gvf.learners.kernel import part
from gvf.learners.records import Records


@part
def begin(normal: Normal) -> None:
    evidence = normal.evidence
    evidence.since = evidence.blamed = 0.0
    for view in range(VIEWS):
        evidence.over[view] = evidence.total[view] = evidence.magnitude[view] = evidence.largest[view] = 0.0
    for c in range(CHANNELS):
        evidence.worst[c], evidence.uncapped[c], evidence.seen[c] = 0.0, normal.channels[c], abs(normal.channels[c])


@part
def follow(normal: Normal) -> None:
    """For each later step of the alarm."""
    evidence = normal.evidence
    residuals.average(evidence.uncapped, normal, evidence.over[LEVEL] > 0.0)  # That level will then shrink nothing.
    for c in range(CHANNELS):
        evidence.seen[c] = max(evidence.seen[c], abs(evidence.uncapped[c]))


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
            evidence.expected[view] = normal.mean[0] if view == LEVEL else normal.sent - normal.residuals[view]


@part
def charge(finding: Finding, normals: Records, sensor: int) -> None:
    """This sensor is furthest over. The alarm is told by the plainest residual that has often shown it."""
    evidence = normals[sensor].evidence
    evidence.blamed += 1.0
    if not 0 <= finding.sensor < len(normals) or evidence.blamed > normals[finding.sensor].evidence.blamed:
        finding.sensor = sensor
    if finding.sensor != sensor:
        return
    often = constants.OFTEN * max(evidence.over[LEVEL], evidence.over[OWN], evidence.over[JOINT])
    view = LEVEL if evidence.over[LEVEL] >= often else OWN if evidence.over[OWN] >= often else JOINT
    finding.kind, finding.view = _kind(normals[sensor], view), view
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
