"""Adds multiples of a matrix's rows to a vector over GVFs. A large bank spends most of its time here.

Each GVF's terms are added in the order given, whichever loop is taken. So no bit depends on the other GVFs.
"""

import numpy as np
from numpy.typing import NDArray

from gvf.learners.kernel import Floats, Indices, part

Unsigned = NDArray[np.uint64]
"""Indexing by these needs no check for a negative index."""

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
    target: Floats, matrix: Floats, terms: Indices, count: int, scales: Floats, trace_of: Unsigned, runs: Indices
) -> None:
    """Term j is row `terms[0, j]` of the matrix, times `scales[j]` at each GVF's trace in stream `terms[1, j]`."""
    if not len(runs):
        for j in range(count):
            row, stream = terms[0, j], terms[1, j]
            for g in range(len(target)):
                target[g] += scales[j, trace_of[stream, g]] * matrix[row, g]
        return
    for j in range(0, count, 4):
        b, c, d = min(j + 1, count - 1), min(j + 2, count - 1), min(j + 3, count - 1)
        rows = terms[0, j], terms[0, b], terms[0, c], terms[0, d]
        for run in range(len(runs) - 1):
            g = runs[run]
            four = (
                scales[j, trace_of[terms[1, j], g]],
                scales[b, trace_of[terms[1, b], g]] if b > j else 0.0,
                scales[c, trace_of[terms[1, c], g]] if c > b else 0.0,
                scales[d, trace_of[terms[1, d], g]] if d > c else 0.0,
            )
            _add_four(target, matrix, 0, rows, four, g, runs[run + 1])


@part
def _add_four(
    target: Floats, matrix: Floats, first: int, rows: tuple[int, ...], scales: tuple[float, ...], start: int, stop: int
) -> None:
    """Four rows at once load and store the target a quarter as often, and keep more reads from memory under way."""
    first = max(first, 0)  # An index that cannot be negative needs no check.
    for g in range(max(start, 0), stop):
        total = target[g] + scales[0] * matrix[rows[0], first + g]
        total += scales[1] * matrix[rows[1], first + g]
        total += scales[2] * matrix[rows[2], first + g]
        target[g] = total + scales[3] * matrix[rows[3], first + g]
