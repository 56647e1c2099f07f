"""Hachiya, Peters and Sugiyama, §4.1: a ball on a seesaw."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np

from experiments.framework import Claim, Result, Settings, band, mean, panels
from experiments.tasks.searching import GAMMA, SET_UP, Search, Trials, draw, fixed, tabulate
from gvf.learners.policy_search.episodes import Gaussian
from gvf.simulators.ball import Ball
from gvf.simulators.control import Floats

_NUS = [k / 10 for k in range(11)]
_RIDGES = [1e-2, 1e-3, 1e-4]
_EPISODES, _TESTS = 5, 50
_GRID = np.array(list(itertools.product(np.arange(-5, 5.5, 0.5), repeat=2)))


class _Reinforce(Search):
    """Episodic REINFORCE on k and σ, with the mean return as its baseline."""

    def __init__(self, trials: Trials, rate: float, unit_norm: bool = False) -> None:
        super().__init__(trials, _EPISODES, method="rwr")
        self._rate, self._unit_norm = rate, unit_norm

    def iterate(self) -> None:
        self.collect()
        for k, (episodes, (weights, std)) in enumerate(zip(self.kept[-1], self.policies, strict=True)):
            returns = episodes.so_far(GAMMA**episodes.steps * episodes.rewards)[episodes.ends - 1]
            z = (episodes.actions - episodes.phi @ weights.T) / std
            advantages = np.repeat(returns - returns.mean(), episodes.lengths) / len(returns)
            gradient = advantages @ np.hstack([z * episodes.phi, z**2 - 1]) / std
            step = self._rate * gradient / (np.linalg.norm(gradient) + 1e-300 if self._unit_norm else 1.0)
            self.policies[k] = Gaussian(weights + step[:-1], np.maximum(std + step[-1], 0.025))


class _Watched(Search):
    """R³, noting its choices and, at some iterations, what every ν would have earned and was scored."""

    def __init__(self, trials: Trials, probed: tuple[int, int]) -> None:
        super().__init__(trials, _EPISODES)
        self._probed = probed
        self.nus: list[list[float]] = []
        self.earned: dict[int, Floats] = {}
        self.scored: dict[int, Floats] = {}

    def iterate(self) -> None:
        self.collect()
        if (iteration := len(self.kept)) in self._probed:
            fits = [self.fit(method="aiw", nu=nu) for nu in _NUS]
            earned = [self.trials.test([found.policy for found in fit], _TESTS) for fit in fits]
            self.earned[iteration] = np.transpose(earned)
            self.scored[iteration] = np.transpose([[found.estimated_return for found in fit] for fit in fits])
        chosen = self.fit()
        self.policies = [found.policy for found in chosen]
        self.nus.append([found.weighting.nu for found in chosen])


def run(settings: Settings) -> Result:
    count, iterations = settings.pick(50, 3), settings.pick(range(0, 51, 5), range(5))
    rng = np.random.default_rng(SET_UP)
    initial = [Gaussian(k, np.array([0.5])) for k in rng.uniform(-0.2, 0.2, (count, 1, 10))]
    trials = Trials(Ball(), rng.uniform(-2, 2, (count, 10, 2)), 1.0, initial)
    r3 = _Watched(trials, settings.pick((10, 40), (2, 4)))
    searches: dict[str, Search] = {"R³": r3, "RWR": Search(trials, _EPISODES, method="rwr", folds=2)}
    searches |= {f"ν = {nu:g}": Search(trials, _EPISODES, **fixed(nu)) for nu in _NUS}
    searches |= {f"REINFORCE {rate}": _Reinforce(trials, rate) for rate in (0.005, 0.1)}
    searches["REINFORCE 0.1, unit norm"] = _Reinforce(trials, 0.1, unit_norm=True)
    for nu in (0.5, 1):
        searches[f"ν = {nu:g}, ridge chosen"] = Search(trials, _EPISODES, method="aiw", nu=nu, ridge=_RIDGES)
    curves = {name: search.curve(iterations, _TESTS) for name, search in searches.items()}

    # The fifth return of a curve is the one after 20 iterations.
    methods: dict[str, dict[str, Any]] = {"R³": {}, "ν = 0": fixed(0), "ν = 1": fixed(1)}
    with_more = {
        name: np.column_stack([curves[name][:, 4], Search(trials, 20, **given).curve([0, iterations[4]], _TESTS)[:, 1]])
        for name, given in methods.items()
    }

    figure, (learning, one_step, choices) = panels(3)
    drawn = ("R³", "RWR", "ν = 0", "ν = 0.5", "ν = 1", "REINFORCE 0.005", "REINFORCE 0.1")
    draw(learning, iterations, {name: curves[name] for name in drawn})
    for iteration in r3.earned:
        for what, values, style in (("Earned", r3.earned, "-"), ("Scored", r3.scored, "--")):
            band(one_step, _NUS, values[iteration], f"{what}, iteration {iteration}", style)
    one_step.set(xlabel="ν", ylabel="Return after one update")
    band(choices, range(1, len(r3.nus) + 1), np.transpose(r3.nus), "R³")
    choices.set(xlabel="Iteration", ylabel="ν chosen")

    claims = [*_ranking({name: curve[:, -1] for name, curve in curves.items()}), *_choosing(r3), *_steadiness(searches)]
    for name in ("R³", "ν = 1"):
        claims.append(Claim.less("Fig. 10", f"{name} earns less with 5 episodes than with 20", *with_more[name].T))
    r3_with_20, unweighted = (with_more[name][:, 1] for name in ("R³", "ν = 0"))
    claims.append(Claim.less("Fig. 10", "With 20, ν = 0 earns less than R³", unweighted, r3_with_20))
    method = f"""R³ is the default method of [policy search](policy-search.md). It reuses the episodes of earlier
        policies, and weights them by their importance ratios to a power ν, which it chooses by cross-validation. "ν =
        0.5" and the like are the same method with ν fixed. RWR (reward-weighted regression) reuses no episodes, and
        REINFORCE is a policy gradient method, shown with its step size. A higher return is better.

        There are {count} trials of {iterations[-1]} iterations. An iteration has 5 episodes, and a policy is tested on
        50. The paper gives no starting states, centres of the features, or ridge penalty. We draw the starts from U(−1,
        1)² and the centres from U(−2, 2)², and use a `searched` policy's default ridge. So R³ also chooses its ridge,
        while the others have 0.001 unless marked "ridge chosen". The paper has only plots, so the references come from
        an earlier trial of this set-up with other code."""
    return Result("R³ with a ball on a seesaw", method, figure, tabulate(iterations, curves), claims)


def _ranking(last: Mapping[str, Floats]) -> list[Claim]:
    best = max((f"ν = {nu:g}" for nu in _NUS), key=lambda name: last[name].mean())
    rivals = ("RWR", "ν = 0", "ν = 0.5", "ν = 1", "REINFORCE 0.005", "REINFORCE 0.1")
    claims = [Claim.less("Fig. 7", f"{name} ends below R³", last[name], last["R³"]) for name in rivals]
    claims.append(Claim.less("Fig. 7", f"The best of 11 fixed values, {best}, ends below R³", last[best], last["R³"]))
    for name in ("ν = 0.5, ridge chosen", "ν = 1, ridge chosen", "REINFORCE 0.1, unit norm"):
        claims.append(Claim.less("Beyond the paper", f"{name} ends below R³", last[name], last["R³"]))
    figures = {"R³": 13.9, "ν = 0.5": 13.0, "ν = 0": 12.6, "ν = 1": 12.4, "RWR": 12.3, "REINFORCE 0.1, unit norm": 14.9}
    return claims + [
        Claim.near("Fig. 7", f"Last return of {n}", mean(last[n]), figure) for n, figure in figures.items()
    ]


def _choosing(r3: _Watched) -> list[Claim]:
    claims = []
    for iteration, earned in r3.earned.items():
        for end in (0, -1):
            text = f"At iteration {iteration}, one update with ν = {_NUS[end]:g} earns less than with 0.1 or 0.2"
            claims.append(Claim.less("Fig. 6a", text, earned[:, end], earned[:, 1:3].mean(axis=1)))
        agreement = [np.corrcoef(*pair)[0, 1] for pair in zip(earned, r3.scored[iteration], strict=True)]
        text = f"At iteration {iteration}, a trial's scores follow its returns over ν: their correlation"
        claims.append(Claim.above("Fig. 6b", text, mean(agreement), 0.0))
    early, late = (half.mean(axis=0) for half in np.array_split(r3.nus, 2))
    return [*claims, Claim.less("Fig. 8", "The ν chosen is lower in the second half than in the first", late, early)]


def _steadiness(searches: Mapping[str, Search]) -> list[Claim]:
    def spread(name: str) -> Floats:
        """Each trial's share of the variance between trials of the policy's mean, averaged over a grid of states."""
        search = searches[name]
        means = search.trials.basis(_GRID[None]) @ np.array([policy.weights.T for policy in search.policies])
        return np.asarray(np.square(means - means.mean(axis=0)).mean(axis=(1, 2)))

    return [
        Claim.less("Fig. 9", f"The last policies vary less with {calm} than with {wild}", spread(calm), spread(wild))
        for calm, wild in (("ν = 0", "R³"), ("R³", "ν = 1"))
    ]
