"""Signals that are known ahead."""

import numpy as np
import pytest

import gvf
from tests.learners.forecast.hordes import error, rms
from tests.learners.forecast.sites import answers, discounted, moves_of, site, then, times

ROWS = 3000
T = times(40, 900)[:ROWS]


def schedule(rng):
    return np.repeat(rng.random(ROWS // 6) < 0.4, 6).astype(float)


@pytest.mark.parametrize("clock", [True, False])
def test_a_room_follows_its_heaters_schedule(rng, clock):
    z, x, noise = schedule(rng), np.zeros(ROWS), rng.normal(0, 0.1, ROWS)
    for t in range(1, ROWS):
        x[t] = 0.9 * x[t - 1] + z[t - 1] + noise[t]
    horde = site(then(24), {"average": "x", "over": 10}, known="z", clock=clock)
    value, average = answers(horde, moves_of(told="z", x=x, z=z, **({"t": T} if clock else {})))
    unforeseeable = 0.1 / np.sqrt(1 - 0.9**2)
    assert error(value.value, x, 24, 1000) < 1.5 * unforeseeable
    assert rms((average.value - 0.1 * discounted(x, 0.9))[-1000:-100]) < unforeseeable


def test_a_chance_knows_what_is_coming(rng):
    z = schedule(rng)
    x = 5 * z + rng.normal(0, 0.2, ROWS)
    (said,) = answers(site({"chance": "x > 2.5", "within": 3}, known="z"), moves_of(told="z", t=T, x=x, z=z))
    happened = np.max([np.roll(z, -k) for k in (1, 2, 3)], axis=0)
    assert rms((said.value - happened)[-1000:-3]) < 0.1


def test_a_future_with_times_serves_readings_at_another_rate(rng):
    hourly = rng.normal(size=ROWS // 4)
    x = 3 * np.repeat(hourly, 4) + rng.normal(0, 0.2, ROWS)
    moves = moves_of(t=T + rng.uniform(0, 5, ROWS), x=x, z=np.repeat(hourly, 4))
    moves[0]["future"] = {"z": {"times": T[::4].tolist(), "values": hourly.tolist()}}
    assert error(answers(site(then("6h"), known="z"), moves)[0].value, x, 24, 1000) < 0.3


def test_when_the_future_runs_out_the_answer_falls_back_and_its_interval_widens_at_once(rng):
    z = schedule(rng)
    x = 5 * z + rng.normal(0, 0.2, ROWS)
    (said,) = answers(site(then(24), known="z"), moves_of(told="z", until=2500, t=T, x=x, z=z))
    width = said.high - said.low
    assert width[2400:2470].mean() < 1 < 4 < width[2476:2490].min()
    assert said.holds(x[24:])[2476:].mean() > 0.85
    assert error(said.value, x, 24, 450) < 1.2 * x.std()


@pytest.mark.parametrize("added", ["after", "before"])
def test_a_further_driver_loses_nothing_of_the_first(rng, added):
    z, other = schedule(rng), rng.normal(size=ROWS)
    x = 5 * z + other + rng.normal(0, 0.2, ROWS)
    known = {"known_ahead": True}
    signals = {"x": {}, "t": {}} | ({"z": known, "other": {}} if added == "after" else {"other": {}, "z": known})
    horde = site(then(24), signals=signals)
    answers(horde, moves_of(told="z", t=T, x=x, z=z, other=other)[:1500])
    horde.update({"signals": {"other": known}})
    (said,) = answers(horde, moves_of(told=["z", "other"], t=T, x=x, z=z, other=other)[1500:])
    assert rms(said.value[:100] - x[1524:1624]) < 1.3
    assert error(said.value, x[1500:], 24, 300) < 0.45


def test_a_horde_goes_on_when_its_first_driver_comes_and_when_its_last_goes(rng):
    z = schedule(rng)
    x = 5 * z + 10 * np.sin(2 * np.pi * T / 86400) + rng.normal(0, 0.2, ROWS)
    horde = site(then(24), signals={"x": {}, "t": {}, "z": {}})
    untold, told = moves_of(t=T, x=x, z=z), moves_of(told="z", t=T, x=x, z=z)
    answers(horde, untold[:1000])
    horde.update({"signals": {"z": {"known_ahead": True}}})
    (said,) = answers(horde, told[1000:2700])
    assert rms(said.value[:100] - x[1024:1124]) < 3.5
    assert error(said.value, x[1000:2700], 24, 300) < 0.3 * (5 * z).std()
    horde.update({"signals": {"z": {"known_ahead": False}}})
    assert error(answers(horde, untold[2700:])[0].value, x[2700:], 24, 276) < 3.5


def test_a_useless_driver_that_is_no_longer_told_costs_nothing(rng):
    z, other = schedule(rng), rng.normal(size=ROWS)
    x = 5 * z + rng.normal(0, 0.2, ROWS)
    both, one = (moves_of(told=told, t=T, x=x, z=z, u=other) for told in ("zu", "z"))
    (said,) = answers(site(then(24), known="zu"), both[:2400] + one[2400:])
    assert error(said.value, x, 24, 350) < 0.3
    assert (said.high - said.low)[-350:-30].mean() < 1.2


def test_a_future_beyond_all_that_was_read_is_weak_and_not_held_to_the_old_ceiling(rng):
    z = np.repeat(rng.choice([0.0, 25.0, 50.0, 75.0], ROWS // 6), 6)
    z[-60:] = 100
    (said,) = answers(site(then(24), known="z"), moves_of(told="z", t=T, x=z, z=z))
    assert not said.is_good[-84:-60].any()
    assert said.value[-84:-60].min() > 90


def test_the_last_of_fifteen_drivers_is_heeded_and_more_are_refused(rng):
    z = rng.normal(size=(ROWS, 15))
    x = 5 * z[:, -1] + rng.normal(0, 0.2, ROWS)
    horde = site(then(2), clock=False, signals={"x": {}, "z": {"size": 15, "known_ahead": True}})
    assert error(answers(horde, moves_of(told="z", x=x, z=z))[0].value, x, 2, 500) < 0.4
    with pytest.raises(gvf.TooLarge, match="16 values are `known_ahead`"):
        horde.update({"signals": {"more": {"known_ahead": True}}})
