"""The steps that a bank has taken, and has not yet written into its matrices.

The *log* keeps each step's coefficients and its φ, for all streams, in the order in which they came. A row of θ then
lacks a sum of vectors over GVFs: one for each stream, times that stream's stored trace in the row, and one for each
step in which the row's feature was active, times its value there. The vectors are the same for all rows.

The rows are cut into *slices*, and every few steps the oldest slice is *flushed*: what it lacks is added. So a row is
written once in the log's length, however many streams there are. In between, `read` finds θᵀv for a sparse v by
taking eᵀv through the logged steps. Nothing is divided, so ρ = 0 and γ = 0 are as exact as any other step.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gvf.learners.kernel import NEGLIGIBLE, Features, Floats, Indices, clamp_trace, part
from gvf.learners.linear.kernels.accumulating import (
    CORRECTION,
    E_GAIN,
    E_KEEP,
    ERROR,
    H_ERROR,
    H_KEEP,
    H_PULL,
    Matrices,
)
from gvf.learners.linear.kernels.row_sums import Unsigned, add_rows, add_rows_by_trace

# The counters: the steps logged, the slices flushed in rotation, and the entries made. Each slice's stamp follows,
# which is the first step that it lacks.
CLOCK, TURNS, ENTRIES, STAMPS = range(4)
# Rows of `Log.found`, and of `Log.owed`: for θ and for h.
OF_W, OF_H = range(2)
END = -1
"""Ends a feature's list of entries."""


class Log(NamedTuple):
    """For the GVFs of one thread. The streams are numbered, and their traces lie side by side in `Matrices.e`."""

    counters: Indices
    steps: Floats
    """[coefficients, length, GVFs]. Step t is in slot t % length."""
    slots: Indices
    """[2, length]: each step's stream, and how many entries came before it."""
    heads: NDArray[np.int32]
    """Each feature's latest entry. An entry is its value in a step that its row lacks."""
    links: NDArray[np.int32]
    """[entries, 2]: the entry's slot, and its feature's entry before it."""
    values: Floats

    bounds: Unsigned
    """[streams, 2]: the columns of `e` that are the stream's."""
    trace_of: Unsigned
    """[streams, GVFs], counted from the stream's first column."""
    owners: Unsigned
    """The first GVF of each column."""
    runs: Indices

    # The rest is scratch.
    found: Floats
    """[2, GVFs]."""
    by_column: Floats
    """[2, columns of `e`]."""
    owed: Floats
    """[2, length + streams + 1, GVFs]: the vectors for each slot, then for each stream, and last h's own factor."""
    by_trace: Floats
    """[length + streams, traces]."""
    terms: Indices
    """[4, length + streams + slices]."""
    scales: Floats


@part
def append(log: Log, stream: int, phi: Features, coefficients: Floats, is_correction: bool) -> None:
    """The gradient correction is along φ′, so it is logged as a step of its own, which does nothing else."""
    slot, count, room = log.counters[CLOCK] % log.steps.shape[1], log.counters[ENTRIES], len(log.values)
    for row in range(len(log.steps)):
        if (row == CORRECTION) == is_correction:
            for g in range(log.steps.shape[2]):
                log.steps[row, slot, g] = coefficients[row, g]
        else:
            log.steps[row, slot].fill(1.0 if row in (E_KEEP, H_KEEP) else 0.0)
    log.slots[0, slot], log.slots[1, slot] = stream, count
    entry = count % room
    for j in range(len(phi.indices)):
        i = phi.indices[j]
        log.links[entry, 0], log.links[entry, 1], log.values[entry] = slot, log.heads[i], phi.values[j]
        log.heads[i], entry = entry, entry + 1 if entry + 1 < room else 0
    log.counters[CLOCK] += 1
    log.counters[ENTRIES] += len(phi.indices)


@part
def has_room(log: Log, entries: int) -> bool:
    oldest = log.counters[STAMPS + log.counters[TURNS] % _slices(log.counters)]
    used = log.counters[ENTRIES] - log.slots[1, oldest % log.steps.shape[1]] if oldest < log.counters[CLOCK] else 0
    return bool(used + entries <= len(log.values))


@part
def flush_due(m: Matrices, log: Log, is_everything: bool) -> None:
    """Flushes the slice whose turn has come, if one has, or else all of them."""
    slices, turns = _slices(log.counters), log.counters[TURNS]
    is_due = log.counters[CLOCK] >= (turns + 1) * (log.steps.shape[1] // slices)
    for turn in range(turns, turns + (slices if is_everything else int(is_due))):
        _flush_slice(m, log, turn % slices)
    log.counters[TURNS] += is_due


@part
def read(m: Matrices, log: Log, rows: Indices, scales: Floats) -> None:
    """For the v that has these values in these rising rows: puts θᵀv and hᵀv in `found`, and eᵀv in `by_column[0]`."""
    counters, steps, bounds, terms, by_trace = log.counters, log.steps, log.bounds, log.terms, log.by_trace
    length, slices, traces, overlaps = steps.shape[1], _slices(counters), log.by_column[0], log.scales
    log.found.fill(0.0)
    traces.fill(0.0)
    overlaps.fill(0.0)
    edges, share, begun = terms[2], slice_rows(log), 0
    for j in range(len(rows)):
        while begun * share <= rows[j]:
            edges[begun], begun = j, begun + 1
        entry = log.heads[rows[j]]
        while entry != END:
            overlaps[log.links[entry, 0]] += scales[j] * log.values[entry]
            entry = log.links[entry, 1]
    for k in range(begun, slices + 1):
        edges[k] = len(rows)

    count, oldest = 0, counters[TURNS] % slices
    slot = counters[STAMPS + oldest] % length
    for turn in range(oldest, oldest + slices):  # Each slice joins in at the first step that it lacks.
        own = turn % slices
        for j in range(edges[own], edges[own + 1]):
            for stream in range(len(bounds)):
                for column in range(bounds[stream, 0], bounds[stream, 1]):
                    traces[column] += scales[j] * m.e[rows[j], column]
        if len(m.h):
            add_rows(log.found[OF_H], m.h, m.first, rows, scales, edges[own], edges[own + 1])
        until = counters[STAMPS + (turn + 1) % slices] if turn + 1 < oldest + slices else counters[CLOCK]
        for _ in range(counters[STAMPS + own], until):
            stream = log.slots[0, slot]
            for column in range(bounds[stream, 0], bounds[stream, 1]):
                g = log.owners[column]
                trace = clamp_trace(steps[E_KEEP, slot, g] * traces[column] + steps[E_GAIN, slot, g] * overlaps[slot])
                traces[column] = by_trace[count, column - bounds[stream, 0]] = trace
            terms[0, count], terms[1, count] = slot, stream
            if len(m.h):
                _read_correction(log, count, overlaps[slot])
            count, slot = count + 1, slot + 1 if slot + 1 < length else 0
    add_rows_by_trace(log.found[OF_W], steps[ERROR], terms, count, by_trace, log.trace_of, log.runs)
    add_rows(log.found[OF_W], m.w, m.first, rows, scales, 0, len(rows))


@part
def slice_rows(log: Log) -> int:
    return -(-len(log.heads) // _slices(log.counters))


@part
def carried(error: float, decay: float) -> float:
    """What the errors from a step on add to θ, for each unit of the trace before it. Like a trace it is kept finite."""
    return min(max(error * decay, -1 / NEGLIGIBLE), 1 / NEGLIGIBLE) if abs(error * decay) > NEGLIGIBLE else 0.0


@part
def _slices(counters: Indices) -> int:
    return len(counters) - STAMPS


@part
def _read_correction(log: Log, term: int, overlap: float) -> None:
    """Takes θᵀv and hᵀv through what a step of a gradient learner does beyond TD's."""
    slot, stream, steps, found = log.terms[0, term], log.terms[1, term], log.steps, log.found
    for g in range(found.shape[1]):
        found[OF_W, g] -= steps[CORRECTION, slot, g] * overlap
        kept = steps[H_KEEP, slot, g] * found[OF_H, g] - steps[H_PULL, slot, g] * overlap
        found[OF_H, g] = kept + steps[H_ERROR, slot, g] * log.by_trace[term, log.trace_of[stream, g]]


@part
def _flush_slice(m: Matrices, log: Log, number: int) -> None:
    stamp, first, share = log.counters[STAMPS + number], max(m.first, 0), slice_rows(log)
    streams = _find_owed(log, stamp) if stamp < log.counters[CLOCK] else 0
    log.counters[STAMPS + number] = log.counters[CLOCK]
    terms, bounds, by_trace, found, owed = log.terms, log.bounds, log.by_trace, log.found, log.owed
    traces, kept, length = log.by_column[0], log.by_column[1], log.steps.shape[1]
    stored, slots = by_trace[length:], terms[2]
    for i in range(number * share, min((number + 1) * share, len(log.heads)) if streams else 0):
        entry, count, is_idle = log.heads[i], 0, log.heads[i] == END and not len(m.h)
        for j in range(streams):
            start, stop = bounds[terms[1, j], 0], bounds[terms[1, j], 1]
            for column in range(start, stop):
                stored[j, column - start] = trace = m.e[i, column]
                traces[column] = kept[column] * trace
                is_idle &= trace == 0.0
        if is_idle:  # As for a tile that has long gone unvisited. Its weights need not be read.
            continue
        while entry != END:
            slot, x = log.links[entry, 0], log.values[entry]
            start, stop = bounds[log.slots[0, slot], 0], bounds[log.slots[0, slot], 1]
            for column in range(start, stop):
                traces[column] += x * by_trace[slot, column - start]
            slots[count], log.scales[count] = slot, x
            count, entry = count + 1, log.links[entry, 1]
        log.heads[i] = END
        for j in range(streams):
            for column in range(bounds[terms[1, j], 0], bounds[terms[1, j], 1]):
                m.e[i, column] = clamp_trace(traces[column])
        for side in range(len(owed)):
            found[side].fill(0.0)
            add_rows(found[side], owed[side], 0, slots, log.scales, 0, count)
            add_rows_by_trace(found[side], owed[side], terms, streams, stored, log.trace_of, log.runs)
        for g in range(found.shape[1]):
            m.w[i, first + g] += found[OF_W, g]
        for g in range(found.shape[1] if len(m.h) else 0):
            m.h[i, first + g] = owed[OF_H, -1, g] * m.h[i, first + g] + found[OF_H, g]


@part
def _find_owed(log: Log, stamp: int) -> int:
    """Goes back to this step, and fills `owed`. Lists in `terms` the streams that took steps, and returns how many.

    For the traces, `by_column[1]` gets what is left of a stored one, and `by_trace` what is left of each step's φ.
    """
    steps, owed, bounds, terms, kept = log.steps, log.owed, log.bounds, log.terms, log.by_column[1]
    length, count, is_listed = steps.shape[1], 0, terms[3]
    is_listed.fill(0)
    kept.fill(1.0)
    owed[-1, -1].fill(1.0)
    slot = log.counters[CLOCK] % length
    for _ in range(stamp, log.counters[CLOCK]):
        slot = slot - 1 if slot else length - 1
        stream = log.slots[0, slot]
        own = length + stream
        if not is_listed[stream]:
            terms[0, count], terms[1, count], is_listed[stream] = own, stream, 1
            count += 1
            for side in range(len(owed)):
                owed[side, own].fill(0.0)
        for column in range(bounds[stream, 0], bounds[stream, 1]):
            g = log.owners[column]
            log.by_trace[slot, column - bounds[stream, 0]] = clamp_trace(kept[column] * steps[E_GAIN, slot, g])
            kept[column] = clamp_trace(kept[column] * steps[E_KEEP, slot, g])
        _go_back(owed[OF_W, slot], owed[OF_W, own], steps[ERROR, slot], steps[E_KEEP, slot], steps[E_GAIN, slot])
        if len(owed) > OF_H:
            errors, factors = log.found[OF_H], owed[OF_H, -1]
            for g in range(len(errors)):
                errors[g] = factors[g] * steps[H_ERROR, slot, g]
            _go_back(owed[OF_H, slot], owed[OF_H, own], errors, steps[E_KEEP, slot], steps[E_GAIN, slot])
            for g in range(len(errors)):
                owed[OF_W, slot, g] -= steps[CORRECTION, slot, g]
            for g in range(len(errors)):
                owed[OF_H, slot, g] -= factors[g] * steps[H_PULL, slot, g]
                factors[g] *= steps[H_KEEP, slot, g]
    return count


@part
def _go_back(for_phi: Floats, for_trace: Floats, errors: Floats, decays: Floats, gains: Floats) -> None:
    for g in range(len(errors)):
        error = errors[g] + for_trace[g]
        for_phi[g], for_trace[g] = error * gains[g], carried(error, decays[g])
