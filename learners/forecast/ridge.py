"""Nested ridge regressions: on the first one, the first few, the first many and all of the inputs u.

With sample weights ω, A = Σωuuᵀ and b = Σωuy. The fit on the first m inputs solves (A + diag(ridge·A))w = b in those
rows and columns alone, and predicts wᵀu. One Cholesky factor serves them all, and is made only every so often.

The target y is treated as one more input, so `moments` holds both A and b: their lower triangle, row after row.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from gvf.learners.forecast import constants
from gvf.learners.forecast.vectors import FULL, MOST_INPUTS, REGRESSIONS
from gvf.learners.kernel import Floats, Indices, flushed, part, subtract_multiple
from gvf.learners.records import Record, Records, array

# Samples are added this many at a time, and rows are padded to a multiple of it. Both are for speed alone.
_BLOCK = 8
MOST_COLUMNS = _BLOCK * math.ceil((MOST_INPUTS + 1) / _BLOCK)
"""The inputs and the target."""
WIDE_COLUMNS = 112


class Ridge(Record):
    weights: Floats = array(REGRESSIONS, MOST_COLUMNS)
    inverse_squares: Floats = array(MOST_COLUMNS)
    """1/Aᵢᵢ."""
    gains: Floats = array(MOST_COLUMNS)
    """The share that each input explains, of what the earlier ones leave of Σωy²."""
    pending_count: int
    pending: Floats = array(_BLOCK, MOST_COLUMNS)
    """The samples that are not yet in the moments, each times √ω."""


class WideRidge(Record):
    """The same, with room for the second stage's inputs."""

    weights: Floats = array(REGRESSIONS, WIDE_COLUMNS)
    inverse_squares: Floats = array(WIDE_COLUMNS)
    gains: Floats = array(WIDE_COLUMNS)
    pending_count: int
    pending: Floats = array(_BLOCK, WIDE_COLUMNS)


AnyRidge = Ridge | WideRidge


class Workspace(NamedTuple):
    """For solving the regressions."""

    factor: Floats
    ridges: Floats


def rearranged(ridges: Records, moments: Floats, sources: Indices) -> Floats:
    """For several `Ridge`s, whose column k is now their column `sources[k]`, or is new where that is -1.

    It changes them, and gives their new moments. The last column is the target, before and after.
    """
    kept = np.flatnonzero(sources >= 0)
    for name in ("weights", "inverse_squares", "gains", "pending"):
        values = ridges[name][..., sources[kept]]
        ridges[name] = 0.0
        ridges[name][..., kept] = values
    i, j = (kept[side] for side in np.tril_indices(len(kept)))
    found = np.zeros((len(moments), moment_count(len(sources))))
    found[:, _row_start(i) + j] = moments[
        :, _row_start(np.maximum(sources[i], sources[j])) + np.minimum(sources[i], sources[j])
    ]
    return found


def moment_count(columns: int) -> int:
    return int(_row_start(columns))


@part
def add_sample(ridge: AnyRidge, moments: Floats, inputs: Floats, size: int, weight: float) -> None:
    """The target is `inputs[size]`."""
    count = _pending_count(ridge)
    sample = ridge.pending[count]
    root = math.sqrt(weight)
    for i in range(size + 1):
        sample[i] = root * inputs[i]
    ridge.pending_count = count + 1
    if count + 1 == _BLOCK:
        _add_pending(ridge, moments, size, count + 1)


@part
def solve(
    ridge: AnyRidge, moments: Floats, ridges: Floats, sizes: tuple[int, ...], keep: float, factor: Floats
) -> None:
    """First multiplies the moments by `keep`. `sizes` has each fit's count of inputs. `factor` is overwritten."""
    size = sizes[-1]
    _add_pending(ridge, moments, size, _pending_count(ridge))
    for i in range(size + 1):
        row = moments[_row_start(i) :]
        for j in range(i + 1):
            factor[j, i] = row[j] = flushed(keep * row[j])
        _clear_padding(factor[i], i, size)
    for i in range(size):
        ridge.inverse_squares[i] = 1.0 / factor[i, i] if factor[i, i] else 0.0
        factor[i, i] *= 1.0 + constants.LEAST_RIDGE + ridges[i]
    _factorise(factor, size, ridge.gains)
    for k in range(REGRESSIONS):
        weights = ridge.weights[k]
        for i in range(sizes[k] - 1, -1, -1):
            total = factor[i, size]
            for j in range(i + 1, sizes[k]):
                total -= factor[i, j] * weights[j]
            weights[i] = total * factor[i, i]


@part
def predict(ridge: AnyRidge, k: int, inputs: Floats, size: int) -> tuple[float, float]:
    """Fit k's wᵀu, and the novelty Σuᵢ²/Aᵢᵢ, which is large for inputs unlike any that were fitted."""
    weights, inverse_squares = ridge.weights[k], ridge.inverse_squares
    total = novelty = 0.0
    for i in range(size):
        total += weights[i] * inputs[i]
        novelty += inverse_squares[i] * inputs[i] * inputs[i]
    return total, novelty


@part
def square_of_part(ridge: AnyRidge, moments: Floats, first: int, stop: int) -> float:
    """Σω(wᵀu)² for the full fit, over only these of its inputs."""
    weights, total = ridge.weights[FULL], 0.0
    for i in range(first, stop):
        row = moments[_row_start(i) :]
        for j in range(first, i + 1):
            total += (1.0 if i == j else 2.0) * weights[i] * weights[j] * row[j]
    return total


@part
def forget_inputs(ridge: AnyRidge, moments: Floats, first: int, stop: int, size: int) -> None:
    """As if these inputs, which only the full regression has, had always been 0."""
    _add_pending(ridge, moments, size, _pending_count(ridge))
    for i in range(first, stop):
        ridge.weights[FULL, i] = ridge.inverse_squares[i] = ridge.gains[i] = 0.0
        for j in range(size + 1):
            moments[_row_start(max(i, j)) + min(i, j)] = 0.0


@part
def _factorise(factor: Floats, size: int, gains: Floats) -> None:
    """Cholesky's method on the upper triangle, in place. It leaves the diagonal as its reciprocal."""
    for i in range(size):
        _subtract_rows_above(factor, i, size)
        row = factor[i, i : size + 1]
        unexplained = factor[size, size]
        scale = 1.0 / math.sqrt(row[0]) if row[0] > 0.0 else 0.0  # 0 drops an input that has never moved.
        for j in range(len(row)):
            row[j] *= scale
        row[0] = scale
        gains[i] = row[-1] ** 2 / unexplained if unexplained > 0.0 else 0.0
        factor[size, size] -= row[-1] * row[-1]


@part
def _subtract_rows_above(factor: Floats, i: int, size: int) -> None:
    """In whole blocks and from four rows at a time, for speed. What it leaves below the diagonal means nothing."""
    blocks = slice(i - i % _BLOCK, _padded(size + 1))
    row, fours = factor[i, blocks], i - i % 4
    for k in range(0, fours, 4):
        a, b, c, d = factor[k, i], factor[k + 1, i], factor[k + 2, i], factor[k + 3, i]
        p, q, r, s = factor[k, blocks], factor[k + 1, blocks], factor[k + 2, blocks], factor[k + 3, blocks]
        for j in range(len(row)):
            row[j] = row[j] - a * p[j] - b * q[j] - c * r[j] - d * s[j]
    for k in range(fours, i):
        subtract_multiple(row, factor[k, i], factor[k, blocks])


@part
def _clear_padding(row: Floats, diagonal: int, size: int) -> None:
    """What an earlier use left there could be denormal numbers, which are slow."""
    for j in range(diagonal - diagonal % _BLOCK, diagonal):
        row[j] = 0.0
    for j in range(size + 1, min(_padded(size + 1), len(row))):
        row[j] = 0.0


@part
def _padded(count: int) -> int:
    return (count + _BLOCK - 1) // _BLOCK * _BLOCK


@part
def _pending_count(ridge: AnyRidge) -> int:
    return min(max(ridge.pending_count, 0), _BLOCK - 1)  # A damaged snapshot may hold any number.


@part
def _add_pending(ridge: AnyRidge, moments: Floats, size: int, count: int) -> None:
    ridge.pending_count = 0
    if not count:
        return
    s = ridge.pending
    for k in range(count, _BLOCK):
        for i in range(size + 1):
            s[k, i] = 0.0
    # Written out, so that each moment is loaded and stored once for the whole block.
    for i in range(size + 1):
        row = moments[_row_start(i) : _row_start(i + 1)]
        a, b, c, d, e, f, g, h = s[0, i], s[1, i], s[2, i], s[3, i], s[4, i], s[5, i], s[6, i], s[7, i]
        for j in range(len(row)):
            first = row[j] + a * s[0, j] + b * s[1, j] + c * s[2, j] + d * s[3, j]
            row[j] = first + (e * s[4, j] + f * s[5, j] + g * s[6, j] + h * s[7, j])


@part
def _row_start(row: Any) -> Any:
    blocks, within = row // _BLOCK, row % _BLOCK
    return _BLOCK * (blocks + 1) * (blocks * _BLOCK // 2 + within)
