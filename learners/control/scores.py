"""What a plan's paths come to."""

from typing import NamedTuple, Self

import numpy as np

from gvf.learners.control import constants
from gvf.learners.kernel import Floats


class Scores(NamedTuple):
    """Each is by plan."""

    cost: Floats
    risk: Floats
    depth: Floats
    """The expected sum, over the steps, of how far the margin is below 0."""
    worst: Floats
    scatter: Floats
    """The mean and the deviation, over the paths, of the least margin on each."""
    openness: Floats
    """By how much the data leave it open, or 0 where they support it."""
    doubt: Floats
    """One of `doubts`."""

    @classmethod
    def of(cls, costs: Floats, margins: Floats) -> Self:
        """From [steps, plans, paths], and with no doubt. A plan that meets anything but numbers has a cost of NaN."""
        worst, cost, depth = margins.min(0), costs.sum(0).mean(1), -np.minimum(margins, 0.0).sum(0).mean(1)
        cost = np.where(np.isfinite(cost + depth), cost, np.nan)
        return cls(cost, chance_below_zero(worst), depth, worst.mean(1), worst.std(1), *np.zeros((2, len(cost))))

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls._make(np.concatenate(parts, axis=1))


def chance_below_zero(margins: Floats) -> Floats:
    """By row: the share that are below 0, or what an exponential tail through the lowest ones gives, if that is more.

    P(margin < 0) = TAIL · exp(−u/β)        u is the TAIL quantile, and β the mean shortfall of those below it
    """
    count = max(int(constants.TAIL * margins.shape[1]), 1)
    lowest = np.sort(margins, axis=1)[:, : count + 1]
    threshold, shortfall = lowest[:, -1], (lowest[:, -1:] - lowest[:, :-1]).mean(1)
    is_known = (threshold > 0) & (shortfall > 0)
    tail = (
        count / margins.shape[1] * np.exp(-np.where(is_known, threshold, np.inf) / np.where(is_known, shortfall, 1.0))
    )
    return np.asarray(np.maximum((margins < 0).mean(1), tail))
