"""Which actions have been tried. A choice keeps to them, with no margin: choices become data, so each fit would move a
margin further out.

Continuous actions are bounded by a polytope. Its faces look in fixed directions, in the plane of each pair of actions.
Directions that followed the data would turn from fit to fit, and cut new corners beyond the old ones.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from gvf.learners.kernel import Floats
from gvf.learners.model import constants
from gvf.learners.model.experience import Experience
from gvf.learners.model.states import Mask

# Of an action's unit. A plan on a face would otherwise be outside by its rounding.
_ROUNDING = 1e-9


class Levels(NamedTuple):
    """Discrete actions."""

    positions: Floats

    def is_outside(self, actions: Floats) -> Mask:
        return ~np.isin(actions[..., 0], self.positions)


class Region(NamedTuple):
    """Continuous actions."""

    low: Floats
    high: Floats
    holes: list[tuple[int, float, float]]
    """An action, and the ends of a wide gap among its values."""
    normals: Floats
    """[actions, faces]. The first faces are those of `low` and `high`."""
    bounds: Floats
    centre: Floats
    shape: Floats
    """It turns a row of standard normals into a departure from the centre like those that were seen."""

    def is_outside(self, actions: Floats) -> Mask:
        """Each face is first rounded outwards to a fixed grid, so that fully open counts as tried where 99.9% was.

        That is no margin: a face that has reached the grid stays there.
        """
        bounds = np.ceil(self.bounds * constants.TRIED_GRID - _ROUNDING) / constants.TRIED_GRID
        return np.asarray((actions @ self.normals > bounds + _ROUNDING).any(-1))

    def pulled_in(self, actions: Floats) -> Floats:
        """Each goes to the end of its own range, then towards the centre, and then out of any hole."""
        actions = actions.clip(self.low, self.high)
        room = np.maximum(self.bounds - self.centre @ self.normals, 0.0) + _ROUNDING / 2
        excess = ((actions - self.centre) @ (self.normals / room)).max(-1, keepdims=True)
        inside = (self.centre + (actions - self.centre) / np.maximum(excess, 1.0)).clip(self.low, self.high)
        for k, below, above in self.holes:
            one = inside[..., k]
            inside[..., k] = np.where(
                (one > below) & (one < above), np.where(2 * one < below + above, below, above), one
            )
        return np.asarray(inside)

    def within(self, low: Floats, high: Floats) -> "Region":
        """A declared range holds for a choice, even where actions were taken beyond it."""
        scales, bounds = self.normals.diagonal(), self.bounds.copy()
        low, high = self.low.clip(low, high), self.high.clip(low, high)
        bounds[: 2 * len(low)] = np.concatenate([high * scales, -low * scales])
        return self._replace(low=low, high=high, bounds=bounds, centre=self.centre.clip(low, high))


Tried = Levels | Region


def tried_in(data: Experience) -> Tried:
    actions = data.actions[data.usable]
    if data.layout.is_continuous:
        return region_of(actions)
    counts = np.bincount(actions[:, 0].astype(np.int64))
    return Levels(np.flatnonzero(counts >= min(constants.LEAST_TRIES, counts.max())).astype(np.float64))


def region_of(actions: Floats) -> Region:
    """`actions` is [steps, action size]."""
    strays = min(constants.STRAY_ACTIONS, (len(actions) - 1) // 2)
    ordered = np.sort(actions, axis=0)[strays : len(actions) - strays]
    low, high = ordered[0], ordered[-1]
    widths = np.where(high > low, high - low, np.maximum(np.abs(high), 1.0))
    holes = [
        (k, float(ordered[row, k]), float(ordered[row + 1, k]))
        for row, k in np.argwhere(np.diff(ordered, axis=0) > constants.WIDEST_GAP * widths).tolist()
    ]
    # A power of two stays the same from fit to fit.
    units = 2.0 ** np.ceil(np.log2(widths))
    slanted = _slanted(len(units)) / units[:, None]
    some = actions[:: 1 + len(actions) * slanted.shape[1] // constants.MOST_PROJECTIONS].clip(low, high)
    projected = np.partition(slanted.T @ some.T, len(some) - 1 - strays, axis=1)
    centred = some - some.mean(0)
    variances, axes = np.linalg.eigh((centred / units).T @ (centred / units) / len(some))
    return Region(
        low,
        high,
        holes,
        normals=np.hstack([np.diag(1 / units), np.diag(-1 / units), slanted]),
        bounds=np.concatenate([high / units, -low / units, projected[:, len(some) - 1 - strays]]),
        centre=some.mean(0),
        shape=(axes * np.sqrt(np.maximum(variances, 0.0))) @ axes.T * units,
    )


def _slanted(size: int) -> Floats:
    """[actions, faces]: directions of length 1 between the axes of each pair."""
    pairs = list(combinations(range(size), 2))
    in_quarter = int(np.clip(constants.MOST_FACES // (4 * len(pairs) or 1), 1, constants.FACES_IN_A_QUARTER))
    angles = (np.arange(4)[:, None] + np.arange(1, in_quarter + 1) / (in_quarter + 1)).ravel() * np.pi / 2
    normals = np.zeros((size, len(pairs), len(angles)))
    for k, pair in enumerate(pairs):
        normals[pair, k] = np.cos(angles), np.sin(angles)
    return normals.reshape(size, -1)
