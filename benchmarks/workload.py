"""The reference workload: 2,160 GVFs on 6,065 binary features, 457 active, a tenth of them changing a step."""

import itertools
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gvf.learners.kernel import Features, Floats, Indices

GAMMAS = (0.0, 0.8, 0.95, 0.9875)
LAMBDA = 0.9


class Move(NamedTuple):
    phi: Features
    phi_next: Features
    cumulants: Floats


@dataclass(frozen=True)
class Workload:
    sensors: int = 540
    features: int = 6065
    active: int = 457

    @property
    def gvfs(self) -> int:
        return self.sensors * len(GAMMAS)

    @property
    def alpha(self) -> float:
        return 0.1 / self.active

    @property
    def gammas(self) -> Floats:
        return np.repeat(GAMMAS, self.sensors)

    def step_sizes(self, kind: str) -> dict[str, float]:
        """Emphasis makes ETD's steps up to nine times longer."""
        return {"alpha": self.alpha / (10 if kind == "etd" else 1), "beta": self.alpha / 100}

    def spec(self, kind: str = "td") -> dict[str, Any]:
        return {
            "signals": {"coded": {"indices": self.features}, "sensors": {"size": self.sensors}},
            "features": [{"kind": "raw", "signals": ["coded"]}],
            "gvfs": [
                {
                    "each": {"g": list(GAMMAS), "k": list(range(self.sensors))},
                    "name": "sensor{k}@{g}",
                    "cumulant": "sensors[{k}]",
                    "gamma": "{g}",
                    "learner": {"kind": kind, "lambda": LAMBDA, "alpha": self.alpha},
                }
            ],
        }

    def states(self, count: int, seed: int = 0) -> Iterator[tuple[Indices, Floats]]:
        """The active features and the sensors' readings at each step."""
        rng = np.random.default_rng(seed)
        order, changing = rng.permutation(self.features), round(self.active / 10)
        for _ in range(count):
            leaving = rng.choice(self.active, changing, replace=False)
            coming = self.active + rng.choice(self.features - self.active, changing, replace=False)
            order[leaving], order[coming] = order[coming], order[leaving]
            yield np.sort(order[: self.active]), rng.random(self.sensors)

    def transitions(self, count: int, seed: int = 0) -> Iterator[dict[str, Any]]:
        for seq, (coded, sensors) in enumerate(self.states(count, seed)):
            yield {"seq": seq, "next_obs": {"coded": coded.tolist(), "sensors": sensors.tolist()}}

    def moves(self, count: int) -> Iterator[Move]:
        states = ((Features(active, np.ones(self.active)), sensors) for active, sensors in self.states(count + 1))
        for (phi, _), (phi_next, sensors) in itertools.pairwise(states):
            yield Move(phi, phi_next, np.tile(sensors, len(GAMMAS)))

    def stepping(self, step: Callable[[Move], object], steps: int) -> Iterator[float]:
        """The CPU seconds that a step takes, in one round of `steps` after another."""
        moves = self.moves(10**9)
        while True:
            prepared = list(itertools.islice(moves, steps))
            started = time.process_time()
            for move in prepared:
                step(move)
            yield (time.process_time() - started) / steps


SMALL = Workload(sensors=25, features=1000, active=75)
