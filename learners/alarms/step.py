"""The kernel that takes a stream's readings."""

import math

from gvf.learners.alarms import causes, constants, judging, jumps, limits, readings, residuals, stuck
from gvf.learners.alarms.constants import BATCH, BATCHES, LAGS, LEVEL
from gvf.learners.alarms.tables import GAP, Relations, Setting, Watch
from gvf.learners.chunk import TERMINATED, TRUNCATED
from gvf.learners.kernel import Floats, Indices, in_place_kernel, part
from gvf.learners.local_time import DAY, local_time
from gvf.learners.records import Records
from gvf.learners.screen.sensor import ALARMED, SOUND

# Why the kernel has stopped.
ALL_TAKEN, BATCH_FULL, ALARMS_CHANGED, HAS_LASTED, PARTNER_BACK = range(5)


@in_place_kernel
def take_states(
    states: Floats,
    facts: Floats,
    first: int,
    is_learning: bool,
    settings: Records,
    sources: Records,
    offsets: Floats,
    work: Floats,
    watches: Records,
    normals: Records,
    rows: Floats,
    members: Indices,
    places: Records,
    groups: Records,
    means: Floats,
    covariances: Floats,
    precisions: Floats,
    blocks: Floats,
) -> tuple[int, int, bool]:
    """From state `first` on. With no `facts`, the one state is a start. The blamed reading gets the flaw `ALARMED`.

    Gives the next state to take, why it stopped, and whether the stream's alarm is on.
    """
    setting, watch = settings[0], watches[0]
    relations = Relations(members, places, groups, means, covariances, precisions, blocks)
    for t in range(first, len(states)):
        if watch.has_a_partner_back:
            return t, PARTNER_BACK, watch.on > 0.0
        state, was_on = states[t], watch.on > 0.0
        watch.steps += 1.0
        watch.learned_steps += is_learning
        own_facts = facts[t] if len(facts) else state[:0]
        _follow(watch, normals, relations, setting, sources, state, own_facts, is_learning, work)
        for k in range(len(normals) if is_learning else 0):
            normals[k].age += not normals[k].gap

        has_changed = watch.learned_steps > constants.WARM_UP and stuck.find_stuck(watch, normals[: setting.sensors])
        if not has_changed:  # One change at a time, so that none is missed.
            judging.judge(watch, normals, setting, _time_of_day(watch, setting, state, offsets), is_learning)
        for flaw in range(len(state) - setting.readings, len(state)):
            state[flaw] = max(state[flaw], SOUND)
        if watch.on > constants.ACCEPT and is_learning and not (watch.quiet or watch.unseen):
            return t + 1, HAS_LASTED, False
        if watch.on and 0 <= watch.finding.sensor < setting.sensors:
            flaw = sources[watch.finding.sensor].column - setting.readings
            state[flaw] = ALARMED if state[flaw] == SOUND else state[flaw]
        if has_changed or was_on != (watch.on > 0.0):
            return t + 1, ALARMS_CHANGED, watch.on > 0.0
        if is_learning and not watch.on:
            _keep(watch, normals, rows)
            if watch.waiting % BATCH == 0:
                return t + 1, BATCH_FULL, watch.on > 0.0
    return len(states), ALL_TAKEN, watch.on > 0.0


@part
def _follow(
    watch: Watch,
    normals: Records,
    relations: Relations,
    setting: Setting,
    sources: Records,
    state: Floats,
    facts: Floats,
    is_learning: bool,
    work: Floats,
) -> None:
    for k in range(len(normals)):
        normal, source = normals[k], sources[k]
        x, flaw = readings.read(source, state, setting.readings, facts, watch.has_ended > 0)
        before, is_after_a_break = normal.z[0], not len(facts) or normal.gap > constants.SHORT_GAP
        readings.follow(normal, x, flaw, source.period, not len(facts) and source.column >= 0)
        if k < setting.sensors:
            jumps.follow(watch, normal, before, is_after_a_break)
        else:
            residuals.find_own(normal, 1.0)
            residuals.average(normal.channels, normal, False)
    # A mere break, as when a sender reconnects, is no cause: it must neither end an alarm nor excuse one.
    watch.has_ended = len(facts) > 0 and (facts[TERMINATED] > 0.0 or facts[TRUNCATED] > 0.0)
    causes.heed(watch, normals, setting.sensors, is_learning)
    for k in range(setting.sensors):
        residuals.find_own(normals[k], max(watch.stir, watch.novelty))
    novelty = max(watch.novelty, watch.stir / constants.KNOWN_STIR)
    is_waiting = _awaits_a_partner(watch, normals)
    for g in range(len(relations.groups)):
        if relations.groups[g].count >= constants.ROWS_BEFORE_LIMITS and not is_waiting:
            residuals.find_joint(relations, g, normals, setting.sensors, novelty, work)
    for k in range(setting.sensors):
        residuals.average(normals[k].channels, normals[k], False)


@part
def _awaits_a_partner(watch: Watch, normals: Records) -> bool:
    """One that has just come back. Until the rough offsets are set right, its relations would raise an alarm."""
    is_waiting = False
    for k in range(len(normals)):
        normal = normals[k]
        if normal.awaited and normal.gap <= constants.SHORT_GAP:
            normal.awaited -= not normal.gap
            is_waiting = True
            watch.has_a_partner_back |= not normal.awaited
    return is_waiting


@part
def _keep(watch: Watch, normals: Records, rows: Floats) -> None:
    """Puts the row, and its channels' sizes, among those that wait to be learned."""
    batch = (watch.oldest + watch.waiting // BATCH) % BATCHES
    row = rows[batch * BATCH + watch.waiting % BATCH]
    for k in range(len(normals)):
        normal = normals[k]
        for lag in range(LAGS):
            row[k, lag] = normal.z[lag]
        row[k, GAP] = normal.gap
        if watch.waiting % BATCH == 0:
            limits.clear(normal.tallies[batch], LEVEL)
        if not normal.gap and normal.count >= constants.ROWS_BEFORE_LIMITS:
            limits.add_to(normal.tallies[batch], normal)
    watch.waiting += 1


@part
def _time_of_day(watch: Watch, setting: Setting, state: Floats, offsets: Floats) -> float:
    """NaN where the warm-up spans a day, and so has shown all of it."""
    time, seconds = watch.steps * setting.step_seconds, setting.step_seconds
    if setting.clock >= 0 and math.isfinite(state[setting.clock]):
        time, seconds = local_time(offsets, state[setting.clock]), state[setting.usual_step]
    return time if seconds * constants.WARM_UP < DAY else math.nan
