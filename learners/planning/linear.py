"""The smooth part of the model: for each member and reading, a few terms chosen by stepwise regression.

A term is (u − ū)·(v − v̄) for two columns of the state, v being clipped to the range seen, so that nothing grows faster
than linearly outside the data. Most terms have the constant for v.
"""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gvf.learners.kernel import Floats, Indices, kernel
from gvf.learners.planning.algebra import add_products, stepwise, symmetric
from gvf.learners.planning.experience import FOLDS, HALVES, Experience
from gvf.learners.planning.states import Mask

_MOST_TERMS = 24
_MOST_PRODUCTS = 100
_BLOCK_ROWS = 512


class Linear(NamedTuple):
    """Member m has the entries from `starts[m]` to `starts[m + 1]`."""

    starts: Indices
    entries: Indices
    """Each is two columns, and the output that their term adds to."""
    weights: Floats
    frame: Floats
    """Each column's centre, least and greatest value."""

    def predict(self, states: Floats, members: Indices, outputs: int) -> Floats:
        return _predict(self.starts, self.entries, self.weights, self.frame, states, members, outputs)


class Dictionary:
    """Every term that might be used, with the sums from which any member's regression follows."""

    def __init__(self, data: Experience, inputs: Mask, outputs: Indices, targets: Floats, frame: Floats) -> None:
        self._layout, self._outputs, self._frame = data.layout, outputs, frame
        self._terms, self._is_memory, self._is_product = _candidates(data, inputs)
        size = len(self._terms) + len(outputs)
        self._sums, self._counts = np.zeros((FOLDS, size, size)), np.bincount(data.folds[data.usable], minlength=FOLDS)
        for fold, sums in enumerate(self._sums):
            rows = np.flatnonzero(data.folds == fold)
            for block in (rows[k : k + _BLOCK_ROWS] for k in range(0, len(rows), _BLOCK_ROWS)):
                design = np.hstack([_design(self._terms, frame, data.states, block), targets[block]])
                add_products(sums, design, design, True)

    def fit(self, members: Sequence[int], smooth: Mask, memory: Mask, products: Mask) -> Linear:
        """The masks say, by output, whether it has any terms, and which sorts it may have."""
        layout, terms = self._layout, self._terms
        is_offset = (terms[:, 0] == layout.one) | (np.isin(terms[:, 0], layout.controls) & (not layout.dimensions))
        # Among more terms, more are significant by chance.
        thresholds = np.where(is_offset, -1.0, 5.0 + 2.0 * math.log(len(terms)))
        entries, weights, starts = [np.zeros((0, 3), np.int64)], [np.zeros(0)], [0]
        for member in members:
            folds = HALVES[member]
            sums, rows = symmetric(self._sums[folds].sum(0)), int(self._counts[folds].sum())
            for k in np.flatnonzero(smooth):
                allowed = np.flatnonzero((memory[k] | ~self._is_memory) & (products[k] | ~self._is_product))
                own = np.flatnonzero((terms[allowed] == (self._outputs[k], layout.one)).all(1))
                table = np.ascontiguousarray(sums[np.ix_(*[np.append(allowed, len(terms) + k)] * 2)])
                most = int(is_offset.sum()) + min(_MOST_TERMS, rows // 8)
                found = stepwise(table, rows, thresholds[allowed], int(own[0]) if len(own) else -1, most)
                used = np.flatnonzero(found)
                entries.append(np.column_stack([terms[allowed[used]], np.full(len(used), k)]))
                weights.append(found[used])
            starts.append(sum(map(len, weights)))
        return Linear(np.array(starts), np.concatenate(entries), np.concatenate(weights), self._frame)


def frame_of(data: Experience) -> Floats:
    """The constant and the discrete actions are not centred, so that a term under one action is 0 under the others."""
    layout = data.layout
    frame = _extent(data.states, data.usable)
    frame[0, layout.one] = 0.0
    if not layout.dimensions:
        frame[:, layout.controls] = [[0.0], [0.0], [1.0]]
    return frame


def _candidates(data: Experience, inputs: Mask) -> tuple[Indices, Mask, Mask]:
    layout = data.layout
    signals, controls = layout.smooth(inputs).tolist(), layout.controls.tolist()
    linear = [(column, layout.one) for column in (layout.one, *controls, *signals)]
    if layout.choices > 1 and layout.choices * len(signals) <= _MOST_PRODUCTS:
        linear += itertools.product(signals, controls)
    remembered = np.append(layout.usage, layout.trends[inputs[: layout.readings]])
    memory = [(column, layout.one) for column in remembered]
    products = list(itertools.combinations_with_replacement(signals + controls * bool(layout.dimensions), 2))
    products *= len(products) <= _MOST_PRODUCTS
    sort = np.repeat([0, 1, 2], [len(linear), len(memory), len(products)])
    return np.array(linear + memory + products, np.int64), sort == 1, sort == 2


@kernel
def _extent(states: Floats, rows: Indices) -> Floats:
    frame = np.zeros((3, states.shape[1]))
    for c in range(states.shape[1]):
        frame[1, c], frame[2, c] = math.inf, -math.inf
    for row in rows:
        for c in range(states.shape[1]):
            frame[0, c] += states[row, c] / len(rows)
            frame[1, c], frame[2, c] = min(frame[1, c], states[row, c]), max(frame[2, c], states[row, c])
    for c in range(states.shape[1]):
        # Exactly, so that a constant's terms are 0 and not rounding.
        frame[0, c] = min(max(frame[0, c], frame[1, c]), frame[2, c])
    return frame


@kernel
def _design(terms: Indices, frame: Floats, states: Floats, rows: Indices) -> Floats:
    design = np.empty((len(rows), len(terms)))
    for i in range(len(rows)):
        for k in range(len(terms)):
            u, v = terms[k, 0], terms[k, 1]
            design[i, k] = (states[rows[i], u] - frame[0, u]) * (states[rows[i], v] - frame[0, v])
    return design


@kernel
def _predict(
    starts: Indices, entries: Indices, weights: Floats, frame: Floats, states: Floats, members: Indices, outputs: int
) -> Floats:
    predicted = np.zeros((len(states), outputs))
    for i in range(len(states)):
        for k in range(starts[members[i]], starts[members[i] + 1]):
            u, v = entries[k, 0], entries[k, 1]
            clipped = min(max(states[i, v], frame[1, v]), frame[2, v])
            predicted[i, entries[k, 2]] += weights[k] * (states[i, u] - frame[0, u]) * (clipped - frame[0, v])
    return predicted
