"""Ordinary against weighted importance sampling, with features. Mahmood's thesis, §5.2."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

import gvf
from experiments.framework import Claim, Result, Settings, band, grid, mean, panels, ratio
from experiments.framework.results import Row
from experiments.tasks.finite import projection
from experiments.tasks.mountain_car import Tiles
from experiments.tasks.sarsa_driver import TARGET_EPSILON, Driver, random_states
from gvf.learners.kernel import Floats, Indices, spread

_STATES, _OUTPUTS, _MEASUREMENTS = 25, 100, 20
_KINDS = ("ois-ls", "wis-ls")
Samples = tuple[Indices, Floats, Floats]
"""States, returns and importance weights."""


class Task(NamedTuple):
    name: str
    features: Floats
    values: Floats
    epsilons: Floats
    draw: Callable[[np.random.Generator], Samples]


def toy_tasks(samples: int) -> Iterator[Task]:
    rng = np.random.default_rng(0)
    target, behavior = (chances / chances.sum(axis=1, keepdims=True) for chances in rng.random((2, _STATES, _OUTPUTS)))

    def draw(rng: np.random.Generator) -> Samples:
        states = rng.integers(_STATES, size=samples)
        outputs = rng.multinomial(1, behavior[states]).argmax(axis=1)
        return states, outputs + rng.normal(0, 0.1, samples), (target / behavior)[states, outputs]

    bits, reals = rng.integers(2, size=(_STATES, 10)).astype(np.float64), rng.random((_STATES, 10))
    for name, features in {"tabular": np.eye(_STATES), "0/1 features": bits, "[0, 1] features": reals}.items():
        yield Task(f"Toy task, {name}", features, target @ np.arange(_OUTPUTS), np.array([1e-4]), draw)


def car_tasks(episodes_each: int, epsilons: Floats) -> Iterator[Task]:
    rng = np.random.default_rng(0)
    driver, starts, tiles = Driver(rng), random_states(rng, _STATES), Tiles(10, 8, max_features=64)
    features = np.array([spread(tiles(*start), tiles.size) for start in starts])
    values = driver.drive(rng, starts.repeat(50, axis=0), TARGET_EPSILON)[0].reshape(_STATES, -1).mean(axis=1)

    def draw(exploration: float, rng: np.random.Generator) -> Samples:
        states = rng.permutation(np.arange(_STATES).repeat(episodes_each))
        return states, *driver.drive(rng, starts[states], exploration)

    for exploration in (0.1, 0.2):
        yield Task(f"Mountain Car, {exploration}-greedy", features, values, epsilons, partial(draw, exploration))


def errors(task: Task, samples: Samples) -> Floats:
    """Normalised squared projected error: [kind, ε, time]. Each sample is an episode of one step."""
    # Reading the weights solves for them, so the learners need never solve by themselves.
    learners = [
        learner for kind in _KINDS for learner in grid(kind, epsilon=task.epsilons.tolist(), solve_every=[10**6])
    ]
    question = {"cumulant": "reward", "gamma": 0, "policy": "target"}
    horde = gvf.Horde(
        {
            "signals": {"phi": {"size": task.features.shape[1]}, "chance": {}},
            "actions": ["taken", "other"],
            "features": [{"kind": "raw", "signals": ["phi"]}],
            "policies": {"target": {"kind": "discrete", "probs": {"taken": "chance", "other": "1 - chance"}}},
            "gvfs": [{"name": str(k), "learner": learner, **question} for k, learner in enumerate(learners)],
        }
    )
    weights = []
    for batch in np.array_split(np.column_stack(samples), _MEASUREMENTS):
        transitions = []
        for state, outcome, weight in batch:
            # Two probabilities whose ratio is the weight.
            obs, behavior = {"phi": task.features[int(state)], "chance": weight / (1 + weight)}, 1 / (1 + weight)
            ending = {"next_obs": obs, "reward": outcome, "terminated": True}
            transitions.append({"obs": obs, "action": "taken", "behavior_prob": behavior, **ending})
        horde.send(transitions, reply="none")
        weights.append([horde.weights(str(k)) for k in range(len(learners))])
    truth = projection(task.features, task.values, np.ones(_STATES))
    squares = np.square(np.array(weights) @ task.features.T - truth).sum(axis=2) / (truth @ truth)
    return np.asarray(squares.T.reshape(len(_KINDS), len(task.epsilons), -1))


def run(settings: Settings) -> Result:
    runs, samples, episodes_each = settings.pick((30, 1000, 20), (2, 60, 2))
    epsilons = settings.pick(10.0 ** np.arange(-12, 9, 2), np.array([1e-4]))
    figure, all_axes = panels(3, 2)
    all_axes.pop().remove()
    claims: list[Claim] = []
    table: list[Row] = []
    for axes, task in zip(all_axes, [*toy_tasks(samples), *car_tasks(episodes_each, epsilons)], strict=True):
        data = [task.draw(np.random.default_rng([1, seed])) for seed in range(runs)]
        seen = np.arange(1, _MEASUREMENTS + 1) * len(data[0][0]) / _MEASUREMENTS
        averages = []
        for kind, curves in zip(_KINDS, np.stack([errors(task, one) for one in data], axis=2), strict=True):
            best = curves.mean(axis=(1, 2)).argmin()
            averages.append(curves[best].mean(axis=1))
            band(axes, seen, curves[best], kind.upper())
            scores = {"Error over learning": mean(averages[-1]), "Last error": mean(curves[best, :, -1])}
            table.append({"Task": task.name, "Learner": kind, "ε": task.epsilons[best], **scores})
        axes.set(title=task.name, xlabel="samples", ylabel="normalised MSPE", yscale="log")
        claims.append(Claim.below("§5.2", f"{task.name}: WIS-LS/OIS-LS is under 1", ratio(averages[1], averages[0]), 1))
    method = f"""Does weighted importance sampling still beat the ordinary kind when values are fitted to features? The
        least-squares learners `ois-ls` and `wis-ls` run in a `gvf.Horde`, for {runs} runs. The error is the squared
        distance from the best fit that the features allow, averaged over {_MEASUREMENTS} points during learning. The
        table divides WIS-LS's error by OIS-LS's.

        On Mountain Car, each learner gets its best of {len(epsilons)} values of the regularizer ε. The ten tilings are
        hashed into 60 features, where the thesis has 64."""
    return Result("OIS-LS against WIS-LS", method, figure, table, claims)
