"""Waits from the told future of a signal that is known ahead."""

import numpy as np
import pytest

from tests.learners.events.support import learner_of, until, waits_until

AHEAD = {"x": {}, "d": {"known_ahead": True}}


def answers(horde, x, d, steps):
    moves = [{"next_obs": {"x": x[k], "d": d[k]}, "future": {"d": d[k + 1 : k + 1 + steps]}} for k in range(len(x))]
    return np.array([each["q"] for each in horde.send(moves, reply="each")["each"]], float)


def tank(rng, count=1500):
    demand, levels = np.repeat(rng.choice([0, 1, 5.0], 400), rng.integers(3, 15, 400)), [100.0]
    for k in range(1, count):
        levels.append(rng.uniform(60, 100) if levels[-1] <= 0 else max(levels[-1] - demand[k] + rng.normal(0, 0.2), 0))
    return np.array(levels), demand


def late_error(said, holds):
    return np.nanmean(np.abs(said - waits_until(holds, np.arange(len(holds))))[len(holds) // 2 :])


@pytest.mark.parametrize("condition", ["d < 0.1", "d <= 0.1"])
def test_the_wait_for_a_told_price_is_exact(rng, condition):
    price = rng.integers(1, 8, 900) / 10 - 0.1 * (rng.random(900) < 0.5)
    price = price.round(1)
    holds = price[:800] < 0.1 if "=" not in condition else price[:800] <= 0.1
    said = answers(until(condition, AHEAD), np.zeros(800), price, 90)
    assert late_error(said, holds) < 0.01


@pytest.mark.parametrize(("steps", "share"), [(100, 0.25), (24, 0.8)])
def test_a_told_demand_tells_when_a_tank_is_empty(rng, steps, share):
    levels, demand = tank(rng)
    told, untold = (answers(until("x <= 0", AHEAD), levels, demand, ahead) for ahead in (steps, 1))
    assert late_error(told, levels <= 0) < share * late_error(untold, levels <= 0)


def test_a_useless_driver_does_no_harm(rng):
    levels, demand = tank(rng)
    told, untold = (answers(until("x <= 0", AHEAD), levels, rng.permutation(demand), ahead) for ahead in (100, 1))
    assert late_error(told, levels <= 0) < 1.1 * late_error(untold, levels <= 0)


def test_a_driver_joins_a_horde_that_keeps_its_trees(rng):
    levels, demand = tank(rng, 2000)
    horde = until("x <= 0")
    horde.send([{"next_obs": {"x": x}} for x in levels[:500]])
    trees = learner_of(horde).shared["trees"].copy()
    horde.update({"signals": AHEAD})
    assert (learner_of(horde).shared["trees"] == trees).all()
    assert late_error(answers(horde, levels[500:], demand[500:], 100), levels[500:] <= 0) < 3
