"""Fits returns as a function of the state, so that an answer costs one weighted sum.

    answer = θᵀ[1, z, k(z, c₁), …, k(z, cₙ)]

z is the standardised state and the c are states picked to cover the data. The kernel is a smooth Matérn-like function
of ‖w⊙(z − c)‖, where the metric w weighs each column by how much of the returns a tree finds that it explains. θ is a
ridge regression's, penalised by the kernel matrix, with the penalty chosen by generalised cross-validation.
"""

import math
from typing import NamedTuple

import numpy as np

from gvf.learners.kernel import Floats, Indices, in_place_kernel, kernel, part
from gvf.learners.model.algebra import add_products, products, symmetric
from gvf.learners.model.lags.cholesky import decomposed, solved
from gvf.learners.model.trees import grow
from gvf.learners.what_if import constants


class Regression(NamedTuple):
    metric: Floats
    weights: Floats
    """[1 + columns + centres, GVFs]."""
    fitted: Floats
    """[samples, GVFs]."""
    variance: Floats
    """By GVF: what the returns' noise adds to the mean squared error of an answer."""
    distances: Floats
    """[samples, cells]: to the centre of each cell."""
    furthest: float
    """The furthest that any sample is from all centres."""


def pick_centres(z: Floats, count: int, rng: np.random.Generator) -> Indices:
    """Rows of z by k-means++ seeding, which favours rare states. There are fewer if the rows repeat."""
    columns = np.ascontiguousarray(z.T)
    nearest = np.full(len(z), np.inf)
    picked = [0]
    for uniform in rng.random(count - 1):
        row = _next_centre(columns, picked[-1], nearest, uniform)
        if row < 0:
            break
        picked.append(row)
    return np.array(picked)


def regress(z: Floats, centres: Floats, returns: Floats, cells: int, rng: np.random.Generator) -> Regression:
    """`returns` is [samples, GVFs]. The first of the `centres` are those of the cells."""
    samples, columns = z.shape
    mean = returns.mean(0)
    y = returns - mean
    metric = _metric(z, y, rng)
    by_column = np.ascontiguousarray(centres.T)
    blocks = [slice(start, start + constants.BLOCK_ROWS) for start in range(0, samples, constants.BLOCK_ROWS)]

    size = 1 + columns + len(centres)
    gram = np.zeros((size, size))
    moments = np.zeros((y.shape[1], size))
    for block in blocks:
        phi, _ = _features(z[block], metric, by_column)
        add_products(gram, phi, phi, True)
        add_products(moments, np.ascontiguousarray(y[block]), phi, False)
    weights, variance = ridge(symmetric(gram), moments.T, (y * y).sum(0), _penalty(metric, centres), samples)
    weights[0] += mean

    fitted = np.empty_like(y)
    distances = np.empty((samples, cells))
    furthest = 0.0
    for block in blocks:
        phi, to_centres = _features(z[block], metric, by_column)
        fitted[block] = products(weights, phi.T).T
        distances[block] = to_centres[:, :cells]
        furthest = max(furthest, to_centres.min(1).max())
    return Regression(metric, weights, fitted, variance, distances, furthest)


def answers_in(z: Floats, centres: Floats, regression: Regression) -> Floats:
    """[states, GVFs]."""
    phi, _ = _features(z, regression.metric, np.ascontiguousarray(centres.T))
    return products(regression.weights, phi.T).T


def ridge(gram: Floats, moments: Floats, squares: Floats, penalty: Floats, samples: int) -> tuple[Floats, Floats]:
    """From ΦᵀΦ, ΦᵀY and each target's squares, its weights at its best strength of penalty, and their variance."""
    weights = np.zeros(moments.shape)
    variance = np.zeros(len(squares))
    best_score = np.full(len(squares), np.inf)
    size, targets = moments.shape
    sums = np.hstack([gram, moments, decomposed(penalty, size, 0.0).T])
    for strength in 10.0 ** np.array(constants.PENALTY_POWERS):
        sums[:, :size] = gram + strength * penalty
        upper = decomposed(sums, size, 0.0)
        # With UᵀU = G + sP and LLᵀ = P, the trace of (G + sP)⁻¹G is that of I less s·‖U⁻ᵀL‖².
        freedom = size - strength * np.square(upper[:, size + targets :]).sum()
        tried = solved(upper, upper[:, size : size + targets])
        unexplained = np.maximum(squares - (tried * (2 * moments - products(tried, gram).T)).sum(0), 0.0)
        score = unexplained / max(samples - constants.FREEDOM_COST * freedom, 1.0) ** 2
        is_better = score < best_score
        best_score[is_better] = score[is_better]
        weights[:, is_better] = tried[:, is_better]
        variance[is_better] = (unexplained * freedom / max(samples - freedom, 1.0) / samples)[is_better]
    return weights, variance


def _metric(z: Floats, y: Floats, rng: np.random.Generator) -> Floats:
    stride = 1 + y.shape[1] // constants.METRIC_GVFS
    y = y[:, ::stride]
    y = np.ascontiguousarray(y / (y.std(0) + constants.TINY))
    rows = np.arange(min(len(z), constants.METRIC_ROWS))
    columns = np.arange(z.shape[1])
    gains = np.zeros(len(columns))
    for _ in range(constants.METRIC_TREES):
        gains += grow(z, columns, y, rows, rng, constants.METRIC_SIGNIFICANCE, constants.METRIC_LEAF).gains.sum(1)
    if not gains.any():
        return gains
    shares = gains / gains.max()
    best = np.sort(shares)[-constants.MOST_IN_METRIC :]
    weights = np.where((shares > constants.LEAST_GAIN) & (shares >= best[0]), shares**constants.GAIN_POWER, 0.0)
    return np.asarray(weights / (constants.LENGTH * math.sqrt((weights**2).sum())))


def _penalty(metric: Floats, centres: Floats) -> Floats:
    """The matrix P of the penalty θᵀPθ. A slope is held back the more, the less its column weighs in the metric."""
    importance = np.maximum(metric / max(metric.max(initial=0.0), constants.TINY), constants.LEAST_IMPORTANCE)
    on_slopes = 1 / (constants.SLOPE_SCALE * importance) ** 2
    on_kernels = np.full(len(centres), constants.KERNEL_PENALTY)
    penalty = np.diag(np.concatenate([[constants.CONSTANT_PENALTY], on_slopes, on_kernels]))
    phi, _ = _features(centres, metric, np.ascontiguousarray(centres.T))
    first_kernel = 1 + len(metric)
    penalty[first_kernel:, first_kernel:] += phi[:, first_kernel:]
    return penalty


@part
def kernels(z: Floats, metric: Floats, centres: Floats, distances: Floats, values: Floats) -> None:
    """Fills in the distance from one state to each of `centres`, which is [columns, centres], and its kernel."""
    for c in range(len(distances)):
        distances[c] = 0.0
    for k in range(len(metric)):
        x, weight, centre = z[k], metric[k], centres[k]
        if weight:
            for c in range(len(distances)):
                distances[c] += (weight * (x - centre[c])) ** 2
    for c in range(len(distances)):
        # Like (1 + r)·e⁻ʳ, with (1 + r/16)⁻¹⁶ in place of the slower exponential.
        distances[c] = r = math.sqrt(distances[c])
        q = 1.0 / (1.0 + r / 16.0)
        q4 = (q * q) * (q * q)
        values[c] = (q4 * q4) * (q4 * q4) * (1.0 + r * q)


def _features(z: Floats, metric: Floats, centres: Floats) -> tuple[Floats, Floats]:
    """For each state, [1, z, its kernels], and its distances to the centres."""
    columns, count = centres.shape
    phi, distances = np.empty((len(z), 1 + columns + count)), np.empty((len(z), count))
    phi[:, 0], phi[:, 1 : 1 + columns] = 1.0, z
    _fill_kernels(phi, distances, metric, centres)
    return phi, distances


@in_place_kernel
def _fill_kernels(phi: Floats, distances: Floats, metric: Floats, centres: Floats) -> None:
    for i in range(len(phi)):
        kernels(phi[i, 1:], metric, centres, distances[i], phi[i, 1 + len(centres) :])


@kernel
def _next_centre(columns: Floats, last: int, nearest: Floats, uniform: float) -> int:
    """Updates each row's squared distance to the nearest centre, and draws a row in proportion to that, or gives −1."""
    squares = np.zeros(len(nearest))
    for k in range(len(columns)):
        column = columns[k]
        for i in range(len(squares)):
            squares[i] += (column[i] - column[last]) ** 2
    total = 0.0
    for i in range(len(squares)):
        nearest[i] = min(nearest[i], squares[i])
        total += nearest[i]
    left = uniform * total
    for i in range(len(squares)):
        left -= nearest[i]
        if left < 0 and total > constants.LEAST_UNCOVERED:
            return i
    return -1
