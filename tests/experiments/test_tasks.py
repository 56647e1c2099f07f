"""The tasks against closed forms, and against Gymnasium."""

import numpy as np
import pytest
from gymnasium.envs.classic_control import MountainCarEnv

from experiments.tasks.finite import binary_features, chain, random_mdp, sparse_walk
from experiments.tasks.mountain_car import move


def test_the_walk_is_the_gamblers_ruin():
    states, odds = np.arange(1, 12), 0.01 / 0.99
    assert sparse_walk().values() == pytest.approx((1 - odds**states) / (1 - odds**12))
    assert sparse_walk().visits() == pytest.approx(np.minimum(states, 12 - states) / 36)


def test_a_chain_is_worth_its_geometric_sum():
    task = chain(np.tile([0.0, 1.0], (9, 1)), np.array([0.99] * 8 + [0]), 0.9)
    assert task.values()[0] == pytest.approx(0.9 * (1 - 0.99**9) / 0.01)
    assert task.sample(np.random.default_rng(0), 2, episodic=True).state.tolist() == [*range(9)] * 2


def test_samples_agree_with_the_model():
    rng = np.random.default_rng(0)
    task = random_mdp(rng, 10, 3, 3, 2)
    steps, values = task.sample(rng, 100_000, episodic=False), task.values()
    assert np.bincount(steps.state, minlength=10) / 100_000 == pytest.approx(task.visits(), abs=0.01)
    deltas = task.rewards[steps] + task.gammas[steps] * values[steps.state_next] - values[steps.state]
    weighted = task.ratios(steps) * deltas
    assert abs(weighted.mean()) < 4 * weighted.std() / np.sqrt(100_000)


def test_a_projection_leaves_an_error_that_no_feature_sees():
    task, features = sparse_walk(), binary_features(11)
    assert features[[0, 10]].tolist() == [[0, 0, 0, 1], [1, 0, 1, 1]]
    assert task.visits() * (task.values() - task.projected_values(features)) @ features == pytest.approx(np.zeros(4))


def test_the_car_moves_as_gymnasiums_does():
    car, state, done, lowest = MountainCarEnv(), (-1.0, -0.05), False, 0.0
    car.state, car.max_position = state, 0.5
    while not done:
        action = 2 if state[1] >= 0 else 0
        *state, done = move(*state, action)
        assert car.step(action)[2] == done
        assert state == pytest.approx(list(car.state))
        lowest = min(lowest, state[0])
    assert lowest == -1.2
