"""TD(λ) with a learned step size for each feature, which the step-size tester needs."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from gvf.learners.chunk import Chunk
from gvf.learners.kernel import Floats
from gvf.learners.learner import Setup
from gvf.learners.linear.kernels.autostep import LEAST_GAIN, META_STEP, PEAK_WINDOW, learn_autostep
from gvf.learners.linear.td import Td
from gvf.learners.state import Declarations


class AutostepTd(Td):
    """Mahmood, Sutton, Degris and Pilarski, "Tuning-free step-size adaptation", with the trace e where φ is an update.

        v = max(|δφh|, v + αφe(|δφh| − v)/τ)
        α = α·exp(μδφh/v), then divided by max(Σαφe, 1)
        θ += αδe
        h = h·max(1 − αφe, 0) + αδe

    With γλ = 0 it is the paper's. α is kept as `gains`, multiples of the parameter `alpha`; h is `updates`, v `peaks`.
    """

    shared_axes: ClassVar[Mapping[str, str]] = {"weights": "ng", "gains": "ng", "updates": "ng", "peaks": "ng"}

    @staticmethod
    def reference(t: Any, m: Any) -> None:
        delta = t.cumulant + t.gamma_next * m.weights @ t.phi_next - m.weights @ t.phi
        m.e = t.rho * (t.gamma * t.lam * m.e + t.interest * t.phi)
        pull, usage = delta * t.phi * m.updates, t.alpha * abs(t.phi * m.e)
        m.peaks = np.maximum(abs(pull), m.peaks + m.gains * usage * (abs(pull) - m.peaks) / PEAK_WINDOW)
        m.gains = np.maximum(m.gains * np.exp(META_STEP * pull / np.where(m.peaks, m.peaks, 1)), LEAST_GAIN)
        m.gains = np.maximum(m.gains / max(m.gains @ usage, 1), LEAST_GAIN)
        alpha = t.alpha * m.gains
        m.weights += alpha * delta * m.e
        m.updates = m.updates * np.maximum(1 - alpha * t.phi * m.e, 0) + alpha * delta * m.e

    @classmethod
    def declare(cls, setup: Setup) -> Declarations:
        declared = super().declare(setup)
        return {**declared, "gains": replace(declared["gains"], initial=1.0)}

    def thread_spans(self) -> list[range]:
        return [range(self.gvfs)]

    def follow_rule(self, chunk: Chunk, rule: Floats, answers: Floats) -> None:
        self.part_traces(chunk.stream, rule)
        ((matrices, _),), states = self.dense_arguments(chunk.stream), (*chunk.features, chunk.before, chunk.after)
        gains, updates, peaks = self.shared["gains"], self.shared["updates"], self.shared["peaks"]
        learn_autostep(matrices, gains, updates, peaks, states, rule, answers, self.columns.start)
