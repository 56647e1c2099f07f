"""ABQ(ζ) against GQ(λ) on off-policy Mountain Car. Mahmood's thesis, §8.6, Figure 8.5."""

import numpy as np
from matplotlib.figure import Figure

from experiments.framework import Claim, Result, Settings, band, grid, mean, panels
from experiments.framework.results import Row
from experiments.mdp_sweeps import ActionSweep, psi_bounds
from experiments.tasks.mountain_car import Tiles
from experiments.tasks.noisy_driver import BEHAVIOR, GAMMA, TARGET, Car, action_value, episode
from gvf.learners.kernel import Floats

LEVELS = (0.0, 0.4, 0.8)
"""Of λ or ζ."""
TILINGS = 10
LEARNERS = {
    "GQ": grid("gq", alpha=[0.1 / TILINGS], beta=[0], lam=LEVELS),
    "ABQ": grid("abq", alpha=[0.1 / TILINGS], beta=[0], zeta=LEVELS, **psi_bounds(TARGET, BEHAVIOR)),
}
_PROBES = 30
_DIVERGED = 100.0
"""Errors are cut off here, where zero weights have 1."""


def run(settings: Settings) -> Result:
    runs, episodes, sampled, rollouts = settings.pick((4, 800, 4000, 100), (2, 20, 20, 5))
    errors = _measure(runs, episodes, sampled, rollouts)
    late = {name: curves[:, -episodes // 10 :].mean(axis=1) for name, curves in errors.items()}
    diverged = {name: curves.max(axis=1) >= _DIVERGED for name, curves in errors.items()}
    jumps = {name: np.diff(curves, axis=1).max(axis=1) for name, curves in errors.items()}
    method = f"""The same two learners predict action values on Mountain Car, with importance ratios of up to 30, α =
        0.1/{TILINGS} and β = 0. Ten 4 × 4 tilings are hashed into 30 features for each action, where the thesis has 32.

        The error is the normalised mean squared error over the last tenth of the episodes. It is measured at {_PROBES}
        states and actions that the behaviour policy visits, whose true values come from {rollouts} rollouts each. A run
        has diverged once its error reaches {_DIVERGED:g}.

        **There are {runs} runs of {episodes:,} episodes, where the thesis has 100 of 10,000.** So this is the early
        part of the thesis's curves, and it is too little to rule out a rare divergence."""
    table: list[Row] = [
        {
            "Learner": f"{name}({level:g})",
            "Error": "diverged" if diverged[name][:, k].any() else mean(late[name][:, k]),
            "Largest rise in an episode": "diverged" if diverged[name][:, k].any() else mean(jumps[name][:, k]),
            "Runs that diverged": f"{diverged[name][:, k].sum()} of {runs}",
        }
        for name in LEARNERS
        for k, level in enumerate(LEVELS)
    ]
    claims = [
        Claim.less("§8.6", "ABQ(0.4) has a lower error than ABQ(0)", late["ABQ"][:, 1], late["ABQ"][:, 0]),
        Claim.less("§8.6", "ABQ(0.8) has a lower error than ABQ(0)", late["ABQ"][:, 2], late["ABQ"][:, 0]),
        Claim.less(
            "§8.6",
            "GQ(0.4) has spikes: ABQ(0.4)'s largest rise in an episode is smaller",
            jumps["ABQ"][:, 1],
            jumps["GQ"][:, 1],
        ),
        Claim.sometimes("§8.6", "GQ(0.4) diverges in some runs (their share)", diverged["GQ"][:, 1]),
        Claim.near("§8.6", "GQ(0.8) diverges in every run (their share)", mean(diverged["GQ"][:, 2]), 1, within=0),
        Claim.near("§8.6", "ABQ never diverges (share of runs)", mean(diverged["ABQ"].any(axis=1)), 0),
    ]
    return Result("ABQ and GQ on Mountain Car", method, _figure(errors), table, claims)


def _measure(runs: int, episodes: int, sampled: int, rollouts: int) -> dict[str, Floats]:
    """[run, episode, level] for each learner."""
    probing, *rngs = np.random.default_rng(0).spawn(runs + 1)
    tiles, probes = Tiles(TILINGS, 3, max_features=32), _probes(sampled, probing)
    values = np.array([[action_value(car, action, rollouts, probing)] for car, action in probes])
    active = np.array([[action] for _, action in probes]), np.array([tiles(*car).indices for car, _ in probes])
    errors = {name: np.empty((runs, episodes, len(LEVELS))) for name in LEARNERS}
    for k, rng in enumerate(rngs):
        sweeps = {name: ActionSweep(learners, tiles.size, TARGET, BEHAVIOR) for name, learners in LEARNERS.items()}
        for number in range(episodes):
            steps = list(episode(rng))
            phis = [tiles(*steps[0][0]), *(tiles(*moved) for _, _, moved, _ in steps)]
            for name, sweep in sweeps.items():
                with np.errstate(over="ignore", invalid="ignore"):
                    squares = np.square(sweep.weights[active].sum(axis=1) - values).sum(axis=0)
                errors[name][k, number] = np.fmin(squares / np.square(values).sum(), _DIVERGED)
                for t, (car, action, moved, arrived) in enumerate(steps):
                    sweep.learn(phis[t], phis[t + 1], (car.heading, action, moved.heading), -1, 0 if arrived else GAMMA)
    return errors


def _probes(episodes: int, rng: np.random.Generator) -> list[tuple[Car, int]]:
    seen = [(car, action) for _ in range(episodes) for car, action, _, _ in episode(rng)]
    return [seen[k] for k in rng.choice(len(seen), _PROBES, replace=False)]


def _figure(errors: dict[str, Floats]) -> Figure:
    figure, both = panels(2)
    for axes, (name, curves) in zip(both, errors.items(), strict=True):
        for k, level in enumerate(LEVELS):
            band(axes, np.arange(curves.shape[1]), curves[..., k], f"{name}({level:g})")
        axes.set(title=name, xlabel="episode", ylabel="normalised MSE", ylim=(0, 1.2))
    return figure
