"""The O(n) learners based on weighted importance sampling, against GTD and LSTD. Mahmood's thesis, §7.4."""

import numpy as np

from experiments.comparison import Learner, Study, Task, compare, draw_by_lambda, powers, usage_grid
from experiments.framework import Claim, Result, Settings, grid, mean, panels, ratio
from experiments.tasks.finite import binary_features, random_mdp, sparse_walk, unit_length

_LAMBDAS = (0, 0.3, 0.5, 0.7, 0.8, 0.9, 0.93, 0.95, 0.97, 0.99, 1)
_NEW, _OLD = ("WIS-TD", "WIS-GTD", "WIS-TO-GTD"), ("GTD", "TO-GTD")
# The best errors on the walk, in the results that the author published.
_PUBLISHED = {
    "GTD": 0.0786,
    "TO-GTD": 0.0970,
    "WIS-TD": 0.0468,
    "WIS-GTD": 0.0456,
    "WIS-TO-GTD": 0.0498,
    "LSTD-TO": 0.0558,
    "WIS-LSTD": 0.0243,
}


def grids(coarseness: int) -> list[list[Learner]]:
    """The thesis's, at a coarseness of 1."""
    alphas, usages = powers(-3, 0, 0.25 * coarseness), powers(0, 3, 0.25 * coarseness)
    return [
        *(grid(kind, alpha=alphas, beta=(0, 0.001, 0.01, 0.1)) for kind in ("gtd", "to-gtd")),
        usage_grid("wis-td", usages),
        *(usage_grid(kind, usages, beta=[0]) for kind in ("wis-gtd", "wis-to-gtd")),
        *(grid(kind, epsilon=powers(-3, 3, 0.2 * coarseness)) for kind in ("lstd-to", "wis-lstd")),
    ]


def orderings(task: str, studies: dict[str, Study]) -> list[Claim]:
    worst_new = max(studies[new].over(studies[old]) for new in _NEW for old in _OLD)
    to_lstd = max(studies[new].over(studies["LSTD-TO"]) for new in _NEW)
    high = {name: studies[name].by_lambda[:, np.array(_LAMBDAS) >= 0.9].mean(axis=1) for name in _NEW}
    lead = max(ratio(high["WIS-GTD"], high[other]) for other in ("WIS-TD", "WIS-TO-GTD"))
    return [
        Claim.below("§7.4", f"{task}: WIS-GTD is the best of the three from λ = 0.9 (the higher ratio)", lead, 1),
        Claim.below("§7.4", f"{task}: all three beat GTD and TO-GTD (the highest ratio)", worst_new, 1),
        Claim.below(
            "§7.4", f"{task}: the three are within 1.5 times LSTD-TO's error (the highest ratio)", to_lstd, 1.5
        ),
    ]


def run(settings: Settings) -> Result:
    runs, large_runs, shorter, coarseness = settings.pick((50, 15, 1, 1), (2, 2, 20, 4))
    small, large = (
        random_mdp(np.random.default_rng(0), 10, 3, 3, 2),
        random_mdp(np.random.default_rng(0), 100, 3, 10, 5),
    )
    tasks = [
        Task("Walk", sparse_walk(), binary_features(11), 100 // shorter, runs, episodic=True),
        Task("10 states", small, unit_length(binary_features(10)), 500 // shorter, runs, measure_every=5),
        Task("100 states", large, unit_length(binary_features(100)), 5000 // shorter, large_runs, measure_every=25),
    ]
    figure, all_axes = panels(3)
    claims, table = [], []
    for task, axes in zip(tasks, all_axes, strict=True):
        studies = compare(task, _LAMBDAS, grids(coarseness))
        draw_by_lambda(axes, studies)
        table += [study.row() for study in studies.values()]
        if task.episodic:
            for name, published in _PUBLISHED.items():
                claims.append(Claim.near("§7.4", f"Walk: {name}'s best error", mean(studies[name].best), published))
        claims += orderings(task.name, studies)
    method = f"""A usage-based learner sets each feature's step size by how much that feature has been used. Three of
        them, WIS-TD, WIS-GTD and WIS-TO-GTD, are compared with GTD, true online GTD (TO-GTD) and two least-squares
        learners. "The three" in the table are the usage-based ones. The error is the normalised squared error, averaged
        over learning, with each learner's best parameters.

        The tasks are a random walk, and two random MDPs of 10 and 100 states. The MDPs are our own draws, and their
        errors are measured at every 5th and every 25th step. There are {runs} runs, but only {large_runs} on 100
        states. The parameter grids are the thesis's, but with {len(_LAMBDAS)} of its 20 values of λ. The references are
        the author's published results."""
    return Result("Usage-based learners, off-policy", method, figure, table, claims)
