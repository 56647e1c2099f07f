"""A robot that balances a ball, with random numbers of its own."""

import numpy as np

from gvf.simulators.ball import Ball

BALL = Ball(positions=(1, 2))


def features(obs):
    """The default basis."""
    return np.array([1.0, obs["x"], obs["v"]])


def acting_by(policy, rng, features=features):
    weights, std = np.array(policy["weights"]), np.array(policy["std"])

    def act(obs):
        z = rng.standard_normal(len(std))
        density = np.prod(np.exp(-(z**2) / 2) / (std * np.sqrt(2 * np.pi)))
        return {"action": (weights @ features(obs) + std * z).tolist(), "behavior_prob": float(density)}

    return act


def episodes(policy, count, seed=0):
    rng = np.random.default_rng(seed)
    return [transition for _ in range(count) for transition in BALL.episode(acting_by(policy, rng), rng)]


def practise(horde, count=5, seed=0):
    horde.send(transitions := episodes(horde.policy("control"), count, seed))
    return transitions
