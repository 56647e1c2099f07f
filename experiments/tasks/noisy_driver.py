"""Off-policy Mountain Car. Mahmood's thesis, §8.6: both policies mostly push the way that the car is moving."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from experiments.tasks.mountain_car import move

GAMMA = 0.999
# A row for each heading.
BEHAVIOR = np.array([[298, 1, 1], [1, 1, 298]]) / 300
TARGET = np.array([[0.8, 0.1, 0.1], [0.1, 0.1, 0.8]])


class Car(NamedTuple):
    position: float
    velocity: float

    @property
    def heading(self) -> int:
        """1 when it moves towards the goal."""
        return int(self.velocity > 0)


Drive = Iterator[tuple[Car, int, Car, bool]]
"""Each step's car, action and next car, and whether that is at the goal."""


def episode(rng: np.random.Generator) -> Drive:
    """Under the behaviour policy, from near the valley's floor at a small speed."""
    car = Car(rng.uniform(-0.6, -0.4), rng.uniform(-0.005, 0.005))
    return _drive(car, None, BEHAVIOR.cumsum(axis=1).tolist(), rng)


def action_value(car: Car, action: int, rollouts: int, rng: np.random.Generator) -> float:
    """The mean return of the target policy."""
    bounds = TARGET.cumsum(axis=1).tolist()
    lengths = np.array([sum(1 for _ in _drive(car, action, bounds, rng)) for _ in range(rollouts)])
    return float(np.mean((GAMMA**lengths - 1) / (1 - GAMMA)))


def _drive(car: Car, action: int | None, bounds: list[list[float]], rng: np.random.Generator) -> Drive:
    arrived = False
    while not arrived:
        if action is None:
            draw, (first, second, _) = rng.random(), bounds[car.heading]
            action = (draw >= first) + (draw >= second)
        position, velocity, arrived = move(*car, action)
        moved = Car(position, velocity)
        yield car, action, moved, arrived
        car, action = moved, None
