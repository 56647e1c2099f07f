"""Whether a stream's alarm is on, and how one ends."""

import math

from gvf.learners.alarms import blame, constants, limits, rhythm
from gvf.learners.alarms.constants import CHANNELS, LEVEL, OWN, VIEW_OF, VIEWS
from gvf.learners.alarms.readings import usual_difference
from gvf.learners.alarms.tables import BECAME_NORMAL, LOST, RECOVERED, Normal, Setting, Watch
from gvf.learners.kernel import part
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
    for k in range(sensors if novelty > constants.UNHEARD_OF >= watch.novelty else 0):
        limits.doubt_scatter(normals[k])
    watch.novelty, watch.stir = min(novelty, constants.MOST_NOVELTY), min(max(stir, novelty), constants.MOST_NOVELTY)


@part
def judge(watch: Watch, normals: Records, setting: Setting, time: float, is_learning: bool) -> None:
    """`time` is local, or NaN where there is no rhythm of days to follow."""
    for k in range(len(normals) if watch.on else 0):
        blame.follow(normals[k], watch.on + 1.0)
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
        _wait_for_the_end(watch, normals[: setting.sensors], time, is_learning)


@part
def _wait_for_the_end(watch: Watch, sensors: Records, time: float, is_learning: bool) -> None:
    """No channel is over. That shows nothing while the blamed sensor, or those that showed it up, are missing."""
    blamed, view = sensors[watch.finding.sensor % len(sensors)], watch.finding.residual % VIEWS
    has_a_gap = False
    for k in range(len(sensors)):
        has_a_gap |= sensors[k].gap > 0.0 and not sensors[k].is_frozen
    is_shrunk = blamed.shares[view] * blamed.calibrated[view] < constants.UNSEEN * blamed.calibrated_weights[view]
    watch.on += 1.0
    watch.unseen += has_a_gap and is_shrunk
    watch.quiet += not (has_a_gap and is_shrunk)
    if watch.unseen > constants.LONG_GAP:
        watch.on, watch.finding.ending = 0.0, LOST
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
        is_marked |= normal.evidence.seen[c] > 2.0 * constants.SIGMAS * math.sqrt(normal.squares[c])
    return is_marked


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


@part
def _take_as_recurring(normal: Normal, time: float) -> None:
    rhythm.remember_return(normal, time)
    for c in range(CHANNELS):
        most = constants.RECURRING * normal.limits[c] / constants.RECORD
        if not normal.covariance[0, 0]:
            most = max(most, constants.FIRST_ROOM * normal.evidence.seen[c])
        normal.peaks[c] = max(normal.peaks[c], min(normal.evidence.seen[c], most) * (normal.evidence.worst[c] > 0.0))
    limits.set_limits(normal, True)
