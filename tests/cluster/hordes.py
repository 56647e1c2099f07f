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
        {"name": "greedy-steps", "cumulant": 1, "gamma": "0 if bump else 0.9", "policy": "best"},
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
