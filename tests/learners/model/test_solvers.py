"""The least squares in plain loops agree with numpy's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from gvf.learners.model.algebra import ALWAYS, add_products, products, solve, stepwise, symmetric
from gvf.learners.model.lags.cholesky import decomposed, weights_of
from gvf.learners.what_if import constants
from gvf.learners.what_if.regression import ridge


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def chosen(x, y, thresholds, own_term=-1, most_terms=10):
    both = np.column_stack([x, y])
    return stepwise(both.T @ both, len(y), np.array(thresholds, float), own_term, most_terms)


@pytest.mark.parametrize("rows", [0, 3, 4, 13])
def test_products(rng, rows):
    left, right = rng.normal(size=(rows, 5)), rng.normal(size=(rows, 3))
    assert_allclose(products(left, right), left.T @ right, atol=1e-12)
    lower = np.zeros((5, 5))
    add_products(lower, left, left, True)
    assert_allclose(symmetric(lower), left.T @ left, atol=1e-12)


@pytest.mark.parametrize("size", [1, 2, 17])
def test_solve(rng, size):
    x, targets = rng.normal(size=(40, size)), rng.normal(size=(size, 3))
    expected = np.linalg.solve(x.T @ x, targets)
    solve(x.T @ x, targets)
    assert_allclose(targets, expected, atol=1e-12)


def test_stepwise_finds_the_true_terms_and_their_least_squares(rng):
    x, true = rng.normal(size=(500, 8)), [1, 4, 6]
    y = x[:, true] @ [2.0, -1.0, 0.5] + rng.normal(0, 0.3, 500)
    weights = chosen(x, y, [16] * 8)
    assert np.flatnonzero(weights).tolist() == true
    assert_allclose(weights[true], np.linalg.lstsq(x[:, true], y)[0], atol=1e-10)
    assert np.flatnonzero(chosen(x, y, [16] * 8, most_terms=2)).tolist() == [1, 4]


def test_stepwise_drops_a_term_that_later_ones_make_needless(rng):
    a, b, blur, noise = rng.normal(size=(4, 500))
    x, y = np.column_stack([a + b + 0.5 * blur, a, b]), a + b + 0.1 * noise
    assert np.flatnonzero(chosen(x, y, [16] * 3, most_terms=1)).tolist() == [0]
    assert_allclose(chosen(x, y, [16] * 3), [0, *np.linalg.lstsq(x[:, 1:], y)[0]], atol=1e-10)


def test_stepwise_keeps_a_forced_term_but_not_its_copy(rng):
    x, y = rng.normal(size=(2, 200))
    assert_allclose(chosen(np.column_stack([x, 2 * x]), y, [ALWAYS, ALWAYS]), [x @ y / (x @ x), 0], atol=1e-12)


@pytest.mark.parametrize("slope", [-0.01, 0.01])
def test_stepwise_keeps_a_weak_own_term_only_if_it_pulls_back(rng, slope):
    x, noise = rng.normal(size=(2, 200))
    y = slope * x + noise - x * (x @ noise) / (x @ x)
    assert chosen(x, y, [16]) == 0
    assert chosen(x, y, [16], own_term=0) == pytest.approx(min(slope, 0))


def test_ridge_takes_each_targets_best_penalty(rng):
    x, penalty = rng.normal(size=(60, 12)), np.diag(rng.uniform(0.5, 2, 12))
    y = x @ rng.normal(size=(12, 3)) + rng.normal(size=(60, 3)) * [0.1, 2, 20]
    weights, _ = ridge(x.T @ x, x.T @ y, (y * y).sum(0), penalty, len(x))

    solvers = [np.linalg.solve(x.T @ x + 10**power * penalty, x.T) for power in constants.PENALTY_POWERS]
    hats = [x @ solver for solver in solvers]
    scores = [((y - hat @ y) ** 2).sum(0) / (len(x) - constants.FREEDOM_COST * np.trace(hat)) ** 2 for hat in hats]
    best = np.argmin(scores, axis=0)
    assert best[0] < best[2]
    for target, k in enumerate(best):
        assert_allclose(weights[:, target], solvers[k] @ y[:, target], atol=1e-9)


@pytest.mark.parametrize("targets", [1, 6])
def test_a_decomposition_solves_for_few_targets_or_many_of_which_some_end_in_zeros(rng, targets):
    x, moments = rng.normal(size=(40, 11)), np.tril(rng.normal(size=(11, targets)))
    weights = weights_of(decomposed(np.hstack([x.T @ x, moments]), 11))
    assert_allclose(weights, np.linalg.solve(x.T @ x, moments), atol=1e-12)
