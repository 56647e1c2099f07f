"""The blend's bank: a TD(λ) bank, with a record of fits for each GVF and a record of history for each stream."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from gvf.learners.bank import Arrays, Numbers, Transition
from gvf.learners.blend.step import MEMORY, MODEL, Records, follow, learn, read
from gvf.learners.kernel import Features, Floats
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
    fixed_axes: ClassVar[Mapping[str, int]] = {"f": MODEL.itemsize // 8, "m": MEMORY.itemsize // 8}
    shared_axes: ClassVar[Mapping[str, str]] = {"weights": "ng", "fits": "gf"}
    history_axes: ClassVar[Mapping[str, str]] = {"memory": "gm"}

    def update(self, stream: str, traces: Arrays, transition: Transition) -> Floats:
        phi, phi_next, step, parameters = transition
        models, memories = self._records(self.history(stream))
        cleaned, centred = read(models, memories, step.cumulant, step.gamma_next, step.live)
        td = super().update(stream, traces, Transition(phi, phi_next, step._replace(cumulant=centred), parameters))
        return learn(models, memories, cleaned, step.gamma_next, step.live, td)

    def follow(self, history: Arrays, phi: Features, arrival: Numbers, probing: bool) -> Floats:
        models, memories = self._records(history)
        return follow(models, memories, arrival["cumulant"], arrival["gamma_next"], self.predict(phi), probing)

    def _records(self, history: Arrays) -> tuple[Records, Records]:
        return np.frombuffer(self.shared["fits"], MODEL), np.frombuffer(history["memory"], MEMORY)
