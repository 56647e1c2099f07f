"""The updates and the scores, against the paper's sums written as plain loops."""

import math
import tracemalloc

import numpy as np
import pytest

from gvf.learners.policy_search import selection
from gvf.learners.policy_search.episodes import Episodes, Gaussian
from gvf.learners.policy_search.regression import Weighting, moments, solve
from gvf.learners.policy_search.selection import Method, improve, working_bytes

GAMMA, FEATURES, DIMENSIONS = 0.9, 3, 2
CURRENT = Gaussian(np.array([[0.3, -0.2, 0.1], [0.0, 0.4, -0.3]]), np.array([0.9, 1.2]))
ANCHOR = np.array([[0.1, 0.0, 0.2], [-0.5, 0.0, 0.0]])
UNEQUAL = [6, 1, 9, 6, 2, 4, 9, 3, 5, 6, 7]


def random_episodes(lengths):
    rng = np.random.default_rng(0)
    return [
        [
            (rng.normal(size=FEATURES), rng.normal(size=DIMENSIONS), rng.normal(-2.8, 0.3), rng.random())
            for _ in range(n)
        ]
        for n in lengths
    ]


def flat(episodes):
    columns = zip(*(step for episode in episodes for step in episode), strict=True)
    return Episodes(*map(np.array, columns), np.array([len(episode) for episode in episodes]))


def weights_so_far(episode, policy):
    weights = [1.0]
    for phi, action, log_mu, _ in episode:
        densities = np.exp(-((action - policy.weights @ phi) ** 2) / (2 * policy.std**2)) / policy.std
        weights.append(weights[-1] * np.prod(densities / math.sqrt(2 * math.pi)) / math.exp(log_mu))
    return weights[1:]


def double_sum(episodes, weighting, shortest, ridge=0.0):
    """Eq. 7, 8 and 9."""
    terms, denominator = [], 0.0
    for episode in episodes:
        w = [min(weight**weighting.nu, weighting.cap) for weight in weights_so_far(episode, CURRENT)]
        w = [w[-1]] * len(w) if weighting.episodic else w
        for n, (*_, reward) in enumerate(episode):
            denominator += GAMMA**n * reward * sum(w[n if m < shortest else max(n, m)] for m in range(len(episode)))
            terms += [(GAMMA**n * reward * w[max(n, m)], phi, a) for m, (phi, a, *_) in enumerate(episode)]
    penalty = ridge * sum(c for c, _, _ in terms)
    gram = sum(c * np.outer(phi, phi) for c, phi, _ in terms) + penalty * np.eye(FEATURES)
    k = np.linalg.solve(gram, sum(c * np.outer(phi, a) for c, phi, a in terms) + penalty * ANCHOR.T).T
    return Gaussian(k, np.sqrt(sum(c * (a - k @ phi) ** 2 for c, phi, a in terms) / denominator))


def score(episodes, policy):
    total, weights = 0.0, [weights_so_far(episode, policy) for episode in episodes]
    for n in range(max(map(len, episodes))):
        earned = sum(w[n] * episode[n][3] for w, episode in zip(weights, episodes, strict=True) if n < len(episode))
        total += GAMMA**n * earned / sum(w[min(n, len(w) - 1)] for w in weights)
    return total


def method(weightings, ridges):
    return Method(weightings, ridges, GAMMA, 3, np.zeros(1), ANCHOR)


@pytest.mark.parametrize("lengths", [[8] * 6, UNEQUAL], ids=["equal", "unequal"])
@pytest.mark.parametrize(
    "weighting", [Weighting(0), Weighting(0.3), Weighting(1), Weighting(1, episodic=True), Weighting(1, cap=1.2)]
)
def test_the_linear_time_update_equals_the_double_sum(lengths, weighting):
    episodes = random_episodes(lengths)
    data = flat(episodes)
    sums = moments(data, GAMMA**data.steps * data.rewards, CURRENT, [weighting], min(lengths))
    got = solve(sums, CURRENT, np.zeros(FEATURES), ANCHOR, np.zeros(1))
    for stacked, want in zip(got, double_sum(episodes, weighting, min(lengths)), strict=True):
        np.testing.assert_allclose(stacked[0], want, rtol=1e-10)


@pytest.mark.parametrize("mean", [-1.0, 1.0])
def test_the_std_is_unbiased_where_actions_decide_the_length(mean):
    """Only the first step is rewarded, and the second action ends the episode if positive. So N(0, 1) should stay."""
    noise, means = np.random.default_rng(0).normal(size=(40_000, 6)), np.array([mean, mean, 0, 0, 0, 0])
    lengths = np.where(noise[:, 1] + mean > 0, 2, 6)
    taken = np.arange(6) < lengths[:, None]
    log_mu, rewards = -(noise[taken] ** 2 + math.log(2 * math.pi)) / 2, (np.nonzero(taken)[1] == 0) * 1.0
    data = Episodes(np.ones((taken.sum(), 1)), (noise + means)[taken][:, None], log_mu, rewards, lengths)
    current = Gaussian(np.zeros((1, 1)), np.ones(1))
    found = improve(data, current, method([Weighting(1)], [1e-9])._replace(anchor=current.weights), np.ones(1))
    assert found.policy.std == pytest.approx(1, abs=0.04)


@pytest.mark.parametrize(("steps", "features", "dimensions"), [(50, 150, 1), (5000, 2, 1), (2000, 40, 12)])
def test_a_fit_stays_within_the_memory_that_it_asks_for(monkeypatch, steps, features, dimensions):
    monkeypatch.setattr(selection, "_FLOATS_AT_ONCE", 2**18)
    current = Gaussian(np.zeros((dimensions, features)), np.ones(dimensions))
    tried = method([Weighting(k / 10) for k in range(11)], [0.01])._replace(anchor=current.weights)
    np.unique([0])  # Its first call imports a module.
    tracemalloc.start()
    table = np.random.default_rng(0).random((steps, features + dimensions + 2))
    data = Episodes(table[:, :features], table[:, features:-2], table[:, -2], table[:, -1], np.full(5, steps // 5))
    improve(data, current, tried, np.ones(features))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < working_bytes(steps, tried) < 4 * peak


@pytest.mark.parametrize("at_once", [1, 2000, 2**23])
def test_cross_validation_scores_each_candidate_on_episodes_that_it_was_not_fitted_to(monkeypatch, at_once):
    monkeypatch.setattr(selection, "_FLOATS_AT_ONCE", at_once)
    episodes, weightings, ridges = random_episodes(UNEQUAL), [Weighting(0), Weighting(0.5), Weighting(1)], [1, 0.01]
    found = improve(flat(episodes), CURRENT, method(weightings, ridges), np.ones(FEATURES))

    def validated(weighting, ridge, fold):
        return score(
            episodes[fold::3], double_sum([e for m, e in enumerate(episodes) if m % 3 != fold], weighting, 1, ridge)
        )

    want = np.array([[np.mean([validated(w, r, k) for k in range(3)]) for w in weightings] for r in ridges])
    np.testing.assert_allclose(found.scores, want, rtol=1e-10)
    row, column = np.unravel_index(want.argmax(), want.shape)
    assert (found.ridge, found.weighting) == (ridges[row], weightings[column])
    assert found.estimated_return == pytest.approx(want.max())
    np.testing.assert_allclose(found.policy.weights, double_sum(episodes, found.weighting, 1, found.ridge).weights)


def test_the_effective_sample_size_is_that_of_the_weights_used():
    episodes = random_episodes(UNEQUAL)
    w = np.array([weights_so_far(episode, CURRENT)[-1] for episode in episodes]) ** 0.5
    found = improve(flat(episodes), CURRENT, method([Weighting(0.5)], [0.01]), np.ones(FEATURES))
    assert found.ess == pytest.approx(w.sum() ** 2 / (w**2).sum())


@pytest.mark.parametrize("log_mu", [-50.0, 50.0])
def test_weights_beyond_the_range_of_a_float_give_a_finite_fit(log_mu):
    episodes = [[(phi, a, log_mu, r) for phi, a, _, r in episode] for episode in random_episodes([40, 100, 70, 100])]
    found = improve(flat(episodes), CURRENT, method([Weighting(1)], [0.01])._replace(min_std=0.1), np.ones(FEATURES))
    assert np.isfinite([*found.policy.weights.ravel(), *found.policy.std, found.estimated_return, found.ess]).all()
