"""Policy search on a simulator, with the fit and the defaults of a horde's `improve`, without a horde's cost a step."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from experiments.framework import Claim, band, mean
from experiments.framework.results import Row
from gvf.learners.policy_search.episodes import Episodes, Gaussian
from gvf.learners.policy_search.selection import Improvement, improve
from gvf.policy_search.fitting import method_of
from gvf.simulators.control import Floats, Task
from gvf.spec import SearchedPolicy

GAMMA = 0.99
_TRAINING, _TESTING, SET_UP = range(3)
"""Seeds."""
QUARTERS = [0, 0.25, 0.5, 0.75, 1]


@dataclass
class Trials:
    """Independent trials, simulated side by side. Every method meets the same starts and the same noise."""

    task: Task
    centers: Floats
    """[trials, B, signals], of Gaussian basis functions."""
    width: float
    initial: Sequence[Gaussian]

    def roll_out(self, policies: Sequence[Gaussian], count: int, rng: np.random.Generator) -> list[Episodes]:
        """`count` episodes for each trial."""
        task, trials = self.task, len(policies)
        weights, std = map(np.array, zip(*policies, strict=True))
        states, steps = task.start(rng, trials * count), []
        for _ in range(task.steps):
            phi = self.basis(states.reshape(trials, count, -1))
            actions = phi @ weights.mT + std[:, None] * rng.standard_normal((trials, count, task.dimensions))
            states, rewards = task.step(states, actions.reshape(trials * count, -1))
            steps.append((phi, actions, rewards.reshape(trials, count, 1)))
        columns = (
            np.stack(column, axis=2).reshape(trials, count * task.steps, -1) for column in zip(*steps, strict=True)
        )
        return [
            Episodes(phi, actions, policy.log_density(phi, actions), rewards[:, 0], np.full(count, task.steps))
            for policy, phi, actions, rewards in zip(policies, *columns, strict=True)
        ]

    def basis(self, states: Floats) -> Floats:
        sensed, centers = states[..., : self.centers.shape[-1]], self.centers
        squares = (sensed**2).sum(axis=-1)[..., None] - 2 * sensed @ centers.mT + (centers**2).sum(axis=-1)[:, None]
        return np.asarray(np.exp(-squares / (2 * self.width**2)))

    def test(self, policies: Sequence[Gaussian], count: int) -> Floats:
        """Each trial's mean return over episodes that nothing learns from."""
        tested = self.roll_out(policies, count, np.random.default_rng(_TESTING))
        return np.array([episodes.rewards @ GAMMA**episodes.steps / count for episodes in tested])


class Search:
    """One method on every trial. `settings` are those of a `searched` policy."""

    def __init__(self, trials: Trials, per_iteration: int, **settings: Any) -> None:
        self.trials, self.policies, self._per_iteration = trials, list(trials.initial), per_iteration
        self._settings, self._rng = settings, np.random.default_rng(_TRAINING)
        self.kept: list[list[Episodes]] = []

    def collect(self) -> None:
        reused = [] if self._settings.get("method") == "rwr" else self.kept
        self.kept = [*reused, self.trials.roll_out(self.policies, self._per_iteration, self._rng)]

    def fit(self, **settings: Any) -> list[Improvement]:
        """What each trial would become, under these settings in place of the search's own."""
        spec = SearchedPolicy(kind="searched", gamma=GAMMA, **self._settings | settings)
        trials = zip(zip(*self.kept, strict=True), self.policies, self.trials.initial, strict=True)
        return [
            improve(_joined(batches), policy, method_of(spec, initial), np.ones(policy.weights.shape[1]))
            for batches, policy, initial in trials
        ]

    def iterate(self) -> None:
        self.collect()
        self.policies = [found.policy for found in self.fit()]

    def curve(self, iterations: Sequence[int], tests: int) -> Floats:
        """[trials, iterations]: the return after each of these numbers of iterations, of which the first is 0."""
        returns = [self.trials.test(self.policies, tests)]
        for count in np.diff(iterations):
            for _ in range(count):
                self.iterate()
            returns.append(self.trials.test(self.policies, tests))
        return np.column_stack(returns)


def fixed(nu: float) -> dict[str, Any]:
    """With nothing to choose, the folds do not change the fit, and two cost least."""
    return {"method": "aiw", "nu": nu, "folds": 2}


def three_ways(trials: Trials, iterations: Sequence[int]) -> dict[str, Floats]:
    """The comparison of §4.2 and §4.3: 10 episodes an iteration, and 20 to test."""
    methods = {"R³": {"nu": QUARTERS}, "ν = 0": fixed(0), "ν = 1": fixed(1)}
    return {name: Search(trials, 10, **settings).curve(iterations, 20) for name, settings in methods.items()}


def r3_leads(source: str, curves: Mapping[str, Floats]) -> list[Claim]:
    """What the paper claims of `three_ways` on both tasks."""
    first, last = curves["R³"][:, 0], curves["R³"][:, -1]
    return [
        Claim.less(source, "R³ improves the return (first minus last)", first, last),
        *(Claim.less(source, f"{name} ends below R³", curves[name][:, -1], last) for name in ("ν = 0", "ν = 1")),
    ]


def draw(axes: Axes, iterations: Sequence[int], curves: Mapping[str, Floats]) -> None:
    for name, curve in curves.items():
        band(axes, iterations, curve, name)
    axes.set(xlabel="Iterations", ylabel="Return")


def tabulate(iterations: Sequence[int], curves: Mapping[str, Floats]) -> list[Row]:
    shown = (0, len(iterations) // 2, -1)
    return [{"Method": name} | {f"After {iterations[k]}": mean(c[:, k]) for k in shown} for name, c in curves.items()]


def _joined(batches: Sequence[Episodes]) -> Episodes:
    parts = ((batch.phi, batch.actions, batch.log_mu, batch.rewards, batch.lengths) for batch in batches)
    return Episodes(*map(np.concatenate, zip(*parts, strict=True)))
