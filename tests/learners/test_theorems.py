"""The theorems of Mahmood's thesis. Forward views are written from their definitions, sums and all."""

import numpy as np
import pytest

import gvf
from tests.learners.streams import assert_close, learned_weights, question, random_stream, spec_for

pytestmark = pytest.mark.parametrize("seed", range(3))


def wis_td_forward_view(s, steps, u0, eta):
    """7.17–7.21: for each horizon t + 1, start again from θ₀."""
    n = s.phi.shape[1]
    theta, alpha = {-1: np.zeros(n), 0: np.zeros(n)}, {}

    def c(k, t):
        return np.prod((s.gamma * s.lam * s.rho)[k + 1 : t + 1])

    def flat(k, i):
        return s.reward[k + 1 : i + 1].sum()

    for t in range(steps):
        shares = [
            c(k, t) + sum(c(k, i - 1) * (1 - s.gamma[i] * s.lam[i]) for i in range(k + 1, t + 1)) for k in range(t + 1)
        ]
        u = np.full(n, u0)
        for k in range(t + 1):
            u = (1 - eta * s.phi[k] ** 2) * u + s.rho[k] * shares[k] * s.phi[k] ** 2
        alpha[t], w = 1 / u, np.zeros(n)
        for k in range(t + 1):
            target = c(k, t) * (flat(k, t + 1) + s.gamma[t + 1] * s.phi[t + 1] @ theta[t])
            for i in range(k + 1, t + 1):
                corrected = flat(k, i) + s.phi[i] @ theta[i - 1]
                target += c(k, i - 1) * ((1 - s.gamma[i]) * flat(k, i) + s.gamma[i] * (1 - s.lam[i]) * corrected)
            target -= (shares[k] - 1) * s.phi[k] @ theta[k - 1]
            w = w + alpha[k] * s.rho[k] * (target - s.phi[k] @ w) * s.phi[k]
        theta[t + 1] = w
    return [theta[t + 1] for t in range(steps)]


def wis_lstd_forward_view(s, t, epsilon):
    """6.21 and 6.24."""
    a, b = epsilon * np.eye(s.phi.shape[1]), 0
    for k in range(t):
        for h in range(k + 1, t + 1):
            weight = np.prod((s.gamma * s.lam)[k + 1 : h]) * np.prod(s.rho[k:h])
            lam = s.lam[h] if h < t else 0
            b = b + weight * (1 - s.gamma[h] * lam) * s.reward[k + 1 : h + 1].sum() * s.phi[k]
            a = a + weight * np.outer(s.phi[k], (1 - s.gamma[h] * lam) * s.phi[k] - s.gamma[h] * (1 - lam) * s.phi[h])
    return np.linalg.solve(a, b)


def weights_at_every_step(stream, learner):
    horde = gvf.Horde(spec_for(stream.phi.shape[1], learner))
    return [horde.step(**transition) and horde.weights(learner["name"]) for transition in stream.transitions]


def test_29_30_wis_td_equals_its_forward_view(seed):
    stream = random_stream(seed, 30)
    backward = weights_at_every_step(stream, question("wis-td", u0=5, eta=0.02, lambda_="l"))
    assert_close(backward, wis_td_forward_view(stream, 30, 5.0, 0.02))


def test_26_wis_lstd_equals_its_forward_view(seed):
    stream = random_stream(seed, 30)
    backward = weights_at_every_step(stream, question("wis-lstd", epsilon=0.5, lambda_="l"))
    assert_close(backward, [wis_lstd_forward_view(stream, t, 0.5) for t in range(1, 31)])


def test_24_wis_lstd_1_equals_wis2_ls(seed):
    learners = question("wis-lstd", epsilon=1, lambda_=1), question("wis2-ls", epsilon=1)
    assert_close(*learned_weights(random_stream(seed, 200), *learners))


@pytest.mark.parametrize("kind", ["ois-ls", "wis-ls", "ois2-ls", "wis2-ls"])
def test_16_17_22_23_monte_carlo_on_one_hot_features_is_tabular(seed, kind):
    s = random_stream(seed, 200, one_hot=True)
    totals, weights = np.zeros(4), np.zeros(4)
    for k in range(200):
        end = next(h for h in range(k + 1, 201) if s.gamma[h] == 0)
        reaching = {h: np.prod(s.gamma[k + 1 : h]) for h in range(k + 1, end + 1)}
        if "2" in kind:
            terms = [
                (np.prod(s.rho[k:h]) * (1 - s.gamma[h]) * p, s.reward[k + 1 : h + 1].sum()) for h, p in reaching.items()
            ]
        else:
            terms = [(np.prod(s.rho[k:end]), sum(p * s.reward[h] for h, p in reaching.items()))]
        totals += s.phi[k] * sum(weight * value for weight, value in terms)
        weights += s.phi[k] * (sum(weight for weight, _ in terms) if kind.startswith("wis") else 1)
    assert_close(learned_weights(s, question(kind, epsilon=0))[0], totals / weights)


@pytest.mark.parametrize("eta", [0, 0.1])
def test_27_u_sgd_is_the_recency_weighted_average(seed, eta):
    s = random_stream(seed, 100, one_hot=True, gammas=[0])
    outcomes = [s.reward[1:][s.phi[:-1, state] == 1] for state in range(4)]
    averages = [np.average(y, weights=(1 - eta) ** np.arange(len(y))[::-1]) for y in outcomes]
    assert_close(learned_weights(s, question("u-td", u0=0, eta=eta))[0], averages)


@pytest.mark.parametrize(
    ("kind", "extra", "on_policy_form"),
    [("wis-gtd", {"beta": 0}, "u-td"), ("wis-td", {}, "u-to-td"), ("wis-to-gtd", {"beta": 0}, "u-to-td")],
)
def test_the_on_policy_reductions_of_section_7_3(seed, kind, extra, on_policy_form):
    usage = {"u0": 10, "eta": 0.01, "lambda": "l"}
    learners = question(kind, off_policy=False, **usage, **extra), question(on_policy_form, **usage)
    assert_close(*learned_weights(random_stream(seed, 200), *learners))


@pytest.mark.parametrize("kind", ["lstd", "lstd-to"])
def test_lstd_predicts_with_the_exact_solution_between_solves(seed, kind):
    stream = random_stream(seed, 60)
    horde = gvf.Horde(spec_for(4, question(kind, epsilon=1, solve_every=1000)))
    for transition in stream.transitions:
        given = horde.step(**transition)[kind]
        assert given == pytest.approx(horde.weights(kind) @ transition["next_obs"]["x"], abs=1e-9)


def test_solve_every_delays_predictions_and_not_the_weights(seed):
    stream = random_stream(seed, 25)
    learners = [question("wis-lstd", str(every), epsilon=1, solve_every=every) for every in (1, 10)]
    horde, probe = gvf.Horde(spec_for(4, *learners)), stream.transitions[0]["obs"]
    answers = [horde.step(**transition) and horde.predict(probe) for transition in stream.transitions]
    assert [answer["10"] for answer in answers] == [0] * 9 + [answers[9]["1"]] * 10 + [answers[19]["1"]] * 6
    assert_close(horde.weights("10"), horde.weights("1"))
