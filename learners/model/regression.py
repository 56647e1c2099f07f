"""The smooth map f: for each member and output, a few terms chosen by stepwise regression.

A term is (u − ū)·(v − v̄) for two columns of the state. v is clipped to the range seen, so that nothing grows faster
than linearly outside the data. A linear term has the constant 1 for v.
"""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gvf.learners.kernel import Floats, Indices, in_place_kernel, kernel, part
from gvf.learners.model import constants
from gvf.learners.model.algebra import ALWAYS, add_products, stepwise, symmetric
from gvf.learners.model.experience import HALVES, Experience
from gvf.learners.model.states import Mask, StateLayout
from gvf.learners.model.structure import Structure
from gvf.learners.records import Record, Records

# The sorts of terms.
_LINEAR, _MEMORY, _PRODUCT, _DRIFT = range(4)


class Extent(Record):
    """Of one column of the states that were learned from."""

    centre: float
    low: float
    high: float


class Term(Record):
    u: int
    v: int
    """Two columns of the state."""
    output: int
    """The one that it adds to."""
    weight: float


class SmoothMap(NamedTuple):
    terms: Records
    starts: Indices
    """Member m has the terms from `starts[m]` to `starts[m + 1]`."""
    extents: Records
    outputs: int

    def terms_of(self, member: int) -> Records:
        return self.terms[self.starts[member] : self.starts[member + 1]]

    def predict(self, states: Floats, members: Indices) -> Floats:
        """[states, outputs], each state by its own member."""
        return _predict(*self, states, members)


class _Candidates(NamedTuple):
    u: Indices
    v: Indices
    sorts: Indices


class TermLibrary:
    """Every term that might be used, with the sums from which any member's regression follows."""

    def __init__(
        self, data: Experience, inputs: Mask, traits: Indices, outputs: Indices, targets: Floats, extents: Records
    ) -> None:
        layout = data.layout
        self._extents = extents
        self._candidates = u, v, _ = _candidates(layout, inputs, traits)
        self._is_own = (u == outputs[:, None]) & (v == layout.constant)
        """[outputs, candidates]: whether it is the output's own reading."""
        self._is_offset = (u == layout.constant) | (np.isin(u, layout.action_columns) & (not layout.is_continuous))
        self._thresholds = np.where(self._is_offset, ALWAYS, constants.TERM_SIGNIFICANCE + 2.0 * math.log(len(u)))

        size = len(u) + len(outputs)
        self._counts = np.bincount(data.folds[data.usable], minlength=constants.FOLDS)
        self._sums = np.zeros((constants.FOLDS, size, size))
        """By fold, the lower half of [X Y]ᵀ[X Y]."""
        for fold, sums in enumerate(self._sums):
            rows = np.flatnonzero(data.folds == fold)
            for start in range(0, len(rows), constants.BLOCK_ROWS):
                block = rows[start : start + constants.BLOCK_ROWS]
                design = np.hstack([_design(u, v, extents, data.states, block), targets[block]])
                add_products(sums, design, design, True)

    def fit(self, members: Sequence[int], structure: Structure) -> SmoothMap:
        weights = np.array([self._weights(member, structure) for member in members])
        member, output, candidate = np.nonzero(weights)
        terms = Term.new(len(candidate))
        terms["u"] = self._candidates.u[candidate]
        terms["v"] = self._candidates.v[candidate]
        terms["output"] = output
        terms["weight"] = weights[member, output, candidate]
        starts = np.searchsorted(member, np.arange(len(members) + 1))
        return SmoothMap(terms, starts, self._extents, len(structure.smooth))

    def _weights(self, member: int, structure: Structure) -> Floats:
        """[outputs, candidates], and 0 for those that are not chosen.

        Half of the members may always have products, and half a drift. A curve that hardly shows in the data can
        matter beyond it, as a slow drift can later, and the members then disagree.
        """
        may_curve = member >= constants.MEMBERS // 2
        may_drift = structure.drifts or member % 4 >= 2  # Half of those that may curve, and half of the others.
        sorts = self._candidates.sorts
        sums = symmetric(self._sums[HALVES[member]].sum(0))
        rows = int(self._counts[HALVES[member]].sum())
        most_terms = int(self._is_offset.sum()) + min(constants.MOST_TERMS, rows // constants.ROWS_PER_TERM)

        weights = np.zeros(self._is_own.shape)
        for output in np.flatnonzero(structure.smooth & ~structure.lagged):
            is_allowed = np.ones(4, bool)
            is_allowed[_MEMORY] = structure.memory[output]
            is_allowed[_PRODUCT] = structure.products[output] or may_curve
            is_allowed[_DRIFT] = may_drift
            allowed = np.flatnonzero(is_allowed[sorts])
            own = np.flatnonzero(self._is_own[output, allowed])
            own_term = int(own[0]) if len(own) else -1
            with_target = np.append(allowed, len(sorts) + output)
            table = np.ascontiguousarray(sums[np.ix_(with_target, with_target)])
            weights[output, allowed] = stepwise(table, rows, self._thresholds[allowed], own_term, most_terms)
        return weights


def columns_in(terms: Records) -> Indices:
    return np.union1d(terms["u"], terms["v"])


def extents_of(data: Experience) -> Records:
    """The constant and the discrete actions are not centred, so that a term under one action is 0 under the others."""
    layout = data.layout
    extents = Extent.new(layout.width)
    _measure(extents, data.states, data.usable, *(np.full(layout.width, start) for start in (0.0, math.inf, -math.inf)))
    extents["centre"][layout.constant] = 0.0
    if not layout.is_continuous:
        extents["centre"][layout.action_columns] = 0.0
        extents["low"][layout.action_columns] = 0.0
        extents["high"][layout.action_columns] = 1.0
    return extents


def _candidates(layout: StateLayout, inputs: Mask, traits: Indices) -> _Candidates:
    signals = layout.regressors(inputs).tolist()
    actions = layout.action_columns.tolist()
    present = [layout.constant, *actions, *signals]
    past = np.append(layout.averages, layout.trends[inputs[: layout.readings]]).tolist()

    terms = [(column, layout.constant, _LINEAR) for column in present]
    if layout.choices > 1 and layout.choices * len(signals) <= constants.MOST_PRODUCTS:
        # Each discrete action gets slopes of its own.
        terms += [(signal, action, _LINEAR) for signal in signals for action in actions]
    terms += [(trait, column, _LINEAR) for trait in traits.tolist() for column in present]
    terms += [(column, layout.constant, _MEMORY) for column in past]
    pairs = list(itertools.combinations_with_replacement(signals + layout.continuous_action_columns.tolist(), 2))
    if len(pairs) <= constants.MOST_PRODUCTS:
        terms += [(u, v, _PRODUCT) for u, v in pairs]
    terms += [(layout.time, column, _DRIFT) for column in present]
    return _Candidates(*np.array(terms, np.int64).T.copy())


@in_place_kernel
def _measure(extents: Records, states: Floats, rows: Indices, mean: Floats, low: Floats, high: Floats) -> None:
    for row in rows:
        state = states[row]
        for c in range(len(state)):
            mean[c] += state[c] / len(rows)
            low[c] = min(low[c], state[c])
            high[c] = max(high[c], state[c])
    for c in range(len(extents)):
        # A column that never moves is centred exactly, so that its terms are 0 and not rounding.
        extents[c].centre = min(max(mean[c], low[c]), high[c])
        extents[c].low = low[c]
        extents[c].high = high[c]


@kernel
def _design(u: Indices, v: Indices, extents: Records, states: Floats, rows: Indices) -> Floats:
    design = np.empty((len(rows), len(u)))
    for i in range(len(rows)):
        state = states[rows[i]]
        for k in range(len(u)):
            design[i, k] = (state[u[k]] - extents[u[k]].centre) * (state[v[k]] - extents[v[k]].centre)
    return design


@kernel
def _predict(
    all_terms: Records, starts: Indices, extents: Records, outputs: int, states: Floats, members: Indices
) -> Floats:
    """Takes each member's states a block at a time, transposed, so that a term is one loop over adjacent numbers."""
    predicted = np.empty((len(states), outputs))
    picked = np.empty(constants.LANES, np.int64)
    centred = np.empty((states.shape[1], constants.LANES))
    sums = np.empty((outputs, constants.LANES))
    for member in range(len(starts) - 1):
        terms = all_terms[starts[member] : starts[member + 1]]
        is_used = np.zeros(states.shape[1], np.bool_)
        for term in terms:
            is_used[term.u] = True
            is_used[term.v] = True
        row = 0
        while row < len(states):
            count = 0
            while row < len(states) and count < constants.LANES:
                picked[count] = row
                count += int(members[row] == member)
                row += 1
            for c in range(len(is_used)):
                if is_used[c]:
                    centre = extents[c].centre
                    for i in range(count):
                        centred[c, i] = states[picked[i], c] - centre
            _sum_terms(terms, extents, centred, count, sums)
            for i in range(count):
                for output in range(outputs):
                    predicted[picked[i], output] = sums[output, i]
    return predicted


@part
def _sum_terms(terms: Records, extents: Records, centred: Floats, count: int, sums: Floats) -> None:
    for output in range(len(sums)):
        for i in range(count):
            sums[output, i] = 0.0
    for term in terms:
        u, v = centred[term.u], centred[term.v]
        extent = extents[term.v]
        low, high = extent.low - extent.centre, extent.high - extent.centre
        weight = term.weight
        total = sums[term.output]
        for i in range(count):
            total[i] += weight * u[i] * min(max(v[i], low), high)
