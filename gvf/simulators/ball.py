"""A ball on a seesaw, to be brought to the middle (Hachiya, Peters and Sugiyama, §4.1). The action is the angle."""

from dataclasses import dataclass

import numpy as np

from gvf.simulators.control import GRAVITY, Floats, Task

_FRICTION, _MASS, _SECONDS = 0.01, 3.0, 0.05
_STEEPEST = np.pi / 4


@dataclass
class Ball(Task):
    """An episode starts from a position and a velocity that are uniform in these ranges. The paper gives none."""

    positions: tuple[float, float] = (-1.0, 1.0)
    velocities: tuple[float, float] = (-1.0, 1.0)

    signals = ("x", "v")
    steps = 20

    def start(self, rng: np.random.Generator, episodes: int) -> Floats:
        return np.column_stack([rng.uniform(*bounds, episodes) for bounds in (self.positions, self.velocities)])

    def step(self, states: Floats, actions: Floats) -> tuple[Floats, Floats]:
        (x, v), angle = states.T, np.clip(actions[:, 0], -_STEEPEST, _STEEPEST)
        v = v + _SECONDS * (-_FRICTION / _MASS * v - GRAVITY * np.sin(angle))
        x = x + _SECONDS * v
        return np.column_stack([x, v]), np.exp(-(x**2 + 0.5 * v**2 + 0.1 * angle**2) / 2)
