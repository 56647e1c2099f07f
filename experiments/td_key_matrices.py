"""What holds of TD(λ)'s key matrix on random on-policy tasks. Mahmood's thesis, Theorems 32 and 33."""

from dataclasses import replace

import numpy as np

from experiments.framework import Claim, Result, Settings, mean, panels
from experiments.framework.results import Row
from experiments.tasks.mdp import random_mdp
from gvf.learners.kernel import Floats

VARYING = ("γ", "γ and λ", "γ and interest")


def run(settings: Settings) -> Result:
    tasks, rng = settings.pick(10_000, 500), np.random.default_rng(0)
    lowest = np.array([_lowest_eigenvalues(rng) for _ in range(tasks)])
    imaginary = np.array([_imaginary_parts(rng) for _ in range(tasks)])
    method = f"""When is on-policy TD sure to be stable? This experiment draws {tasks:,} random MDPs of two to five
        states, with γ, λ and the interest uniform between 0 and 1. It draws as many again with two states and two
        features.

        K is the key matrix for one-hot features, and A = ΦᵀKΦ is the key matrix for the features Φ. If K + Kᵀ has a
        negative eigenvalue, then K is not positive definite, and some features make TD diverge."""
    table: list[Row] = [
        {"Varies by state": name, "Lowest eigenvalue of K + Kᵀ": float(values.min()), "Share below 0": mean(values < 0)}
        for name, values in zip(VARYING, lowest.T, strict=True)
    ]
    least, largest, complex_share = lowest[:, 0].min(), imaginary[:, 0].max(), mean(imaginary[:, 1] > 0)
    claims = [
        Claim.exact("§9.6", "If only γ varies, K is positive definite (lowest eigenvalue of K + Kᵀ)", least, least > 0),
        Claim.sometimes("§9.4", "If λ varies too, K may not be (share of tasks)", lowest[:, 1] < 0),
        Claim.sometimes("§9.5", "If the interest varies too, K may not be (share of tasks)", lowest[:, 2] < 0),
        Claim.exact("§9.7", "With two states, K's eigenvalues are real (largest imaginary part)", largest, not largest),
        Claim.near("§9.7", "A's eigenvalues are real too (share of tasks where they are not)", complex_share, 0),
    ]
    figure, (axes,) = panels()
    for name, values in zip(VARYING, lowest.T, strict=True):
        axes.ecdf(values, label=f"{name} by state")
    axes.axvline(0, color="black", linewidth=0.6)
    axes.set(xlabel="lowest eigenvalue of K + Kᵀ", ylabel="share of tasks below", yscale="log")
    axes.legend(fontsize="small")
    return Result("TD's key matrix on random tasks", method, figure, table, claims)


def _lowest_eigenvalues(rng: np.random.Generator) -> Floats:
    """Of K + Kᵀ on one task, for each entry of `VARYING`."""
    states = int(rng.integers(2, 6))
    mdp, lam = replace(random_mdp(rng, states, 0), features=np.eye(states)), rng.random()
    keys = [mdp.key_matrix("td", *varied) for varied in ((lam, 1), (rng.random(states), 1), (lam, rng.random(states)))]
    return np.array([np.linalg.eigvalsh(key + key.T)[0] for key in keys])


def _imaginary_parts(rng: np.random.Generator) -> Floats:
    """Of the eigenvalues of K and of A, on one task with two states."""
    mdp, lam = random_mdp(rng, 2, 2), rng.random(2)
    keys = [task.key_matrix("td", lam) for task in (replace(mdp, features=np.eye(2)), mdp)]
    return np.asarray(np.linalg.eigvals(keys).imag.max(axis=1))
