"""Small MDPs whose true values are known. Mahmood's thesis, chapters 4, 6 and 7."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from experiments.tasks.mdp import visits_under
from gvf.learners.kernel import Floats, Indices, kernel


class Steps(NamedTuple):
    state: Indices
    action: Indices
    state_next: Indices


@dataclass(frozen=True)
class Mdp:
    """An episode's last transition has γ = 0, and leads to the next one's first state."""

    transitions: Floats
    """[state, action, next state], as are `rewards` and `gammas`."""
    rewards: Floats
    gammas: Floats
    behavior: Floats
    """[state, action], as is `target`."""
    target: Floats
    start: int = 0

    def values(self) -> Floats:
        """Under the target policy."""
        chances = self.target[:, :, None] * self.transitions
        continuing, rewards = (chances * self.gammas).sum(axis=1), (chances * self.rewards).sum(axis=(1, 2))
        return np.linalg.solve(np.eye(len(rewards)) - continuing, rewards).astype(np.float64)

    def visits(self) -> Floats:
        return visits_under(self.behavior, self.transitions)

    def projected_values(self, features: Floats) -> Floats:
        return projection(features, self.values(), self.visits())

    def ratios(self, steps: Steps) -> Floats:
        return (self.target / self.behavior)[steps.state, steps.action]

    def sample(self, rng: np.random.Generator, count: int, episodic: bool) -> Steps:
        """Follow the behaviour policy for `count` episodes, or else steps."""
        counted = self.gammas == 0 if episodic else np.ones(self.gammas.shape, bool)
        tables = self.behavior.cumsum(axis=1), self.transitions.cumsum(axis=2)
        return Steps(*_follow(rng, *tables, counted.astype(np.int64), self.start, count).reshape(-1, 3).T)


def projection(features: Floats, values: Floats, weights: Floats) -> Floats:
    """The nearest values that the features can represent, in weighted squared error."""
    root = np.sqrt(weights)
    return np.asarray(features @ np.linalg.lstsq(root[:, None] * features, root * values)[0], np.float64)


def chain(rewards: Floats, gammas: Floats, preference: float) -> Mdp:
    """Both actions lead on. `rewards` is [step, action], and `gammas` those on arrival, the last being 0."""
    states = len(gammas)
    transitions = np.repeat(np.roll(np.eye(states), 1, axis=1)[:, None], 2, axis=1)
    paid, discounts = transitions * rewards[:, :, None], transitions * gammas[:, None, None]
    return Mdp(transitions, paid, discounts, *_two_policies(states, preference))


def walk(rewards: Floats, gamma: float, preference: float) -> Mdp:
    """Left or right from the middle of a line, until off either end. `rewards` is [state, action]."""
    states = len(rewards)
    arrivals = np.arange(states)[:, None] + [-1, 1]
    inside = (arrivals >= 0) & (arrivals < states)
    transitions = np.eye(states)[np.where(inside, arrivals, states // 2)]
    paid, discounts = transitions * rewards[:, :, None], transitions * gamma * inside[:, :, None]
    return Mdp(transitions, paid, discounts, *_two_policies(states, preference), start=states // 2)


def sparse_walk() -> Mdp:
    """Of §6.5 and §7.4: 11 states, and a reward only for leaving on the right."""
    rewards = np.zeros((11, 2))
    rewards[-1, 1] = 1.0
    return walk(rewards, 1.0, 0.99)


def random_mdp(rng: np.random.Generator, states: int, actions: int, branches: int, endings: int) -> Mdp:
    """Of §7.4. γ is 0 on arrival in `endings` of the states, and 0.99 in the others. One action is on-policy."""
    transitions = np.zeros((states, actions, states))
    for chances in transitions.reshape(-1, states):
        chances[rng.choice(states, branches, replace=False)] = rng.dirichlet(np.ones(branches))
    gammas = np.full(transitions.shape, 0.99)
    gammas[:, :, rng.choice(states, endings, replace=False)] = 0.0
    behavior = rng.random((states, actions)) + 1e-15
    target = np.where(np.eye(actions)[rng.integers(actions, size=states)], 0.99, 0.01 / max(actions - 1, 1))
    behavior, target = (policy / policy.sum(axis=1, keepdims=True) for policy in (behavior, target))
    return Mdp(transitions, rng.random(transitions.shape), gammas, behavior, target)


def binary_features(states: int) -> Floats:
    """The binary digits of 1, 2, 3…"""
    return (np.arange(1, states + 1)[:, None] >> np.arange(states.bit_length())[::-1] & 1).astype(np.float64)


def unit_length(features: Floats) -> Floats:
    return np.asarray(features / np.linalg.norm(features, axis=1, keepdims=True))


def _two_policies(states: int, preference: float) -> tuple[Floats, Floats]:
    """The behaviour is even, and the target takes the second action with probability `preference`."""
    return np.full((states, 2), 0.5), np.tile([1 - preference, preference], (states, 1))


@kernel
def _follow(
    rng: np.random.Generator, actions: Floats, arrivals: Floats, counted: Indices, state: int, count: int
) -> Indices:
    path = []
    while count:
        action = np.searchsorted(actions[state], rng.random() * actions[state, -1])
        arrival = np.searchsorted(arrivals[state, action], rng.random() * arrivals[state, action, -1])
        path.extend([state, action, arrival])
        count -= counted[state, action, arrival]
        state = int(arrival)
    return np.array(path)
