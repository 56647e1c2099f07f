"""Floors, ceilings and meters bind answers and intervals, until a reading shows otherwise."""

import numpy as np
import pytest

from tests.learners.forecast.hordes import error, rms, wandering
from tests.learners.forecast.sites import DAY, HOUR, answers, moves_of, office, site, sun, then, times


def untimed(ask, x):
    return answers(site(ask, clock=False), moves_of(x=x))[0]


@pytest.mark.parametrize("ask", [then(5), {"average": "x", "over": 5}], ids=["value", "average"])
def test_a_saturating_signal_is_forecast_within_its_limits(rng, ask):
    said = untimed(ask, np.clip(wandering(rng, 3000), -1.7, 2.3))
    assert said.low[500:].min() == pytest.approx(-1.7, abs=1e-9)
    assert said.high[500:].max() == pytest.approx(2.3, abs=1e-9)


def test_one_reading_beyond_a_floor_lifts_it(rng):
    x = wandering(rng, 3000) - 1
    x[:2000] = np.maximum(x[:2000], -2)
    x[2000] = -2.1
    said = untimed(then(5), x)
    assert said.low[500:2000].min() == -2
    assert said.low[2001:2100].min() < -2.5


def test_what_has_never_been_negative_stays_so(rng):
    assert untimed(then(5), np.exp(0.4 * wandering(rng, 3000))).low[200:].min() == 0


def test_but_a_steady_descent_is_forecast_to_pass_zero(rng):
    x = 50 - np.arange(1600) / 30 + rng.normal(0, 0.01, 1600)
    assert rms(untimed(then(100), x).value[1420:1490] - x[1520:1590]) < 0.3


def test_the_steps_of_a_coarse_descent_are_no_floors(rng):
    x = np.round(200 - np.arange(4000) / 30 + rng.normal(0, 0.3, 4000))
    assert error(untimed(then(150), x).value, x, 150, 1000) < 1


def test_the_night_is_forecast_to_be_dark_and_noon_keeps_its_doubt(rng):
    x = sun(rng, t := times(120))
    (said,) = answers(site(then("6h")), moves_of(t=t, x=x))
    hour, late = (t + 6 * HOUR) % DAY / HOUR, t > t[-24 * 60]
    assert said.high[late & ((hour <= 4) | (hour >= 20))].max() == 0
    assert said.holds(x[6:])[(late & (abs(hour - 12) <= 2))[:-6]].mean() > 0.83
    assert said.low[late].min() == 0


def test_a_pump_that_runs_at_an_hour_when_it_never_has_is_not_forecast_to_be_off(rng):
    t = times(30, 900)
    is_day = (t % DAY >= 8 * HOUR) & (t % DAY < 18 * HOUR)
    is_on = is_day & np.repeat(rng.random(len(t) // 8) < 0.6, 8)
    is_on[-92:-80] = True
    (said,) = answers(site(then("15m")), moves_of(t=t, x=is_on * rng.normal(5, 0.1, len(t))))
    assert said.value[-91:-81].min() > 2


def use(rng, t):
    return rng.gamma(4, office(t) / 400)


def test_a_meter_never_falls_and_its_use_has_the_rhythm(rng):
    t = times(42, 900)
    x = 1e4 + np.cumsum(use(rng, t))
    (said,) = answers(site(then("6h")), moves_of(t=t, x=x))
    assert (said.low[200:] >= x[200:]).all()
    last_weeks = x[672:-24] + x[24:-672] - x[: -672 - 24]
    assert error(said.value, x, 24, 1344) < rms((last_weeks - x[672 + 24 :])[-1344:])


@pytest.mark.parametrize("leap", [-1e4, 1e6], ids=["reset", "replaced"])
def test_a_meter_keeps_its_rhythm_when_its_reading_leaps(rng, leap):
    t = times(42, 900)
    x = 1e4 + np.cumsum(use(rng, t)) + leap * (t > t[-900])
    assert error(answers(site(then("6h")), moves_of(t=t, x=x))[0].value, x, 24, 672) < 2.5


def test_a_counter_that_starts_again_each_midnight_is_no_meter(rng):
    t = times(9, 60)
    x = np.cumsum(rng.gamma(4, 0.002, (9, 1440)), axis=1).ravel()
    (said,) = answers(site(then("1h")), moves_of(t=t, x=x))
    assert said.value[-50:].max() < 0.15 * x.max()


@pytest.mark.parametrize("sign", [1, -1], ids=["a totaliser that jitters", "a fuel gauge"])
def test_whatever_drifts_has_its_rhythm_in_its_rate(rng, sign):
    t = times(42, 900)
    x = sign * np.cumsum(use(rng, t) * (office(t) > 50)) + rng.normal(0, 0.02, len(t))
    assert error(answers(site(then("6h")), moves_of(t=t, x=x))[0].value, x, 24, 672) < 2.5


@pytest.mark.parametrize("kind", ["monthly", "rolling over"])
def test_an_answer_across_a_reset_that_is_due_is_weak(rng, kind):
    t = times(130)
    total = np.cumsum(use(rng, t))
    x = total % 300 if kind == "rolling over" else total - total[np.arange(len(t)) // 720 * 720]
    (said,) = answers(site(then("6h")), moves_of(t=t, x=x))
    last = np.flatnonzero(np.diff(x) < 0)[-1]
    assert not said.is_good[last - 5 : last + 1].any()
    assert said.is_good[last - 300 : last - 130].mean() > 0.7
