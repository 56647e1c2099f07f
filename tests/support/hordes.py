"""Specs and streams that several tests share."""

import numpy as np

import gvf

ROBOT = {
    "signals": {"front": {"range": [0, 5]}, "left": {"range": [0, 5], "missing": "hold"}, "bump": {}},
    "derived": {"smooth": {"value": "average(front, 0.8)", "range": [0, 5]}},
    "actions": ["forward", "turn"],
    "features": [{"kind": "bias"}, {"kind": "tiles", "signals": ["front", "left", "smooth"], "tilings": 4, "tiles": 4}],
    "behavior": {"kind": "discrete", "probs": {"forward": 0.7, "turn": 0.3}},
    "policies": {"straight": {"kind": "discrete", "probs": {"forward": 1}}},
    "gvfs": [
        {"name": "front", "cumulant": "front", "gamma": 0.9},
        {
            "each": {"kind": ["etd", "gtd", "wis-td"]},
            "name": "bump-{kind}",
            "cumulant": 1,
            "gamma": "0 if bump else 0.9",
            "policy": "straight",
            "learner": {"kind": "{kind}"},
        },
    ],
}


def robot_transitions(count, seed=0):
    rng = np.random.default_rng(seed)
    front, transitions = 3.0, []
    for _ in range(count):
        action = "forward" if rng.random() < 0.7 else "turn"
        front = max(front - 0.4, 0.0) if action == "forward" else rng.uniform(0, 5)
        left = None if rng.random() < 0.2 else rng.uniform(0, 5)
        transitions.append({"action": action, "next_obs": {"front": front, "left": left, "bump": front == 0}})
    return transitions


def all_weights(horde):
    return {known["name"]: horde.weights(known["name"]) for known in horde.gvfs()}


def assert_same_weights(got, want, tolerance=1e-9):
    got, want = all_weights(got), all_weights(want)
    assert got.keys() == want.keys()
    assert any(weights.any() for weights in want.values()), "nothing was learned"
    for name, weights in want.items():
        np.testing.assert_allclose(got[name], weights, rtol=0, atol=tolerance * np.abs(weights).max(), equal_nan=False)


def counter(**gvf_fields):
    """One bias feature, γ = 0 and α = 1: the GVF `y` predicts exactly its last cumulant."""
    learner = {"kind": "td", "alpha": 1.0, "lambda": 0}
    return {
        "signals": {"x": {}},
        "features": [{"kind": "bias"}],
        "gvfs": [{"name": "y", "cumulant": "x", "gamma": 0, "learner": learner} | gvf_fields],
    }


def feed(*values, **fields):
    return [{"next_obs": {"x": value}} | fields for value in values]


def cumulant_of(expression, next_obs, *, spec=None, **transition):
    signals = {name: {"size": len(value)} if isinstance(value, list) else {} for name, value in next_obs.items()}
    horde = gvf.Horde(counter(cumulant=expression) | {"signals": signals} | (spec or {}))
    value = horde.step(next_obs, **{"obs": next_obs} | transition)["y"]
    return None if horde.gvf("y")["stats"]["skipped"] else value
