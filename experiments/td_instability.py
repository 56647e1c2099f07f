"""Three ways for TD(λ) to diverge, and ETD(λ) on the same tasks. Mahmood's thesis, §9.3–9.5 and §10.3."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from experiments.framework import Claim, Result, Settings, mean, panels
from experiments.framework.results import Row
from experiments.mdp_sweeps import state_weights
from experiments.tasks.mdp import Mdp
from experiments.tasks.small_mdps import two_states
from gvf.learners.kernel import Floats, Indices

KINDS = ("td", "etd")
_EVERY = 20


@dataclass(frozen=True)
class Case:
    section: str
    name: str
    mdp: Mdp
    parameters: dict[str, Any]
    alphas: dict[str, tuple[float, ...]]
    keys: dict[str, float]
    """The key matrices to reproduce."""

    def key(self, kind: str) -> float:
        return float(self.mdp.key_matrix(kind, self.parameters["lambda"], self.parameters.get("interest", 1)).item())


CASES = (
    Case(
        "§9.3",
        "off-policy",
        two_states(0.9, target=(0.1, 0.9)),
        {"lambda": 0},
        {"td": (0.01, 0.02, 0.03), "etd": (0.001, 0.005, 0.01)},
        {"td": -0.01625, "etd": 0.9985},
    ),
    Case(
        "§9.4",
        "λ by state",
        two_states(0.99),
        {"lambda": (1, 0.8)},
        {"td": (0.0001, 0.0002, 0.0003), "etd": (0.001, 0.002, 0.003)},
        {"td": -0.05619, "etd": 0.8521},
    ),
    Case(
        "§9.5",
        "interest by state",
        two_states(0.99),
        {"lambda": 0.5, "interest": (1.6, 0.4)},
        {"td": (0.001, 0.002, 0.003), "etd": (0.001, 0.002, 0.003)},
        {"td": -0.04109, "etd": 3.604},
    ),
)


def run(settings: Settings) -> Result:
    runs, length = settings.pick((30, 5000), (3, 1000))
    figure, all_axes = panels(len(CASES), len(KINDS))
    table: list[Row] = []
    claims: list[Claim] = []
    for column, case in enumerate(CASES):
        for row, kind in enumerate(KINDS):
            weights = _measure(column, kind, runs, length)
            steps = _EVERY * np.arange(weights.shape[1])
            expected = (1 - case.key(kind) * np.array(case.alphas[kind])) ** steps[:, None]
            _draw(all_axes[row * len(CASES) + column], case, kind, steps, weights, expected)
            claims += _claims(case, kind, weights[:, -1])
            table += [
                {
                    "Task": case.name,
                    "Learner": kind.upper(),
                    "α": alpha,
                    "Step": int(steps[-1]),
                    "θ by the expected update": float(expected[-1, k]),
                    "θ": mean(weights[:, -1, k]),
                    "Largest |θ| on the way": float(np.abs(weights[..., k]).max()),
                }
                for k, alpha in enumerate(case.alphas[kind])
            ]
    method = f"""The thesis gives three tasks on which TD diverges and emphatic TD (ETD) does not. Each has two states
        and one feature, whose true weight θ is 0. There are {runs} runs from θ = 1 at each of the thesis's step sizes
        α. A run has {length:,} steps, since the thesis gives no length.

        The key matrix is the matrix of a learner's expected update. With one feature it is a single number, and the
        learner diverges if that number is negative. The key matrices here are exact, and come from the code behind `gvf
        stability`. The thesis prints only TD's, so the references for ETD were computed separately from this code."""
    return Result("Where TD diverges and ETD does not", method, figure, table, claims)


def _measure(index: int, kind: str, runs: int, steps: int) -> Floats:
    """θ as [run, every twentieth step, step size]."""
    case = CASES[index]
    learners = [{"kind": kind, "alpha": alpha, **case.parameters} for alpha in case.alphas[kind]]
    walks = (case.mdp.walk(steps + 1, np.random.default_rng([index, seed])) for seed in range(runs))
    return np.array([state_weights(case.mdp, learners, walk, start=1)[::_EVERY, 0] for walk in walks])


def _claims(case: Case, kind: str, last: Floats) -> list[Claim]:
    source, key, reference = case.section if kind == "td" else "§10.3", case.key(kind), case.keys[kind]
    named, agrees = f"{kind.upper()}, {case.name}", abs(key / reference - 1) < 1e-3
    exact = Claim.exact(source, f"{named}: the key matrix", key, agrees, f"{reference:g}")
    if kind == "td":
        return [exact, Claim.above(source, f"{named}: θ ends above 1, at each run's best α", mean(last.min(axis=1)), 1)]
    worst = mean(np.abs(last).max(axis=1))
    return [exact, Claim.below(source, f"{named}: |θ| ends below 0.1, at each run's worst α", worst, 0.1)]


def _draw(axes: Axes, case: Case, kind: str, steps: Indices, weights: Floats, expected: Floats) -> None:
    for k, alpha in enumerate(case.alphas[kind]):
        axes.plot(steps, weights[..., k].T, f"C{k}", alpha=0.2, linewidth=0.6)
        axes.plot(steps, expected[:, k], f"C{k}", linewidth=2, label=f"α = {alpha:g}, expected", zorder=3)
    axes.set(title=f"{kind.upper()}, {case.name}", xlabel="step", ylabel="θ")
    axes.legend(fontsize="small")
