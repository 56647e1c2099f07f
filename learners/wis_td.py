"""WIS-TD(λ): Dutch traces with step sizes from weighted importance sampling."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from learners.bank import Arrays, Bank, Parameter, Step, Transition
from learners.kernel import Features, Floats, kernel, project, tame
from learners.usage import USAGE_AXES, USAGE_PARAMETERS, advance_usage, sized_features


class WisTd(Bank):
    """WIS-TD(λ). Mahmood's thesis, 7.22–7.27, with α from `learners.usage` and P = θₜ₋₁ᵀφ.

    e = ρα∘φ + γλρ(e − ρ(α∘φ)φᵀe)
    θ += ρ(P − θᵀφ)α∘φ + (R + γ′θᵀφ′ − P)e + (ρ − 1)γλ(d − ρ(α∘φ)φᵀd)
    d = γλρ(d − ρ(α∘φ)φᵀd) + (R + θᵀφ′ − P)e
    """

    parameters: ClassVar[Mapping[str, Parameter]] = USAGE_PARAMETERS
    shared_axes: ClassVar[Mapping[str, str]] = {"weights": "ng", **USAGE_AXES}
    stream_axes: ClassVar[Mapping[str, str]] = {"e": "ng", "d": "ng", "v": "ng", "p": "g", "p_known": "g"}

    def update(self, stream: str, traces: Arrays, transition: Transition) -> Floats:
        phi, phi_next, step = transition.phi, transition.phi_next, transition.step
        w = self.shared["weights"]
        offset = advance_usage(self.shared, traces, transition)
        value, value_next = project(w, phi), project(w, phi_next)
        previous = np.where(traces["p_known"], traces["p"], value)
        sized = sized_features(phi, self.shared["u"], offset)
        traces["trace_square"][:] = _update(
            step, traces["gamma"], phi, sized, value, value_next, previous, w, traces["e"], traces["d"]
        )
        traces["p"][:], traces["p_known"][:] = value_next, step.live
        return project(w, phi_next)


@kernel
def _update(
    step: Step,
    gamma: Floats,
    phi: Features,
    sized: Floats,
    value: Floats,
    value_next: Floats,
    previous: Floats,
    w: Floats,
    e: Floats,
    d: Floats,
) -> Floats:
    rho, gvfs = step.rho, w.shape[1]
    e_phi, d_phi = project(e, phi), project(d, phi)
    decay, d_gain, error, d_error = np.empty(gvfs), np.empty(gvfs), np.empty(gvfs), np.empty(gvfs)
    for g in range(gvfs):
        carry = gamma[g] * step.lam[g]
        decay[g], d_gain[g] = carry * rho[g], carry * (rho[g] - 1.0)
        error[g] = step.cumulant[g] + step.gamma_next[g] * value_next[g] - previous[g]
        d_error[g] = step.cumulant[g] + value_next[g] - previous[g]

    trace_square, idle = np.zeros(gvfs), np.zeros(gvfs)
    k = 0
    for i in range(len(w)):
        active = k < len(phi.indices) and phi.indices[k] == i
        alpha_phi = sized[k] if active else idle
        k += active
        for g in range(gvfs):
            pull = rho[g] * alpha_phi[g]
            e[i, g] = tame(pull + decay[g] * (e[i, g] - pull * e_phi[g]))
            d[i, g] -= pull * d_phi[g]
        for g in range(gvfs):
            w[i, g] += rho[g] * alpha_phi[g] * (previous[g] - value[g]) + error[g] * e[i, g] + d_gain[g] * d[i, g]
        for g in range(gvfs):
            d[i, g] = tame(decay[g] * d[i, g] + d_error[g] * e[i, g])
            trace_square[g] += e[i, g] * e[i, g]
    return trace_square
