"""Least squares from the sums XᵀX and XᵀY, in plain loops, for terms of which some may repeat others."""

import math

import numpy as np

from gvf.learners.kernel import Floats, kernel, subtract_multiple

# A term that earlier ones explain to within this share of its square is left out, such as u² where u has two levels.
# Its weight would be decided by rounding.
REPEATED = 1e-9


def decomposed(sums: Floats, terms: int, repeated: float = REPEATED) -> Floats:
    """From [X Y]ᵀ[X Y], where X has so many terms: the rows [U | U⁻ᵀXᵀY], with UᵀU = XᵀX.

    A term that is left out has a row of zeros. The first rows and columns serve a regression on the first terms alone.
    """
    return _decomposed(np.ascontiguousarray(sums), int(terms), repeated)


@kernel
def _decomposed(sums: Floats, terms: int, repeated: float) -> Floats:
    upper = sums[:terms].copy()
    for k in range(terms):
        row = upper[k]
        for i in range(k):
            if upper[i, k]:
                subtract_multiple(row[k:], upper[i, k], upper[i, k:])
        # A term that is tiny beside the first is rounding too.
        is_kept = row[k] > repeated * max(sums[k, k], 1e-3 * sums[0, 0])
        scale = 1.0 / math.sqrt(row[k]) if is_kept else 0.0
        for j in range(len(row)):
            row[j] = row[j] * scale if j >= k else 0.0
    return upper


@kernel
def solved(upper: Floats, targets: Floats) -> Floats:
    """U⁻¹·targets, for as many terms as `targets` has rows."""
    weights = np.zeros(targets.shape)
    for j in range(targets.shape[1]):
        for k in range(len(targets) - 1, -1, -1):
            if upper[k, k]:
                left = targets[k, j]
                for i in range(k + 1, len(targets)):
                    left -= upper[k, i] * weights[i, j]
                weights[k, j] = left / upper[k, k]
    return weights


def weights_of(upper: Floats, terms: int | None = None) -> Floats:
    """[terms, targets] of the regression on all terms, or on so many of the first."""
    return solved(upper, np.ascontiguousarray(upper[:terms, len(upper) :]))
