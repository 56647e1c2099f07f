"""Intervals follow the state, and each tail is its own."""

import numpy as np
import pytest

from tests.learners.forecast.hordes import wandering
from tests.learners.forecast.sites import DAY, HOUR, answers, discounted, moves_of, office, site, then, times


def untimed(ask, x):
    return answers(site(ask, clock=False), moves_of(x=x))[0]


def test_they_hold_at_every_time_of_day(rng):
    t = times(200)
    deviation = np.where((t % DAY >= 8 * HOUR) & (t % DAY < 16 * HOUR), 5.0, 0.5)
    x = 50 + deviation * rng.normal(size=len(t))
    (said,) = answers(site(then("6h")), moves_of(t=t, x=x))
    holds, half = said.holds(x[6:])[2400:], (said.high - said.low)[2400:-6] / 2
    for part in range(6):
        is_then = t[2406:] % DAY // (4 * HOUR) == part
        assert 0.84 < holds[is_then].mean() < 0.97
        assert half[is_then].mean() == pytest.approx(1.645 * deviation[2406:][is_then].mean(), rel=0.3)


def test_skewed_noise_has_its_own_quantiles(rng):
    x = rng.exponential(size=10000) - 5
    said = untimed(then(1), x)
    assert said.low[-4000:].mean() + 5 == pytest.approx(-np.log(0.95), abs=0.1)
    assert said.high[-4000:].mean() + 5 == pytest.approx(-np.log(0.05), abs=0.35)


def test_noise_that_grows_with_the_reading_widens_them(rng):
    level = np.exp(np.sin(np.arange(12000) / 40 + wandering(rng, 12000, 0.999) / 20))
    x = level * (1 + 0.1 * rng.normal(size=12000))
    holds, high = untimed(then(1), x).holds(x[1:])[6000:], level[6001:] > 1
    assert 0.87 < holds[high].mean() < 0.93
    assert 0.87 < holds[~high].mean() < 0.93


def test_a_long_horizon_does_not_set_them_swinging(rng):
    x = np.cumsum(rng.normal(size=10000))
    said = untimed(then(24), x)
    assert (said.high - said.low)[3000:].mean() < 1.15 * 2 * 1.645 * np.sqrt(24)


def test_they_narrow_soon_after_a_rhythm_is_learned(rng):
    x = office(t := times(28, 300)) + rng.normal(0, 2, len(t))
    (said,) = answers(site(then("6h")), moves_of(t=t, x=x))
    assert (said.high - said.low)[-288 * 7 :].mean() < 1.3 * 2 * 1.645 * 2


def test_a_sums_allows_for_the_end_of_a_rest(rng):
    x = 12.3 + 0.1 * np.repeat(rng.random(1000) < 0.03, 8)
    assert untimed({"cumulant": "x", "gamma": 0.8}, x).holds(discounted(x, 0.8)[:-200])[3000:].mean() > 0.85
