"""The lag regression as a simulator uses it: on the pasts of many paths at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gvf.learners.kernel import Floats, Indices, aligned
from gvf.learners.model.lags.channels import TOLD, Tape
from gvf.learners.model.lags.doubt import Variations
from gvf.learners.model.lags.rings import (
    begin,
    by_lane,
    kept_rings,
    new_rings,
    push_all,
    weigh,
    weigh_by_several,
)
from gvf.learners.model.lags.rivals import Regression
from gvf.learners.model.lags.scales import Scale
from gvf.learners.model.lags.terms import Table
from gvf.learners.model.states import Mask, StateLayout


class Pasts:
    """Those of some paths, which begin at these places of a tape, as far back as a table reads them."""

    def __init__(self, tape: Tape, places: Indices, table: Table) -> None:
        self._tape, self._places, self._table = tape, places, table
        self._rings: Floats = np.empty(0)
        self._values = self._weights = self._rings
        self._found: Floats = self._rings
        self._head = -1

    def push(self, now: Floats) -> None:
        """Takes the channels of the step that is being taken."""
        if self._head < 0:
            z, ages, _ = self._tape
            self._rings = new_rings(len(now), self._table.reach, z.shape[1])
            self._values = aligned(len(self._table.factors), self._rings.shape[3])
            self._head = begin(self._rings, z, ages[self._places], self._places, now)
        else:
            self._head = push_all(self._rings, self._head, now)

    def weigh(self, sets: Indices) -> Floats:
        """[paths, outputs], until the next call. A path has the same set of weights at every step."""
        table, rings = self._table, self._rings
        if not len(self._weights):
            self._weights = by_lane(table.weights, sets, rings)
            self._found = aligned(len(rings), len(table.starts) - 1, rings.shape[3])
        weigh(self._found, self._values, rings, self._head, table[:3], self._weights)
        return self._found.swapaxes(1, 2).reshape(-1, self._found.shape[1])[: len(sets)]

    def weigh_by_several(self, sets: Indices) -> Floats:
        """[paths, copies, outputs], from sets that are [paths, copies]. The set −1 gives 0."""
        table = self._table
        found, room = np.zeros((*sets.shape, len(table.starts) - 1)), np.empty(len(table.factors) + len(table.terms))
        weigh_by_several(found, self._values, self._rings, self._head, table[:3], table.weights, sets, room)
        return found

    def keep(self, is_kept: Mask) -> None:
        self._places, self._weights = self._places[is_kept], np.empty(0)
        if self._head >= 0:
            self._rings = kept_rings(self._rings, np.flatnonzero(is_kept))


@dataclass(frozen=True, eq=False)
class Lags:
    regression: Regression
    is_served: Mask
    """By output: whether it moves by this regression, and not by the ensemble."""
    variations: Variations | None = None
    scales: Sequence[Scale] = ()
    """With these, a path's noise is as large as it really is in that path's state, under its action."""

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
        if self.scales:
            data = self.regression.problem.training.data
            rows = data.order[self.regression.problem.places]
            residuals = residuals / self._sizes(data.states[rows, : data.layout.values], data.actions[rows])
        return np.ascontiguousarray(residuals - residuals.mean(0))

    def noise_of(self, numbers: Indices, values: Floats, actions: Floats) -> Floats:
        """[paths, served outputs], for paths that take these rows of the `noise`."""
        noise = self.noise.take(numbers, axis=0, mode="wrap")
        # A glitch in a calm state must not become many times larger in a rough one.
        return (noise * self._sizes(values, actions)).clip(-self._largest, self._largest) if self.scales else noise

    @cached_property
    def _largest(self) -> Floats:
        return np.asarray(np.abs(self.regression.residuals[:, self.outputs]).max(0))

    def _sizes(self, values: Floats, actions: Floats) -> Floats:
        sizes = np.ones((len(values), len(self.outputs)))
        served = self.regression.problem.training.outputs[self.outputs]
        for value, cause, knots, by_knot in self.scales:
            course = values[:, cause] if cause < values.shape[1] else actions[:, cause - values.shape[1]]
            sizes[:, served.searchsorted(value)] *= np.interp(np.nan_to_num(course), knots, by_knot)
        return sizes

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
