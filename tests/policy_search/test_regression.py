"""The updates and the scores, against the paper's sums written as plain loops."""

import math

import numpy as np
import pytest

from learners.policy_search.episodes import Episodes, Gaussian
from learners.policy_search.regression import Weighting, moments, solve
from learners.policy_search.selection import Method, improve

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


def double_sum(episodes, weighting, ridge=0.0):
    """Eq. 7, 8 and 9."""
    terms, denominator = [], 0.0
    for episode in episodes:
        w = [min(weight**weighting.nu, weighting.cap) for weight in weights_so_far(episode, CURRENT)]
        w = [w[-1]] * len(w) if weighting.episodic else w
        for n, (*_, reward) in enumerate(episode):
            denominator += len(episode) * GAMMA**n * reward * w[n]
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
    sums = moments(data, GAMMA**data.steps * data.rewards, CURRENT, [weighting])
    got = solve(sums, CURRENT, np.zeros(FEATURES), ANCHOR, np.zeros(1))
    for stacked, want in zip(got, double_sum(episodes, weighting), strict=True):
        np.testing.assert_allclose(stacked[0], want, rtol=1e-10)


def test_cross_validation_scores_each_candidate_on_episodes_that_it_was_not_fitted_to():
    episodes, weightings, ridges = random_episodes(UNEQUAL), [Weighting(0), Weighting(0.5), Weighting(1)], [1, 0.01]
    found = improve(flat(episodes), CURRENT, method(weightings, ridges), np.ones(FEATURES))

    def validated(weighting, ridge, fold):
        return score(
            episodes[fold::3], double_sum([e for m, e in enumerate(episodes) if m % 3 != fold], weighting, ridge)
        )

    want = np.array([[np.mean([validated(w, r, k) for k in range(3)]) for w in weightings] for r in ridges])
    np.testing.assert_allclose(found.scores, want, rtol=1e-10)
    row, column = np.unravel_index(want.argmax(), want.shape)
    assert (found.ridge, found.weighting) == (ridges[row], weightings[column])
    assert found.estimated_return == pytest.approx(want.max())
    np.testing.assert_allclose(found.policy.weights, double_sum(episodes, found.weighting, found.ridge).weights)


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
