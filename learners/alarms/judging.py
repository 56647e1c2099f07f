"""Whether any of a stream's channels is over its limit, so that its alarm is on."""

import math

from gvf.learners.alarms import blame, constants, ending, limits, rhythm
from gvf.learners.alarms.constants import CHANNELS, LEVEL, OWN, VIEW_OF
from gvf.learners.alarms.tables import Normal, Setting, Watch
from gvf.learners.kernel import part
from gvf.learners.records import Records


@part
def judge(watch: Watch, normals: Records, setting: Setting, time: float, is_learning: bool) -> None:
    """`time` is local, or NaN where there is no rhythm of days to follow."""
    for k in range(len(normals) if watch.on else 0):
        blame.follow(normals[k])
    furthest, sensor = 1.0, -1
    for k in range(setting.sensors):
        normal = normals[k]
        ratio = _furthest(watch, normal)
        if ratio > 1.0 and not watch.on and rhythm.is_routine(normal, time):
            for c in range(CHANNELS):
                normal.peaks[c] = max(normal.peaks[c], abs(normal.channels[c]))
            limits.set_limits(normal, True)
        elif ratio > 1.0 and normal.age > constants.WARM_UP:
            if watch.on and (normal.evidence.over[LEVEL] or normal.evidence.over[OWN]):
                ratio *= constants.ODD_BY_ITSELF
            if ratio > furthest:
                furthest, sensor = ratio, k

    is_new = sensor >= 0 and not watch.on
    if is_new:
        watch.finding.sensor, watch.finding.excesses, watch.waiting = -1, 0.0, 0
        for k in range(len(normals)):
            blame.begin(normals[k])
    if sensor >= 0:
        for k in range(setting.sensors):
            _take_excess(watch, normals[k], time)
        blame.charge(watch.finding, normals, sensor)
    factor = watch.factor * math.exp(constants.CONTROL_RATE * (is_new - setting.rate) * is_learning)
    least = (setting.rate / constants.USUAL_RATE) ** constants.FACTOR_POWER
    watch.factor = min(max(factor, least), constants.MOST_FACTOR)
    if sensor >= 0:
        watch.on, watch.quiet, watch.unseen = watch.on + 1.0, 0.0, 0.0
    elif watch.on:
        ending.wait(watch, normals[: setting.sensors], time, is_learning)


@part
def _scale(watch: Watch, normal: Normal, c: int) -> float:
    """Of a channel's limit. For causes the other residuals are shrunk, so that an effect leaves no record in them."""
    if watch.on and normal.evidence.since:
        return watch.factor * constants.RELEASE
    if watch.novelty > constants.UNHEARD_OF:
        return math.inf
    view = VIEW_OF[c]
    scale = watch.factor * (watch.novelty if view == LEVEL else 1.0)
    if not watch.on:
        return scale
    # A sensor that wanders goes on doing so while nothing is learned, and would then keep the alarm on for good.
    return scale * (1.0 + limits.share_kept(normal, view) * watch.on / normal.count)


@part
def _furthest(watch: Watch, normal: Normal) -> float:
    """The largest share of its limit that any channel has."""
    furthest = 0.0
    for c in range(CHANNELS):
        furthest = max(furthest, abs(normal.channels[c]) / (normal.limits[c] * _scale(watch, normal, c)))
    return furthest


@part
def _take_excess(watch: Watch, normal: Normal, time: float) -> None:
    ratio = _furthest(watch, normal)
    if not (normal.age > constants.WARM_UP and ratio > 1.0):
        return
    evidence = normal.evidence
    rhythm.remember(normal, time, ratio, not evidence.since)
    evidence.since = evidence.since or watch.on + 1.0
    blame.note_excess(normal)
    noted = -1
    for c in range(CHANNELS):
        size, limit = abs(normal.channels[c]), normal.limits[c] * _scale(watch, normal, c)
        if size > limit:
            evidence.worst[c] = max(evidence.worst[c], size)
            normal.channels[c] = math.copysign(min(size, constants.CAP * limit), normal.channels[c])
            evidence.over[VIEW_OF[c]] += VIEW_OF[c] > noted
            noted = max(noted, VIEW_OF[c])
