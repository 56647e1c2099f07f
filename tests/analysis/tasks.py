"""The two-state tasks of §9.3–9.5 of Mahmood's thesis, as MDP files and as streams."""

import numpy as np

TASKS = {
    "off-policy": {"target": [0.1, 0.9], "gamma": 0.9, "learner": {"lambda": 0}},
    "lambda-by-state": {"gamma": 0.99, "learner": {"lambda": [1, 0.8]}},
    "selective": {"gamma": 0.99, "learner": {"lambda": 0.5, "interest": [1.6, 0.4]}},
}
KEY_MATRICES = {
    ("off-policy", "td"): -0.01625,
    ("lambda-by-state", "td"): -0.05619,
    ("selective", "td"): -0.04109,
    ("off-policy", "etd"): 0.9985,
    ("lambda-by-state", "etd"): 0.8521,
    ("selective", "etd"): 3.604,
}


def mdp(task, **learner):
    two_states = {"features": [[0.5], [1]], "transitions": [[[1, 0], [0, 1]]] * 2, "behavior": [0.5, 0.5]}
    return two_states | TASKS[task] | {"learner": TASKS[task]["learner"] | learner}


def spec(task, **learner):
    given = mdp(task, **learner)
    learner = {k: f"{v[1]} if x == 1 else {v[0]}" if isinstance(v, list) else v for k, v in given["learner"].items()}
    gvf = {"name": "v", "cumulant": 1, "gamma": given["gamma"], "learner": learner}
    return {
        "signals": {"x": {"range": [0, 1]}},
        "features": [{"kind": "raw", "signals": ["x"]}],
        "actions": ["0", "1"],
        "behavior": {"kind": "discrete", "probs": {"0": 0.5, "1": 0.5}},
        "policies": {"target": {"kind": "discrete", "probs": {"0": 0.1, "1": 0.9}}},
        "gvfs": [gvf | ({"policy": "target"} if "target" in given else {})],
    }


def stream(steps, seed=0):
    actions = np.random.default_rng(seed).integers(2, size=steps).tolist()
    return [{"action": action, "next_obs": {"x": 0.5 + 0.5 * action}} for action in actions]
