"""TD(λ) and its emphatic and gradient forms. Throughout, δ = R + γ′θᵀφ′ − θᵀφ."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from gvf.learners import statistics
from gvf.learners.accumulating_bank import AccumulatingBank
from gvf.learners.bank import BETA, INTEREST, LAMBDA, Arrays, Parameter, Step, Transition
from gvf.learners.kernel import Floats, clamp_trace, kernel
from gvf.learners.kernels.accumulating import Rule

_EMPHASIS_MEMORY = 0.999


class Td(AccumulatingBank):
    """Off-policy TD(λ) with interest. Mahmood's thesis, 9.36–9.37.

    e = ρ(γλe + Iφ)
    θ += αδe
    """

    parameters: ClassVar[Mapping[str, Parameter]] = {
        "alpha": Parameter(0.1, norm_power=-1),
        "lambda": LAMBDA,
        "interest": INTEREST,
    }

    def rule(self, traces: Arrays, transition: Transition) -> Rule:
        alpha = transition.parameters["alpha"]
        return Rule(traces["gamma"], transition.step.interest, alpha, self.zeros, self.zeros)


class Etd(AccumulatingBank):
    """Emphatic TD(λ). Mahmood's thesis, 10.22–10.26, where 10.26 prints ρ once too often.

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
    stream_axes: ClassVar[Mapping[str, str]] = {"e": "ng", "follow_on": "g"}

    def rule(self, traces: Arrays, transition: Transition) -> Rule:
        step, alpha = transition.step, transition.parameters["alpha"]
        emphasis = _emphasis(step, traces["gamma"], traces["rho"], traces["follow_on"])
        alpha = _per_emphasis(step, alpha, emphasis, self.shared["emphasis_sum"], self.shared["emphasis_count"])
        return Rule(traces["gamma"], emphasis, alpha, self.zeros, self.zeros)

    def statistics(self, stream: str) -> dict[int, Floats | float]:
        return {statistics.FOLLOW_ON: self.streams[stream]["follow_on"]}


class Gtd(AccumulatingBank):
    """GTD(λ). Maei 2011, "Gradient Temporal-Difference Learning Algorithms".

    e = ρ(γλe + φ)
    θ += α(δe − γ′(1 − λ′)(eᵀh)φ′)
    h += β(δe − (hᵀφ)φ)
    """

    parameters: ClassVar[Mapping[str, Parameter]] = {
        "alpha": Parameter(0.05, norm_power=-1),
        "beta": BETA,
        "lambda": LAMBDA,
    }
    reads_next_lambda = True
    shared_axes: ClassVar[Mapping[str, str]] = {"weights": "ng", "h": "ng"}

    def rule(self, traces: Arrays, transition: Transition) -> Rule:
        alpha, beta = transition.parameters["alpha"], transition.parameters["beta"]
        return Rule(traces["gamma"], transition.step.live, alpha, beta, self.zeros)


class Tdrc(Gtd):
    """TD with regularised corrections: GTD(λ), with h also shrunk by β·regularizer·h at each step.

    Ghiassian, Patterson, Garg, Gupta, White and White, "Gradient Temporal-Difference Learning with Regularized
    Corrections".
    """

    parameters: ClassVar[Mapping[str, Parameter]] = {
        **Gtd.parameters,
        "beta": Parameter(0.05, norm_power=-1),
        "regularizer": Parameter(0.1, norm_power=1),
    }

    def rule(self, traces: Arrays, transition: Transition) -> Rule:
        return super().rule(traces, transition)._replace(regularizer=transition.parameters["regularizer"])


@kernel
def _emphasis(step: Step, gamma: Floats, rho_before: Floats, follow_on: Floats) -> Floats:
    lam, interest = step.lam, step.interest
    emphasis = np.empty(len(lam))
    for g in range(len(lam)):
        follow_on[g] = clamp_trace(interest[g] + gamma[g] * rho_before[g] * follow_on[g])
        emphasis[g] = lam[g] * interest[g] + (1.0 - lam[g]) * follow_on[g]
    return emphasis


@kernel
def _per_emphasis(step: Step, alpha: Floats, emphasis: Floats, total: Floats, count: Floats) -> Floats:
    divided = alpha.copy()
    for g in range(len(alpha)):
        if step.scaled[g]:
            total[g] = _EMPHASIS_MEMORY * total[g] + emphasis[g]
            count[g] = _EMPHASIS_MEMORY * count[g] + 1.0
            divided[g] /= max(total[g] / count[g], 1.0)
    return divided
