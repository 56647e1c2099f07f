"""The regression task of the thesis's chapters 11 and 12: 20 random bits, through a hidden network, plus noise."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import gvf
from experiments.framework import band, mean, panels
from gvf.learners.kernel import Floats
from gvf.supervised import fit

BITS = 20
BLOCK = 10_000


@dataclass(frozen=True)
class ThresholdNetwork:
    """The noise has variance 1, so no learner's mean squared error can be below that."""

    units: int = 20
    match: tuple[float, float] = (0.6, 0.6)
    """Each hidden unit fires where more than some share, between these, of the bits match its own."""
    ones: float = 0.5
    """The chance that a bit is 1."""

    def examples(self, seed: int, blocks: int) -> Iterator[tuple[Floats, Floats]]:
        rng = np.random.default_rng(seed)
        signs, outputs = rng.choice([-1.0, 1.0], (BITS, self.units)), rng.normal(size=self.units)
        thresholds = BITS * rng.uniform(*self.match, self.units) - (signs < 0).sum(axis=0)
        for _ in range(blocks):
            bits = (rng.random((BLOCK, BITS)) < self.ones).astype(np.float64)
            yield bits, (bits @ signs > thresholds) @ outputs + rng.normal(size=BLOCK)

    def errors(self, learners: dict[str, dict[str, Any]], runs: int, blocks: int) -> dict[str, Floats]:
        """Mean squared errors, [runs, blocks], for each named set of `ltu` keys. A run's learners see the same data."""
        return {name: np.array([self.run(ltu, seed, blocks) for seed in range(runs)]) for name, ltu in learners.items()}

    def run(self, ltu: dict[str, Any], seed: int, blocks: int) -> list[float]:
        horde = gvf.Horde(spec(seed=seed, **ltu))
        return [float(np.mean((y - fit(horde, bits, y)) ** 2)) for bits, y in self.examples(seed, blocks)]


def spec(**ltu: Any) -> dict[str, Any]:
    """LMS with the thesis's step size, 0.1 over the mean of ‖φ‖², on a bias and threshold units."""
    return {
        "signals": {"bits": {"size": BITS, "range": [0, 1]}, "y": {}},
        "features": [{"kind": "bias"}, {"kind": "ltu", "signals": ["bits"], "match": 0.6, **ltu}],
        "gvfs": [{"name": "y", "cumulant": "y", "gamma": 0, "learner": {"kind": "td", "alpha": {"scaled": 0.1}}}],
    }


def learning_curves(errors: dict[str, Floats]) -> tuple[Figure, dict[str, Floats], list[dict[str, Any]]]:
    """A figure, each run's error over its last 50,000 examples, and a table of those."""
    figure, (axes,) = panels()
    for name, runs in errors.items():
        band(axes, BLOCK * np.arange(1, runs.shape[1] + 1), runs, name)
    axes.set(xlabel="examples", ylabel="mean squared error")
    final = {name: runs[:, -5:].mean(axis=1) for name, runs in errors.items()}
    return figure, final, [{"Features": name, "Final squared error": mean(runs)} for name, runs in final.items()]
