"""The lag regression as a simulator uses it: on the pasts of many paths at once."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gvf.learners.kernel import Floats, Indices
from gvf.learners.model.lags.channels import TOLD, Tape
from gvf.learners.model.lags.doubt import Variations
from gvf.learners.model.lags.rivals import Regression
from gvf.learners.model.lags.terms import Table, begin, push_all, weigh, weigh_alike
from gvf.learners.model.states import Mask, StateLayout


class Pasts:
    """Those of some paths, which begin at these places of a tape."""

    def __init__(self, tape: Tape, places: Indices, reach: int) -> None:
        self._tape, self._places, self._reach = tape, places, reach
        self._sums = np.empty((0, 0, 0))
        self._head = -1

    def push(self, now: Floats) -> None:
        """Takes the channels of the step that is being taken. One that is missing counts as its mean."""
        now = np.ascontiguousarray(now)
        now[~np.isfinite(now)] = 0.0
        if self._head < 0:
            self._sums, self._head = begin(self._tape.z, self._tape.ages, self._places, now, self._reach), self._reach
        else:
            self._head = push_all(self._sums, self._head, now)

    def weigh(self, table: Table, sets: Indices, copies: int = 1) -> Floats:
        return weigh(self._sums, self._head, *table, sets, copies)

    def weigh_alike(self, table: Table, own: int) -> Floats:
        """With this set of weights for every path, which is quicker."""
        return weigh_alike(self._sums, self._head, *table[:3], table.weights[own])

    def keep(self, is_kept: Mask) -> None:
        self._places = self._places[is_kept]
        if self._head >= 0:
            self._sums = self._sums[is_kept]


@dataclass(frozen=True, eq=False)
class Lags:
    regression: Regression
    is_served: Mask
    """By output: whether it moves by this regression, and not by the ensemble."""
    variations: Variations | None = None

    @cached_property
    def outputs(self) -> Indices:
        return np.flatnonzero(self.is_served)

    @cached_property
    def table(self) -> Table:
        return self.regression.problem.table({k: self.regression.choices[k] for k in self.outputs.tolist()})

    @cached_property
    def noise(self) -> Floats:
        """[steps, served outputs]. A path takes these in turn, so its errors hang together as real ones did."""
        residuals = self.regression.residuals[:, self.outputs]
        return np.ascontiguousarray(residuals - residuals.mean(0))

    def reach(self, has_twins: bool) -> int:
        """How many steps of its past a path needs, or 0 if none."""
        own = self.table.reach if len(self.outputs) else 0
        return max(own, self.variations.table.reach if has_twins and self.variations else 0)

    def spans(self, layout: StateLayout) -> dict[int, tuple[int, int]]:
        """For each value and action column that the served outputs read: how far back, and its dead time."""
        problem, factors = self.regression.problem, self.table.factors
        spans = {}
        for k, column in enumerate(problem.channels["column"].tolist()):
            column = column % layout.width if problem.channels["role"][k] == TOLD else column
            reach = int(factors["stop"][factors["channel"] == k].max(initial=0))
            if reach > 1 and column < layout.first_average:
                spans[column] = reach - 1, max(block.delays.get(k, 0) for block in problem.blocks)
        return spans
