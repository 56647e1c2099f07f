"""What an alarm is about: which sensor, what kind of thing, and what was expected of it."""

from gvf.learners.alarms import constants, residuals
from gvf.learners.alarms.constants import CHANNELS, JOINT, LEVEL, VIEWS
from gvf.learners.alarms.tables import NOISY, RELATION, SHIFT, SPIKE, Finding, Normal
from gvf.learners.kernel import part
from gvf.learners.records import Records


@part
def begin(normal: Normal) -> None:
    evidence = normal.evidence
    evidence.since = 0.0
    for view in range(VIEWS):
        evidence.blamed[view] = evidence.total[view] = evidence.magnitude[view] = evidence.largest[view] = 0.0
    for c in range(CHANNELS):
        evidence.worst[c], evidence.uncapped[c], evidence.seen[c] = 0.0, normal.channels[c], abs(normal.channels[c])


@part
def follow(normal: Normal) -> None:
    """For each later step of the alarm."""
    evidence = normal.evidence
    residuals.average(evidence.uncapped, normal)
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
def charge(finding: Finding, normals: Records, sensor: int, view: int) -> None:
    """This sensor is furthest over, by that residual."""
    normals[sensor].evidence.blamed[view] += 1.0
    if not 0 <= finding.sensor < len(normals) or _times_blamed(normals[sensor]) > _times_blamed(
        normals[finding.sensor]
    ):
        finding.sensor = sensor
    if finding.sensor != sensor:
        return
    evidence = normals[sensor].evidence
    for other in range(VIEWS):
        view = other if evidence.blamed[other] > evidence.blamed[view] else view
    finding.kind, finding.view = _kind(normals[sensor], view), view
    finding.reading, finding.expected = evidence.reading[view], evidence.expected[view]


@part
def _times_blamed(normal: Normal) -> float:
    times = 0.0
    for view in range(VIEWS):
        times += normal.evidence.blamed[view]
    return times


@part
def _kind(normal: Normal, view: int) -> int:
    evidence = normal.evidence
    largest, magnitude = evidence.largest[view], evidence.magnitude[view]
    if largest >= constants.SPIKE_SHARE * magnitude and evidence.worst[constants.CHANNELS_EACH * view]:
        return SPIKE
    if abs(evidence.total[view]) < constants.SPIKE_SHARE * magnitude:
        return NOISY
    return RELATION if view == JOINT else SHIFT
