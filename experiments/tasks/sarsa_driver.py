"""The Mountain Car policies of Mahmood's thesis, §5.2: ε-greedy in action values that Sarsa(0.9) has learned."""

import numpy as np

from experiments.tasks.mountain_car import ACTIONS, POSITIONS, VELOCITIES, Tiles, move
from gvf.learners.kernel import Floats, Indices, kernel

TARGET_EPSILON = 0.01
_TILINGS, _TILES = 10, 8
_CELLS = _TILINGS * _TILES
_ALPHA, _LAMBDA, _EPISODES = 0.1 / _TILINGS, 0.9, 2000
_ACTIONS = len(ACTIONS)


class Driver:
    def __init__(self, rng: np.random.Generator) -> None:
        # No tile's edge crosses a cell of this finer grid, so kernels can look the tiles up.
        tiles, middles = Tiles(_TILINGS, _TILES), (np.arange(_CELLS) + 0.5) / _CELLS
        positions, velocities = (np.interp(middles, (0, 1), bounds) for bounds in (POSITIONS, VELOCITIES))
        active = np.array([[tiles(position, velocity).indices for velocity in velocities] for position in positions])
        self._greedy = _sarsa(rng, active, tiles.size, random_states(rng, _EPISODES))[active].sum(axis=2).argmax(axis=2)

    def drive(self, rng: np.random.Generator, starts: Floats, epsilon: float) -> tuple[Floats, Floats]:
        """An ε-greedy episode from each start: its return, and its importance weight for the target policy."""
        return _drive(rng, self._greedy, starts, epsilon)


def random_states(rng: np.random.Generator, count: int) -> Floats:
    return np.column_stack([rng.uniform(*POSITIONS, count), rng.uniform(*VELOCITIES, count)])


@kernel
def _cell(position: float, velocity: float) -> tuple[int, int]:
    across = (position - POSITIONS[0]) / (POSITIONS[1] - POSITIONS[0])
    up = (velocity - VELOCITIES[0]) / (VELOCITIES[1] - VELOCITIES[0])
    return min(int(across * _CELLS), _CELLS - 1), min(int(up * _CELLS), _CELLS - 1)


@kernel
def _explore(rng: np.random.Generator, greedy: int, epsilon: float) -> int:
    return int(rng.random() * _ACTIONS) if rng.random() < epsilon else greedy


@kernel
def _sarsa(rng: np.random.Generator, active: Indices, features: int, starts: Floats) -> Floats:
    """With replacing traces."""
    weights = np.zeros((features, _ACTIONS))
    for position, velocity in starts:
        traces, value, done = np.zeros_like(weights), 0.0, False
        while not done:
            rows = active[_cell(position, velocity)]
            values = weights[rows].sum(axis=0)
            action = _explore(rng, int(values.argmax()), TARGET_EPSILON)
            weights += _ALPHA * (values[action] - 1.0 - value) * traces
            traces *= _LAMBDA
            value = 0.0
            for row in rows:
                traces[row, action] = 1.0
                value += weights[row, action]
            position, velocity, done = move(position, velocity, action)
        weights += _ALPHA * (-1.0 - value) * traces
    return weights


@kernel
def _drive(rng: np.random.Generator, greedy: Indices, starts: Floats, epsilon: float) -> tuple[Floats, Floats]:
    returns, weights = np.zeros(len(starts)), np.ones(len(starts))
    others = 1 - 1 / _ACTIONS
    if_greedy, otherwise = (1 - others * TARGET_EPSILON) / (1 - others * epsilon), TARGET_EPSILON / epsilon
    for k in range(len(starts)):
        position, velocity, done = starts[k, 0], starts[k, 1], False
        while not done:
            best = greedy[_cell(position, velocity)]
            action = _explore(rng, best, epsilon)
            returns[k] -= 1.0
            weights[k] *= if_greedy if action == best else otherwise
            position, velocity, done = move(position, velocity, action)
    return returns, weights
