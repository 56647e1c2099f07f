"""Randomised regression trees whose leaves keep their rows, so that one can draw from a leaf as well as average it.

A tree may have several targets. A node is split where one of them is explained best, among even bins of each input
whose edges are shifted at random. For n rows, of which that split explains a share R², it stands only if the
likelihood-ratio statistic −(n − 2)·log(1 − R²) is significant.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gvf.learners.hashing import uniform
from gvf.learners.kernel import Floats, Indices, kernel, part
from gvf.learners.model import constants
from gvf.learners.model.jobs import safe_point
from gvf.learners.records import Record, Records, as_bytes, copy_of

_Unsigned = NDArray[np.uint64]
"""With such indices, a kernel need not look whether each counts from the end."""
LEAF = -1
"""The `column` of a node that is not split."""


class Node(Record):
    column: int
    threshold: float
    left: int
    """The child for inputs up to the threshold. The other is the next node."""
    start: int
    stop: int
    """Its part of the tree's `rows`."""


class Tree(NamedTuple):
    nodes: Records
    rows: Indices
    """Those that it was grown on, with each node's together."""
    gains: Floats
    """[columns, targets]: the share of each target's variance that splits on each column explain."""


class Leaves(NamedTuple):
    """For each of several leaves, where its part of a forest's `rows` starts, and how long that is."""

    starts: Indices
    sizes: Indices


class Forest(NamedTuple):
    """Several trees, laid end to end."""

    roots: Indices
    nodes: Records
    rows: Indices

    def leaves_of(self, inputs: Floats, trees: Indices) -> Leaves:
        """For each row of `inputs`, its leaf in its own tree."""
        return Leaves(*_find_leaves(self.roots, self.nodes, inputs, trees))

    def draw(self, inputs: Floats, trees: Indices, rng: np.random.Generator) -> Indices:
        """A random training row from each one's leaf."""
        starts, sizes = self.leaves_of(inputs, trees)
        return np.asarray(self.rows[starts + (rng.random(len(inputs)) * sizes).astype(np.int64)])

    def all_leaves(self) -> Leaves:
        """In the order of `rows`."""
        starts = np.sort(self.nodes["start"][self.nodes["column"] == LEAF])
        return Leaves(starts, np.diff(starts, append=len(self.rows)))


class _Targets(NamedTuple):
    """By target, for the node that is being split."""

    mean: Floats
    precision: Floats
    """1 over its squares about the mean, or 0 if it does not vary."""
    left_sum: Floats
    """Of the centred target, over the bins to the left of the split that is being tried."""
    gain: Floats
    """The squares that the best split explains."""


class _Histograms(NamedTuple):
    """By input, for the node that is being split."""

    low: Floats
    high: Floats
    scale: Floats
    """Bins for each unit of the input."""
    counts: Floats
    """By bin, with each input's together."""
    sums: Floats
    """[targets, bins], of the centred targets."""
    places: _Unsigned
    """The bin of the row that is being counted."""


def grow(
    inputs: Floats,
    columns: Indices,
    targets: Floats,
    rows: Indices,
    rng: np.random.Generator,
    significance: float = constants.SPLIT_SIGNIFICANCE,
    least_leaf: int = 1,
) -> Tree:
    """A tree on these rows and columns of `inputs`. Targets should come in units of their spread."""
    safe_point()
    rows = rng.permutation(rows)
    x = inputs.take(rows[:, None] * inputs.shape[1] + columns)
    y = targets[rows]
    order = np.arange(len(rows), dtype=np.uint64)
    nodes = Node.new(2 * len(rows) + 1)
    gains = np.zeros((len(columns), y.shape[1]))
    count = _grow(x, y, order, nodes, gains, significance, least_leaf, int(rng.integers(2**62)))
    nodes = copy_of(nodes[:count])
    # From the columns of x to those of `inputs`.
    nodes["column"] = np.append(columns, LEAF)[nodes["column"]]
    return Tree(nodes, rows[order], gains / np.maximum(len(y) * y.var(0), constants.TINY))


def predictive_columns(
    inputs: Floats, columns: Indices, targets: Floats, halves: Sequence[Indices], rng: np.random.Generator
) -> Indices:
    """The columns that explain some target in both halves of the rows."""
    if not min(map(len, halves)):
        return columns[:0]
    trees = [grow(inputs, columns, targets, half, rng, least_leaf=constants.RELEVANCE_LEAF) for half in halves]
    gains = np.min([tree.gains.max(1) for tree in trees], axis=0)
    return columns.compress(gains > constants.NOTABLE)


def forest_of(trees: Sequence[Tree]) -> Forest:
    sizes = [len(tree.nodes) for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])
    first_rows = np.cumsum([0, *(len(tree.rows) for tree in trees[:-1])]).repeat(sizes)
    nodes = np.concatenate([as_bytes(tree.nodes) for tree in trees]).view(Node.DTYPE)
    nodes["left"] += roots.repeat(sizes)
    nodes["start"] += first_rows
    nodes["stop"] += first_rows
    return Forest(roots, nodes, np.concatenate([tree.rows for tree in trees]))


@kernel
def _find_leaves(roots: Indices, nodes: Records, inputs: Floats, trees: Indices) -> tuple[Indices, Indices]:
    """Several rows go down by turns, with no branch, so that the processor need not wait for each node."""
    starts, sizes = np.empty(len(inputs), np.int64), np.empty(len(inputs), np.int64)
    rows, places = np.empty(constants.LANES, np.uint64), np.empty(constants.LANES, np.uint64)
    for first in range(0, len(inputs), constants.LANES):
        count = min(constants.LANES, len(inputs) - first)
        for k in range(count):
            rows[k], places[k] = first + k, roots[trees[first + k]]
        while count:
            going = 0
            for k in range(count):
                row, node = rows[k], nodes[places[k]]
                starts[row], sizes[row] = node.start, node.stop - node.start
                is_right = inputs[row, np.uint64(max(node.column, 0))] > node.threshold
                rows[np.uint64(going)], places[np.uint64(going)] = row, node.left + is_right
                going += node.column != LEAF
            count = going
    return starts, sizes


@kernel
def _grow(
    x: Floats,
    y: Floats,
    order: _Unsigned,
    nodes: Records,
    gains: Floats,
    significance: float,
    least_leaf: int,
    seed: int,
) -> int:
    """Splits nodes in turn, keeping each one's rows together in `order`. Returns the number of nodes."""
    inputs, outputs = x.shape[1], y.shape[1]
    targets = _Targets(np.empty(outputs), np.empty(outputs), np.empty(outputs), np.empty(outputs))
    counts, sums = np.empty(inputs * constants.BINS), np.empty((outputs, inputs * constants.BINS))
    places = np.empty(inputs, np.uint64)
    histograms = _Histograms(np.empty(inputs), np.empty(inputs), np.empty(inputs), counts, sums, places)
    spare = np.empty(len(x), np.uint64)

    nodes[0].stop = len(x)
    count = 1
    for number in range(len(nodes)):
        if number == count:
            break
        node = nodes[number]
        node.column = LEAF
        rows = order[node.start : node.stop]
        # Rows stay in their random order, so the first are a sample.
        judged = rows[: constants.JUDGED_ROWS]
        if len(judged) < max(2 * least_leaf, constants.LEAST_TO_SPLIT) or not _measure_targets(y, judged, targets):
            continue

        shift = uniform(np.uint64(seed + number))
        bins = min(constants.BINS, len(judged))
        _fill_histograms(x, y, judged, targets.mean, bins, shift, histograms)
        column, last_bin, explained = _best_split(histograms, bins, len(judged), least_leaf, targets)
        statistic = -(len(judged) - 2) * math.log(max(1.0 - explained, constants.LEAST_UNEXPLAINED))
        if not statistic > significance:
            continue

        edge = histograms.low[column] + (last_bin + 1 - shift) / histograms.scale[column]
        lower_rows, threshold = _partition(x, column, edge, rows, spare)
        if 0 < lower_rows < len(rows):
            node.column = column
            node.threshold = threshold
            node.left = count
            left, right = nodes[count], nodes[count + 1]
            left.start = node.start
            left.stop = right.start = node.start + lower_rows
            right.stop = node.stop
            count += 2
            for t in range(outputs):
                gains[column, t] += targets.gain[t] * len(rows) / len(judged)
    return count


@part
def _measure_targets(y: Floats, rows: _Unsigned, targets: _Targets) -> bool:
    """Fills in their mean and precision, and says whether any varies."""
    varies = False
    for t in range(len(targets.mean)):
        mean = squares = 0.0
        for row in rows:
            mean += y[row, t]
        targets.mean[t] = mean = mean / len(rows)
        for row in rows:
            squares += (y[row, t] - mean) ** 2
        targets.precision[t] = 1.0 / squares if squares > constants.LEAST_VARIANCE * len(rows) else 0.0
        varies |= targets.precision[t] > 0
    return varies


@part
def _fill_histograms(
    x: Floats, y: Floats, rows: _Unsigned, mean: Floats, bins: int, shift: float, histograms: _Histograms
) -> None:
    low, high, scale, counts, sums, places = histograms
    for c in range(len(low)):
        low[c] = high[c] = x[rows[0], c]
    for row in rows:
        inputs = x[row]
        for c in range(len(low)):
            low[c] = min(low[c], inputs[c])
            high[c] = max(high[c], inputs[c])
    for c in range(len(low)):
        scale[c] = (bins - 1) / (high[c] - low[c]) if high[c] - low[c] > constants.LEAST_RANGE else 0.0
    for k in range(len(counts)):
        counts[k] = 0.0
    for t in range(len(mean)):
        for k in range(len(counts)):
            sums[t, k] = 0.0
    for row in rows:
        inputs = x[row]
        for c in range(len(low)):
            place = (inputs[c] - low[c]) * scale[c] + shift
            places[c] = c * constants.BINS + int(min(place, bins - 1.0) if place > 0.0 else 0.0)
        for c in range(len(low)):
            counts[places[c]] += 1.0
        for t in range(len(mean)):
            centred, own = y[row, t] - mean[t], sums[t]
            for c in range(len(low)):
                own[places[c]] += centred


@part
def _best_split(
    histograms: _Histograms, bins: int, rows: int, least_leaf: int, targets: _Targets
) -> tuple[int, int, float]:
    """The input and the bin to split after, and the R² of the target that this explains best. Fills in the gains.

    With k of n rows on the left, whose centred targets sum to S, a split explains squares of S²·n / (k·(n − k)).
    """
    counts, sums = histograms.counts, histograms.sums
    left_sum = targets.left_sum
    best = 0.0
    best_column = best_bin = 0
    for c in range(len(histograms.low)):
        left_rows = 0.0
        for t in range(len(left_sum)):
            left_sum[t] = 0.0
        for b in range(bins - 1):
            place = np.uint64(c * constants.BINS + b)
            if counts[place] == 0:
                continue
            left_rows += counts[place]
            right_rows = rows - left_rows
            largest = 0.0
            for t in range(len(left_sum)):
                left_sum[t] += sums[t, place]
                largest = max(largest, left_sum[t] * left_sum[t] * targets.precision[t])
            if min(left_rows, right_rows) >= least_leaf and largest * rows > best * left_rows * right_rows:
                best = largest * rows / (left_rows * right_rows)
                best_column, best_bin = c, b
                for t in range(len(left_sum)):
                    targets.gain[t] = left_sum[t] * left_sum[t] * rows / (left_rows * right_rows)
    return best_column, best_bin, best


@part
def _partition(x: Floats, column: int, edge: float, rows: _Unsigned, spare: _Unsigned) -> tuple[int, float]:
    """Moves the rows below `edge` to the front. Gives their number, and the middle of the gap between the sides."""
    lower = upper = 0
    highest_below = -math.inf
    lowest_above = math.inf
    for k in range(len(rows)):
        # Each row is written to both sides, since the processor could not guess a branch.
        rows[lower] = spare[upper] = row = rows[k]
        is_lower = x[row, column] < edge
        lower += is_lower
        upper += not is_lower
        highest_below = max(highest_below, x[row, column] if is_lower else -math.inf)
        lowest_above = min(lowest_above, math.inf if is_lower else x[row, column])
    for k in range(upper):
        rows[lower + k] = spare[k]
    return lower, 0.5 * (highest_below + lowest_above)
