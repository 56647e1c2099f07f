"""Small plants with a continuous action, and ways to get at a horde's model."""

import numpy as np

import gvf
from gvf.learners.model.roll import plan, roll

DECAY, GAIN = 0.8, 0.5
LINEAR = {
    "signals": {"x": {}},
    "derived": {"square": {"value": "x * x"}},
    "actions": {"size": 1},
    "policies": {"p": {"kind": "gaussian", "mean": [0], "std": [1]}},
    "gvfs": [{"name": "q", "ask": {"value": "x", "in": 2}, "policy": "p"}],
}


def linear(steps, noise=0.01):
    rng, x = np.random.default_rng(0), 0.0
    moves = [{"next_obs": {"x": x}}]
    for push in rng.normal(size=steps).tolist():
        x = DECAY * x + GAIN * push + rng.normal(0, noise)
        moves.append({"action": [push], "next_obs": {"x": x}})
    return moves


def model_of(horde):
    return horde._engine.state.learning.model


def latest(simulator, count):
    """So many origins at the last state that the simulator was fitted to."""
    return simulator.origins(np.full(count, simulator.data.usable[-1]))


def follow(simulator, actions, seed=0, count=64):
    """[steps, paths, values]."""
    rng = np.random.default_rng(seed)
    paths = simulator.paths(latest(simulator, count), rng)
    return np.array([step.after for step in roll(simulator, paths, plan(actions), len(actions), rng)])


def held(steps, draw, seed=0, chance=0.15):
    """Actions that are drawn anew now and then."""
    rng = np.random.default_rng(seed)
    actions = [draw(rng)]
    for is_new in rng.random(steps - 1) < chance:
        actions.append(draw(rng) if is_new else actions[-1])
    return actions


def any_level(rng):
    return [rng.random()]


def lagging(actions, drive=lambda u: 10 * u, delay=0, lag=5, noise=0.02, seed=0):
    """The readings of y, which follows `drive` of the action after a dead time, and starts at rest."""
    rng, pipe = np.random.default_rng(seed), [drive(*actions[0])] * delay + [drive(*action) for action in actions]
    readings = [pipe[0]]
    for goal in pipe[: len(actions)]:
        readings.append(readings[-1] + (goal - readings[-1]) / lag + rng.normal(0, noise))
    return readings


def moves_of(actions, **readings):
    rows = [dict(zip(readings, row, strict=True)) for row in zip(*readings.values(), strict=True)]
    return [{"next_obs": rows[0]}, *({"action": a, "next_obs": row} for a, row in zip(actions, rows[1:], strict=True))]


def fitted(moves, **spec):
    """A horde with a `model`, fitted once to all these transitions. The scheduled fits on the way would take longer."""
    first = next(move["action"] for move in moves if "action" in move)
    signals = {name: {} for name in moves[0]["next_obs"]}
    horde = gvf.Horde({"signals": signals, "actions": {"size": np.size(first)}, "model": {}} | spec)
    model = model_of(horde)
    schedule, model.catch_up = model.state.shared["schedule"][0], lambda: None
    for start in range(0, len(moves), 1000):
        schedule.coming.started, schedule.coming.span = schedule.stored, 4096
        horde.send(moves[start : start + 1000], reply="none")
    del model.catch_up
    horde.refit()
    return horde


def course(horde, actions, signal="y", **options):
    """A plan's value, low and high, and whether each step is good."""
    (answer,) = horde.simulate([actions], signals=[signal], **options)
    numbers = (np.array(answer["signals"][signal][key], float) for key in ("value", "low", "high"))
    return *numbers, np.array(answer["trust"]) == "good"
