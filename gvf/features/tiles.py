"""Tile coding, for any number of grids in one compiled call.

Each tiling has `tiles + 1` cells along each axis, because it is shifted by part of a tile: tiling k moves
by k·(2d + 1)/tilings along axis d. Each has a block of features to itself, so exactly `tilings` features
of a grid are active even when its cells are hashed into a smaller block. On an axis that wraps, the last cell is the
first.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from gvf.features.encoders import Call
from gvf.learners.hashing import mix
from gvf.learners.kernel import Floats, Indices, kernel


@dataclass(frozen=True)
class Grid:
    columns: Sequence[int]
    ranges: Sequence[Sequence[float]]
    tilings: int
    tiles: int
    max_features: int
    wrapping: Collection[int] = ()
    """The columns whose range is a circle."""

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
        self.most_active = sum(grid.tilings for grid in grids)
        columns = np.array([column for grid in grids for column in grid.columns], np.int64)
        ranges = np.array(
            [(*r, c in g.wrapping) for g in grids for c, r in zip(g.columns, g.ranges, strict=True)], np.float64
        )
        table = np.array([(len(g.columns), g.tilings, g.tiles, g.block, g.block < g.cells) for g in grids], np.int64)
        self.call: Call = _tiles, (columns, ranges, table)


@kernel
def _tiles(
    signals: Floats,
    first: int,
    counts: Indices,
    indices: Indices,
    values: Floats,
    columns: Indices,
    ranges: Floats,
    grids: Indices,
) -> None:
    positions = np.empty(len(columns))
    for s in range(len(signals)):
        count, first_axis, first_feature = counts[s], 0, first
        for grid in range(len(grids)):
            axes, tilings, tiles = grids[grid, 0], grids[grid, 1], grids[grid, 2]
            block, hashed, known = grids[grid, 3], grids[grid, 4], True
            for axis in range(axes):
                value = signals[s, columns[first_axis + axis]]
                low, high = ranges[first_axis + axis, 0], ranges[first_axis + axis, 1]
                known = known and not math.isnan(value)
                positions[axis] = (min(max(value, low), high) - low) / (high - low) * tiles
            for tiling in range(tilings if known else 0):
                cell = np.uint64(0)
                for axis in range(axes):
                    shift = tiling * (2 * axis + 1) % tilings if axis else tiling
                    coordinate = np.uint64(positions[axis] + shift / tilings)
                    if coordinate >= tiles and ranges[first_axis + axis, 2]:
                        coordinate = np.uint64(0)
                    if hashed:
                        cell = mix(cell + coordinate + np.uint64(tiling * (tiles + 1) + 1))
                    else:
                        cell = cell * np.uint64(tiles + 1) + coordinate
                if hashed:
                    cell %= np.uint64(block)
                indices[s, count], values[s, count] = first_feature + tiling * block + np.int64(cell), 1.0
                count += 1
            first_axis += axes
            first_feature += tilings * block
        counts[s] = count
