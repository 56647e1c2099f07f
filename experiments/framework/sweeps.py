"""A parameter sweep is one horde: its settings are GVFs that learn side by side from one stream."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np

from gvf.learners import LEARNERS
from gvf.learners.bank import Step, Transition
from gvf.learners.kernel import Features, Floats
from gvf.learners.least_squares import LeastSquaresBank


def grid(kind: str, **axes: Iterable[Any]) -> list[dict[str, Any]]:
    """A spec's `learner` for every combination, the last axis varying fastest. Write `lambda` as `lam`."""
    names = ["lambda" if name == "lam" else name for name in axes]
    return [{"kind": kind, **dict(zip(names, values, strict=True))} for values in product(*axes.values())]


class Sweep:
    """Learners of one kind, in the bank that a `gvf.Horde` would keep them in, without its cost at every step.

    They learn state values, and are given every parameter as a plain number. Unlike a horde's GVFs they are never
    stopped for diverging.
    """

    def __init__(self, learners: Sequence[Mapping[str, Any]], features: int) -> None:
        (kind,) = {learner["kind"] for learner in learners}
        self.bank = LEARNERS[kind](features, len(learners))
        self._ones, self._zeros = np.ones(len(learners)), np.zeros(len(learners))
        self._parameters = {"solve_every": np.inf * self._ones, "lambda": self._ones, "interest": self._ones} | {
            name: np.array([learner[name] for learner in learners], np.float64)
            for name in learners[0]
            if name != "kind"
        }

    def learn(
        self,
        phi: Features,
        phi_next: Features,
        cumulant: float | Floats,
        gamma_next: float | Floats,
        rho: float | Floats,
    ) -> None:
        """One transition. Each number is the same for all learners, or a vector over them. γ = 0 ends an episode."""
        ones, lam, interest = self._ones, self._parameters["lambda"], self._parameters["interest"]
        step = Step(cumulant * ones, gamma_next * ones, rho * ones, lam, lam, interest, self._zeros, ones)
        self.bank.step("sweep", Transition(phi, phi_next, step, self._parameters))

    def weights(self) -> Floats:
        """[features, learners]: least-squares learners solve for them only now."""
        columns = np.arange(self.bank.gvfs)
        if isinstance(self.bank, LeastSquaresBank):
            self.bank.refresh(columns)
        return self.bank.weights_in_use(columns)


def sparse(phi: Floats) -> Features:
    indices = np.flatnonzero(phi)
    return Features(indices, phi[indices].astype(np.float64))
