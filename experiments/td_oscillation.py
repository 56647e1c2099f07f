"""TD(λ) oscillates where its key matrix is far from symmetric, and ETD(λ) less. Mahmood's thesis, §9.7 and §10.3."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from experiments.framework import Claim, Estimate, Result, Settings, mean, panels
from experiments.framework.results import Row
from experiments.mdp_sweeps import state_weights
from experiments.tasks.mdp import Mdp, random_mdp
from gvf.learners.kernel import Floats
from gvf.learners.linear.key_matrix import chain_emphasis

KINDS = ("td", "etd", "etd")
"""The first ETD divides α by the mean emphasis, as a scaled step size does. The second does not."""
ALPHA = 0.1
TASKS = 6
_EVERY = 10
_DIVERGED = 100


class Task(NamedTuple):
    mdp: Mdp
    lam: Floats

    def eigenvalue(self, kind: str) -> complex:
        """The slower of the key matrix's two; of a complex pair, the upper."""
        slower = complex(np.linalg.eigvals(self.mdp.key_matrix(kind, self.lam)).astype(complex).min())
        return complex(slower.real, abs(slower.imag))

    def alphas(self) -> tuple[float, float, float]:
        """For each of `KINDS`."""
        chain = self.mdp.chain(self.lam)
        return ALPHA, ALPHA / float(chain.visits @ chain_emphasis(chain)), ALPHA

    def expected(self, learner: int, points: int) -> Floats:
        """The weights under the expected update, as [every tenth step, feature]."""
        update = np.eye(2) - self.alphas()[learner] * self.mdp.key_matrix(KINDS[learner], self.lam)
        return np.array([np.linalg.matrix_power(update, _EVERY * k).sum(axis=1) for k in range(points)])


def run(settings: Settings) -> Result:
    runs, steps, swing = settings.pick((30, 2000, 1.0), (2, 500, 0.05))
    tasks, drawn = _find_tasks(swing)
    weights = _measure(tasks, runs, steps)
    expected = np.array([[task.expected(j, weights.shape[3]) for j in range(len(KINDS))] for task in tasks])
    dips, diverged = _dips(weights), np.abs(weights).max(axis=(3, 4)) >= _DIVERGED
    method = f"""TD's weights can spiral towards their solution, and the thesis says that ETD's do so less. The tasks
        are random on-policy MDPs with three states and two features. As in the thesis, a task counts only if TD spirals
        inwards on it: the eigenvalues of its key matrix have a positive real part, and the ratio of their imaginary
        part to that is above {swing:g}. The first {TASKS} such tasks are used, and finding them took {drawn:,} draws.

        There are {runs} runs of {steps:,} steps, from the weights θ = (1, 1). TD has the step size α = {ALPHA}. The
        thesis gives ETD no α of its own, so ETD runs twice: with TD's α, and with that α divided by the task's mean
        emphasis. The "dip" is how far a weight swings below its true value of 0. A run has diverged once a weight
        reaches ±{_DIVERGED}."""
    table: list[Row] = [
        {
            "Task": k + 1,
            "Learner": kind.upper(),
            "α": task.alphas()[j],
            "Slowest eigenvalue": f"{task.eigenvalue(kind):.4f}".replace("j", "i"),
            "Dip of the expected update": float(_dips(expected[k, j])),
            "Dip": f"{diverged[:, k, j].sum()} runs diverged" if diverged[:, k, j].any() else mean(dips[:, k, j]),
        }
        for k, task in enumerate(tasks)
        for j, kind in enumerate(KINDS)
    ]
    td, etd, _ = dips.mean(axis=1).T
    calmer = sum(np.angle(task.eigenvalue("etd")) < np.angle(task.eigenvalue("td")) for task in tasks)
    claims = [
        Claim.above("§9.7", "TD's weights swing past their true value (mean dip)", mean(td), 0),
        Claim.near(
            "§10.3",
            "ETD's expected update turns less for each unit of decay (tasks where it does)",
            Estimate(float(calmer)),
            TASKS,
            within=0,
        ),
        Claim.near(
            "Beyond the thesis",
            "ETD settles with TD's α (share of runs that diverge)",
            mean(diverged[..., 2].mean(1)),
            0,
        ),
        Claim.less("§10.3", "With α divided by the mean emphasis, ETD's dip is smaller than TD's", etd, td),
    ]
    figure, all_axes = panels(3, 2)
    for k, axes in enumerate(all_axes):
        _draw(axes, f"Task {k + 1}", weights[:, k], expected[k])
    return Result("Oscillation of TD and ETD", method, figure, table, claims)


def _find_tasks(swing: float) -> tuple[list[Task], int]:
    rng, drawn = np.random.default_rng(0), 0
    tasks: list[Task] = []
    while len(tasks) < TASKS:
        task, drawn = Task(random_mdp(rng, 3, 2), rng.random(3)), drawn + 1
        eigenvalue = task.eigenvalue("td")
        if 0 < swing * eigenvalue.real < eigenvalue.imag:
            tasks.append(task)
    return tasks, drawn


def _measure(tasks: list[Task], runs: int, steps: int) -> Floats:
    """[run, task, learner, every tenth step, feature]."""
    weights = np.empty((runs, len(tasks), len(KINDS), steps // _EVERY, 2))
    for seed, k in np.ndindex(runs, len(tasks)):
        mdp, lam = tasks[k]
        walk = mdp.walk(steps, np.random.default_rng([seed, k + 1]))
        learners = [
            {"kind": kind, "alpha": alpha, "lambda": lam} for kind, alpha in zip(KINDS, tasks[k].alphas(), strict=True)
        ]
        histories = [state_weights(mdp, bank, walk, start=1)[::_EVERY] for bank in (learners[:1], learners[1:])]
        weights[seed, k] = np.moveaxis(np.concatenate(histories, axis=2), 2, 0)
    return np.nan_to_num(weights, nan=_DIVERGED).clip(-_DIVERGED, _DIVERGED)


def _dips(weights: Floats) -> Floats:
    return np.asarray(np.maximum(-weights.min(axis=(-2, -1)), 0))


def _draw(axes: Axes, title: str, weights: Floats, expected: Floats) -> None:
    steps = _EVERY * np.arange(expected.shape[1])
    for j, name in enumerate(("TD", "ETD, α over the mean emphasis")):
        axes.plot(steps, np.hstack(list(weights[:, j])), f"C{j}", alpha=0.15, linewidth=0.6)
        axes.plot(steps, expected[j], f"C{j}", linewidth=2, label=[name, "_"], zorder=3)
    axes.set(title=title, xlabel="step", ylabel="θ")
    axes.legend(fontsize="small")
