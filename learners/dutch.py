"""Dutch traces: the step that all true online learners share, and the two corrections that some add.

Throughout, P = θₜ₋₁ᵀφ is the value that the previous step saw for this state, and α∘φ comes as an array over
the active rows, so that α may be a number or a vector.
"""

import math
from typing import NamedTuple

import numpy as np

from learners.bank import Step
from learners.kernel import Features, Floats, inner, kernel, project, spread, tame

_FURTHEST_REACH = 2.0


class Values(NamedTuple):
    """θᵀφ, θᵀφ′ and P, before the step, with the γλ that led into it."""

    now: Floats
    next: Floats
    previous: Floats
    carry: Floats


@kernel
def _pull(phi: Features, sized: Floats, idle: Floats, row: int) -> Floats:
    k = np.searchsorted(phi.indices, row)
    return sized[k] if k < len(phi.indices) and phi.indices[k] == row else idle


@kernel
def update_dutch(step: Step, phi: Features, sized: Floats, values: Values, w: Floats, e: Floats) -> Floats:
    """Returns eᵀe.

    e = ρα∘φ + γλρ(e − ρ(α∘φ)φᵀe)
    θ += ρ(P − θᵀφ)α∘φ + (R + γ′θᵀφ′ − P)e
    """
    gvfs, e_phi = w.shape[1], project(e, phi)
    decay, gain, error, shift = np.empty(gvfs), np.empty(gvfs), np.empty(gvfs), np.empty(gvfs)
    for g in range(gvfs):
        rho = step.rho[g]
        decay[g] = values.carry[g] * rho
        gain[g] = rho * (1.0 - decay[g] * e_phi[g])
        error[g] = step.cumulant[g] + step.gamma_next[g] * values.next[g] - values.previous[g]
        shift[g] = rho * (values.previous[g] - values.now[g])
    trace_square, idle = np.zeros(gvfs), np.zeros(gvfs)
    for i in range(len(w)):
        alpha_phi = _pull(phi, sized, idle, i)
        for g in range(gvfs):
            e[i, g] = trace = tame(decay[g] * e[i, g] + gain[g] * alpha_phi[g])
            w[i, g] += error[g] * trace + shift[g] * alpha_phi[g]
        for g in range(gvfs):
            trace_square[g] += e[i, g] * e[i, g]
    return trace_square


@kernel
def correct_ratios(step: Step, phi: Features, sized: Floats, values: Values, w: Floats, e: Floats, d: Floats) -> None:
    """WIS-TD's provisional weights, after `update_dutch`.

    θ += (ρ − 1)γλ(d − ρ(α∘φ)φᵀd)
    d = γλρ(d − ρ(α∘φ)φᵀd) + (R + θᵀφ′ − P)e
    """
    gvfs, d_phi = w.shape[1], project(d, phi)
    decay, share, error, idle = np.empty(gvfs), np.empty(gvfs), np.empty(gvfs), np.zeros(gvfs)
    for g in range(gvfs):
        decay[g], share[g] = values.carry[g] * step.rho[g], values.carry[g] * (step.rho[g] - 1.0)
        error[g] = step.cumulant[g] + values.next[g] - values.previous[g]
        d_phi[g] *= step.rho[g]
    for i in range(len(w)):
        alpha_phi = _pull(phi, sized, idle, i)
        for g in range(gvfs):
            provisional = d[i, g] - alpha_phi[g] * d_phi[g]
            w[i, g] += share[g] * provisional
            d[i, g] = tame(decay[g] * provisional + error[g] * e[i, g])


@kernel
def correct_gradient(
    step: Step,
    phi: Features,
    phi_next: Features,
    sized_next: Floats,
    values: Values,
    rho_before: Floats,
    beta: Floats,
    w: Floats,
    h: Floats,
    z: Floats,
    e_h: Floats,
) -> None:
    """True online GTD's correction, with ρ₋ the previous ratio.

    z = ρ(γλz + φ)
    eʰ = ρ₋γλeʰ + β(1 − ρ₋γλφᵀeʰ)φ
    θ −= γ′(1 − λ′)(hᵀz)α∘φ′
    h += ρδeʰ − β(hᵀφ)φ
    """
    gvfs, x, rho = w.shape[1], spread(phi, len(w)), step.rho
    h_pull, h_gain = project(h, phi), project(e_h, phi)
    decay, h_decay, error, h_z = np.empty(gvfs), np.empty(gvfs), np.empty(gvfs), np.zeros(gvfs)
    for g in range(gvfs):
        decay[g], h_decay[g] = values.carry[g] * rho[g], values.carry[g] * rho_before[g]
        error[g] = rho[g] * (step.cumulant[g] + step.gamma_next[g] * values.next[g] - values.now[g])
        h_gain[g] = beta[g] * (1.0 - h_decay[g] * h_gain[g])
        h_pull[g] *= beta[g]
    for i in range(len(w)):
        for g in range(gvfs):
            z[i, g] = trace = tame(decay[g] * z[i, g] + rho[g] * x[i])
            h_z[g] += h[i, g] * trace
        for g in range(gvfs):
            e_h[i, g] = trace = tame(h_decay[g] * e_h[i, g] + h_gain[g] * x[i])
            h[i, g] += error[g] * trace - h_pull[g] * x[i]
    for k in range(len(phi_next.indices)):
        for g in range(gvfs):
            w[phi_next.indices[k], g] -= step.gamma_next[g] * (1.0 - step.lam_next[g]) * h_z[g] * sized_next[k, g]


@kernel
def within_reach(step: Step, phi: Features, alpha: Floats) -> Floats:
    """α, cut where it is scaled and a large ρ would make the step overshoot."""
    norm, cut = inner(phi, phi), alpha.copy()
    for g in range(len(alpha)):
        if step.scaled[g]:
            cut[g] /= max(alpha[g] * step.rho[g] * norm, 1.0)
    return cut


@kernel
def carried(step: Step, phi_next: Features, gamma: Floats, trace_square: Floats) -> Floats:
    """γλ. The trace holds its own step sizes, so where they are scaled it is cut before outlying features."""
    norm, carry = inner(phi_next, phi_next), np.empty(len(gamma))
    for g in range(len(gamma)):
        carry[g] = gamma[g] * step.lam[g]
        if step.scaled[g]:
            carry[g] /= max(math.sqrt(trace_square[g] * norm) / _FURTHEST_REACH, 1.0)
    return carry
