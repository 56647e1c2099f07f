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
from gvf.learners.linear.kernels.row_sums import ROW, SCALES, STREAM, Unsigned, add_rows, add_rows_by_trace

# The counters: the steps logged, the slices flushed in rotation, and the entries made. Each slice's stamp follows,
# which is the first step that it lacks.
CLOCK, TURNS, ENTRIES, STAMPS = range(4)
# Rows of `Log.found`, and of `Log.owed`: for θ and for h.
OF_W, OF_H = range(2)
END = -1
"""Ends a feature's list of entries."""
# The last rows of `Log.owed`: what is left of a stored h, and the sum of a row's terms for all streams.
_FACTOR, _SUM = -2, -1
# Two more rows of `Log.terms`, each a plain list.
_LIST, _IS_LISTED = 3, 4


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
    """[entries, 2]: the entry's slot, and its feature's entry before it.

    The gradient correction is along φ′. It is taken along φ, and put right by entries for φ − φ′, whose slots are
    given as `length` more.
    """
    values: Floats

    bounds: Unsigned
    """[streams, 2]: the columns of `e` that are the stream's."""
    spans: Unsigned
    """The same, with adjacent ones joined."""
    trace_of: Unsigned
    """[streams, GVFs], counted from the stream's first column."""
    owners: Unsigned
    """The first GVF of each column."""
    runs: Indices
    """As `runs_of` gives them."""

    # The rest is scratch.
    found: Floats
    """[2, GVFs]."""
    by_column: Floats
    """[3, columns of `e`]: new traces, what is left of stored ones, and a row's stored ones."""
    owed: Floats
    """[2, length + streams + 2, GVFs]: the vectors for each slot, for each stream, and `_FACTOR` and `_SUM`."""
    by_trace: Floats
    """For each slot, room for a stream's traces."""
    terms: Indices
    """[5, 2 * length + streams + slices]."""
    scales: Floats
    cursors: NDArray[np.int32]
    """[features, 2]."""


@part
def append(log: Log, stream: int, coefficients: Floats, phi: Features, change: Features) -> None:
    """`change` is φ′ − φ."""
    rows, length, gvfs = log.steps.shape
    slot = log.counters[CLOCK] % length
    for row in range(rows):
        for g in range(gvfs):
            log.steps[row, slot, g] = coefficients[row, g]
    log.slots[0, slot], log.slots[1, slot] = stream, log.counters[ENTRIES]
    for side in range(len(log.owed)):
        (indices, values), entry = change if side else phi, log.counters[ENTRIES] % len(log.values)
        for j in range(len(indices)):
            i, at = np.uint64(indices[j]), np.uint64(entry)
            log.links[at, 0], log.links[at, 1] = slot + side * length, log.heads[i]
            log.values[at], log.heads[i] = -values[j] if side else values[j], entry
            entry = entry + 1 if entry + 1 < len(log.values) else 0
        log.counters[ENTRIES] += len(indices)
    log.counters[CLOCK] += 1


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
    _find_overlaps(log, rows, scales)
    edges, share, begun = terms[_LIST], _slice_rows(log), 0
    for j in range(len(rows)):
        while begun * share <= rows[j]:
            edges[begun], begun = j, begun + 1
    for k in range(begun, slices + 1):
        edges[k] = len(rows)

    count, oldest, width = 0, counters[TURNS] % slices, len(by_trace) // length
    slot = counters[STAMPS + oldest] % length
    for turn in range(oldest, oldest + slices):  # Each slice joins in at the first step that it lacks.
        own = turn % slices
        for span in range(len(log.spans)):
            for j in range(edges[own], edges[own + 1]):
                i, x = np.uint64(rows[j]), scales[j]
                for column in range(log.spans[span, 0], log.spans[span, 1]):
                    traces[column] += x * m.e[i, column]
        if len(m.h):
            add_rows(log.found[OF_H], m.h, m.first, rows, scales, edges[own], edges[own + 1])
        until = counters[STAMPS + (turn + 1) % slices] if turn + 1 < oldest + slices else counters[CLOCK]
        for _ in range(counters[STAMPS + own], until):
            stream, at = log.slots[0, slot], np.uint64(slot * width)
            for column in range(bounds[stream, 0], bounds[stream, 1]):
                g = log.owners[column]
                trace = clamp_trace(steps[E_KEEP, slot, g] * traces[column] + steps[E_GAIN, slot, g] * overlaps[slot])
                traces[column] = by_trace[at + column - bounds[stream, 0]] = trace
            terms[ROW, count], terms[STREAM, count], terms[SCALES, count] = slot, stream, at
            if len(m.h):
                _read_h(log, count, overlaps[slot])
            count, slot = count + 1, slot + 1 if slot + 1 < length else 0
    add_rows_by_trace(log.found[OF_W], steps[ERROR], terms, 0, count, by_trace, log.trace_of, log.runs)
    if len(m.h):  # Each step's correction counts by −φ′ᵀv, which is (φ − φ′)ᵀv − φᵀv.
        for j in range(count):
            overlaps[length + terms[ROW, j]] -= overlaps[terms[ROW, j]]
        for j in range(count):
            overlaps[j] = overlaps[length + terms[ROW, j]]
        add_rows(log.found[OF_W], steps[CORRECTION], 0, terms[ROW], overlaps, 0, count)
    add_rows(log.found[OF_W], m.w, m.first, rows, scales, 0, len(rows))


@part
def _slice_rows(log: Log) -> int:
    return -(-len(log.heads) // _slices(log.counters))


@part
def _carried(error: float, decay: float) -> float:
    """What the errors from a step on add to θ, for each unit of the trace before it. Like a trace it is kept finite."""
    return min(max(error * decay, -1 / NEGLIGIBLE), 1 / NEGLIGIBLE) if abs(error * decay) > NEGLIGIBLE else 0.0


@part
def _slices(counters: Indices) -> int:
    return len(counters) - STAMPS


@part
def _find_overlaps(log: Log, rows: Indices, scales: Floats) -> None:
    """Puts each slot's φᵀv in `log.scales`. The lists are walked side by side, so their reads from memory overlap."""
    cursors, left = log.cursors, 0
    log.scales.fill(0.0)
    for j in range(len(rows)):
        cursors[left, 0], cursors[left, 1] = log.heads[rows[j]], j
        left += log.heads[rows[j]] != END
    while left:
        count, left = left, 0
        for k in range(count):
            entry, own = np.uint64(cursors[k, 0]), np.uint64(cursors[k, 1])
            log.scales[np.uint64(log.links[entry, 0])] += scales[own] * log.values[entry]
            cursors[np.uint64(left), 0], cursors[np.uint64(left), 1] = log.links[entry, 1], own
            left += log.links[entry, 1] != END


@part
def _read_h(log: Log, term: int, overlap: float) -> None:
    """Takes hᵀv through a step."""
    slot, steps, found = log.terms[ROW, term], log.steps, log.found[OF_H]
    for g in range(len(found)):
        found[g] = steps[H_KEEP, slot, g] * found[g] - steps[H_PULL, slot, g] * overlap
    add_rows_by_trace(found, steps[H_ERROR], log.terms, term, term + 1, log.by_trace, log.trace_of, log.runs)


@part
def _flush_slice(m: Matrices, log: Log, number: int) -> None:
    stamp, share = log.counters[STAMPS + number], _slice_rows(log)
    streams = _find_owed(log, stamp) if stamp < log.counters[CLOCK] else 0
    log.counters[STAMPS + number] = log.counters[CLOCK]
    terms, bounds, spans, by_trace, owed, scales = log.terms, log.bounds, log.spans, log.by_trace, log.owed, log.scales
    traces, kept, (_, length, gvfs) = log.by_column[0], log.by_column[1], log.steps.shape
    stored, slots, width = log.by_column[2], terms[_LIST], len(by_trace) // length
    slots[0], scales[0] = owed.shape[1] + _SUM, 1.0
    for i in range(number * share, min((number + 1) * share, len(log.heads)) if streams else 0):
        entry, own, traced = log.heads[i], m.e[i], 0
        for span in range(len(spans)):
            for column in range(spans[span, 0], spans[span, 1]):
                stored[column], traces[column] = own[column], kept[column] * own[column]
                traced += own[column] != 0.0
        if entry == END and not traced and not len(m.h):  # As for a tile long unvisited. Its weights need not be read.
            continue
        count, corrected = 1, length + 1  # The ends of two lists in `slots` and `scales`.
        while entry != END:
            slot, x, entry = log.links[entry, 0], log.values[entry], log.links[entry, 1]
            if slot >= length:
                slots[corrected], scales[corrected], corrected = slot - length, x, corrected + 1
                continue
            slots[count], scales[count], count = slot, x, count + 1
            start, stop = bounds[log.slots[0, slot], 0], bounds[log.slots[0, slot], 1]
            for column in range(start, stop):
                traces[column] += x * by_trace[np.uint64(slot * width) + column - start]
        log.heads[i] = END
        for span in range(len(spans)):
            for column in range(spans[span, 0], spans[span, 1]):
                own[column] = clamp_trace(traces[column])
        for side in range(len(owed)):
            row = (m.h if side else m.w)[i, m.first : m.first + gvfs]
            for g in range(gvfs if side else 0):
                row[g] *= owed[OF_H, _FACTOR, g]
            owed[side, _SUM].fill(0.0)
            add_rows_by_trace(owed[side, _SUM], owed[side], terms, 0, streams, stored, log.trace_of, log.runs)
            add_rows(row, owed[side], 0, slots, scales, 0, count)
        if corrected > length + 1:
            add_rows(m.w[i, m.first : m.first + gvfs], log.steps[CORRECTION], 0, slots, scales, length + 1, corrected)


@part
def _find_owed(log: Log, stamp: int) -> int:
    """Goes back to this step, and fills `owed`. Lists in `terms` the streams that took steps, and returns how many.

    For the traces, `by_column[1]` gets what is left of a stored one, and `by_trace` what is left of each step's φ.
    """
    steps, owed, bounds, terms, kept = log.steps, log.owed, log.bounds, log.terms, log.by_column[1]
    length, count, is_listed, width = steps.shape[1], 0, terms[_IS_LISTED], len(log.by_trace) // steps.shape[1]
    is_listed.fill(0)
    kept.fill(1.0)
    owed[-1, _FACTOR].fill(1.0)
    slot = log.counters[CLOCK] % length
    for _ in range(stamp, log.counters[CLOCK]):
        slot = slot - 1 if slot else length - 1
        stream = log.slots[0, slot]
        own, first = length + stream, bounds[stream, 0]
        if not is_listed[stream]:
            terms[ROW, count], terms[STREAM, count], terms[SCALES, count] = own, stream, first
            count, is_listed[stream] = count + 1, 1
            for side in range(len(owed)):
                owed[side, own].fill(0.0)
        for column in range(first, bounds[stream, 1]):
            g = log.owners[column]
            log.by_trace[np.uint64(slot * width) + column - first] = clamp_trace(kept[column] * steps[E_GAIN, slot, g])
            kept[column] = clamp_trace(kept[column] * steps[E_KEEP, slot, g])
        _go_back(owed[OF_W, slot], owed[OF_W, own], steps[ERROR, slot], steps[E_KEEP, slot], steps[E_GAIN, slot])
        if len(owed) > OF_H:
            errors, factors = log.found[OF_H], owed[OF_H, _FACTOR]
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
        for_phi[g], for_trace[g] = error * gains[g], _carried(error, decays[g])
