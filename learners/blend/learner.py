"""The learner `blend-v1`: TD(λ), with a record of fits for each GVF and a record of history for each stream."""

import numpy as np

from gvf.learners.blend.step import Fits, Memory, Reading, follow, learn, read
from gvf.learners.chunk import CUMULANT, GAMMA_NEXT, VALUE, Arrival, Chunk
from gvf.learners.kernel import Floats
from gvf.learners.learner import Setup
from gvf.learners.linear.holding import HoldsTd, td_for
from gvf.learners.state import GVFS, Arrays, Declarations, Declared, Scope


class Blend(HoldsTd):
    """Five predictors of the return, mixed by their measured errors. With the level x = R/(1 − γ′):

    latest = x
    average += (1 − γ′)(x − average)
    centre = ΣR/Σ(1 − γ′), over a long window
    td = centre + θᵀφ, where θ is TD(λ)'s for the cumulant R − (1 − γ′)·centre
    filter = average + wᵀu, where u holds differences between running averages of x, and td − average

    The parameters and the weights θ are those of `td`. A question with no level, as when γ is only ever 0 or 1,
    is answered by `td` alone.
    """

    @classmethod
    def declare(cls, setup: Setup) -> Declarations:
        own = {"fits": Declared((GVFS,), Fits), "memory": Declared((GVFS,), Memory, Scope.STREAM)}
        return {**td_for(setup).declare(setup), **own}

    def learn(self, chunk: Chunk, answers: Floats) -> None:
        all_fits, memories = self.shared["fits"], self.state.history(chunk.stream)["memory"]
        rule, fill_rule = self.td.bind_rule(chunk)
        fill_rule()
        readings = np.empty((len(answers), self.gvfs), Reading.DTYPE)
        read(all_fits, memories, rule, readings)
        self.td.follow_rule(chunk, rule, answers)
        learn(all_fits, memories, rule, readings, answers, self.columns.start)

    def answer(self, arrival: Arrival, history: Arrays, answers: Floats) -> None:
        inputs = arrival.arriving[:, self.columns]
        step = inputs[CUMULANT], inputs[GAMMA_NEXT], self.values(arrival.phi)
        answers[VALUE, self.columns] = follow(self.shared["fits"], history["memory"], *step, arrival.is_probe)
