"""What policy search gains on two Gymnasium tasks, with a linear policy and the defaults."""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

import gvf
from gvf.learners.kernel import Floats

# Each task's settings, the episodes of an iteration, and how an action is given to it.
TASKS: dict[str, tuple[dict[str, Any], int, Callable[[float], Any]]] = {
    "CartPole-v1": ({}, 10, lambda action: int(action > 0)),
    "Pendulum-v1": ({"reward": "exp(reward)"}, 5, lambda action: np.clip([action], -2, 2)),
}
_ITERATIONS = 30


def search(task: str, method: str, seed: int) -> Floats:
    """The mean sum of the task's own rewards in each iteration's episodes."""
    (settings, episodes, command), env, rng = TASKS[task], gymnasium.make(task), np.random.default_rng(seed)
    signals = {"state": {"size": len(env.reset(seed=seed)[0])}}
    policy = {"kind": "searched", "method": method, **settings}
    horde, earned = gvf.Horde({"signals": signals, "actions": {"size": 1}, "policies": {"p": policy}}), []
    for _ in range(_ITERATIONS):
        known, transitions = horde.policy("p"), []
        (bias, *weights), std = known["weights"][0], known["std"][0]
        for _ in range(episodes):
            state, has_ended = env.reset()[0], False
            while not has_ended:
                z = rng.standard_normal()
                action, density = bias + state @ weights + std * z, np.exp(-(z**2) / 2) / (std * np.sqrt(2 * np.pi))
                drawn = {"obs": {"state": state}, "action": action, "behavior_prob": density}
                state, reward, terminated, truncated, _ = env.step(command(action))
                has_ended = terminated or truncated
                transitions.append(drawn | {"reward": reward, "next_obs": {"state": state}, "truncated": has_ended})
        horde.send(transitions, reply="none")
        horde.improve("p")
        earned.append(sum(transition["reward"] for transition in transitions) / episodes)
    return np.array(earned)
