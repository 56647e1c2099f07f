"""Exact lazy updates for accumulating traces.

A step needs only θᵀφ, eᵀφ and hᵀφ. Each stream keeps those as running sums, so a step reads the rows whose feature
changed, and no others. Its update goes into the `step_log`, and into the running sums of every stream.
"""

from typing import NamedTuple

from gvf.learners.kernel import Features, Floats, Indices, clamp_trace, in_place_kernel, part
from gvf.learners.linear.kernels.accumulating import (
    AUXILIARY,
    CORRECTION,
    E_GAIN,
    E_KEEP,
    ERROR,
    TRACE,
    WEIGHTS,
    Fields,
    Matrices,
    States,
    Workspace,
    features_of,
    find_coefficients,
    list_changes,
)
from gvf.learners.linear.kernels.row_sums import ROW, SCALES, STREAM, add_rows_by_trace
from gvf.learners.linear.kernels.step_log import (
    CLOCK,
    END,
    OF_H,
    OF_W,
    STAMPS,
    Log,
    append,
    carried,
    flush_due,
    has_room,
    read,
    slice_rows,
)

# A stream's counters. GOOD_FOR is how many more of its steps its running sums may serve. ACTIVE is how many features
# are not 0, and PEAK the largest ‖φ‖² that has been in the sums.
GOOD_FOR, _ACTIVE, _PEAK = range(3)
# What `learn_lazily` flushes after its last step.
NOTHING, DUE, EVERYTHING = range(3)

# Running sums gather rounding error, so they are summed afresh this often.
_REFRESH_STEPS = 256
# They are also summed afresh once ‖φ‖² has fallen this many times, since taking a large term away cancels the rest.
_STEEPEST_FALL = 1e6


class Running(NamedTuple):
    """Where each of a log's streams is, and its running sums there."""

    x: Floats
    """[features, streams]: φ, dense."""
    counters: Floats
    sums: Floats
    """[streams, 2, GVFs]: θᵀφ and hᵀφ."""
    traces: Floats
    """[streams, columns of `e`]: eᵀφ, for the traces of every stream."""
    overlaps: Floats
    """[streams + 1, streams]: the inner product of each two streams' φ. The last row is scratch."""


@in_place_kernel
def learn_lazily(
    matrices: Fields,
    workspace: Fields,
    logged: Fields,
    running: Fields,
    stream: int,
    flushing: int,
    states: States,
    start: int,
    stop: int,
    rule: Floats,
    answers: Floats,
    at: int,
) -> int:
    """As `learn_dense`. What is due and not flushed at its end is flushed by the next call, which may have no steps."""
    m, work, log, run, changed = Matrices(*matrices), Workspace(*workspace), Log(*logged), Running(*running), 0
    own, overlaps = run.counters[stream], run.overlaps[-1]
    for t in range(start, stop):
        phi, phi_next = features_of(states, t)
        flush_due(m, log, not has_room(log, min(2 * len(phi.indices) + len(phi_next.indices), 2 * len(m.w))))
        if not ((t > start and states[3][t] == states[4][t - 1]) or _is_current(run, stream, phi)):
            _move_to(run, stream, phi)
        if own[GOOD_FOR] <= 0:
            _add_to_sums(m, log, run, stream, phi, True)
        _copy_sums(log, run, stream, work.sums)
        for other in range(len(overlaps)):
            overlaps[other] = run.overlaps[stream, other]

        count, norms = list_changes(work, phi, phi_next)
        changed += len(m.w) if states[3][t] == states[4][t] else count
        for k in range(count):
            run.x[work.rows[k], stream], work.differences[k] = work.x_next[k], work.x_next[k] - work.x[k]
            own[_ACTIVE] += int(work.x_next[k] != 0.0) - int(work.x[k] != 0.0)
        own[GOOD_FOR], own[_PEAK] = own[GOOD_FOR] - 1, max(own[_PEAK], norms[0], norms[2])
        has_fallen = own[_PEAK] > _STEEPEST_FALL * norms[2]
        change = Features(work.rows[:count], work.differences[:count])
        _add_to_sums(m, log, run, stream, phi_next if has_fallen else change, has_fallen)
        _copy_sums(log, run, stream, work.sums_next)

        find_coefficients(m, work, norms, rule[t], answers[t], at)
        overlaps[stream] = norms[1]
        _carry_sums(log, run, work, stream, overlaps)
        append(log, stream, work.coefficients, phi, change)
    if flushing != NOTHING:
        flush_due(m, log, flushing == EVERYTHING)
    return changed


@in_place_kernel
def find_values(matrices: Fields, logged: Fields, indices: Indices, xs: Floats, values: Floats) -> None:
    """Writes θᵀφ."""
    m, log = Matrices(*matrices), Log(*logged)
    read(m, log, indices, xs)
    for g in range(len(m.trace_of)):
        values[m.first + g] = log.found[OF_W, g]


@in_place_kernel
def add_pending_weights(matrices: Fields, logged: Fields, weights: Floats, columns: Indices) -> None:
    """Adds what a flush would, to a copy of some columns of θ. A flush takes as long for one column as for all."""
    m, log = Matrices(*matrices), Log(*logged)
    steps, owed, length, share = log.steps, log.owed[OF_W], log.steps.shape[1], slice_rows(log)
    for number in range(len(log.counters) - STAMPS):
        for k in range(len(columns)):
            g = columns[k] - m.first
            if 0 <= g < len(m.trace_of):
                owed[length:, g].fill(0.0)
                for t in range(log.counters[CLOCK] - 1, log.counters[STAMPS + number] - 1, -1):
                    slot = t % length
                    own = length + log.slots[0, slot]
                    error = steps[ERROR, slot, g] + owed[own, g]
                    correction = steps[CORRECTION, slot, g] if len(m.h) else 0.0
                    owed[slot, g] = error * steps[E_GAIN, slot, g] - correction
                    owed[own, g] = carried(error, steps[E_KEEP, slot, g])
        for i in range(number * share, min((number + 1) * share, len(weights))):
            for k in range(len(columns)):
                g, entry, total = columns[k] - m.first, log.heads[i], 0.0
                if 0 <= g < len(m.trace_of):
                    for stream in range(len(log.bounds)):
                        total += owed[length + stream, g] * m.e[i, log.bounds[stream, 0] + log.trace_of[stream, g]]
                    while entry != END:
                        slot = log.links[entry, 0]
                        total += log.values[entry] * (
                            owed[slot, g] if slot < length else steps[CORRECTION, slot - length, g]
                        )
                        entry = log.links[entry, 1]
                    weights[i, k] += total


@part
def _is_current(run: Running, stream: int, phi: Features) -> bool:
    active = 0
    for k in range(len(phi.indices)):
        if run.x[phi.indices[k], stream] != phi.values[k]:
            return False
        active += phi.values[k] != 0.0
    return bool(active == run.counters[stream, _ACTIVE])


@part
def _move_to(run: Running, stream: int, phi: Features) -> None:
    """For a step that does not begin where the stream's last one ended."""
    for i in range(len(run.x)):
        run.x[i, stream] = 0.0
    run.counters[stream].fill(0.0)
    for k in range(len(phi.indices)):
        run.x[phi.indices[k], stream] = phi.values[k]
        run.counters[stream, _ACTIVE] += phi.values[k] != 0.0


@part
def _add_to_sums(m: Matrices, log: Log, run: Running, stream: int, v: Features, is_afresh: bool) -> None:
    if is_afresh:
        run.sums[stream].fill(0.0)
        run.overlaps[stream].fill(0.0)
        run.counters[stream, GOOD_FOR], run.counters[stream, _PEAK] = _REFRESH_STEPS, 0.0
    streams = len(run.sums)
    for j in range(len(v.indices) if streams > 1 else 0):
        i, x = v.indices[j], v.values[j]
        for other in range(streams):
            run.overlaps[stream, other] += x * run.x[i, other]
    for other in range(streams):
        run.overlaps[other, stream] = run.overlaps[stream, other]
    read(m, log, v.indices, v.values)
    for side in range(len(log.owed)):
        for g in range(log.found.shape[1]):
            run.sums[stream, side, g] += log.found[side, g]
    for span in range(len(log.spans)):
        for column in range(log.spans[span, 0], log.spans[span, 1]):
            run.traces[stream, column] = log.by_column[0, column] + (0.0 if is_afresh else run.traces[stream, column])


@part
def _copy_sums(log: Log, run: Running, stream: int, sums: Floats) -> None:
    first = log.bounds[stream, 0]
    for g in range(sums.shape[1]):
        sums[WEIGHTS, g], sums[AUXILIARY, g] = run.sums[stream, OF_W, g], run.sums[stream, OF_H, g]
    for g in range(sums.shape[1]):
        sums[TRACE, g] = run.traces[stream, first + log.trace_of[stream, g]]


@part
def _carry_sums(log: Log, run: Running, work: Workspace, stream: int, overlaps: Floats) -> None:
    """Takes all streams' sums past this step, given its φ times each one's. Only a log with one stream has h."""
    found, start, stop = work.coefficients, log.bounds[stream, 0], log.bounds[stream, 1]
    log.terms[ROW, 0], log.terms[STREAM, 0], log.terms[SCALES, 0] = ERROR, stream, 0
    for other in range(len(run.sums)):
        for column in range(start, stop):
            g = log.owners[column]
            trace = clamp_trace(found[E_KEEP, g] * run.traces[other, column] + found[E_GAIN, g] * overlaps[other])
            run.traces[other, column] = log.by_trace[column - start] = trace
        if other != stream:
            add_rows_by_trace(run.sums[other, OF_W], found, log.terms, 0, 1, log.by_trace, log.trace_of, log.runs)
    for g in range(found.shape[1]):
        run.sums[stream, OF_W, g], run.sums[stream, OF_H, g] = work.sums_next[WEIGHTS, g], work.sums_next[AUXILIARY, g]
