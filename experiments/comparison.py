"""Compares learners on a small MDP as Mahmood's thesis does: for each λ, at the best of their other parameters."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from experiments.framework import Estimate, Sweep, band, grid, mean, ratio, sparse
from experiments.framework.results import Row
from experiments.tasks.finite import Mdp
from gvf.learners.kernel import Floats

Learner = dict[str, Any]
_ETA_SHARES = (0, 0.001, 0.01, 0.1, 1)


@dataclass(frozen=True)
class Task:
    name: str
    mdp: Mdp
    features: Floats
    length: int
    """Episodes in a run, each followed by a measurement, or else steps."""
    runs: int
    episodic: bool = False
    measure_every: int = 1
    at_start: bool = False
    """The error is the first state's. Otherwise it is over all visits, as a share of the error of θ = 0."""

    def errors(self, learners: Sequence[Learner]) -> Floats:
        """Squared error from the projected values: [run, time, learner]. Every call learns from the same runs."""
        mdp, truth, phi = self.mdp, self.mdp.projected_values(self.features), [sparse(row) for row in self.features]
        importance = np.eye(len(truth))[mdp.start] if self.at_start else mdp.visits() / (mdp.visits() @ truth**2)
        errors: list[Floats] = []
        for seed in range(self.runs):
            steps = mdp.sample(np.random.default_rng([1, seed]), self.length, self.episodic)
            gammas, sweep = mdp.gammas[steps], Sweep(learners, self.features.shape[1])
            due = gammas == 0 if self.episodic else np.arange(1, self.length + 1) % self.measure_every == 0
            stream = zip(steps.state, steps.state_next, mdp.rewards[steps], gammas, mdp.ratios(steps), due, strict=True)
            with np.errstate(all="ignore"):
                for state, state_next, reward, gamma, rho, is_due in stream:
                    sweep.learn(phi[state], phi[state_next], reward, gamma, rho)
                    if is_due:
                        errors.append(importance @ np.square(self.features @ sweep.weights() - truth[:, None]))
        # A learner that diverged gets an error that is never the best, and can still be averaged.
        return np.fmin(errors, 1e100).reshape(self.runs, -1, len(learners))


class Study:
    """One kind of learner on one task, with every λ and every choice of its other parameters."""

    def __init__(self, task: Task, lambdas: Sequence[float], choices: Sequence[Learner]) -> None:
        self.task, self.lambdas, self.choices = task, lambdas, choices
        errors = task.errors([{**choice, "lambda": lam} for lam in lambdas for choice in choices])
        self.curves = errors.reshape(task.runs, -1, len(lambdas), len(choices))
        self.averages = self.curves.mean(axis=1)
        self._best_choices = self.averages.mean(axis=0).argmin(axis=1)
        self.by_lambda: Floats = self.averages[:, np.arange(len(lambdas)), self._best_choices]
        """[run, λ]"""
        self._best_lambda = int(self.by_lambda.mean(axis=0).argmin())
        self.best = self.by_lambda[:, self._best_lambda]

    def over(self, other: "Study") -> Estimate:
        """The ratio of their errors, each at its best."""
        return ratio(self.best, other.best)

    def row(self) -> Row:
        choice = dict(self.choices[self._best_choices[self._best_lambda]])
        kind = choice.pop("kind")
        best = ", ".join(f"{name} {value:.3g}" for name, value in choice.items())
        lam = self.lambdas[self._best_lambda]
        return {"Task": self.task.name, "Learner": kind, "λ": lam, "Others": best, "Error": mean(self.best)}


def compare(task: Task, lambdas: Sequence[float], grids: Iterable[Sequence[Learner]]) -> dict[str, Study]:
    return {choices[0]["kind"].upper(): Study(task, lambdas, choices) for choices in grids}


def draw_by_lambda(axes: Axes, studies: Mapping[str, Study]) -> None:
    for name, study in studies.items():
        places = range(len(study.lambdas))
        band(axes, places, study.by_lambda, name, ".-" if name.startswith(("WIS", "U-")) else ".--")
        axes.set_xticks(places, [f"{lam:g}" for lam in study.lambdas], rotation=90)
        axes.set(title=study.task.name, xlabel="λ", ylabel="mean squared error", yscale="log")
    # An error above 1 is worse than learning nothing, and may be astronomical.
    axes.set_ylim(0.7 * min(study.best.mean() for study in studies.values()), min(axes.get_ylim()[1], 2))


def powers(low: float, high: float, step: float) -> list[float]:
    """Of ten."""
    return [float(10**power) for power in np.arange(low, high + step / 2, step).round(6)]


def usage_grid(kind: str, first_usages: Sequence[float], **others: Sequence[float]) -> list[Learner]:
    """η is given as a share of the first step size, 1/u₀."""
    return [
        learner
        for u0 in first_usages
        for learner in grid(kind, u0=[u0], eta=[share / u0 for share in _ETA_SHARES], **others)
    ]
