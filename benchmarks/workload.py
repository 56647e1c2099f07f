"""The reference workload: 2,160 GVFs on 6,065 binary features, 457 active, a tenth of them changing a step."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from learners.kernel import Floats, Indices

GAMMAS = (0.0, 0.8, 0.95, 0.9875)
LAMBDA = 0.9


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

    def states(self, count: int) -> Iterator[tuple[Indices, Floats]]:
        """The active features and the sensors' readings at each step."""
        rng = np.random.default_rng(0)
        order, changing = rng.permutation(self.features), round(self.active / 10)
        for _ in range(count):
            leaving = rng.choice(self.active, changing, replace=False)
            coming = self.active + rng.choice(self.features - self.active, changing, replace=False)
            order[leaving], order[coming] = order[coming], order[leaving]
            yield np.sort(order[: self.active]), rng.random(self.sensors)

    def transitions(self, count: int) -> Iterator[dict[str, Any]]:
        for seq, (coded, sensors) in enumerate(self.states(count)):
            yield {"seq": seq, "next_obs": {"coded": coded.tolist(), "sensors": sensors.tolist()}}
