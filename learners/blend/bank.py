"""The blend's bank: a TD(λ) bank, with a record of fits for each GVF and a record of history for each stream."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from gvf.learners.bank import Arrays, Transition
from gvf.learners.blend.step import MEMORY, MODEL, Records, follow, learn, read
from gvf.learners.chunk import VALUE, Arrival
from gvf.learners.kernel import Floats
from gvf.learners.statistics import CUMULANT, GAMMA_NEXT
from gvf.learners.td import Td


class Blend(Td):
    """Five predictors of the return, mixed by their measured errors. With the level x = R/(1 − γ′):

    latest = x
    average += (1 − γ′)(x − average)
    centre = ΣR/Σ(1 − γ′), over a long window
    td = centre + θᵀφ, where θ is TD(λ)'s for the cumulant R − (1 − γ′)·centre
    filter = average + wᵀu, where u holds differences between running averages of x, and td − average

    The parameters and the weights θ are those of `td`. A question with no level, as when γ is only ever 0 or 1,
    is answered by `td` alone.
    """

    off_policy_form = "gtd"
    is_linear = False
    fixed_axes: ClassVar[Mapping[str, int]] = {"f": MODEL.itemsize // 8, "m": MEMORY.itemsize // 8}
    shared_axes: ClassVar[Mapping[str, str]] = {"weights": "ng", "fits": "gf"}
    history_axes: ClassVar[Mapping[str, str]] = {"memory": "gm"}

    def update(self, stream: str, traces: Arrays, transition: Transition) -> Floats:
        phi, phi_next, step, parameters = transition
        models, memories = self._records(self.history(stream))
        cleaned, centred = read(models, memories, step.cumulant, step.gamma_next, step.live)
        td = super().update(stream, traces, Transition(phi, phi_next, step._replace(cumulant=centred), parameters))
        return learn(models, memories, cleaned, step.gamma_next, step.live, td)

    def predict(self, arrival: Arrival, history: Arrays, answers: Floats) -> None:
        (models, memories), inputs = self._records(history), arrival.arriving[:, self.columns]
        cumulants, gammas, td = inputs[CUMULANT], inputs[GAMMA_NEXT], self.values(arrival.phi)
        answers[VALUE, self.columns] = follow(models, memories, cumulants, gammas, td, arrival.is_probe)

    def _records(self, history: Arrays) -> tuple[Records, Records]:
        return np.frombuffer(self.shared["fits"], MODEL), np.frombuffer(history["memory"], MEMORY)
