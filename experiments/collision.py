"""TD and ETD on the Collision task.

Ghiassian and Sutton, "An Empirical Comparison of Off-policy Prediction Learning Algorithms on the Collision Task".
"""

import numpy as np
from matplotlib.figure import Figure

from experiments.framework import Claim, Result, Settings, band, grid, mean, panels
from experiments.framework.results import Row
from experiments.mdp_sweeps import state_weights
from experiments.tasks.small_mdps import collision, collision_features
from gvf.learners.kernel import Floats

POWERS = np.arange(-18, 1)
"""Of 2, as step sizes."""
KINDS, LAMBDAS = ("td", "etd"), (0, 0.9)
REFERENCE = {"TD(0)": 0.32, "TD(0.9)": 0.102, "ETD(0)": 0.125, "ETD(0.9)": 0.097}
_FEATURES_FILE = "collision/feature_rep.npy"
_POINTS = 100
_DIVERGED = 100.0
"""Errors are cut off here. Zero weights have 0.69."""


def run(settings: Settings) -> Result:
    runs, steps = settings.pick((50, 20_000), (4, 2000))
    features, origin = feature_sets(settings, runs)
    curves = _measure(features, steps)
    errors = curves.mean(axis=3)
    best = errors.mean(axis=0).argmin(axis=1)
    chosen = {name: curves[:, k, best[k]] for k, name in enumerate(REFERENCE)}
    overall = {name: curve.mean(axis=1) for name, curve in chosen.items()}
    method = f"""Ghiassian and Sutton's Collision task compares TD with ETD off-policy. It has eight states, six binary
        features and γ = 0.9. There are {runs} runs, each with its own features, {origin}.

        The error is the root mean squared error of the values, with each state weighted by how often the behaviour
        policy visits it. It is averaged over {steps:,} steps, at each learner's best step size from 2⁻¹⁸ to 1. The
        references come from a separate trial of this set-up."""
    table: list[Row] = [
        {
            "Learner": name,
            "Best α": f"2^{POWERS[best[k]]}",
            "Error": mean(overall[name]),
            "Error at the end": mean(chosen[name][:, -1]),
            "Reference": reference,
        }
        for k, (name, reference) in enumerate(REFERENCE.items())
    ]
    claims = [
        *(
            Claim.near("Collision", f"{name}'s error", mean(overall[name]), figure)
            for name, figure in REFERENCE.items()
        ),
        Claim.less("Collision", "ETD(0)'s error is below TD(0)'s", overall["ETD(0)"], overall["TD(0)"]),
        Claim.less("Collision", "ETD(0.9)'s error is below TD(0.9)'s", overall["ETD(0.9)"], overall["TD(0.9)"]),
    ]
    return Result("The Collision task", method, _figure(errors, chosen, steps), table, claims)


def feature_sets(settings: Settings, runs: int) -> tuple[Floats, str]:
    """[run, state, feature], and where they came from."""
    if (path := settings.data_path(_FEATURES_FILE)) is None or settings.quick:
        rng = np.random.default_rng(0)
        drawn = f"drawn at random (a full run reads the authors' from `{_FEATURES_FILE}` under `--data`)"
        return np.array([collision_features(rng) for _ in range(runs)]), drawn
    stored = np.load(path)
    if stored.shape != (8, 6, runs):
        raise ValueError(f"{path}: expected 8 states × 6 features × {runs} runs, got shape {stored.shape}")
    return np.moveaxis(stored, -1, 0), f"which are the authors' (`{_FEATURES_FILE}` under `--data`)"


def _measure(by_run: Floats, steps: int) -> Floats:
    """[run, learner, step size, stretch of steps]."""
    curves = np.empty((len(by_run), len(KINDS), len(LAMBDAS) * len(POWERS), _POINTS))
    for seed, features in enumerate(by_run):
        mdp, rng = collision(features), np.random.default_rng(seed + 1)
        walk = mdp.walk(steps, rng, state=int(rng.integers(4)))
        for k, kind in enumerate(KINDS):
            weights = state_weights(mdp, grid(kind, lam=LAMBDAS, alpha=2.0**POWERS), walk)
            with np.errstate(over="ignore", invalid="ignore"):
                errors = np.sqrt(mdp.visits() @ np.square(features @ weights - mdp.values()[:, None]))
            curves[seed, k] = np.fmin(errors, _DIVERGED).T.reshape(-1, _POINTS, steps // _POINTS).mean(axis=2)
    return curves.reshape(len(by_run), len(REFERENCE), len(POWERS), _POINTS)


def _figure(errors: Floats, chosen: dict[str, Floats], steps: int) -> Figure:
    figure, (by_alpha, by_step) = panels(2)
    for k, (name, curves) in enumerate(chosen.items()):
        band(by_alpha, POWERS, errors[:, k], name)
        band(by_step, (np.arange(_POINTS) + 0.5) * steps / _POINTS, curves, name)
    by_alpha.set(title="Over the whole run", xlabel="log₂ α", ylabel="root value error", ylim=(0, 0.8))
    by_alpha.set_xticks(POWERS[::2])
    by_step.set(title="At the best α", xlabel="step", ylim=(0, 0.8), xticks=np.linspace(0, steps, 5))
    return figure
