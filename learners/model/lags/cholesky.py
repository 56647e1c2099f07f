"""Least squares from the sums XᵀX and XᵀY, in plain loops, for terms of which some may repeat others."""

import math

import numpy as np

from gvf.learners.kernel import Floats, Indices, in_place_kernel, part, subtract_multiple

# A term that earlier ones explain to within this share of its square is left out, such as u² where u has two levels.
# Its weight would be decided by rounding.
REPEATED = 1e-9
# For fewer, a loop across the targets takes longer to start than to run.
_FEW_TARGETS = 4


def decomposed(sums: Floats, terms: int, repeated: float = REPEATED) -> Floats:
    """From [X Y]ᵀ[X Y], where X has so many terms: the rows [U | U⁻ᵀXᵀY], with UᵀU = XᵀX.

    A term that is left out has a row of zeros. The first rows and columns serve a regression on the first terms alone.
    """
    upper = np.array(sums[:terms], order="C")
    # A term that is tiny beside the first is rounding too.
    _decompose(upper, repeated * np.maximum(upper.diagonal(), 1e-3 * upper.diagonal()[:1]), np.empty(terms, np.int64))
    return upper


@in_place_kernel
def _decompose(upper: Floats, least: Floats, stops: Indices) -> None:
    stop = 0
    for k in range(len(upper)):
        row = upper[k]
        # From here on the rows so far have only zeros, which spares most of the work on a triangular Y.
        stops[k] = stop = _end_of(row, stop)
        own = row[k:stop]
        # Four rows at a time, so that `own` is read and written a quarter as often.
        for i in range(0, k - 3, 4):
            r0, r1, r2, r3 = upper[i, k:], upper[i + 1, k:], upper[i + 2, k:], upper[i + 3, k:]
            a0, a1, a2, a3 = r0[0], r1[0], r2[0], r3[0]
            for j in range(stops[i + 3] - k):
                own[j] = own[j] - a0 * r0[j] - a1 * r1[j] - a2 * r2[j] - a3 * r3[j]
        for i in range(k - k % 4, k):
            subtract_multiple(own, upper[i, k], upper[i, k:])
        scale = 1.0 / math.sqrt(row[k]) if row[k] > least[k] else 0.0
        for j in range(len(row)):
            row[j] = row[j] * scale if j >= k else 0.0


@part
def _end_of(row: Floats, least: int) -> int:
    stop = len(row)
    while stop > least and not row[stop - 1]:
        stop -= 1
    return stop


def solved(upper: Floats, targets: Floats) -> Floats:
    """U⁻¹·targets, for as many terms as `targets` has rows."""
    weights = np.array(targets, order="C")
    _solve(upper, weights)
    return weights


@in_place_kernel
def _solve(upper: Floats, weights: Floats) -> None:
    for k in range(len(weights) - 1, -1, -1):
        row, own = upper[k], weights[k]
        for j in range(len(own) if len(own) < _FEW_TARGETS else 0):
            left = own[j]
            for i in range(k + 1, len(weights)):
                left -= row[i] * weights[i, j]
            own[j] = left
        for i in range(k + 1, len(weights) if len(own) >= _FEW_TARGETS else 0):
            subtract_multiple(own, row[i], weights[i])
        for j in range(len(own)):
            own[j] = own[j] / row[k] if row[k] else 0.0


def weights_of(upper: Floats, terms: int | None = None) -> Floats:
    """[terms, targets] of the regression on all terms, or on so many of the first."""
    return solved(upper, upper[:terms, len(upper) :])
