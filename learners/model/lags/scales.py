"""Finds where a reading is noisier than usual, such as a level while its pump runs hard. A search heads for just such
corners, and errors from the whole log would understate its risk there.

    |ε| ≈ usual · s₁(c₁) · s₂(c₂)        each s is straight between knots, and each cause c is a value or an action
"""

from typing import NamedTuple

import numpy as np

from gvf.learners.kernel import Floats, Indices
from gvf.learners.model.constants import CHANCE_SIZE
from gvf.learners.model.lags import constants
from gvf.learners.model.lags.rivals import Regression
from gvf.learners.model.states import Mask


class Scale(NamedTuple):
    value: int
    cause: int
    """A value before the step, or after all of those a number of the action."""
    knots: Floats
    sizes: Floats
    """Their mean square over the data is 1, before an allowance for chance."""


class Scales(NamedTuple):
    usual: Floats
    """By value: the mean size of a step's error, or infinite where that is not known."""
    scales: list[Scale]


def scales_of(regression: Regression, is_served: Mask, is_as_good: Mask, is_followed: Mask) -> Scales:
    """For plans. Outputs that have a pace are left to that.

    `is_as_good` says of each output whether the regression predicts a step as well as whatever serves it, and
    `is_followed` of each value whether it is known along a plan.
    """
    problem = regression.problem
    is_wanted = problem.may_serve & ~(problem.drives.is_still & is_served)
    usual = np.full(problem.training.data.layout.values, np.inf)
    for output in np.flatnonzero(is_wanted & is_served):
        least = constants.LEAST_NOISE * np.abs(problem.targets[problem.places, output]).mean()
        errors = np.abs(regression.residuals[:: _stride(regression), output])
        usual[problem.training.outputs[output]] = max(_tamed(errors).mean(), least)
    return Scales(usual, find_scales(regression, is_wanted, is_as_good, is_followed))


def find_scales(regression: Regression, is_wanted: Mask, is_as_good: Mask, is_followed: Mask) -> list[Scale]:
    """Those of the outputs that are wanted."""
    problem, stride = regression.problem, _stride(regression)
    training, data = problem.training, problem.training.data
    rows, values = data.order[problem.places[::stride]], data.layout.values
    table = np.nan_to_num(np.hstack([data.states[rows, :values], data.actions[rows]]))
    causes = np.flatnonzero(np.append(training.inputs & is_followed, np.ones(data.layout.action_size, np.bool_)))
    bins = {cause: binned(table[:, cause], constants.SCALE_BINS) for cause in causes.tolist()}
    found = []
    for output in np.flatnonzero(is_wanted):
        # Otherwise its errors in some states are no noise, but a wall or the like that the ensemble knows.
        tried = [k for k in bins if is_as_good[output] or (k >= values and data.layout.is_continuous)]
        value, errors = int(training.outputs[output]), np.abs(regression.residuals[::stride, output])
        # A glitch must not hide a cause. The sizes take errors whole, since a rough regime may be as rare as one.
        tamed = _tamed(errors)
        for _ in range(constants.SCALES if tried and tamed.any() else 0):
            significance, cause = max((_significance(tamed, bins[cause]), cause) for cause in tried)
            if not significance > constants.SCALE_SIGNIFICANCE:
                break
            sizes = means(errors, bins[cause]) + constants.LEAST_PACE * errors.mean()
            sizes /= np.sqrt((sizes[bins[cause]] ** 2).mean())
            # A search would head for the bin whose few rows happened to be calm.
            allowed = sizes * (1 + CHANCE_SIZE / np.sqrt(np.bincount(bins[cause])))
            found.append(Scale(value, cause, means(table[:, cause], bins[cause]), allowed))
            errors, tamed = errors / sizes[bins[cause]], tamed / sizes[bins[cause]]
    return found


def _stride(regression: Regression) -> int:
    return 1 + len(regression.problem.places) // constants.ROWS_FOR_INPUTS


def _tamed(sizes: Floats) -> Floats:
    return np.asarray(np.minimum(sizes, np.quantile(sizes, 1 - constants.MOST_WILD)))


def binned(cause: Floats, most: int) -> Indices:
    """Each row's bin. They hold about equally many, but for a small one at each end."""
    count = int(np.clip(len(cause) // constants.ROWS_PER_SCALE_BIN, 1, most))
    outermost = constants.OUTERMOST_ROWS / len(cause)
    shares = np.append(np.arange(1, count) / count, [outermost, 1 - outermost] if count > 1 else [])
    edges = np.quantile(cause, np.sort(shares))
    # A value that is often held, such as a discrete action, gets a bin of its own.
    edges = np.unique(np.append(edges, np.nextafter(edges[1:][np.diff(edges) == 0], -np.inf)))
    return np.unique(edges.searchsorted(cause), return_inverse=True)[1]


def means(series: Floats, bins: Indices) -> Floats:
    return np.bincount(bins, series) / np.bincount(bins)


def _significance(errors: Floats, bins: Indices) -> float:
    """In standard errors: how much more the bins differ than they would by chance."""
    explained = len(errors) * means(errors, bins)[bins].var() / errors.var()
    return float(np.nan_to_num((explained - bins.max()) / np.sqrt(2 * max(bins.max(), 1))))
