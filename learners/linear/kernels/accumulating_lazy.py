"""Exact lazy updates for accumulating traces.

A step needs only θᵀφ, eᵀφ and hᵀφ. Each stream keeps those as running sums, so a step reads the rows whose feature
changed, and no others. Its update goes into the `step_log`, and into the running sums of every stream.
"""

from typing import NamedTuple

from gvf.learners.kernel import Features, Floats, clamp_trace, in_place_kernel, part
from gvf.learners.linear.kernels.accumulating import (
    AUXILIARY,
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
from gvf.learners.linear.kernels.step_log import OF_H, OF_W, Log, append, flush_due, has_room, read

# A stream's counters. GOOD_FOR is how many more of its steps its running sums may serve. ACTIVE is how many features
# are not 0, and PEAK the largest ‖φ‖² that has been in the sums.
GOOD_FOR, _ACTIVE, _PEAK = range(3)
# What `learn_lazily` does after its last step. READ leaves θᵀφ in the log, for states that are one φ. Kernels of their
# own would have the same code compiled again.
NOTHING, FLUSH_DUE, FLUSH_ALL, READ = range(4)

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
    ending: int,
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
        _tend_log(m, log, states, FLUSH_DUE)  # First, or the room would depend on whether the last call did so.
        if not has_room(log, min(2 * len(phi.indices) + len(phi_next.indices), 2 * len(m.w))):
            _tend_log(m, log, states, FLUSH_ALL)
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
    _tend_log(m, log, states, ending)
    return changed


@part
def _tend_log(m: Matrices, log: Log, states: States, task: int) -> None:
    if task == READ:
        read(m, log, states[1], states[2])
    elif task != NOTHING:
        flush_due(m, log, task == FLUSH_ALL)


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
