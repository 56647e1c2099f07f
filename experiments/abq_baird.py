"""ABQ(ζ) on Baird's counterexample. Mahmood's thesis, §8.6, Figure 8.6."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from experiments.framework import Claim, Result, Settings, band, grid, mean, panels
from experiments.framework.results import Row
from experiments.mdp_sweeps import ActionSweep, bootstrapping, psi_bounds
from experiments.tasks.small_mdps import baird
from gvf.learners.kernel import Floats
from gvf.learners.linear.key_matrix import Correction, Moments, Spectrum, chain_moments

TASK = baird()
ALPHA, BETA = 0.05, 0.1
ZETAS = (0.0, 0.25, 0.5, 0.75, 1.0)
LEARNERS = grid("abq", alpha=[ALPHA], beta=[BETA, 0], zeta=ZETAS, **psi_bounds(TASK.target, TASK.behavior))
START = (1, 1, 1, 1, 1, 1, 10, 1)
_EVERY = 10


def run(settings: Settings) -> Result:
    runs, steps = settings.pick((50, 2000), (3, 1000))
    errors = _measure(runs, steps)
    decades, corrected = np.log10(errors[:, -1] / errors[:, 0]), len(ZETAS)
    method = f"""Baird's counterexample is a task on which off-policy TD diverges. It has seven states, and eight
        features for each action. ABQ runs with α = {ALPHA} and β = {BETA}, for {runs} runs. The control is the same
        learner with β = 0, which turns its gradient correction off.

        The error is the mean squared projected Bellman error (MSPBE) that belongs to each ζ. The thesis gives no length
        of a run and no first weights. Here a run has {steps:,} steps, and each action's weights start at {START}."""
    table: list[Row] = [
        {
            "ζ": learner["zeta"],
            "β": learner["beta"],
            "Lowest real part of the expected update's eigenvalues": _lowest_eigenvalue(learner),
            "First MSPBE": float(errors[0, 0, k]),
            "Last MSPBE": mean(errors[:, -1, k]),
            "log₁₀(last/first)": mean(decades[:, k]),
        }
        for k, learner in enumerate(LEARNERS)
    ]
    claims = [
        Claim.below(
            "§8.6",
            "ABQ is stable at every ζ: log₁₀(last MSPBE/first), for each run's worst ζ, is below 0",
            mean(decades[:, :corrected].max(axis=1)),
            0,
        ),
        Claim.above(
            "§8.6",
            "Without the correction it diverges: the same, for each run's best ζ, is above 0",
            mean(decades[:, corrected:].min(axis=1)),
            0,
        ),
    ]
    figure, both = panels(2)
    for k, learner in enumerate(LEARNERS):
        axes = both[k // corrected]
        band(axes, np.arange(0, steps, _EVERY), errors[..., k], f"ζ = {learner['zeta']:g}")
        axes.set(title=f"β = {learner['beta']}", xlabel="step", ylabel="MSPBE", yscale="log")
    return Result("ABQ on Baird's counterexample", method, figure, table, claims)


def projected_error(learner: Mapping[str, Any], weights: Floats) -> Floats:
    """(Aθ)ᵀC⁺(Aθ), since b = 0, for each row of weights."""
    key, gram = _moments(learner)
    updates = weights @ key.T
    return np.asarray((updates @ np.linalg.pinv(gram, 1e-10) * updates).sum(axis=-1))


def _moments(learner: Mapping[str, Any]) -> Moments:
    in_blocks = np.einsum("ab,sn->sabn", np.eye(2), TASK.features)
    return chain_moments(TASK.pairs(in_blocks, bootstrapping(TASK, learner)))


def _lowest_eigenvalue(learner: Mapping[str, Any]) -> float:
    correction = Correction(learner["beta"] / learner["alpha"]) if learner["beta"] else None
    return float(Spectrum(_moments(learner), correction).values[0].real)


def _measure(runs: int, steps: int) -> Floats:
    """[run, every tenth step, learner]."""
    errors = []
    for seed in range(runs):
        sweep = ActionSweep(LEARNERS, len(START), TASK.target, TASK.behavior)
        sweep.weights[:] = np.array(START)[:, None]
        history = sweep.follow(TASK, TASK.walk(steps, np.random.default_rng(seed)))[::_EVERY]
        weights = history.reshape(len(history), -1, len(LEARNERS))
        errors.append(np.column_stack([projected_error(each, weights[..., k]) for k, each in enumerate(LEARNERS)]))
    return np.array(errors)
