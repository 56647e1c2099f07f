"""Readings that change only while they are driven, against the plant's own equations."""

import copy
import functools

import numpy as np
import pytest

from gvf.learners.model.lags.leans import leans_of
from gvf.learners.model.lags.pace import Pace
from tests.learners.model.plants import any_level, course, fitted, held, lagging, model_of, moves_of


class Cart:
    """It circles a post. Its speed follows the command, its wheels slip, and two sensors say where it is."""

    def __init__(self, seed=0):
        self.rng, self.angle, self.speed = np.random.default_rng(seed), 0.0, 0.0

    def step(self, command):
        self.speed += 0.4 * (command - self.speed)
        self.angle += 0.1 * self.speed * self.rng.normal(1, 0.3)
        x, y = np.array([np.cos(self.angle), np.sin(self.angle)]) + self.rng.normal(0, 0.002, 2)
        return {"speed": self.speed, "x": x, "y": y}


@functools.cache
def driven(seed):
    cart, commands = Cart(seed), held(2000, lambda rng: max(rng.uniform(-0.5, 1), 0.0), seed) + [0.0] * 12
    moves = [{"next_obs": cart.step(0.0)}, *({"action": [u], "next_obs": cart.step(u)} for u in commands)]
    return cart, fitted(moves)


def true_paths(cart, plan, count):
    """[paths, steps, x and y]."""
    cart.rng = np.random.default_rng(0)
    carts = [copy.copy(cart) for _ in range(count)]
    return np.array([[[*one.step(u).values()][1:] for u in plan] for one in carts])


def test_plans_that_stop_stay_where_they_stopped():
    plan = [0.8] * 6 + [0.0] * 60
    drifts = [np.ptp(course(driven(seed)[1], plan, "x")[0][30:]) for seed in range(3)]
    assert np.median(drifts) < 1e-3


@pytest.mark.parametrize(("command", "room"), [(0.0, 0.05), (0.9, 0.1), (0.9, 0.25)])
def test_the_risk_of_straying_is_true_at_rest_and_at_speed(command, room):
    plan, risks = [command] * 12, []
    for cart, horde in map(driven, range(3)):
        paths = true_paths(cart, plan, 300)
        # Along the way that it heads at the end.
        x, y = paths[:, -1].mean(0)
        answer = horde.choose(minimize="0", keep=f"{-y} * x + {x} * y <= {room}", horizon=12, candidates=[plan])
        risks.append([answer["risk"], (paths @ [-y, x] > room).any(1).mean()])
    said, truth = np.mean(risks, axis=0)
    assert truth / 2 - 0.005 <= said <= 2 * truth + 0.02


def test_a_plant_that_settles_by_itself_has_no_driven_terms():
    actions = held(600, any_level)
    horde = fitted(moves_of(actions, y=lagging(actions), z=lagging(actions, delay=3, seed=1)))
    assert not model_of(horde).simulator().lags.regression.problem.drives.is_driven.any()


def test_replays_are_evened_to_the_errors_that_they_had_after_the_same_distance():
    speeds = np.tile([2.0, 0.5, 0.0], (8, 1))[..., None]
    errors = speeds.cumsum(0).astype(np.float32) * [1, 1]
    evened = Pace(np.array([0]), np.array([[0.0, 1.0], [1.0, 0.0]])).evened(errors, speeds)
    assert np.abs(evened[..., 0] - np.arange(1, 9)[:, None]).max() <= 1
    assert (evened[..., 1] == errors[..., 1]).all()


def test_no_lean_moves_a_driven_reading_at_rest(monkeypatch):
    monkeypatch.setattr("gvf.learners.model.lags.constants.LEAN_SIGNIFICANCE", 0.0)
    regressions = (model_of(driven(seed)[1]).simulator().lags.regression for seed in range(3))
    regression = next(one for one in regressions if one.is_driven.any())
    leaning = [lean.output for lean in leans_of(regression, regression.problem.may_serve)]
    assert leaning == np.flatnonzero(regression.problem.may_serve & ~regression.is_driven).tolist()
