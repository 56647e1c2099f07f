"""Tile coding, for any number of grids in one compiled call.

Each tiling has `tiles + 1` cells along each axis, because it is shifted by part of a tile: tiling k moves
by k·(2d + 1)/tilings along axis d. Each has a block of features to itself, so exactly `tilings` features
of a grid are active even when its cells are hashed into a smaller block.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gvf.features.encoders import binary
from gvf.learners.hashing import mix
from gvf.learners.kernel import Features, Floats, Indices, kernel


@dataclass(frozen=True)
class Grid:
    columns: Sequence[int]
    ranges: Sequence[Sequence[float]]
    tilings: int
    tiles: int
    max_features: int

    @property
    def cells(self) -> int:
        # Past 64 axes the count is beyond any block already.
        return int((self.tiles + 1) ** min(len(self.columns), 64))

    @property
    def block(self) -> int:
        return min(self.cells, max(self.max_features // self.tilings, 1))


class TileEncoder:
    def __init__(self, grids: Sequence[Grid]) -> None:
        self.size = sum(grid.tilings * grid.block for grid in grids)
        self._tilings = sum(grid.tilings for grid in grids)
        self._columns = np.array([column for grid in grids for column in grid.columns], np.int64)
        self._ranges = np.array([bounds for grid in grids for bounds in grid.ranges], np.float64)
        self._grids = np.array(
            [(len(g.columns), g.tilings, g.tiles, g.block, g.block < g.cells) for g in grids], np.int64
        )

    def encode(self, values: Floats, active: list[Indices]) -> Features:
        indices = _active_tiles(values, self._columns, self._ranges, self._grids, self._tilings)
        return binary(indices)


@kernel
def _active_tiles(values: Floats, columns: Indices, ranges: Floats, grids: Indices, most: int) -> Indices:
    active, positions = np.empty(most, np.int64), np.empty(len(columns))
    count = first_axis = first_feature = 0
    for axes, tilings, tiles, block, hashed in grids:
        known = True
        for axis in range(axes):
            value = values[columns[first_axis + axis]]
            low, high = ranges[first_axis + axis]
            known = known and not math.isnan(value)
            positions[axis] = (min(max(value, low), high) - low) / (high - low) * tiles
        for tiling in range(tilings if known else 0):
            cell = np.uint64(0)
            for axis in range(axes):
                coordinate = np.uint64(positions[axis] + tiling * (2 * axis + 1) % tilings / tilings)
                if hashed:
                    cell = mix(cell + coordinate + np.uint64(tiling * (tiles + 1) + 1))
                else:
                    cell = cell * np.uint64(tiles + 1) + coordinate
            active[count] = first_feature + tiling * block + np.int64(cell % np.uint64(block))
            count += 1
        first_axis += axes
        first_feature += tilings * block
    return active[:count]
