"""Waits from the told future of a signal that is known ahead."""

import numpy as np
import pytest

from gvf.errors import TooLarge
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


def prices(rng, count):
    return np.convolve(rng.normal(0, 0.44, count), 0.9 ** np.arange(60))[:count]


def told_answers(horde, columns, ahead, others=None):
    """Each of `columns` is told so many steps ahead."""
    moves = [
        {
            "next_obs": {name: values[k] for name, values in (columns | (others or {})).items()},
            "future": {name: values[k + 1 : k + 1 + ahead] for name, values in columns.items()},
        }
        for k in range(len(next(iter(columns.values()))) - ahead)
    ]
    return [each["q"] for each in horde.send(moves, reply="each", detail=True)["each"]]


def values_of(each):
    return np.array([answer["value"] for answer in each], float)


def known(names):
    return {name: {"known_ahead": True} for name in names}


def test_the_last_of_many_drivers_is_followed_and_too_many_are_refused(rng):
    columns = {f"d{k}": prices(rng, 900) for k in range(15)}
    said = values_of(told_answers(until("d14 < -0.5", known(columns)), columns, 100))
    assert late_error(said, columns["d14"][:800] < -0.5) < 0.05
    with pytest.raises(TooLarge, match="16 values"):
        until("d14 < -0.5", known([*columns, "more"]))


def test_a_driver_that_joins_leaves_what_was_learned_of_the_others(rng):
    price = prices(rng, 1000)
    horde = until("p < -0.5", known("p"))
    told_answers(horde, {"p": price[:700]}, 100)
    horde.update({"signals": known("ap")})
    said = values_of(told_answers(horde, {"a": rng.normal(size=400), "p": price[600:]}, 100))
    assert np.abs(said - waits_until(price < -0.5, np.arange(1000))[600:900]).mean() < 0.05


@pytest.mark.parametrize("condition", ["abs(p) > 1.2", "(p < -1.2) or (q > 1.2)", "(abs(p) < 0.5) and (q > 0)"])
def test_a_condition_that_is_no_straight_line_is_followed(rng, condition):
    columns = {name: prices(rng, 2100) for name in "pqr"}
    holds = eval(condition.replace("or", "|").replace("and", "&"), {}, columns)[:2000]
    said, untold = (values_of(told_answers(until(condition, known("pqr")), columns, n))[:2000] for n in (100, 1))
    assert late_error(said, holds) < 0.2 * late_error(untold, holds)


def test_a_future_with_times_is_followed(rng):
    price, t = prices(rng, 700), 1.7e9 + 3600.0 * np.arange(700)
    horde = until("p < -0.5", {"t": {}} | known("p"), time="t")
    moves = [
        {
            "next_obs": {"p": price[k], "t": t[k]},
            "future": {"p": {"values": price[k + 1 : k + 100], "times": t[k + 1 : k + 100]}},
        }
        for k in range(600)
    ]
    said = np.array([each["q"] for each in horde.send(moves, reply="each")["each"]], float)
    assert late_error(said / 3600, price[:600] < -0.5) < 0.05


@pytest.mark.parametrize(("odd_day", "eve"), [(58, 57), (61, 60)], ids=["holiday", "working Saturday"])
def test_a_told_day_that_breaks_the_timetable_is_right_or_weak(odd_day, eve):
    hours = np.arange(70 * 24)
    works = (hours // 24 % 7 < 5) != (hours // 24 == odd_day)
    is_open = works & (hours % 24 >= 8) & (hours % 24 < 17)
    horde = until("x > 0.5", {"x": {}, "t": {}} | known(["works"]), time="t")
    each = told_answers(horde, {"works": 1.0 * works}, 120, {"x": 1.0 * is_open, "t": 1767571200.0 + 3600 * hours})
    is_good = np.array([answer["trust"] == "good" for answer in each])
    is_right = np.abs(values_of(each) / 3600 - waits_until(is_open, hours)[: len(each)]) < 1
    assert is_good[49 * 24 : 56 * 24].mean() > 0.95
    assert (is_right | ~is_good)[eve * 24 + 17 : odd_day * 24 + 8].all()
