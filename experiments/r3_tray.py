"""Hachiya, Peters and Sugiyama, §4.2: a ball on a tray, with a policy for each axis."""

import numpy as np

from experiments.framework import Claim, Result, Settings, panels
from experiments.tasks.searching import Trials, draw, r3_leads, tabulate, three_ways
from gvf.learners.policy_search.episodes import Gaussian
from gvf.simulators.control import Floats, Task
from gvf.simulators.tray import Tray, axis_rewards

_CENTERS = np.column_stack([[-0.2, -0.2, -0.1, 0, 0, 0, 0.1, 0.2, 0.2], [-0.4, 0, 0.4] * 3])
_INITIAL = Gaussian(np.array([[-0.5, -0.5, 0, -0.5, 0, 0, 0, 0, 0]]), np.array([0.1]))


class _EachAxis(Task):
    """Trays as twice as many tasks: first every roll, and then every pitch."""

    signals = ("x", "v")
    steps = Tray.steps

    def start(self, rng: np.random.Generator, episodes: int) -> Floats:
        return _apart(Tray().start(rng, episodes // 2))

    def step(self, states: Floats, actions: Floats) -> tuple[Floats, Floats]:
        arrived, _ = Tray().step(_together(states), _together(actions))
        return _apart(arrived), _apart(axis_rewards(arrived))[:, 0]


def _apart(by_tray: Floats) -> Floats:
    return np.vstack([by_tray[:, 0::2], by_tray[:, 1::2]])


def _together(by_axis: Floats) -> Floats:
    return np.stack(np.split(by_axis, 2), axis=-1).reshape(len(by_axis) // 2, -1)


def run(settings: Settings) -> Result:
    count, iterations = settings.pick(30, 2), range(settings.pick(11, 2))
    trials = Trials(_EachAxis(), np.tile(_CENTERS, (2 * count, 1, 1)), 0.1, [_INITIAL] * 2 * count)
    curves = {name: curve[:count] + curve[count:] for name, curve in three_ways(trials, iterations).items()}
    figure, (axes,) = panels()
    draw(axes, iterations, curves)
    unweighted, weighted = curves["ν = 0"], curves["ν = 1"]
    third, fifth = min(3, iterations[-1]), min(5, iterations[-1])
    claims = [
        *r3_leads("§4.2", curves),
        Claim.less(
            "§4.2",
            "ν = 0 saturates: it gains less after iteration 3 than before",
            unweighted[:, -1] - unweighted[:, third],
            unweighted[:, third] - unweighted[:, 0],
        ),
        Claim.less("§4.2", "ν = 1 falls at iteration 5", weighted[:, fifth], weighted[:, fifth - 1]),
    ]
    method = f"""The paper balances a ball with a simulated robot arm. Here a tray that tilts on two axes stands in for
        the arm, under the paper's PD controller, so the dynamics are our own. Each axis has its own policy, reward and
        search, with the paper's basis functions and first weights. The return is the sum for the two axes. There are
        {count} trials of {iterations[-1]} iterations. An iteration has 10 episodes, and a policy is tested on 20."""
    return Result("R³ with a ball on a tray", method, figure, tabulate(iterations, curves), claims)
