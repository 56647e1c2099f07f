"""Policy search on Gymnasium's CartPole: a linear policy improves from all the episodes that it has run.

    python examples/cart_pole.py [--url http://127.0.0.1:8000] [--iterations 30]

Without --url the horde runs in this process. The policy's action is a number, whose sign says which way to push.
"""

import argparse

import gymnasium
import numpy as np

import gvf
from gvf.gymnasium import signals_of, spec_of
from gvf.interface import BaseHorde

EPISODES = 10


def run_episode(env: gymnasium.Env, horde: BaseHorde) -> int:
    obs = signals_of(env, env.reset()[0])
    steps, has_ended = 0, False
    while not has_ended:
        drawn = horde.act("balance", obs)
        observation, reward, terminated, truncated, _ = env.step(int(drawn["action"][0] > 0))
        next_obs = signals_of(env, observation)
        horde.step(next_obs, obs=obs, **drawn, reward=float(reward), terminated=terminated, truncated=truncated)
        obs, steps, has_ended = next_obs, steps + 1, terminated or truncated
    return steps


def main() -> None:
    parser = argparse.ArgumentParser(description="Learn to balance Gymnasium's CartPole.")
    parser.add_argument("--url")
    parser.add_argument("--iterations", type=int, default=30)
    arguments = parser.parse_args()
    env = gymnasium.make("CartPole-v1")
    spec = {"signals": spec_of(env)["signals"], "actions": {"size": 1}, "policies": {"balance": {"kind": "searched"}}}

    with gvf.connect(arguments.url).horde("cart-pole", spec) if arguments.url else gvf.Horde(spec) as horde:
        for _ in range(arguments.iterations):
            steps = np.mean([run_episode(env, horde) for _ in range(EPISODES)])
            fit = horde.improve("balance")
            print(f"version {fit['parent']}: {steps:.0f} steps an episode; refitted with nu = {fit['nu']}")


if __name__ == "__main__":
    main()
