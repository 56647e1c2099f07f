"""Whether a stream's alarm is on, and how one ends."""

import math

from gvf.learners.alarms import blame, constants, limits, rhythm
from gvf.learners.alarms.constants import CHANNELS, JOINT, LEVEL, VIEW_OF
from gvf.learners.alarms.tables import BECAME_NORMAL, RECOVERED, Normal, Setting, Watch
from gvf.learners.kernel import in_place_kernel, part
from gvf.learners.records import Records


@part
def heed_causes(watch: Watch, normals: Records, sensors: int) -> None:
    novelty = 1.0 + (watch.novelty - 1.0) * (1.0 - 1.0 / constants.NOVELTY_STEPS)
    for k in range(sensors, len(normals)):
        normal = normals[k]
        for c in range(CHANNELS):
            novelty = max(novelty, constants.NOVEL * abs(normal.channels[c]) / normal.limits[c])
        if not normal.gap and not normal.calibrated[LEVEL] and watch.learned_steps > constants.WARM_UP:
            novelty = constants.MOST_NOVELTY  # It has only now begun to be sent.
    watch.novelty = min(novelty, constants.MOST_NOVELTY)


@part
def judge(watch: Watch, normals: Records, groups: Records, setting: Setting, time: float, is_learning: bool) -> None:
    """`time` is local, or NaN where there is no rhythm of days to follow."""
    furthest, sensor = 1.0, -1
    for k in range(setting.sensors):
        normal = normals[k]
        if watch.on:
            blame.follow(normal)
        ratio = _furthest(watch, normal)
        if ratio > 1.0 and not watch.on and rhythm.is_routine(normal, time):
            for c in range(CHANNELS):
                normal.peaks[c] = max(normal.peaks[c], abs(normal.channels[c]))
            limits.set_limits(normal, True)
        elif ratio > furthest and normal.age > constants.WARM_UP:
            furthest, sensor = ratio, k

    is_new = sensor >= 0 and not watch.on
    if watch.learned_steps > constants.WARM_UP and is_learning:
        factor = watch.factor * math.exp(constants.CONTROL_RATE * (is_new - setting.rate))
    else:
        factor = watch.factor
    if is_new:
        watch.finding.sensor, watch.waiting = -1, 0
        for k in range(setting.sensors):
            blame.begin(normals[k])
    if sensor >= 0:
        for k in range(setting.sensors):
            _take_excess(watch, normals[k], time)
        blame.charge(watch.finding, normals, sensor)
    watch.factor = min(max(factor, constants.LEAST_FACTOR), constants.MOST_FACTOR)
    if watch.on or is_new:
        watch.on, watch.quiet = watch.on + 1.0, 0.0 if sensor >= 0 else watch.quiet + 1.0
        if watch.quiet >= constants.HOLD:
            watch.on, watch.finding.ending = 0.0, RECOVERED
            _give_room(normals[: setting.sensors * is_learning])
        elif watch.on > constants.ACCEPT and is_learning and not watch.quiet:
            # A sensor that went wrong much later is another matter, and gets an alarm of its own.
            accept(watch, normals[: setting.sensors], groups, watch.on - constants.ACCEPT / 2.0)
            watch.finding.ending = BECAME_NORMAL


@in_place_kernel
def accept(watch: Watch, sensors: Records, groups: Records, latest: float) -> None:
    """Takes the present as normal too, for the sensors that were part of the alarm by that step of it.

    They warm up again, and all that was learned before counts as one warm-up.
    """
    for k in range(len(sensors)):
        normal = sensors[k]
        since = normal.evidence.since
        if since <= latest and (since or _furthest(watch, normal) > constants.INVOLVED):
            normal.age, normal.resting = 0.0, constants.STEPS_TO_ADAPT
            normal.count = min(normal.count, constants.WARM_UP)
    for g in range(len(groups)):
        groups[g].count = min(groups[g].count, constants.WARM_UP)
    watch.on = 0.0


@part
def _scale(watch: Watch, normal: Normal, c: int) -> float:
    """Of a channel's limit. The joint residuals have been shrunk for novelty, which then leaves no record in them."""
    scale = watch.factor * (1.0 if VIEW_OF[c] == JOINT else watch.novelty)
    if not watch.on:
        return scale
    if normal.evidence.since:
        return scale * constants.RELEASE
    # A sensor that wanders goes on doing so while nothing is learned, and would then keep the alarm on for good.
    return scale * (1.0 + limits.share_kept(normal, VIEW_OF[c]) * watch.on / normal.count)


@part
def _furthest(watch: Watch, normal: Normal) -> float:
    """The largest share of its limit that any channel has."""
    furthest = 0.0
    for c in range(CHANNELS):
        furthest = max(furthest, abs(normal.channels[c]) / (normal.limits[c] * _scale(watch, normal, c)))
    return furthest


@part
def _take_excess(watch: Watch, normal: Normal, time: float) -> None:
    if not (normal.age > constants.WARM_UP and _furthest(watch, normal) > 1.0):
        return
    evidence = normal.evidence
    rhythm.remember(normal, time, not evidence.since)
    evidence.since = evidence.since or watch.on + 1.0
    blame.note_excess(normal)
    level = constants.FASTEST[LEVEL]
    if abs(normal.channels[level]) > normal.limits[level] * _scale(watch, normal, level) and not normal.gap:
        normal.errors[0] = abs(normal.residuals[LEVEL])  # It stays in the averages, and would alarm long after it ends.
    noted = -1
    for c in range(CHANNELS):
        size, limit = abs(normal.channels[c]), normal.limits[c] * _scale(watch, normal, c)
        if size > limit:
            evidence.worst[c] = max(evidence.worst[c], size)
            normal.channels[c] = math.copysign(min(size, constants.CAP * limit), normal.channels[c])
            evidence.over[VIEW_OF[c]] += VIEW_OF[c] > noted
            noted = max(noted, VIEW_OF[c])


@part
def _give_room(sensors: Records) -> None:
    for k in range(len(sensors)):
        normal = sensors[k]
        if normal.evidence.since:
            for c in range(CHANNELS):
                most = constants.RECURRING * normal.limits[c] / constants.RECORD
                normal.peaks[c] = max(normal.peaks[c], min(normal.evidence.worst[c], most))
            limits.set_limits(normal, True)
