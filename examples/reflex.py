"""A learned reflex: the demo's robot wanders at random, but turns away whenever a bump is foreseen.

python examples/reflex.py [--steps 20000]
"""

import argparse
import random

import numpy as np

import gvf
from gvf.simulators.room import LONGEST_RANGE, RANGE_SENSORS, TURNS, Robot

WANDERING = {"forward": 0.6, "left": 0.2, "right": 0.2}
# With no answer yet, the default of 1 takes a bump to be certain.
ALARM = 'prediction("bump_soon", 1) > 0.05'
AWAY = {
    "forward": "0",
    "left": "front_left + left > front_right + right",
    "right": "front_left + left <= front_right + right",
}
SPEC = {
    "signals": {name: {"range": [0, LONGEST_RANGE]} for name in RANGE_SENSORS} | {"bump": {"range": [0, 1]}},
    "actions": list(TURNS),
    "policies": {
        "wander": {"kind": "discrete", "probs": WANDERING},
        "reflex": {"kind": "discrete", "probs": {a: f"({AWAY[a]}) if {ALARM} else {WANDERING[a]}" for a in TURNS}},
    },
    "gvfs": [{"name": "bump_soon", "ask": {"chance": "bump", "within": 4}}],
}


def wander(policy: str, steps: int) -> tuple[float, float]:
    """The shares of steps that bump, and that go forward, once the first half has been spent learning."""
    robot, horde, log = Robot(random.Random(0)), gvf.Horde(SPEC), []
    obs = robot.sense()
    for _ in range(steps):
        drawn = horde.act(policy, obs)
        robot.act(drawn["action"])
        horde.step(obs := robot.sense(), **drawn)
        log.append((robot.bump, drawn["action"] == "forward"))
    bumps, forward = np.mean(log[steps // 2 :], axis=0)
    return bumps, forward


def main() -> None:
    parser = argparse.ArgumentParser(description="Count a robot's bumps with and without a learned reflex.")
    parser.add_argument("--steps", type=int, default=20_000)
    steps = parser.parse_args().steps
    for policy in ("wander", "reflex"):
        bumps, forward = wander(policy, steps)
        print(f"{policy}: {bumps:.1%} of steps bump, and {forward:.0%} go straight ahead")


if __name__ == "__main__":
    main()
