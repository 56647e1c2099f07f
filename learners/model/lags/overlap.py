"""Finds where an action was never taken, such as heating by night under a schedule that heats only by day.

The terms can seem to settle what an action does there, though only because they cannot bend enough. So each input's
range is cut into bins, and an action is *novel* as far as it lies outside those that were taken in some input's bin.
"""

from typing import NamedTuple

import numpy as np

from gvf.learners.kernel import Floats, Indices, in_place_kernel
from gvf.learners.model.lags import constants
from gvf.learners.model.training import TrainingSet


class Overlap(NamedTuple):
    inputs: Indices
    actions: Indices
    """Columns of a state."""
    edges: Floats
    """[inputs, bins − 1]."""
    low: Floats
    high: Floats
    """[inputs, bins, actions]."""
    widths: Floats

    def novelty(self, states: Floats, stride: int = 1) -> Floats:
        """From 0 to 1, for one in so many of these states, whose actions are set."""
        found = np.zeros(len(states) // stride)
        _novelty(found, np.ascontiguousarray(states), stride, *self)
        return found


@in_place_kernel
def _novelty(
    found: Floats,
    states: Floats,
    stride: int,
    inputs: Indices,
    actions: Indices,
    edges: Floats,
    low: Floats,
    high: Floats,
    widths: Floats,
) -> None:
    for i in range(len(found)):
        state = states[i * stride]
        for k in range(len(inputs)):
            column = inputs[k]
            at = edges.shape[1]
            for edge in range(edges.shape[1]):
                at -= state[column] <= edges[k, edge]
            for j in range(len(actions)):
                action = actions[j]
                outside = max(low[k, at, j] - state[action], state[action] - high[k, at, j]) / widths[j]
                found[i] = min(max(found[i], outside), 1.0)


def overlap_of(training: TrainingSet) -> Overlap:
    data = training.data
    inputs, columns = np.append(np.flatnonzero(training.inputs), training.traits), data.layout.action_columns
    rows = data.order[np.sort(data.places[data.usable])]
    seen, actions = data.states[np.ix_(rows, inputs)], data.states[np.ix_(rows, columns)]
    holds = np.cumsum(np.diff(actions, axis=0, prepend=actions[:1]).any(1))
    edges = np.quantile(seen, np.arange(1, constants.BINS) / constants.BINS, axis=0).T
    low = np.full((len(inputs), constants.BINS, len(columns)), -np.inf)
    high = -low
    for k, own in enumerate(edges):
        bins = np.searchsorted(own, seen[:, k])
        for one in range(constants.BINS):
            if (changes := np.count_nonzero(np.diff(holds[bins == one]))) >= constants.HOLDS_PER_BIN:
                taken = actions[bins == one]
                margin = constants.CHANCE_GAPS * np.ptp(taken, axis=0) / changes
                low[k, one], high[k, one] = taken.min(0) - margin, taken.max(0) + margin
    widths = np.ptp(actions, axis=0)
    # The bins that bound no action only take time.
    tells = ((low > actions.min(0)) | (high < actions.max(0))).any((1, 2))
    return Overlap(
        inputs[tells],
        columns,
        np.ascontiguousarray(edges[tells]),
        low[tells],
        high[tells],
        np.where(widths > 0, widths, 1.0),
    )
