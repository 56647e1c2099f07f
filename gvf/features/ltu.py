"""The `ltu` features: random threshold units on centred signals."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

from gvf.features.encoders import binary
from gvf.learners.discovery.units import Recipe, Units, centred, firing, margins_of
from gvf.learners.kernel import Features, Floats, Indices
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

    def encode(self, values: Floats, active: list[Indices]) -> Features:
        indices = firing(self.margins(self.inputs(values)))
        return binary(indices)
