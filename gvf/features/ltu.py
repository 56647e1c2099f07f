"""The `ltu` features: random threshold units on centred signals."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gvf.features.encoders import Call
from gvf.learners.discovery.units import Recipe, Units, centred, margins_of
from gvf.learners.kernel import Floats, Indices, kernel
from gvf.spec.features import Ltu

# From this many values on, weights of ±1 give variety enough.
_MANY_VALUES = 16
# In deviations of a unit's sum over independent inputs. At 1.1 about one unit in seven fires, as in the thesis.
_THRESHOLD, _HIGHEST_THRESHOLD = 1.1, 1.5
_LARGEST_Z_SCORE = 3.0


@dataclass
class LtuEncoder:
    block: Ltu
    registers: Indices
    """Three rows: where each value is, and its centre, and its spread."""

    @property
    def size(self) -> int:
        return self.block.count

    most_active = size

    @property
    def width(self) -> int:
        return int(self.registers.shape[1])

    @functools.cached_property
    def limit(self) -> float:
        return _LARGEST_Z_SCORE if self.block.match is None else 1.0

    @functools.cached_property
    def recipe(self) -> Recipe:
        seed, match, width = self.block.seed, self.block.match, self.width
        if match is not None:
            shares = match if isinstance(match, Sequence) else [match, match]
            # Rounded, or 0.6 of 20 bits could come out just below 12.
            return Recipe(seed, True, *(round(width * (2.0 * share - 1.0), 9) for share in shares))
        if width >= _MANY_VALUES:
            return Recipe(seed, True, *[_THRESHOLD * math.sqrt(width)] * 2)
        return Recipe(seed, False, 0.0, _HIGHEST_THRESHOLD * math.sqrt(width / 3))

    @functools.cached_property
    def units(self) -> Units:
        """Drawn on first use, which is after the horde's memory has been granted."""
        return Units.drawn(self.width, self.size, self.recipe)

    def inputs(self, values: Floats) -> Floats:
        readings, centres, spreads = values[self.registers]
        return centred(readings, centres, spreads, self.limit)

    def margins(self, inputs: Floats) -> Floats:
        return margins_of(self.units.weights, self.units.table, inputs)

    @property
    def call(self) -> Call:
        return _firing_units, (self.registers, self.limit, self.units.weights, self.units.table)


@kernel
def _firing_units(
    signals: Floats,
    first: int,
    counts: Indices,
    indices: Indices,
    values: Floats,
    registers: Indices,
    limit: float,
    weights: Floats,
    table: Floats,
) -> None:
    read = np.empty(registers.shape)
    for s in range(len(signals)):
        for row in range(len(read)):
            for j in range(registers.shape[1]):
                read[row, j] = signals[s, registers[row, j]]
        margins = margins_of(weights, table, centred(read[0], read[1], read[2], limit))
        count = np.uint64(counts[s])
        for i in range(len(margins)):  # With no branch, which would be mispredicted.
            indices[s, count], values[s, count] = first + i, 1.0
            count += np.uint64(margins[i] > 0.0)
        counts[s] = count
