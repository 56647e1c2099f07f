"""What every encoder does, and the simple kinds. An encoder numbers its own features from 0.

An encoder's kernel takes several states at once. It appends state s's active features to row s of `indices` and
`values`, from `counts[s]` on, with `first` added to each index.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from gvf.learners.circles import nearest_turn
from gvf.learners.kernel import Floats, Indices, in_place_kernel

Call = tuple[Callable[..., None], tuple[Any, ...]]
"""A kernel, and the arguments that follow `signals`, `first`, `counts`, `indices` and `values`."""


class Encoder(Protocol):
    @property
    def size(self) -> int: ...

    @property
    def most_active(self) -> int: ...

    @property
    def call(self) -> Call: ...


@dataclass
class IndicesEncoder:
    """An `indices` signal is its own features, so it has no kernel."""

    signal: int
    size: int


@dataclass
class RawEncoder:
    columns: Indices

    @property
    def size(self) -> int:
        return len(self.columns)

    most_active = size

    @property
    def call(self) -> Call:
        return _raw, (self.columns,)


@dataclass
class OneHotEncoder:
    """For each column, one of `bins` equal parts of the span from `low` to `high`."""

    columns: Indices
    low: Floats
    high: Floats
    bins: Indices

    @property
    def size(self) -> int:
        return int(self.bins.sum())

    @property
    def most_active(self) -> int:
        return len(self.columns)

    @property
    def call(self) -> Call:
        return _one_hot, (self.columns, np.array([self.low, self.high]), self.bins)


@dataclass
class RbfEncoder:
    """exp(−½‖(x − c)/width‖²) for each centre c."""

    columns: Indices
    low: Floats
    high: Floats
    centers: Floats
    width: Floats
    periods: Floats
    """0 for an axis that does not wrap."""

    @property
    def size(self) -> int:
        return len(self.centers)

    most_active = size

    @property
    def call(self) -> Call:
        axes = np.array(np.broadcast_arrays(self.low, self.high, self.width, self.periods), np.float64)
        return _rbf, (self.columns, axes, np.ascontiguousarray(self.centers, np.float64))


@in_place_kernel
def _raw(signals: Floats, first: int, counts: Indices, indices: Indices, values: Floats, columns: Indices) -> None:
    for s in range(len(signals)):
        for k in range(len(columns)):
            value = signals[s, columns[k]]
            if math.isfinite(value) and value != 0.0:
                indices[s, counts[s]], values[s, counts[s]] = first + k, value
                counts[s] += 1


@in_place_kernel
def _one_hot(
    signals: Floats,
    first: int,
    counts: Indices,
    indices: Indices,
    values: Floats,
    columns: Indices,
    ranges: Floats,
    bins: Indices,
) -> None:
    for k in range(len(columns)):
        low, high = ranges[0, k], ranges[1, k]
        for s in range(len(signals)):
            value = signals[s, columns[k]]
            if not math.isnan(value):
                position = (min(max(value, low), high) - low) / (high - low) * bins[k]
                indices[s, counts[s]], values[s, counts[s]] = first + min(int(position), bins[k] - 1), 1.0
                counts[s] += 1
        first += bins[k]


@in_place_kernel
def _rbf(
    signals: Floats,
    first: int,
    counts: Indices,
    indices: Indices,
    values: Floats,
    columns: Indices,
    axes: Floats,
    centers: Floats,
) -> None:
    for s in range(len(signals)):
        for i in range(len(centers)):
            squares = 0.0
            for k in range(len(columns)):
                value = signals[s, columns[k]]
                clipped = value if math.isnan(value) else min(max(value, axes[0, k]), axes[1, k])
                near = nearest_turn(value, centers[i, k], axes[3, k]) if axes[3, k] else clipped
                squares += ((near - centers[i, k]) / axes[2, k]) ** 2
            bump = math.exp(-0.5 * squares)
            if bump > 0.0:
                indices[s, counts[s]], values[s, counts[s]] = first + i, bump
                counts[s] += 1


@in_place_kernel
def packed(counts: Indices, indices: Indices, values: Floats) -> None:
    """Closes the gaps between the rows, in place, and turns `counts`, which has one to spare, into their starts."""
    flat_indices, flat_values, total = indices.reshape(-1), values.reshape(-1), 0
    for s in range(len(indices)):
        count, counts[s] = counts[s], total
        for k in range(count if total < s * indices.shape[1] else 0):
            flat_indices[total + k], flat_values[total + k] = indices[s, k], values[s, k]
        total += count
    counts[-1] = total
