"""Hachiya, Peters and Sugiyama, §4.3: swinging up an Acrobot."""

import itertools

import numpy as np

from experiments.framework import Claim, Result, Settings, panels
from experiments.tasks.searching import SET_UP, Trials, draw, r3_leads, tabulate, three_ways
from gvf.learners.policy_search.episodes import Gaussian
from gvf.simulators.acrobot import Acrobot

_SHOULDERS, _ELBOWS, _SPEEDS = np.pi / 2 * np.arange(-3, 2), np.pi / 2 * np.arange(-1, 2), (-10, 0, 10)
_CENTERS = np.array(list(itertools.product(_SHOULDERS, _ELBOWS, _SPEEDS, _SPEEDS)))


def run(settings: Settings) -> Result:
    count, iterations = settings.pick(10, 2), settings.pick(range(0, 21, 2), range(2))
    weights = np.random.default_rng(SET_UP).uniform(-0.5, 0.5, (count, 1, len(_CENTERS)))
    trials = Trials(Acrobot(), np.tile(_CENTERS, (count, 1, 1)), 1.0, [Gaussian(k, np.ones(1)) for k in weights])
    curves = three_ways(trials, iterations)
    figure, (axes,) = panels()
    draw(axes, iterations, curves)
    unweighted, weighted = curves["ν = 0"], curves["ν = 1"]
    early = min(2, len(iterations) - 1)
    claims = [
        *r3_leads("§4.3", curves),
        Claim.less(
            "§4.3",
            f"ν = 0 is slower than ν = 1 at first, after {iterations[early]} iterations",
            unweighted[:, early],
            weighted[:, early],
        ),
    ]
    method = f"""The task is to swing up the Acrobot of the paper's Table 1, with the paper's PD controller and 135
        basis functions. The simulation is our own, and has no friction. There are {count} trials of {iterations[-1]}
        iterations. An iteration has 10 episodes, and a policy is tested on 20. The paper's energy-based controllers
        were not run."""
    return Result("R³ with the Acrobot", method, figure, tabulate(iterations, curves), claims)
