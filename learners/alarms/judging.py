"""Whether a stream's alarm is on, and how one ends."""

import math

from gvf.learners.alarms import blame, constants, limits, rhythm
from gvf.learners.alarms.constants import CHANNELS, LEVEL, OWN, VIEW_OF
from gvf.learners.alarms.readings import usual_difference
from gvf.learners.alarms.tables import BECAME_NORMAL, RECOVERED, Normal, Setting, Watch
from gvf.learners.kernel import in_place_kernel, part
from gvf.learners.records import Records


@part
def heed_causes(watch: Watch, normals: Records, sensors: int) -> None:
    """The own residual knows no causes, so it is shrunk whenever one moves by more than it usually does."""
    kept = 1.0 - 1.0 / constants.NOVELTY_STEPS
    novelty, stir = watch.novelty**kept, watch.stir**kept
    for k in range(sensors, len(normals)):
        normal = normals[k]
        for c in range(CHANNELS):
            novelty = max(novelty, constants.NOVEL * abs(normal.channels[c]) / normal.limits[c])
        move, usual = normal.z[0] - normal.z[1], constants.SIGMAS * usual_difference(normal, 1)
        if usual:
            stir = max(stir, (constants.NOVEL * move / usual) ** 2)  # Its effect may last, and add up.
        if not normal.gap and not normal.calibrated[LEVEL] and watch.learned_steps > constants.WARM_UP:
            novelty = constants.MOST_NOVELTY  # It has only now begun to be sent.
    watch.novelty, watch.stir = min(novelty, constants.MOST_NOVELTY), min(max(stir, novelty), constants.MOST_NOVELTY)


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
        elif ratio > 1.0 and normal.age > constants.WARM_UP:
            if watch.on and (normal.evidence.over[LEVEL] or normal.evidence.over[OWN]):
                ratio *= constants.ODD_BY_ITSELF
            if ratio > furthest:
                furthest, sensor = ratio, k

    is_new = sensor >= 0 and not watch.on
    if is_new:
        watch.finding.sensor, watch.waiting = -1, 0
        for k in range(setting.sensors):
            blame.begin(normals[k])
    if sensor >= 0:
        for k in range(setting.sensors):
            _take_excess(watch, normals[k], time)
        blame.charge(watch.finding, normals, sensor)
    factor = watch.factor * math.exp(constants.CONTROL_RATE * (is_new - setting.rate) * is_learning)
    least = (setting.rate / constants.USUAL_RATE) ** constants.FACTOR_POWER
    watch.factor = min(max(factor, least), constants.MOST_FACTOR)
    if watch.on or is_new:
        watch.on, watch.quiet = watch.on + 1.0, 0.0 if sensor >= 0 else watch.quiet + 1.0
        if watch.quiet >= constants.HOLD:
            watch.on, watch.finding.ending = 0.0, RECOVERED
            _take_as_recurring(normals[: setting.sensors * is_learning], time)
        elif watch.on > constants.ACCEPT and is_learning and not watch.quiet:
            # A sensor that went wrong much later is another matter, and gets an alarm of its own.
            accept(watch, normals[: setting.sensors], groups, watch.on - constants.ACCEPT / 2.0)
            watch.finding.ending = BECAME_NORMAL


@in_place_kernel
def accept(watch: Watch, sensors: Records, groups: Records, latest: float) -> None:
    """Takes the present as normal too, for the sensors that were part of the alarm by that step of it.

    All that was learned before counts as one warm-up.
    """
    for k in range(len(sensors)):
        normal = sensors[k]
        evidence = normal.evidence
        if not evidence.since:  # It may be just under its limits, and would alarm next.
            limits.allow(normal, evidence.seen)
        elif evidence.since <= latest:
            normal.resting = constants.STEPS_TO_ADAPT
            limits.forget_joint(normal)
            if evidence.over[LEVEL] or evidence.over[OWN]:
                _warm_up_again(normal)
    for g in range(len(groups)):
        groups[g].count = min(groups[g].count, constants.WARM_UP)
    watch.on = 0.0


@part
def _warm_up_again(normal: Normal) -> None:
    normal.age, normal.count = 0.0, min(normal.count, constants.WARM_UP)
    level = constants.FASTEST[LEVEL]  # While that is over its limit, the own residual is not learned from.
    normal.peaks[level] = max(normal.peaks[level], normal.evidence.seen[level])
    limits.set_limits(normal, True)


@part
def _scale(watch: Watch, normal: Normal, c: int) -> float:
    """Of a channel's limit. For causes the other residuals are shrunk, so that an effect leaves no record in them."""
    if watch.on and normal.evidence.since:
        return watch.factor * constants.RELEASE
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


@part
def _take_as_recurring(sensors: Records, time: float) -> None:
    for k in range(len(sensors)):
        normal = sensors[k]
        if normal.evidence.since:
            rhythm.remember_return(normal, time)
            for c in range(CHANNELS):
                most = constants.RECURRING * normal.limits[c] / constants.RECORD
                normal.peaks[c] = max(normal.peaks[c], min(normal.evidence.worst[c], most))
            limits.set_limits(normal, True)
