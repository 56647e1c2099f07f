"""Emphatic TD(λ)."""

from collections.abc import Mapping
from functools import partial
from typing import Any, ClassVar

import numpy as np

from gvf.learners.chunk import Chunk
from gvf.learners.compiling.binding import Stage
from gvf.learners.kernel import Floats
from gvf.learners.learner import Parameter
from gvf.learners.linear.accumulating_bank import AccumulatingBank
from gvf.learners.linear.kernels.rules import emphasise
from gvf.learners.linear.learner import INTEREST, LAMBDA
from gvf.learners.records import Records


class Etd(AccumulatingBank):
    """Emphatic TD(λ). Mahmood's thesis, 10.22–10.26, where 10.26 prints ρ once too often.

    δ = R + γ′θᵀφ′ − θᵀφ
    F = I + γρ₋F, with ρ₋ the previous ratio
    M = λI + (1 − λ)F
    e = ρ(γλe + Mφ)
    θ += αδe

    A scaled α is also divided by the recent mean of M, which grows with the question's horizon.
    """

    parameters: ClassVar[Mapping[str, Parameter]] = {
        "alpha": Parameter(0.05, norm_power=-1),
        "lambda": LAMBDA,
        "interest": INTEREST,
    }
    shared_axes: ClassVar[Mapping[str, str]] = {"weights": "ng", "emphasis_sum": "g", "emphasis_count": "g"}
    stream_axes: ClassVar[Mapping[str, str]] = {**AccumulatingBank.stream_axes, "follow_on": "g"}

    @staticmethod
    def reference(t: Any, m: Any) -> None:
        delta = t.cumulant + t.gamma_next * m.weights @ t.phi_next - m.weights @ t.phi
        m.follow_on = t.interest + t.gamma * t.rho_before * m.follow_on
        emphasis = t.lam * t.interest + (1 - t.lam) * m.follow_on
        m.e = t.rho * (t.gamma * t.lam * m.e + emphasis * t.phi)
        m.weights += t.alpha * delta * m.e

    def bind_rule(self, chunk: Chunk) -> tuple[Floats, Stage]:
        (rule, fill_td_rule), traces = super().bind_rule(chunk), self.streams[chunk.stream]
        mean = self.shared["emphasis_sum"], self.shared["emphasis_count"]

        def fill_rule() -> None:
            carry = traces["gamma"] * traces["rho"]
            fill_td_rule()
            emphasise(rule, chunk.inputs, self.columns.start, carry, traces["follow_on"], *mean)

        return rule, fill_rule

    def bind_report(self, stream: str, scores: Records) -> Stage:
        return partial(np.copyto, scores["follow_on"], self.state.traces(stream)["follow_on"])
