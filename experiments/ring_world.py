"""Predictions as features give a horde a memory of where it is. After Mahmood's thesis, §13.2.

The ring is that of Tanner and Sutton, "Temporal-difference networks with history".
"""

from typing import Any

import numpy as np

import gvf
from experiments.framework import Claim, Result, Settings, band, mean, panels
from experiments.framework.results import Row
from gvf.learners.kernel import Floats

STATES, GAMMA, POINTS = 6, 0.8, 20
MOVES = {"left": -1, "right": 1}
DISCOUNTS = (0.6, 0.8)
DECAYS = (0.3, 0.6, 0.8, 0.9)
KINDS = ("The observation", "Running averages", "Predictions")
_BATCH = 10_000


def spec_for(kind: str) -> dict[str, Any]:
    """Each of four units of memory is tiled with the light and the last move."""
    gvfs: list[dict[str, Any]] = [{"name": "light_soon", "cumulant": "light", "gamma": GAMMA}]
    memory = [f"average(light, {decay})" for decay in DECAYS] if kind == "Running averages" else []
    for move in MOVES if kind == "Predictions" else ():
        for discount in DISCOUNTS:
            name = f"{move} {discount}"
            gvfs.append({"name": name, "cumulant": "light", "gamma": f"0 if light else {discount}", "policy": move})
            memory.append(f'prediction("{name}")')
    derived = {f"memory_{k}": {"value": value, "range": [0, 1]} for k, value in enumerate(memory)}
    tiles = {"kind": "tiles", "tilings": 4, "tiles": 8}
    return {
        "signals": {"light": {"range": [0, 1]}, "went_right": {"range": [0, 1]}},
        "derived": derived,
        "actions": list(MOVES),
        "behavior": {"kind": "discrete", "probs": dict.fromkeys(MOVES, 0.5)},
        "policies": {move: {"kind": "discrete", "probs": {move: 1}} for move in MOVES},
        "features": [tiles | {"signals": ["light", "went_right", *unit]} for unit in [[n] for n in derived] or [[]]],
        "gvfs": [one | {"learner": {"kind": "td", "lambda": 0.5, "alpha": {"scaled": 0.02}}} for one in gvfs],
    }


def true_values() -> Floats:
    moves = (np.roll(np.eye(STATES), 1, axis=1) + np.roll(np.eye(STATES), -1, axis=1)) / 2
    return np.asarray(np.linalg.solve(np.eye(STATES) - GAMMA * moves, moves[:, 0]), np.float64)


def errors(kind: str, steps: int, seed: int) -> Floats:
    """RMSE over the true values' standard deviation, in each twentieth of a run."""
    actions = np.random.default_rng(seed).choice(list(MOVES), steps).tolist()
    states = np.cumsum([MOVES[action] for action in actions]) % STATES
    transitions = [
        {"action": action, "next_obs": {"light": float(state == 0), "went_right": float(action == "right")}}
        for action, state in zip(actions, states, strict=True)
    ]
    horde, given = gvf.Horde(spec_for(kind)), []
    for start in range(0, steps, _BATCH):
        given += [one["light_soon"] for one in horde.send(transitions[start : start + _BATCH], reply="each")["each"]]
    truth = true_values()
    squares = np.square(np.array(given) - truth[states]).reshape(POINTS, -1)
    return np.asarray(np.sqrt(squares.mean(axis=1)) / truth.std())


def run(settings: Settings) -> Result:
    runs, steps = settings.pick((5, 200_000), (2, 2000))
    curves = {kind: np.array([errors(kind, steps, seed) for seed in range(runs)]) for kind in KINDS}
    final = {kind: curve[:, -POINTS // 5 :].mean(axis=1) for kind, curve in curves.items()}
    figures = "; ".join(f"{kind.lower()}, {mean(error)}" for kind, error in final.items())
    method = f"""Can a horde's own predictions tell it where it is? An agent steps left or right at random on a ring of
        {STATES} states, and sees only a light that is on in one state. The horde is asked for the light's discounted
        sum, with γ = {GAMMA}. It has one of three inputs: the observation alone, four running averages of the light, or
        its own last predictions of how soon the light would come if the agent went left, or right.

        The error is the RMSE divided by the standard deviation of the true values, in the last fifth of {steps:,}
        steps. Over {runs} runs, the errors are as follows: {figures}."""
    table: list[Row] = [{"Features": kind, "Error": mean(error)} for kind, error in final.items()]
    claims = [
        Claim.less("§13.2", "Predictions are a better memory than averages", final[KINDS[2]], final[KINDS[1]]),
    ]
    figure, (axes,) = panels(1)
    for kind, curve in curves.items():
        band(axes, np.arange(1, POINTS + 1) * steps / POINTS, curve, kind)
    axes.set(xlabel="step", ylabel="error")
    return Result("Predictions as features on a ring", method, figure, table, claims)
