"""Importance-sampling estimators of one state's value. Mahmood's thesis, §4.1–4.3."""

from itertools import product

import numpy as np

from experiments.framework import Claim, Result, Settings, band, mean, panels, ratio
from experiments.framework.results import Row
from experiments.framework.statistics import highest_ratio
from experiments.tasks.finite import Mdp, Steps, chain, walk
from gvf.learners.kernel import Floats
from gvf.learners.linear.estimators import NAMES, Episodes, Estimators

_NOISE = 0.1
_EPISODES = (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000)
_GAMMAS = np.array([0.99] * 8 + [0.0])
_SECOND_PAYS = np.tile([0.0, 1.0], (9, 1))
_TASKS = {
    "chain": chain(_SECOND_PAYS, _GAMMAS, 0.9),
    "discounted chain": chain(_SECOND_PAYS, np.array([1.0] + [0.1] * 7 + [0.0]), 0.9),
    "cancelling chain": chain(np.array([[-1.0, -1.0]] * 8 + [[11.0, 11.0]]), _GAMMAS, 0.9),
    "cancelling walk": walk(2 * _SECOND_PAYS - 1, 0.99, 0.9),
    "walk": walk(_SECOND_PAYS, 0.99, 0.9),
}
_SHOWN = [name for name in NAMES if name != "wpdis"]
# The section, the task, and that the first estimator's error is under this many times the second's.
_ORDERINGS = (
    ("§4.2", "discounted chain", "ois2", 1, "ois"),
    ("§4.2", "discounted chain", "wis2", 1, "wis"),
    ("§4.3", "chain", "pris", 1, "ois2"),
    ("§4.3", "chain", "wpris", 1, "wis2"),
    ("§4.3", "chain", "wpris", 0.1, "wis2"),
    ("§4.3", "cancelling chain", "ois2", 1, "pris"),
    ("§4.3", "cancelling walk", "wis2", 1, "wpris"),
    ("§4.3", "cancelling walk", "wis2", 0.1, "wpris"),
    ("§4.3", "walk", "wis2", 1, "wpris"),
)


def estimators(task: Mdp, steps: Steps, noise: Floats | float) -> Estimators:
    gammas = task.gammas[steps]
    lengths = np.diff(np.flatnonzero(gammas == 0), prepend=-1)
    return Estimators(Episodes(task.ratios(steps), task.rewards[steps] + noise, gammas, lengths))


def errors(task: Mdp, runs: int, episodes: tuple[int, ...]) -> dict[str, Floats]:
    """Each estimator's normalised squared error: [run, episodes seen]."""
    estimates = []
    for seed in range(runs):
        rng = np.random.default_rng(seed)
        steps = task.sample(rng, episodes[-1], episodic=True)
        terms = estimators(task, steps, rng.normal(0, _NOISE, len(steps.state)))
        estimates.append([terms.estimate(np.where(np.arange(episodes[-1]) < seen, 1.0, 0.0)) for seen in episodes])
    squares = (np.array(estimates) / task.values()[task.start] - 1) ** 2
    return dict(zip(NAMES, np.moveaxis(squares, 2, 0), strict=True))


def exact_claims() -> list[Claim]:
    """The chain's 512 episodes are equally likely, so one of each is the limit of endless data."""
    task, states = _TASKS["chain"], np.tile(np.arange(9), 512)
    steps = Steps(states, np.array(list(product((0, 1), repeat=9))).ravel(), (states + 1) % 9)
    misses = dict(zip(NAMES, abs(estimators(task, steps, 0.0).estimate() / task.values()[0] - 1), strict=True))
    wpdis = misses.pop("wpdis")
    worst = max(misses.values())
    return [
        Claim.exact(
            "§4.1–4.3", "Given every episode of the chain once, six are exact: worst error", worst, worst < 1e-12
        ),
        Claim.exact(
            "§4.3", "A seventh, WPDIS, is still wrong on those episodes (its relative error)", wpdis, wpdis > 1e-3
        ),
    ]


def run(settings: Settings) -> Result:
    runs, preference_runs = settings.pick((400, 50), (5, 3))
    preferences = settings.pick(np.arange(1, 50) / 50, np.array([0.1, 0.9]))
    curves = {name: errors(task, runs, _EPISODES) for name, task in _TASKS.items()}
    swept = [errors(chain(_SECOND_PAYS, _GAMMAS, p), preference_runs, _EPISODES[-1:]) for p in preferences]
    ois, wis = (np.hstack([point[name] for point in swept]) for name in ("ois", "wis"))

    figure, (*task_axes, swept_axes) = panels(3, 2)
    for axes, (task, curve) in zip(task_axes, curves.items(), strict=True):
        for name in _SHOWN:
            band(axes, _EPISODES, curve[name], name.upper(), "-" if name.startswith("w") else "--")
        axes.set(title=task, xlabel="episodes", ylabel="normalised MSE", xscale="log", yscale="log")
    band(swept_axes, preferences, ois, "OIS", "--")
    band(swept_axes, preferences, wis, "WIS")
    swept_axes.set(title="chain, after 1,000 episodes", xlabel="target's probability of action 2", yscale="log")

    throughout = highest_ratio(curves["chain"]["wis"], curves["chain"]["ois"])
    high = highest_ratio(wis[:, preferences > 0.5], ois[:, preferences > 0.5])
    low = highest_ratio(ois[:, preferences < 0.5], wis[:, preferences < 0.5])
    claims = [
        Claim.below("§4.1", "Chain: WIS/OIS is under 0.1 throughout learning (its highest)", throughout, 0.1),
        Claim.below("§4.1", "WIS/OIS is under 1 for every target that favours the reward (its highest)", high, 1),
        Claim.below("§4.1", "OIS/WIS is under 1 for every target that avoids the reward (its highest)", low, 1),
        Claim.below("§4.1", "WIS/OIS is under 10 for every target (its highest)", highest_ratio(wis, ois), 10),
    ]
    for source, task, a, bound, b in _ORDERINGS:
        text = f"{task.capitalize()}: {a.upper()}/{b.upper()} is under {bound}"
        claims.append(Claim.below(source, text, ratio(curves[task][a][:, -1], curves[task][b][:, -1]), bound))
    method = f"""These are the importance-sampling estimators behind `gvf evaluate`, which [Off-policy
        analysis](analysis.md) describes. Each estimates one state's value under a target policy, from episodes of
        another policy. The tasks are chains, in which every action leads onwards, and random walks. In a "cancelling"
        task, positive and negative rewards offset each other.

        "WIS/OIS" means the mean squared error of WIS divided by that of OIS, after 1,000 episodes. There are {runs}
        runs, where the thesis has 50. The claims about every target use {preference_runs} runs for each of
        {len(preferences)} target policies. The thesis gives no discount or reward noise for the two walks, so they keep
        the chain's 0.99 and 0.1."""
    table: list[Row] = [
        {"Task": task, **{name.upper(): mean(curves[task][name][:, -1]) for name in _SHOWN}} for task in curves
    ]
    return Result("Tabular estimators", method, figure, table, claims + exact_claims())
