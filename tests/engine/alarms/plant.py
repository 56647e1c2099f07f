"""A plant whose first two sensors follow one hidden load, and whose third is noise about 20."""

import numpy as np
import pytest

import gvf

NAMES = ("flow", "head", "air")
SEEDS = pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.long) for seed in (1, 2))])


def wandering(rng, steps, count=1, kept=0.95):
    """With a standard deviation of 1."""
    found, noise = np.zeros((steps, count)), rng.normal(size=(steps, count)) * np.sqrt(1 - kept**2)
    for t in range(1, steps):
        found[t] = kept * found[t - 1] + noise[t]
    return found


def readings(steps, seed=0):
    rng = np.random.default_rng(seed)
    return [10, 3, 20] + wandering(rng, steps) * [1, -0.5, 0] + rng.normal(size=(steps, 3)) * [0.02, 0.01, 0.3]


def spec(**more):
    signals = {"flow": {"unit": "l/s"}, "head": {}, "air": {}}
    return {"signals": {name: one | {"missing": "hold"} for name, one in signals.items()}, "alarms": {}} | more


def moves(rows, names=NAMES, **more):
    """NaN is a reading that is not sent."""
    return [{"next_obs": {n: x for n, x in zip(names, row, strict=True) if x == x}} | more for row in rows.tolist()]


def watching(rows, **more):
    horde = gvf.Horde(spec(**more))
    horde.send(moves(rows))
    return horde


def since(horde, first, stop=np.inf):
    """The alarms that began at those readings."""
    return [alarm for alarm in horde.alarms() if first <= alarm["first"] < stop]


def steps_in_alarm(horde, first, stop):
    on = np.zeros(stop, bool)
    for alarm in horde.alarms():
        on[alarm["first"] : None if alarm["last"] is None else alarm["last"] + 1] = True
    return on[first:].sum()


def eventful(width):
    """A spec, and transitions with a shift, a freeze, a gap, and a shift that is still on."""
    rng = np.random.default_rng(width)
    rows = np.tile(wandering(rng, 1300, width // 2), 2) + 0.05 * rng.normal(size=(1300, width))
    rows[700:760, 0] += 9
    rows[850:950, 1] = rows[849, 1]
    rows[1000:1030, 2] = np.nan
    rows[1200:, 3] += 9
    names = [f"x{k}" for k in range(width)]
    layout = {"signals": {name: {"missing": "hold"} for name in ["t", *names]}, "time": "t", "alarms": {}}
    return layout, moves(np.c_[1.7e9 + np.arange(1300), rows], ["t", *names])
