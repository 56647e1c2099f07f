"""What policy search gains on two Gymnasium tasks, with a linear policy and the defaults."""

import argparse
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

import gvf
from gvf.learners.kernel import Floats

# Each task's settings, the episodes of an iteration, and how an action is given to it.
_TASKS: dict[str, tuple[dict[str, Any], int, Callable[[float], Any]]] = {
    "CartPole-v1": ({}, 10, lambda action: int(action > 0)),
    "Pendulum-v1": ({"reward": "exp(reward)"}, 5, lambda action: np.clip([action], -2, 2)),
}
_ITERATIONS = 30


def search(task: str, method: str, seed: int) -> Floats:
    """The mean sum of the task's own rewards in each iteration's episodes."""
    (settings, episodes, command), env, rng = _TASKS[task], gymnasium.make(task), np.random.default_rng(seed)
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=4)
    trials = parser.parse_args().trials
    for task in _TASKS:
        for method in ("r3", "rwr"):
            curves = np.array([search(task, method, seed) for seed in range(trials)])
            ends = (part.mean(axis=1) for part in (curves[:, :2], curves[:, -5:]))
            first, last = (f"{end.mean():.0f} ± {end.std(ddof=1) / np.sqrt(trials):.0f}" for end in ends)
            print(f"{task}, {method}: {first} in the first 2 iterations, and {last} in the last 5", flush=True)


if __name__ == "__main__":
    main()
