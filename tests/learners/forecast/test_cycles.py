"""A period that is found with no clock."""

import numpy as np
import pytest

from tests.learners.forecast.hordes import bank_of, error
from tests.learners.forecast.sites import answers, moves_of, site, then


def machine(rng, period, steps):
    return rng.normal(size=12)[np.arange(steps) % period * 12 // period]


def forecast(x, steps):
    return answers(site(then(steps), clock=False), moves_of(x=x))[0]


@pytest.mark.parametrize(("period", "steps"), [(37, 2500), (301, 6000), (1013, 15000)])
def test_a_machines_cycle_is_forecast_better_than_by_the_last_one(rng, period, steps):
    x = machine(rng, period, steps) + rng.normal(0, 0.1, steps)
    assert error(forecast(x, 70).value, x, 70, 2 * period) < 0.13


def test_a_gait_that_quickens_is_followed(rng):
    phase = np.cumsum(1 / np.linspace(120, 100, 8000))
    x = np.exp(3 * np.sin(2 * np.pi * phase)) / 20 + rng.normal(0, 0.03, 8000)
    assert error(forecast(x, 50).value, x, 50, 2000) < 0.05


def test_a_machine_that_has_paused_is_in_step_again_two_cycles_later(rng):
    cycles = machine(rng, 200, 6000)
    x = np.r_[cycles, np.zeros(130), cycles[:1000]] + rng.normal(0, 0.1, 7130)
    assert error(forecast(x, 50).value, x, 50, 550) < 0.25


def test_a_machine_that_has_stopped_is_not_forecast_to_go_on(rng):
    x = np.r_[machine(rng, 200, 6000), np.zeros(600)] + rng.normal(0, 0.1, 6600)
    assert error(forecast(x, 50).value, x, 50, 400) < 0.25


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_a_cycle_is_found_at_any_scale_and_offset(rng, scale):
    x = 1e9 + machine(rng, 90, 3000) + rng.normal(0, 0.1, 3000)
    assert error(forecast(scale * x, 70).value / scale, x, 70, 500) < 0.13


@pytest.mark.parametrize("persistence", [0, 1], ids=["noise", "a random walk"])
def test_none_is_found_where_there_is_none(rng, persistence):
    moves, horde = rng.normal(size=20000), site(then(10), clock=False)
    answers(horde, moves_of(x=np.cumsum(moves) if persistence else moves))
    assert "cycles" not in bank_of(horde).state.histories["default"]


def test_an_answer_that_has_got_far_better_has_no_lack_of_evidence(rng):
    x = np.sin(np.arange(1500) / rng.uniform(35, 45)) + rng.normal(0, 0.01, 1500)
    (said,) = answers(site({"average": "x", "over": 20}, clock=False), moves_of(x=x))
    assert not any("Too few" in (reason or "") for reason in said.reasons[500:])
