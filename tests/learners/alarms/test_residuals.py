"""The alarms' numerics, against numpy."""

import numpy as np
import pytest

import gvf
from gvf.learners.alarms import constants, grouping, moments
from gvf.learners.alarms.tables import Shape
from tests.engine.alarms.plant import moves, readings, spec, wandering


def test_the_moments_are_those_of_all_rows_and_then_fade():
    rows = np.random.default_rng(0).normal(size=(4032, 3)) @ [[1, 2, 0], [0, 1, 3], [0, 0, 1]] + 1e6
    count, mean, covariance = 0.0, np.zeros(3), np.zeros((3, 3))
    for batch in np.array_split(rows[:4000], 37):
        count = moments.add_rows(count, mean, covariance, batch.copy())
    np.testing.assert_allclose(covariance, np.cov(rows[:4000].T, bias=True), rtol=1e-8)
    assert moments.add_rows(count, mean, covariance, rows[4000:].copy()) == constants.MEMORY
    weights = np.repeat([1 - 32 / 4000, 1], [4000, 32])
    np.testing.assert_allclose(mean, np.average(rows, 0, weights), rtol=1e-13)
    np.testing.assert_allclose(covariance, np.cov(rows.T, bias=True, aweights=weights), rtol=1e-8)


def test_missing_columns_get_their_conditional_mean_and_scatter():
    mixed = np.random.default_rng(0).normal(size=(6, 6))
    covariance, missing, given = mixed @ mixed.T + np.eye(6), np.array([1, 4]), np.array([0, 2, 3, 5])
    precision, rows, mean = np.empty((6, 6)), mixed[:3].copy(), mixed[3]
    moments.find_precision(covariance, np.inf, missing, precision, np.empty((2, 6)))
    scatter = moments.fill_in(rows, missing, mean, covariance, precision)
    weights = np.linalg.solve(covariance[np.ix_(given, given)], covariance[np.ix_(given, missing)])
    np.testing.assert_allclose(rows[:, missing], mean[missing] + (mixed[:3] - mean)[:, given] @ weights, atol=2e-3)
    np.testing.assert_allclose(scatter, np.linalg.inv(np.linalg.inv(covariance)[np.ix_(missing, missing)]), atol=2e-3)


def test_the_residuals_are_those_of_ridge_regressions():
    rows, horde = readings(384), gvf.Horde(spec())
    horde.send(moves(np.r_[rows, rows[-1:] + 0.1]))
    pasts = [np.tile(rows[0], (3, 1))]
    for row in rows:
        pasts.append(pasts[-1] + np.array([[1], [1 / 4], [1 / 32]]) * (row - pasts[-1]))
    z = np.concatenate([np.r_[rows, rows[-1:] + 0.1][:, None], pasts], axis=1).transpose(0, 2, 1).reshape(385, 12)
    learned = z[:352]  # The last batch is still being fitted.
    scaled = (z - learned.mean(0)) / learned.std(0)

    def residual(target, inputs):
        ridge = constants.RIDGE + constants.RIDGE_PER_VALUE * (len(inputs) + 1) / 352
        x, y = scaled[:352, inputs], scaled[:352, target]
        weights = np.linalg.solve(x.T @ x / 352 + ridge * np.eye(len(inputs)), x.T @ y / 352)
        return (scaled[-1, target] - scaled[-1, inputs] @ weights) * learned[:, target].std()

    for k, normal in enumerate(horde._engine.state.learning.alarms.detector.sensors("default")):
        own, others = range(4 * k + 1, 4 * k + 4), np.delete(np.arange(12), 4 * k)
        expected = z[-1, 4 * k] - learned[:, 4 * k].mean(), residual(4 * k, own), residual(4 * k, others)
        assert normal.residuals == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize(("sensors", "causes"), [(65, 0), (300, 40), (3, 100), (32, 33)])
def test_every_sensor_is_in_one_group_and_with_its_cause(sensors, causes):
    shape, rng = Shape(sensors, causes), np.random.default_rng(0)
    loads = wandering(rng, constants.SKETCH, max(causes, 20), kept=0.0).T
    driver = len(loads) - 1 - np.arange(sensors) % min(len(loads), sensors // 2)
    sketches = np.r_[loads[driver] + 0.1 * rng.normal(size=(sensors, constants.SKETCH)), loads[:causes], loads[:1] * 0]
    sketches[:sensors] += 0.3 * rng.normal(size=(sensors, constants.SKETCH)) * (causes > 0)
    first = grouping.in_order(shape)
    members = grouping.better_groups(shape, sketches, first)
    members = first if members is None else members
    assert sorted(members[(members >= 0) & (members < sensors)]) == list(range(sensors))
    for group in members:
        own = group[(group >= 0) & (group < sensors)]
        assert set(driver[own] + sensors) <= set(group) if causes else (np.bincount(driver[own]) != 1).all()
    assert grouping.better_groups(shape, sketches, members) is None
