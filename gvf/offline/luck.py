"""Whether luck could explain a forecast's lead over a naive one.

Neighbouring rows err alike, so rows are no independent trials. The scored rows are cut into `STRETCHES`, which are.
"""

import itertools
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from gvf.learners.kernel import Floats

STRETCHES = 8
_LEVEL = 0.05
_SIGNS = np.array(list(itertools.product((1.0, -1.0), repeat=STRETCHES)))
# What F(n, n) exceeds with a chance of `_LEVEL`, for n from 1 to `STRETCHES`.
_VARIANCE_RATIOS = (161.4, 19.0, 9.277, 6.388, 5.050, 4.284, 3.787, 3.438)


class Contest(NamedTuple):
    """Sums of squared errors in each stretch, on the rows that both forecasts answered."""

    learned: Floats
    naive: Floats


class Evidence(NamedTuple):
    contests: Mapping[str, Contest]
    """By the naive forecast's name."""
    horizons: float
    """How many of the question's horizons fit into the scored rows. Outcomes less than one apart overlap."""

    def could_be_luck(self, name: str) -> bool:
        contest = self.contests[name]
        # Stretches of under two horizons share too many outcomes, so that one lucky guess wins several.
        is_steady = self.horizons >= 2 * STRETCHES and _is_steady(contest)
        return not (is_steady or _is_overwhelming(contest, self.horizons))


def _is_steady(contest: Contest) -> bool:
    """Fisher's randomisation test: were the two as good, each stretch's gain could as well have been a loss."""
    totals = _SIGNS @ (contest.naive - contest.learned)
    return bool(np.mean(totals >= totals[0]) <= _LEVEL)


def _is_overwhelming(contest: Contest, horizons: float) -> bool:
    """An F test, for errors that lie in too few stretches for the other, as those of a few events do."""
    naive = np.maximum(contest.naive, 0.0)
    if not naive.any():
        return False
    trials = min(horizons, 1 / np.square(naive / naive.sum()).sum())
    needed = np.interp(trials, np.arange(1, STRETCHES + 1), _VARIANCE_RATIOS)
    return bool(contest.naive.sum() > needed * contest.learned.sum())


def errors_of_the_mean(counts: Floats, sums: Floats, squares: Floats, spread: float) -> Floats:
    """The best constant's squared errors in each stretch, from the outcomes' moments about any level.

    They are scaled to `spread`, which is less than the moments give where an angle's best constant is round the circle.
    """
    with np.errstate(all="ignore"):
        mean = sums.sum() / counts.sum()
        errors: Floats = squares - 2 * mean * sums + mean**2 * counts
        scale: float = spread**2 * counts.sum() / errors.sum()
        return errors * scale
