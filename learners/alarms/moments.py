"""A fading mean and covariance, and its inverse. These are plain loops, so that every machine replays them alike."""

import math

import numpy as np

from gvf.learners.alarms import constants
from gvf.learners.kernel import Floats, Indices, flushed, kernel, part, subtract_multiple


@part
def add_rows(count: float, mean: Floats, covariance: Floats, rows: Floats) -> float:
    """Gives the new count. `rows` are left centred."""
    if not len(rows):
        return count
    size, is_first = len(mean), not count > 0.0
    count = len(rows) if is_first else min(count + len(rows), constants.MEMORY)
    kept = 1.0 - len(rows) / count
    for j in range(size):
        # About the first row, a constant has a variance of exactly 0, and a large offset loses no digits.
        old, total = rows[0, j] if is_first else mean[j], 0.0
        for t in range(len(rows)):
            rows[t, j] -= old
            total += rows[t, j]
        move = total / count
        mean[j] = old + move
        # Less this, the rows' products make up for the move of the mean.
        centre = move / (1.0 + math.sqrt(kept))
        for t in range(len(rows)):
            rows[t, j] -= centre
    for i in range(size):
        upper = covariance[i, i:]
        for j in range(len(upper)):
            upper[j] = flushed(kept * upper[j]) if kept else 0.0
        for t in range(len(rows)):
            subtract_multiple(upper, -rows[t, i] / count, rows[t, i:])
    _mirror(covariance)
    return count


@part
def find_precision(covariance: Floats, count: float, missing: Indices, precision: Floats, work: Floats) -> None:
    """The inverse, with a ridge on the correlations. `work` has two rows.

    It is that of the others, with zeros for the `missing` columns and for those that have never moved.
    """
    size, scales = len(covariance), work[1]
    ridge = constants.RIDGE + constants.RIDGE_PER_VALUE * size / count
    for i in range(size):
        scales[i] = 1.0 / math.sqrt(covariance[i, i]) if covariance[i, i] > 1.0 / constants.LARGEST**2 else 0.0
    for i in missing:
        scales[i] = 0.0
    for i in range(size):
        for j in range(i, size):
            precision[i, j] = covariance[i, j] * scales[i] * scales[j]
        precision[i, i] += ridge
    invert(precision, work[0])
    for i in range(size):
        for j in range(size):
            precision[i, j] *= scales[i] * scales[j]


@kernel
def fill_in(rows: Floats, missing: Indices, mean: Floats, covariance: Floats, precision: Floats) -> Floats:
    """Gives the missing columns the values that the others imply, and returns their scatter about those.

    `precision` is that of the others.
    """
    weights, scatter = np.zeros((len(missing), len(mean))), np.empty((len(missing), len(missing)))
    for a, column in enumerate(missing):
        for j in range(len(mean)):
            subtract_multiple(weights[a], -covariance[column, j], precision[j])
        for b, other in enumerate(missing):
            scatter[a, b] = covariance[column, other]
            for j in range(len(mean)):
                scatter[a, b] -= weights[a, j] * covariance[other, j]
        for row in rows:
            implied = mean[column]
            for j in range(len(mean)):
                implied += weights[a, j] * (row[j] - mean[j])
            row[column] = implied
    return scatter


@part
def invert(matrix: Floats, column: Floats) -> None:
    """In place, by the sweep operator, from the upper half of a symmetric matrix. A row of zeros stays so."""
    size = len(matrix)
    for k in range(size):
        for i in range(size):
            column[i] = matrix[min(i, k), max(i, k)]
        inverse = 1.0 / column[k] if column[k] > 0.0 else 0.0
        for i in range(size):
            subtract_multiple(matrix[i, i:], column[i] * inverse, column[i:size])
        for i in range(size):
            matrix[min(i, k), max(i, k)] = column[i] * inverse
        matrix[k, k] = -inverse
    for i in range(size):
        for j in range(i, size):
            matrix[i, j] = -matrix[i, j]
    _mirror(matrix)


@part
def _mirror(matrix: Floats) -> None:
    for i in range(len(matrix)):
        for j in range(i):
            matrix[i, j] = matrix[j, i]
