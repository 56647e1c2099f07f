"""WIS-LSTD(λ) against off-policy LSTD(λ). Mahmood's thesis, §6.5."""

import numpy as np

from experiments.comparison import Task, compare, draw_by_lambda, powers
from experiments.framework import Claim, Result, Settings, band, grid, panels, ratio
from experiments.framework.statistics import highest_ratio
from experiments.tasks.finite import binary_features, sparse_walk, unit_length

_LAMBDAS = (0, 0.5, 0.8, 0.9, 0.95, 0.975, 1)
# The features, and the λ and ε of the thesis's learning curves.
_TASKS = {"Tabular": (np.eye(11), 0, 1), "Binary features": (unit_length(binary_features(11)), 0.95, 10)}


def run(settings: Settings) -> Result:
    runs, episodes = settings.pick((30, 200), (2, 10))
    epsilons = powers(-3, 3, 0.5)
    figure, axes = panels(3, 2)
    claims, table = [], []
    for row, (name, (features, lam, epsilon)) in enumerate(_TASKS.items()):
        task = Task(name, sparse_walk(), features, episodes, runs, episodic=True, at_start=True)
        studies = compare(task, _LAMBDAS, [grid(kind, epsilon=epsilons) for kind in ("lstd", "wis-lstd")])
        table += [study.row() for study in studies.values()]
        curves = {kind: one.curves[:, :, _LAMBDAS.index(lam), epsilons.index(epsilon)] for kind, one in studies.items()}

        by_episode, by_lambda, by_epsilon = axes[3 * row : 3 * row + 3]
        draw_by_lambda(by_lambda, studies)
        for kind, study in studies.items():
            band(by_episode, np.arange(episodes) + 1, curves[kind], kind)
            for shown in (0, 0.9, 1):
                style = "-" if kind == "WIS-LSTD" else "--"
                band(by_epsilon, epsilons, study.averages[:, _LAMBDAS.index(shown)], f"{kind}({shown})", style)
        by_episode.set(title=f"{name}, λ = {lam}, ε = {epsilon}", xlabel="episodes", yscale="log")
        by_epsilon.set(title=name, xlabel="ε", xscale="log", yscale="log", ylim=(1e-3, 1e2))

        new, old = studies["WIS-LSTD"], studies["LSTD"]
        learning = ratio(curves["WIS-LSTD"].mean(axis=1), curves["LSTD"].mean(axis=1))
        every_lambda = highest_ratio(new.by_lambda, old.by_lambda)
        claims += [
            Claim.below("§6.5", f"{name}: the ratio is under 1 at λ = {lam}, ε = {epsilon}", learning, 1),
            Claim.below(
                "§6.5", f"{name}: the ratio is under 1 at every λ, with the best ε (its highest)", every_lambda, 1
            ),
            Claim.below("§6.5", f"{name}: the ratio is under 0.1 with the best λ and ε", new.over(old), 0.1),
        ]
    method = f"""The two least-squares TD learners predict off-policy on a random walk of 11 states. "The ratio" is
        `wis-lstd`'s squared error at the first state divided by `lstd`'s, each averaged over {episodes} episodes. There
        are {runs} runs, {len(_LAMBDAS)} values of λ and {len(epsilons)} values of the regularizer ε, where the thesis
        has 100, 14 and 31."""
    return Result("WIS-LSTD against LSTD", method, figure, table, claims)
