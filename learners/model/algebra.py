"""Dense least squares in plain loops, which add in the same order on any number of threads."""

import math

import numpy as np

from gvf.learners.kernel import Floats, in_place_kernel, kernel, part, subtract_multiple
from gvf.learners.model import constants

_Four = tuple[float, float, float, float]
ALWAYS = -1.0
"""The threshold of a term that `stepwise` is to keep whatever it explains."""


@in_place_kernel
def add_products(total: Floats, left: Floats, right: Floats, is_lower_only: bool) -> None:
    """total += leftᵀ·right, perhaps only on and below the diagonal, and at places just above it."""
    rows, columns = left.shape
    # Four rows of the factors and three of `total` at a time, so that each number is read far less often.
    for k in range(0, rows - 3, 4):
        b0, b1, b2, b3 = right[k], right[k + 1], right[k + 2], right[k + 3]
        for i in range(0, columns - 2, 3):
            p, q, r = _four(left, k, i), _four(left, k, i + 1), _four(left, k, i + 2)
            first, second, third = total[i], total[i + 1], total[i + 2]
            for j in range(i + 3 if is_lower_only else len(first)):
                b = b0[j], b1[j], b2[j], b3[j]
                first[j] += _dot(p, b)
                second[j] += _dot(q, b)
                third[j] += _dot(r, b)
        for i in range(columns - columns % 3, columns):
            p, first = _four(left, k, i), total[i]
            for j in range(i + 1 if is_lower_only else len(first)):
                first[j] += _dot(p, (b0[j], b1[j], b2[j], b3[j]))
    for k in range(rows - rows % 4, rows):
        for i in range(left.shape[1]):
            stop = i + 1 if is_lower_only else right.shape[1]
            for j in range(stop):
                total[i, j] += left[k, i] * right[k, j]


@part
def _four(table: Floats, row: int, column: int) -> _Four:
    return table[row, column], table[row + 1, column], table[row + 2, column], table[row + 3, column]


@part
def _dot(a: _Four, b: _Four) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3]


def products(left: Floats, right: Floats) -> Floats:
    """leftᵀ·right."""
    total = np.zeros((left.shape[1], right.shape[1]))
    add_products(total, np.ascontiguousarray(left), np.ascontiguousarray(right), False)
    return total


def symmetric(lower: Floats) -> Floats:
    return np.where(np.tri(len(lower), dtype=bool), lower, lower.T)


@in_place_kernel
def solve(matrix: Floats, targets: Floats) -> None:
    """Overwrites `targets` with matrix⁻¹·targets, by elimination. The matrix is positive definite, and is used up."""
    size = len(matrix)
    for k in range(size):
        pivot_row = matrix[k]
        for i in range(k + 1, size):
            # By symmetry, only the part from the diagonal on is needed.
            factor = pivot_row[i] / pivot_row[k]
            subtract_multiple(matrix[i, i:], factor, pivot_row[i:])
            subtract_multiple(targets[i], factor, targets[k])
    for k in range(size - 1, -1, -1):
        solved = targets[k]
        for i in range(k + 1, size):
            subtract_multiple(solved, matrix[k, i], targets[i])
        for j in range(len(solved)):
            solved[j] /= matrix[k, k]


@kernel
def stepwise(table: Floats, rows: int, thresholds: Floats, own_term: int, most_terms: int) -> Floats:
    """Stepwise regression, by Efroymson's method. `table` is [X y]ᵀ[X y], and is used up. Gives the weights.

    A term is kept while its t² is over its threshold. Where y is the change of a reading, `own_term` is that reading,
    and otherwise −1. It is kept whenever its weight is negative: even a weak pull back keeps a path from drifting.
    """
    y = len(thresholds)
    is_in = np.zeros(y, np.bool_)
    chosen = 0
    squares = np.zeros(y + 1)
    for k in range(y + 1):
        squares[k] = table[k, k]

    for _ in range(constants.SWEEPS_PER_TERM * most_terms):
        freedom = max(rows - chosen - 1, 1)
        unexplained = max(table[y, y], constants.LEAST_UNEXPLAINED * squares[y]) + constants.TINY
        # First the terms that must be in, then the weakest that should leave, then the strongest that may enter.
        best = -1
        best_priority = 0.0
        for k in range(y):
            if not is_in[k] and (table[k, k] <= constants.COLLINEAR * squares[k] or chosen >= most_terms):
                continue
            gain = table[k, y] ** 2 / abs(table[k, k])
            threshold = 0.0 if k == own_term and table[k, y] < 0 else thresholds[k]
            if is_in[k]:
                t2 = gain * freedom / unexplained
                priority = constants.HUGE / (1.0 + t2) if t2 < constants.STAYING_SHARE * threshold else 0.0
            else:
                t2 = gain * freedom / max(unexplained - gain, constants.LEAST_LEFT_BY_TERM * unexplained)
                priority = math.inf if threshold == ALWAYS else t2 - threshold
            if priority > best_priority:
                best = k
                best_priority = priority
        if best < 0:
            break
        _sweep(table, best, -1.0 if is_in[best] else 1.0)
        chosen += -1 if is_in[best] else 1
        is_in[best] = not is_in[best]

    weights = np.zeros(y)
    for k in range(y):
        weights[k] = table[k, y] * is_in[k]
    return weights


@part
def _sweep(table: Floats, k: int, sign: float) -> None:
    """The sweep operator: brings term k into the regression, or with `sign` −1 takes it out."""
    pivot = table[k, k]
    pivot_row = table[k]
    for i in range(len(table)):
        if i != k:
            factor = table[i, k] / pivot
            subtract_multiple(table[i], factor, pivot_row)
            table[i, k] = sign * factor
    for j in range(len(pivot_row)):
        pivot_row[j] *= sign / pivot
    pivot_row[k] = -1.0 / pivot
