"""What would follow from a stream's latest state under each of several plans."""

from typing import NamedTuple

import numpy as np

from gvf.learners.kernel import Floats, Indices
from gvf.learners.model.fit import Fitted
from gvf.learners.model.jobs import Job
from gvf.learners.model.roll import Paths, roll
from gvf.learners.model.spec import ModelSpec
from gvf.learners.scoring import doubts


class Courses(NamedTuple):
    value: Floats
    low: Floats
    high: Floats
    """[plans, steps, values asked for], and NaN where there is no answer."""
    doubt: Floats
    """[plans, steps]: one of `doubts`, for all those values together."""


class Outlook(NamedTuple):
    """It shares nothing that the horde changes, so any thread may use it."""

    spec: ModelSpec
    served: Job[Fitted] | None
    state: Floats

    def follow(self, plans: Floats, told: Floats, columns: Indices, faults: Floats | None) -> Courses:
        """`plans` is [plans, steps, action size], with a discrete action as its position.

        `told` is [steps, values], and NaN for all that is not known ahead. `faults` is by value: the doubt of an answer
        that relies on its latest reading, or 0.
        """
        simulator = self.served.result().simulator if self.served else None
        count, steps, _ = plans.shape
        if simulator is None:
            nothing = np.full((count, steps, len(columns)), np.nan)
            return Courses(nothing, nothing, nothing, np.full((count, steps), float(doubts.NOT_FITTED)))
        rng = np.random.default_rng(0)
        paths = Paths.start(simulator, np.tile(self.state, (32 * count, 1)), rng)
        taken = roll(simulator, paths, lambda _, k, __: plans[:, k].repeat(32, axis=0), steps, rng)
        values = np.array([step.after[:, columns].reshape(count, 32, -1) for step in taken]).swapaxes(0, 1)
        low, high = np.quantile(values, [0.05, 0.95], axis=2)
        return Courses(values.mean(2), low, high, np.zeros((count, steps)))
