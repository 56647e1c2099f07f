"""Chooses the terms of the lag regression.

*Rivals* are nested sets of terms, by how far back they look and by their sorts. Each is fitted by least squares without
one fold of the rows, and replays stretches of that fold. Each output takes the rival whose error is least, with a small
charge for its size. That also weeds out the fits that are unstable. The driven terms are a rival apart.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gvf.learners.kernel import Floats
from gvf.learners.model.jobs import safe_point
from gvf.learners.model.lags import constants
from gvf.learners.model.lags.cholesky import decomposed, weights_of
from gvf.learners.model.lags.library import DRIVEN
from gvf.learners.model.lags.problem import ALL_ROWS, Choice, Problem
from gvf.learners.model.states import Mask


@dataclass(frozen=True, eq=False)
class Regression:
    problem: Problem
    choices: dict[int, Choice]
    """By output."""
    losses: Floats
    ridge: float = 1.0
    """Its strength, for `Block.with_ridge`."""
    is_under_feedback: bool = False
    """See `refinement`."""

    @cached_property
    def is_driven(self) -> Mask:
        """By output: whether it has the driven terms."""
        is_driven = self.problem.drives.is_driven.copy()
        for output in np.flatnonzero(is_driven).tolist():
            is_driven[output] = (
                self.problem.block_of[output].library.natures["sort"][self.choices[output].used[0]] == DRIVEN
            )
        return is_driven

    @cached_property
    def residuals(self) -> Floats:
        """[the problem's places, outputs]: what is left of each step by the weights that have not seen it."""
        problem = self.problem
        residuals = np.zeros((len(problem.places), len(problem.training.outputs)))
        for block in problem.blocks:
            used = np.unique(np.concatenate([self.choices[output].used for output in block.outputs]))
            weights = np.zeros((ALL_ROWS + 1, len(used), len(block.outputs)))
            for k, output in enumerate(block.outputs):
                weights[:, np.searchsorted(used, self.choices[output].used), k] = self.choices[output].weights
            for fold in range(constants.FOLDS):
                own = np.flatnonzero(problem.folds[problem.places] == fold)
                places = problem.places[own]
                predicted = problem.predicted(block.library, used, weights[fold], places)
                residuals[np.ix_(own, block.outputs)] = problem.targets[np.ix_(places, block.outputs)] - predicted
        # What a stop takes off a step is no error.
        rules, data = problem.training.rules, problem.training.data
        after = data.after[np.ix_(data.order[problem.places], rules["column"])]
        is_stopped = ((after <= rules["low"]) & (residuals > 0)) | ((after >= rules["high"]) & (residuals < 0))
        return np.where(is_stopped & (rules["period"] == 0), 0.0, residuals)

    def past_needed(self, is_served: Mask, enough: Floats) -> int:
        """How many steps a stream must have taken for the losses of these outputs to be below `enough`."""
        counted = is_served[self.problem.moved["output"]]
        for past in (0, *(2**k for k in range(self.problem.reach.bit_length()))):
            if not counted.any() or (self.problem.losses(self.choices, past) < enough)[counted].all():
                return past
        return self.problem.reach


def best_rivals(problem: Problem, reaches: Sequence[int] = ()) -> Regression:
    """Among those that look back so far, or else among all."""
    nested = _best_nested(problem, reaches)
    if not problem.drives.is_driven.any():
        return nested
    # They feed each other, so that one which moved at rest would move all. A tie goes to those that stand still.
    driven, is_counted = nested.choices | _driven(problem), problem.drives.is_driven[problem.moved["output"]]
    ours, theirs = (problem.losses(one, steps=constants.DRIVEN_STEPS)[is_counted] for one in (driven, nested.choices))
    is_better = (ours - theirs).mean() < constants.MARGIN
    return Regression(problem, driven, problem.losses(driven)) if is_better else nested


def _best_nested(problem: Problem, reaches: Sequence[int]) -> Regression:
    rivals = [rival for reach in reaches or _reaches(problem.reach) for rival in _rivals_within(problem, reach)]
    moved = problem.moved["output"].tolist()
    plainest = rivals[0]
    if not moved:
        return Regression(problem, plainest, np.zeros(0))
    # A block that is too small for a rival repeats its last, so many are alike.
    rivals = list({tuple(rival[output].used.tobytes() for output in moved): rival for rival in rivals}.values())
    rivals = [plainest | {output: rival[output] for output in moved} for rival in rivals]
    losses = np.array([problem.losses({output: rival[output] for output in moved}) for rival in rivals])
    charges = constants.MARGIN * np.log([[len(rival[output].used) for output in moved] for rival in rivals])
    scores = np.nan_to_num(losses + charges, nan=np.inf)
    best, each = scores.sum(1).argmin(), scores.argmin(0)
    if (each != best).any():
        # Outputs feed each other, so the mixture of their own best needs a trial of its own.
        mixed = plainest | {output: rivals[k][output] for output, k in zip(moved, each, strict=True)}
        found = problem.losses(mixed)
        if (found + charges[each, np.arange(len(moved))]).sum() < scores[best].sum():
            return Regression(problem, mixed, found)
    return Regression(problem, rivals[best], losses[best])


def _driven(problem: Problem) -> dict[int, Choice]:
    """The driven terms alone. With any other, a path would move on at rest."""
    found: dict[int, Choice] = {}
    for block in problem.blocks:
        if (is_driven := problem.drives.is_driven[block.outputs]).any():
            used = np.flatnonzero(block.library.natures["sort"] == DRIVEN)
            columns = np.append(used, block.library.seen + np.flatnonzero(is_driven))
            weights = np.array(
                [weights_of(decomposed(sums, len(used))) for sums in block.with_ridge(columns, 1.0, is_driven)]
            )
            found |= {
                output: Choice(used, weights[:, :, k]) for k, output in enumerate(block.outputs[is_driven].tolist())
            }
    return found


def _reaches(most: int) -> list[int]:
    return [reach for before, reach in itertools.pairwise((0, *constants.REACHES)) if before < most]


def _rivals_within(problem: Problem, reach: int) -> list[dict[int, Choice]]:
    """One for each sort of terms. Each has the terms of the last and more, so one decomposition serves all."""
    rivals: list[dict[int, Choice]] = [{} for _ in range(DRIVEN)]
    for block in problem.blocks:
        safe_point()
        natures = block.library.natures[: block.library.seen]
        is_new = block.upper.diagonal() > 0
        used = np.flatnonzero(is_new & (natures["lag"] < reach))
        counts = np.searchsorted(natures["sort"][used], np.arange(DRIVEN), side="right")
        is_affordable = counts * constants.ROWS_PER_TERM <= block.sums[ALL_ROWS, 0, 0]
        if not is_affordable[0]:
            used = np.flatnonzero(is_new & (natures["lag"] < constants.REACHES[0]) & (natures["sort"] == 0))
        counts = np.minimum(counts, counts[is_affordable].max(initial=0) or len(used))
        columns = np.append(used[: counts[-1]], len(natures) + np.arange(len(block.outputs)))
        uppers = [
            decomposed(sums, counts[-1]) for sums in block.with_ridge(columns, 1.0, problem.may_serve[block.outputs])
        ]
        for rival, count in zip(rivals, counts, strict=True):
            weights = np.array([weights_of(upper, count) for upper in uppers])
            for k, output in enumerate(block.outputs.tolist()):
                rival[output] = Choice(used[:count], weights[:, :, k])
    return rivals
