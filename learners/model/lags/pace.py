"""A driven reading's errors grow as it is driven, and not with time alone. They grow slowly at rest, and fast at speed.

    pace = (c + Σⱼ wⱼ·|uⱼ|) / its mean over the data

c and w are fitted to the size of the errors of a few steps together, in which a sensor's noise cancels.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gvf.learners.kernel import Floats, Indices
from gvf.learners.model.algebra import products
from gvf.learners.model.lags import constants
from gvf.learners.model.lags.cholesky import decomposed, weights_of
from gvf.learners.model.lags.rivals import Regression
from gvf.learners.model.states import Mask


class Pace(NamedTuple):
    drives: Indices
    """Columns of a state."""
    weights: Floats
    """[1 + drives, values]."""
    fastest: float = 1.0
    """Of any value, in the data."""

    def at(self, drives: Floats) -> Floats:
        """[..., values], from [..., drives]."""
        return np.asarray(self.weights[0] + np.abs(drives) @ self.weights[1:])

    def evened(self, errors: NDArray[np.float32], drives: Floats) -> NDArray[np.float32]:
        """The errors of replays, [steps, replays, values], as if each had gone at a pace of 1.

        `drives` is NaN where a replay has broken off. For one that does not come so far, another stands in.
        """
        evened, marks = errors.copy(), np.arange(len(errors)) + 0.5
        for value in np.flatnonzero(self.weights[1:].any(0)):
            come = np.nan_to_num(self._replace(weights=self.weights[:, value]).at(drives)).cumsum(0)
            for step, own in enumerate(np.transpose([one.searchsorted(marks) for one in come.T])):
                if len(so_far := np.flatnonzero(own < len(errors))):
                    evened[step, :, value] = np.resize(errors[own[so_far], so_far, value], len(own))
                    evened[step, so_far, value] = errors[own[so_far], so_far, value]
        return evened


def pace_of(regression: Regression, is_served: Mask) -> Pace | None:
    """None if no driven output is served. The pace of any other is 1."""
    problem, steps = regression.problem, constants.PACE_STEPS
    if not len(outputs := np.flatnonzero(problem.drives.is_still & is_served)):
        return None
    data, drives = problem.training.data, problem.channels["column"][list(problem.drives.rests)]
    count = len(problem.places) // steps
    sizes = np.abs(np.nan_to_num(data.states[np.ix_(data.order[problem.places[: count * steps]], drives)]))
    causes = np.column_stack([np.ones(count), sizes.reshape(count, steps, -1).mean(1)])
    errors = np.abs(regression.residuals[: count * steps].reshape(count, steps, -1).sum(1))
    by_value = np.zeros((causes.shape[1], data.layout.values))
    by_value[0] = 1.0
    for output in outputs:
        weights = _sizes(causes, errors[:, output])
        if mean := causes.mean(0) @ weights:
            by_value[:, problem.training.outputs[output]] = weights / mean
    # A derived value keeps up with the quickest of its readings.
    return Pace(drives, np.where(data.layout.sources, by_value[:, None], 0.0).max(2), float((causes @ by_value).max()))


def _sizes(causes: Floats, errors: Floats) -> Floats:
    """Each row counts by its error over that expected of it. The large ones alone would otherwise settle c."""
    weights = _not_negative(causes, errors)
    for _ in range(constants.PACE_ROUNDS if errors.any() else 0):
        expected = causes @ weights + constants.LEAST_PACE * errors.mean()
        weights = _not_negative(causes / expected[:, None], errors / expected)
    return weights


def _not_negative(causes: Floats, target: Floats) -> Floats:
    """Least squares, without the causes whose weights would be below 0."""
    table = np.column_stack([causes, target])
    while ((weights := weights_of(decomposed(products(table, table), causes.shape[1]))[:, 0]) < 0).any():
        table[:, weights.argmin()] = 0.0
    return weights
