"""Finds the plan with the least of an objective: by the cross-entropy method on blocks of steps, and then by edits."""

from collections.abc import Callable

import numpy as np

from gvf.learners.control import constants
from gvf.learners.control.moves import Edits, moves_in
from gvf.learners.kernel import Floats, Indices
from gvf.learners.model.tried import Tried

Objective = Callable[[Floats], Floats]
"""From [plans, steps, action size] to [plans, keys]. The first key that differs says which plan is better: the less."""


def ranked(keys: Floats) -> Indices:
    """The best first. NaN is the worst."""
    return np.lexsort(keys.T[::-1])


class Search:
    def __init__(self, objective: Objective, tried: Tried, steps: int, rng: np.random.Generator) -> None:
        self._objective, self.moves, self._steps, self._rng = objective, moves_in(tried), steps, rng
        self.plans: list[Floats] = []
        """All that the objective was given, in that order."""
        self._keys: list[Floats] = []
        self._seen: set[bytes] = set()

    @property
    def best(self) -> Floats:
        return self.plans[int(self._ranked()[0])]

    def start_from(self, plans: Floats) -> None:
        """These, and plans that hold one action throughout."""
        steady = self.moves.steady(self._rng)[:, None].repeat(self._steps, axis=1)
        self._score(np.concatenate([self.moves.nearest(plans), steady]) if len(plans) else steady)

    def explore(self) -> None:
        starts = np.unique(np.arange(constants.BLOCKS) * self._steps // constants.BLOCKS)
        lengths, elites = np.diff(starts, append=self._steps), None
        for _ in range(constants.COARSE_ROUNDS):
            self._score(self.moves.drawn(elites, len(starts), self._rng).repeat(lengths, axis=1))
            elites = np.array([self.plans[k][starts] for k in self._ranked()[: constants.ELITES]])

    def refine(self, rounds: int) -> None:
        merged: list[Floats] = []
        for _ in range(rounds):
            best, known = self._ranked()[0], len(self.plans)
            plan = self.plans[best]
            edited = self.moves.edited(plan, self._edits(), self._rng)
            self._score(edited, *merged)
            order, edits = self._ranked().tolist(), {one.tobytes() for one in edited}
            better = (self.plans[k] for k in order[: order.index(best)] if k >= known)
            gains = np.array([one for one in better if one.tobytes() in edits])
            # The gains are carried over to the plan that is now the best, which may be a merger of the round before.
            lead = self.plans[order[0]]
            counts = sorted({min(count, len(gains)) for count in constants.MERGED} - {0})
            merged = [self.moves.merged(plan, gains[:count], lead)[None] for count in counts]
        self._score(self.best[None], *merged)

    def approach(self, other: Floats) -> None:
        """Tries plans between the best and another. They take more of its first steps, which are the ones acted on."""
        lengths = np.unique(np.geomspace(1, self._steps, constants.BLENDED_LENGTHS).round())
        is_early = np.arange(self._steps)[:, None] < lengths[:, None, None]
        shares = np.concatenate([np.where(is_early, *pair) for pair in constants.BLENDS])
        self._score(self.moves.blended(self.best, other, shares))

    def rank_by(self, keys: Floats) -> None:
        """The objective has changed, and these are its keys for all the plans so far."""
        self._keys = [keys]

    def _edits(self) -> Edits:
        rng, steps, shape = self._rng, self._steps, (constants.PLANS, 1)
        widths = np.exp(rng.uniform(0, np.log(steps / 4 + 1), shape)).astype(np.int64)
        first, second = (steps * rng.random((2, *shape)) ** constants.EARLY).astype(np.int64)
        one, other = ((start <= np.arange(steps)) & (np.arange(steps) < start + widths) for start in (first, second))
        return Edits(one, other & ~one & (rng.random(shape) < 0.5), second - first)

    def _score(self, *plans: Floats) -> None:
        """Those that are new."""
        new = {key: plan for plan in np.concatenate(plans) if (key := plan.tobytes()) not in self._seen}
        if new:
            self._seen.update(new)
            self.plans += new.values()
            self._keys.append(self._objective(np.array(list(new.values()))))

    def _ranked(self) -> Indices:
        return ranked(np.concatenate(self._keys))
