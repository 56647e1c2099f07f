"""Adds multiples of a matrix's rows to a vector over GVFs. A large bank spends most of its time here.

Each GVF's terms are added in the order given, whichever loop is taken. So no bit depends on the other GVFs.
"""

import numpy as np
from numpy.typing import NDArray

from gvf.learners.kernel import Floats, Indices, part

Unsigned = NDArray[np.uint64]
"""Indexing by these needs no check for a negative index."""

# Rows of a list of terms: the row of the matrix, the stream, and where the scales for its traces begin.
ROW, STREAM, SCALES = range(3)
# Shorter runs do not fill the vector registers, and are quicker taken GVF by GVF.
_SHORTEST_RUN = 24


def runs_of(trace_of: Unsigned) -> Indices:
    """The edges of the runs of GVFs that share a trace in every stream, [streams, GVFs]. None if the runs are short."""
    inner = np.flatnonzero((trace_of[:, 1:] != trace_of[:, :-1]).any(axis=0)) + 1
    gvfs = trace_of.shape[1]
    return np.array([0, *inner, gvfs] if gvfs >= _SHORTEST_RUN * (len(inner) + 1) else [], np.int64)


@part
def add_rows(target: Floats, matrix: Floats, first: int, rows: Indices, scales: Floats, start: int, stop: int) -> None:
    """Adds `scales[j] * matrix[rows[j], first:]` for each j from `start` to `stop`."""
    for j in range(start, stop, 4):
        b, c, d = min(j + 1, stop - 1), min(j + 2, stop - 1), min(j + 3, stop - 1)
        four = scales[j], scales[b] if b > j else 0.0, scales[c] if c > b else 0.0, scales[d] if d > c else 0.0
        _add_four(target, matrix, first, (rows[j], rows[b], rows[c], rows[d]), four, 0, len(target))


@part
def add_rows_by_trace(
    target: Floats,
    matrix: Floats,
    terms: Indices,
    start: int,
    stop: int,
    scales: Floats,
    trace_of: Unsigned,
    runs: Indices,
) -> None:
    """Each of these terms is a row of the matrix, times a scale for each trace of a stream."""
    if not len(runs):
        for j in range(start, stop):
            row, stream, first = np.uint64(terms[ROW, j]), np.uint64(terms[STREAM, j]), np.uint64(terms[SCALES, j])
            for g in range(len(target)):
                target[g] += scales[first + trace_of[stream, g]] * matrix[row, g]
        return
    for j in range(start, stop, 4):
        b, c, d = min(j + 1, stop - 1), min(j + 2, stop - 1), min(j + 3, stop - 1)
        rows = terms[ROW, j], terms[ROW, b], terms[ROW, c], terms[ROW, d]
        for run in range(len(runs) - 1):
            g = runs[run]
            four = (
                _scale(terms, j, scales, trace_of, g),
                _scale(terms, b, scales, trace_of, g) if b > j else 0.0,
                _scale(terms, c, scales, trace_of, g) if c > b else 0.0,
                _scale(terms, d, scales, trace_of, g) if d > c else 0.0,
            )
            _add_four(target, matrix, 0, rows, four, g, runs[run + 1])


@part
def _scale(terms: Indices, j: int, scales: Floats, trace_of: Unsigned, g: int) -> float:
    return float(scales[np.uint64(terms[SCALES, j]) + trace_of[np.uint64(terms[STREAM, j]), np.uint64(g)]])


@part
def _add_four(
    target: Floats, matrix: Floats, first: int, rows: tuple[int, ...], scales: tuple[float, ...], start: int, stop: int
) -> None:
    """Four rows at once load and store the target a quarter as often, and keep more reads from memory under way."""
    # With an index that might be negative, the compiler makes no vector code.
    a, b, c, d = np.uint64(rows[0]), np.uint64(rows[1]), np.uint64(rows[2]), np.uint64(rows[3])
    for g in range(np.uint64(start), np.uint64(stop)):
        at = np.uint64(first) + g
        total = target[g] + scales[0] * matrix[a, at] + scales[1] * matrix[b, at]
        target[g] = total + scales[2] * matrix[c, at] + scales[3] * matrix[d, at]
