"""Mountain Car. Sutton and Barto, "Reinforcement Learning: An Introduction". Every step's reward is −1."""

import math

import numpy as np

from gvf.features.tiles import Grid, TileEncoder
from gvf.learners.kernel import Features, kernel

ACTIONS = ("reverse", "coast", "forward")
POSITIONS, VELOCITIES = (-1.2, 0.5), (-0.07, 0.07)


@kernel
def move(position: float, velocity: float, action: int) -> tuple[float, float, bool]:
    """The next position and velocity, and whether that is the goal. It may be called from other kernels."""
    velocity += 0.001 * (action - 1) - 0.0025 * math.cos(3 * position)
    velocity = min(max(velocity, VELOCITIES[0]), VELOCITIES[1])
    position = min(max(position + velocity, POSITIONS[0]), POSITIONS[1])
    if position == POSITIONS[0]:
        velocity = 0.0
    return position, velocity, position == POSITIONS[1]


class Tiles:
    """What a spec's `tiles` feature makes of position and velocity."""

    def __init__(self, tilings: int, tiles: int, max_features: int = 16384) -> None:
        self._encoder = TileEncoder([Grid((0, 1), (POSITIONS, VELOCITIES), tilings, tiles, max_features)])
        self.size = self._encoder.size

    def __call__(self, position: float, velocity: float) -> Features:
        kernel, arguments = self._encoder.call
        shape = 1, self._encoder.most_active
        indices, values = np.empty(shape, np.int64), np.empty(shape)
        kernel(np.array([[position, velocity]]), 0, np.zeros(2, np.int64), indices, values, *arguments)
        return Features(indices[0], values[0])
