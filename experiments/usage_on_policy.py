"""Step sizes from each feature's usage, against one constant step size. Mahmood's thesis, §7.4."""

import numpy as np

from experiments.comparison import Task, compare, draw_by_lambda, powers, usage_grid
from experiments.framework import Claim, Result, Settings, grid, panels, ratio
from experiments.framework.statistics import highest_ratio
from experiments.tasks.finite import binary_features, random_mdp, unit_length

_LAMBDAS = [tenths / 10 for tenths in range(9)] + [hundredths / 100 for hundredths in range(90, 101)]
_HIGH = np.array(_LAMBDAS) >= 0.95


def run(settings: Settings) -> Result:
    runs, shorter = settings.pick((50, 1), (2, 5))
    grids = [grid(kind, alpha=powers(-3, 1, 0.25)) for kind in ("td", "to-td")]
    grids += [usage_grid(kind, powers(-1, 3, 0.25)) for kind in ("u-td", "u-to-td")]
    figure, all_axes = panels(2)
    claims, table = [], []
    for axes, (states, branches, steps) in zip(all_axes, [(10, 3, 100), (100, 10, 1000)], strict=True):
        mdp, features = random_mdp(np.random.default_rng(0), states, 1, branches, 0), binary_features(states)
        task = Task(f"{states} states", mdp, unit_length(features), steps // shorter, runs, measure_every=steps // 100)
        studies = compare(task, _LAMBDAS, grids)
        draw_by_lambda(axes, studies)
        table += [study.row() for study in studies.values()]
        for base in ("TD", "TO-TD"):
            new, old, name = studies[f"U-{base}"].by_lambda, studies[base].by_lambda, f"{task.name}: U-{base}/{base}"
            high = highest_ratio(new[:, _HIGH], old[:, _HIGH])
            claims += [
                Claim.below("§7.4", f"{name} is under 1 at every λ from 0.95 (its highest)", high, 1),
                Claim.near("§7.4", f"{name} is about 1 at λ = 0", ratio(new[:, 0], old[:, 0]), 1),
            ]
        gap = abs(studies["TO-TD"].by_lambda[:, 0] / studies["TD"].by_lambda[:, 0] - 1).max()
        claims.append(Claim.exact("§7.4", f"{task.name}: TO-TD is TD at λ = 0 (relative gap)", gap, gap < 1e-9))
    method = f"""The usage-based U-TD and U-TO-TD are compared with TD and true online TD (TO-TD), which have one
        constant step size. "U-TD/TD" means U-TD's normalised error divided by TD's, each averaged over learning. The
        parameter grids are the thesis's, and there are {runs} runs. The two random chains are our own draws, and the
        larger one's error is measured at every 10th step."""
    return Result("Usage-based learners, on-policy", method, figure, table, claims)
