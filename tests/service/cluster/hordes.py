"""A horde with every sort of GVF that shares something, and a stream for it."""

import math

import numpy as np

from tests.support.hordes import ROBOT

MIXED = ROBOT | {
    "features": [
        {"kind": "bias"},
        {"kind": "adaptive-tiles", "signals": ["front", "smooth"], "tilings": 2, "tiles": 6},
        {"kind": "ltu", "signals": ["front", "left"], "count": 5},
    ],
    "behavior": {"kind": "estimated"},
    "policies": ROBOT["policies"] | {"best": {"kind": "greedy", "gvf": "q", "epsilon": 0.1}},
    "gvfs": [
        {
            "each": {"kind": ["td", "gtd", "wis-to-gtd", "lstd", "wis2-ls", "blend-v1"], "g": [0.5, 0.9]},
            "name": "{kind}@{g}",
            "cumulant": "front",
            "gamma": "0 if bump else {g}",
            "learner": {"kind": "{kind}"},
        },
        {"name": "q", "cumulant": "front", "gamma": 0.8, "policy": "best", "learner": {"kind": "retrace"}},
        {
            "name": "greedy-steps",
            "cumulant": 1,
            "gamma": "0 if bump else 0.9",
            "policy": "best",
            "learner": {"kind": "gtd"},
        },
        {"name": "greedy-q", "cumulant": "bump", "gamma": 0.8, "policy": "best", "learner": {"kind": "abq"}},
        {"name": "straight-q", "cumulant": "bump", "gamma": 0.8, "policy": "straight", "learner": {"kind": "abq"}},
        {"each": {"s": ["front", "left"]}, "name": "{s}-soon", "ask": {"value": "{s}", "in": 3}},
        {"name": "skips", "cumulant": "log(front)", "gamma": 0.5},
        {"name": "diverges", "cumulant": "front", "gamma": 0.9, "learner": {"kind": "td", "alpha": 50}},
    ],
}
OBS = {"front": 1.0, "left": 2.0, "bump": 0}


def assert_alike(got, want, where=""):
    """Plain data, with numbers equal to 1e-9 and clock readings left out."""
    if isinstance(want, dict):
        assert list(got) == list(want), where
        for key in want.keys() - {"updated_at", "recording"}:
            assert_alike(got[key], want[key], f"{where}.{key}")
    elif isinstance(want, list | tuple | np.ndarray):
        assert len(got) == len(want), where
        for k, pair in enumerate(zip(got, want, strict=True)):
            assert_alike(*pair, f"{where}[{k}]")
    elif isinstance(want, float) and isinstance(got, float):
        assert math.isclose(got, want, rel_tol=1e-9, abs_tol=1e-9) or (got != got and want != want), (where, got, want)
    else:
        assert got == want, where


DEFAULTS = {
    "signals": {"heading": {"range": [0, 360], "wraps": True}, "speed": {"unit": "m/s"}, "t": {}},
    "time": "t",
    "actions": ["coast", "push"],
    "policies": {"pushing": {"kind": "discrete", "probs": {"push": 1}}},
    "gvfs": [
        {"each": {"s": ["heading", "speed"]}, "name": "{s}-mean", "ask": {"average": "{s}", "over": "1s"}},
        {"each": {"s": ["heading", "speed"]}, "name": "{s}-soon", "ask": {"value": "{s}", "in": "0.5s"}},
        {"each": {"k": [2, 3]}, "name": "fast-in-{k}", "ask": {"chance": "speed > 3", "within": "{k}"}},
        {"name": "until-fast", "ask": {"time_until": "speed > 3"}},
        {"name": "distance", "cumulant": "speed", "gamma": 0.8},
        {"name": "pushed", "ask": {"average": "speed", "over": 3}, "policy": "pushing"},
        {"name": "pushed-soon", "ask": {"value": "speed", "in": 2}, "policy": "pushing"},
    ],
}


def cart_transitions(count, seed):
    """For `DEFAULTS`, with a sensor that sticks for a while and a clock that goes back."""
    rng, heading, speed, transitions = np.random.default_rng(seed), 0.0, 0.0, []
    for k in range(count):
        action = "push" if rng.random() < 0.5 else "coast"
        speed = 0.8 * speed + (action == "push") + 0.05 * rng.normal()
        heading = (heading + 5 * speed) % 360
        obs = {"heading": heading, "speed": 1e30 if 150 <= k < 156 else speed, "t": 0.1 * (k % 170)}
        transitions.append({"action": action, "next_obs": obs})
    return transitions
