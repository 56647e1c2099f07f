"""The off-policy experiments' tasks against closed forms, and their sweeps against a horde and a plain loop."""

from dataclasses import replace

import numpy as np
import pytest

import gvf
from experiments import abq_baird, abq_two_state, collision
from experiments.framework import Settings, grid
from experiments.mdp_sweeps import ActionSweep, bootstrapping, psi_bounds, state_weights
from experiments.tasks import noisy_driver, small_mdps
from experiments.td_instability import CASES, KINDS
from tests.analysis import tasks


def test_collision_has_its_closed_forms_and_its_walks_follow_them():
    mdp = small_mdps.collision(small_mdps.collision_features(np.random.default_rng(0)))
    visits = np.array([2, 4, 6, 8, 8, 4, 2, 1]) / 35
    assert mdp.visits() == pytest.approx(visits)
    assert mdp.values() == pytest.approx(0.9 ** np.arange(7, -1, -1))
    assert (mdp.features.sum(axis=1) == 3).all()
    states = [state for state, _, _ in mdp.walk(20_000, np.random.default_rng(0))]
    assert np.bincount(states) / len(states) == pytest.approx(visits, abs=0.01)


def test_collision_takes_each_runs_features_from_the_data_folder(tmp_path):
    stored = np.arange(8 * 6 * 2.0).reshape(8, 6, 2)
    (tmp_path / "collision").mkdir()
    np.save(tmp_path / "collision/feature_rep.npy", stored)
    assert (collision.feature_sets(Settings(data=tmp_path), 2)[0][1] == stored[..., 1]).all()
    assert "drawn" in collision.feature_sets(Settings(), 2)[1]
    with pytest.raises(ValueError, match=r"3 runs, got shape \(8, 6, 2\)"):
        collision.feature_sets(Settings(data=tmp_path), 3)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("case", "task"), list(zip(CASES, tasks.TASKS, strict=True)), ids=list(tasks.TASKS))
def test_a_sweep_learns_what_a_horde_does(case, task, kind):
    assert case.key(kind) == pytest.approx(tasks.KEY_MATRICES[task, kind], rel=1e-3)
    walk = case.mdp.walk(50, np.random.default_rng(0), state=0)
    paying = replace(case.mdp, rewards=np.ones((2, 2)))
    weights = state_weights(paying, [{"kind": kind, "alpha": 0.01, **case.parameters}], walk)
    horde = gvf.Horde(tasks.spec(task, kind=kind, alpha=0.01))
    horde.send({"obs": {"x": (s + 1) / 2}, "action": a, "next_obs": {"x": (n + 1) / 2}} for s, a, n in walk[:-1])
    assert weights[-1, :, 0] == pytest.approx(horde.weights("v"), rel=1e-12)


@pytest.mark.parametrize(
    ("learner", "lam"),
    [
        ({"kind": "gq", "lambda": 0.7}, [[0.7, 0.7], [0.7, 0.7]]),
        ({"kind": "abq", "zeta": 0.5, "psi0": 1 / 0.9, "psi_max": 10}, [[1 / 9, 1], [1, 1 / 9]]),
        ({"kind": "abq", "zeta": 1, "psi0": 1 / 0.9, "psi_max": 10}, [[1, 1], [1, 1 / 9]]),
    ],
)
def test_tied_actions_follow_the_equations_with_one_weight(learner, lam):
    """8.73–8.77, with φ(s, a) = s + 1."""
    mdp, lam = small_mdps.left_and_right(), np.array(lam)
    assert bootstrapping(mdp, learner) == pytest.approx(lam[0, 0] if learner["kind"] == "gq" else lam)
    walk, expected, theta, h, e = mdp.walk(200, np.random.default_rng(0)), [], 0, 0, 0
    for s, a, n in walk:
        expected.append(theta)
        delta = mdp.rewards[s, a] + 0.9 * theta * (n + 1) - theta * (s + 1)
        e = 0.9 * lam[s, a] * mdp.target[s, a] / mdp.behavior[s, a] * e + s + 1
        theta += 0.01 * (delta * e - 0.9 * e * h * (n + 1) * (1 - mdp.target[n] @ lam[n]))
        h += 0.02 * (delta * e - h * (s + 1) ** 2)
    sweep = ActionSweep([learner | {"alpha": 0.01, "beta": 0.02}], 1, mdp.target, mdp.behavior)
    sweep.tie_actions()
    assert theta
    assert sweep.follow(mdp, walk)[:, 0, 0, 0] == pytest.approx(expected, rel=1e-10)


def test_two_state_solutions_at_both_ends():
    """At λ = 0 the weight is E[Rφ]/E[φ(φ − γφ′)], and at λ = 1 the least-squares fit of the true values."""
    # v(right) − v(left) = 0.9, and v(left) = γ(v(left) + 0.9 · 0.9).
    values = 0.9 * np.array([7.29, 8.19]) + [[0, 0], [0, 1]]
    visits, phi = np.array([[0.05, 0.45], [0.45, 0.05]]), np.array([[1], [2]])
    assert abq_two_state.TASK.action_values() == pytest.approx(values)
    one_step = 0.05 * 2 / (visits * phi * (phi - 0.9 * phi.T)).sum()
    gq, abq = abq_two_state.solutions("GQ"), abq_two_state.solutions("ABQ")
    assert (gq[0], abq[0], gq[-1]) == pytest.approx((one_step, one_step, (visits * phi * values).sum() / 2.5))


def test_bairds_projected_error_is_the_bellman_error():
    """Its features span every function of states and actions, so the projection changes nothing."""
    mdp, weights = abq_baird.TASK, np.random.default_rng(0).normal(size=(2, 8))
    values = mdp.features @ weights.T
    errors = 0.99 * np.array([values[:6, 1].mean(), values[6, 1]]) - values
    (learner,) = grid("abq", zeta=[0], **psi_bounds(mdp.target, mdp.behavior))
    assert (learner["psi0"], learner["psi_max"]) == pytest.approx((1, 7 / 6))
    assert abq_baird.projected_error(learner, weights.ravel()) == pytest.approx((mdp.behavior * errors**2).sum() / 7)


def test_the_driver_errs_as_seldom_as_its_policy_says():
    rng = np.random.default_rng(0)
    steps = [step for _ in range(100) for step in noisy_driver.episode(rng)]
    assert sum(arrived for *_, arrived in steps) == 100
    assert np.mean([action != 2 * (car.velocity > 0) for car, action, *_ in steps]) == pytest.approx(2 / 300, rel=0.3)
    assert noisy_driver.action_value(noisy_driver.Car(0.4, 0.06), 2, 3, rng) == pytest.approx(-1.999)
