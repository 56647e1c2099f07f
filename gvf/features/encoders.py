"""The feature kinds other than tiles. An encoder numbers its own features from 0."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from gvf.learners.kernel import Features, Floats, Indices

_ONES = np.ones(4096)


def binary(indices: Indices) -> Features:
    """Nothing writes to a feature vector, so all can share their ones."""
    return Features(indices, _ONES[: len(indices)] if len(indices) <= len(_ONES) else np.ones(len(indices)))


class Encoder(Protocol):
    @property
    def size(self) -> int: ...

    def encode(self, values: Floats, active: list[Indices]) -> Features:
        """`values` holds the observation's numbers, and `active` each of its `indices` signals."""


@dataclass
class RawEncoder:
    columns: Indices

    @property
    def size(self) -> int:
        return len(self.columns)

    def encode(self, values: Floats, active: list[Indices]) -> Features:
        picked = values[self.columns]
        indices = np.flatnonzero(np.isfinite(picked) & (picked != 0.0))
        return Features(indices, picked[indices])


@dataclass
class IndicesEncoder:
    signal: int
    size: int

    def encode(self, values: Floats, active: list[Indices]) -> Features:
        return binary(active[self.signal])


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

    def encode(self, values: Floats, active: list[Indices]) -> Features:
        clipped = np.clip(values[self.columns], self.low, self.high)
        position = np.minimum((clipped - self.low) / (self.high - self.low) * self.bins, self.bins - 1)
        known = ~np.isnan(position)
        indices = (np.cumsum(self.bins) - self.bins)[known] + position[known].astype(np.int64)
        return binary(indices)


@dataclass
class RbfEncoder:
    """exp(−½‖(x − c)/width‖²) for each centre c."""

    columns: Indices
    low: Floats
    high: Floats
    centers: Floats
    width: Floats

    @property
    def size(self) -> int:
        return len(self.centers)

    def encode(self, values: Floats, active: list[Indices]) -> Features:
        with np.errstate(over="ignore"):
            distances = (np.clip(values[self.columns], self.low, self.high) - self.centers) / self.width
            bumps = np.exp(-0.5 * np.square(distances).sum(axis=1))
        indices = np.flatnonzero(bumps > 0.0)
        return Features(indices, bumps[indices])
