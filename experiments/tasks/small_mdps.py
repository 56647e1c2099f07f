"""The small MDPs on which off-policy learners are known to struggle."""

import numpy as np
from numpy.typing import ArrayLike

from experiments.tasks.mdp import Mdp
from gvf.learners.kernel import Floats


def two_states(gamma: float, target: tuple[float, float] = (0.5, 0.5)) -> Mdp:
    """Mahmood's thesis, §9.3. Each action leads to its own state, and nothing is ever paid."""
    features, transitions = np.array([[0.5], [1.0]]), _in_all(2, np.eye(2))
    return Mdp(features, transitions, _in_all(2, (0.5, 0.5)), _in_all(2, target), np.zeros((2, 2)), _in_all(2, gamma))


def left_and_right() -> Mdp:
    """The thesis, §8.4. The target policy goes right and is paid for staying there; the behaviour mostly turns back."""
    behavior, rewards = np.array([[0.1, 0.9], [0.9, 0.1]]), np.array([[0.0, 0.0], [0.0, 1.0]])
    features, transitions = np.array([[1.0], [2.0]]), _in_all(2, np.eye(2))
    return Mdp(features, transitions, behavior, _in_all(2, (0.1, 0.9)), rewards, _in_all(2, 0.9))


def baird() -> Mdp:
    """Baird's star. The second action leads to the last of seven states, and the first to any other."""
    features = np.hstack([2 * np.eye(7), np.ones((7, 1))])
    features[6, 6:] = 1, 2
    transitions, behavior = _in_all(7, [[1 / 6] * 6 + [0.0], [0.0] * 6 + [1.0]]), _in_all(7, (6 / 7, 1 / 7))
    return Mdp(features, transitions, behavior, _in_all(7, (0, 1)), np.zeros((7, 2)), _in_all(7, 0.99))


def collision(features: Floats) -> Mdp:
    """Ghiassian and Sutton's Collision task: drive forward along eight states, or turn away in the last four."""
    start = [0.25] * 4 + [0.0] * 4
    transitions = np.stack([np.vstack([np.eye(8)[1:], start]), _in_all(8, start)], axis=1)
    behavior, rewards = np.repeat([[1.0, 0.0], [0.5, 0.5]], 4, axis=0), np.zeros((8, 2))
    rewards[7, 0] = 1.0
    ends = ((7, 0), *((state, 1) for state in range(8)))
    return Mdp(features, transitions, behavior, _in_all(8, (1, 0)), rewards, _in_all(8, 0.9), ends)


def collision_features(rng: np.random.Generator) -> Floats:
    """Three of six binary features are on in each state."""
    return rng.permuted(_in_all(8, (1, 1, 1, 0, 0, 0)), axis=1)


def _in_all(states: int, value: ArrayLike) -> Floats:
    return np.array([value] * states, np.float64)
