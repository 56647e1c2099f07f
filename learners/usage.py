"""The usage vector u, whose reciprocal is a step size for each feature. Mahmood's thesis, 7.22–7.24.

    u = (1 − ηφ²)u + ρφ² + (ρ − 1)γλ(1 − ηφ²)v
    v = γλρ(1 − ηφ²)v + ρφ²
    α = 1/u, or 0 where u is 0

Two guards keep u from turning negative, and change nothing otherwise: 1 − ηφ² stops at 0, and so does
u − γλv, which another stream's steps could push below it.

With a scaled u₀, which follows the features' norm as it becomes known, u starts at 0 and α = 1/(u₀ + u).
"""

from collections.abc import Mapping

import numpy as np

from learners.bank import LAMBDA, Arrays, Parameter, Step, Transition
from learners.kernel import Features, Floats, kernel, spread, tame

USAGE_PARAMETERS: Mapping[str, Parameter] = {
    "u0": Parameter(5.0, norm_power=1),
    "eta": Parameter(0.05, norm_power=-1),
    "lambda": LAMBDA,
}
USAGE_AXES: Mapping[str, str] = {"u": "ng", "u_begun": "g"}


def advance_usage(shared: Arrays, traces: Arrays, transition: Transition) -> Floats:
    """Update u and v. Returns what to add to u, for each GVF, before dividing by it."""
    step, u0, eta = transition.step, transition.parameters["u0"], transition.parameters["eta"]
    _begin(step, u0, shared["u"], shared["u_begun"])
    _advance(step, transition.phi, traces["gamma"], eta, shared["u"], traces["v"])
    return u0 * step.scaled


@kernel
def step_size(usage: float) -> float:
    return 1.0 / usage if usage > 0.0 else 0.0


@kernel
def sized_features(phi: Features, u: Floats, offset: Floats) -> Floats:
    """α∘φ on the active rows: [active features, GVFs]."""
    sized = np.empty((len(phi.indices), u.shape[1]))
    for k in range(len(phi.indices)):
        row, x = u[phi.indices[k]], phi.values[k]
        for g in range(len(row)):
            sized[k, g] = x * step_size(row[g] + offset[g])
    return sized


@kernel
def _begin(step: Step, u0: Floats, u: Floats, begun: Floats) -> None:
    for g in range(len(u0)):
        if step.live[g] and not step.scaled[g] and not begun[g]:
            begun[g] = 1.0
            for i in range(len(u)):
                u[i, g] += u0[g]


@kernel
def _advance(step: Step, phi: Features, gamma: Floats, eta: Floats, u: Floats, v: Floats) -> None:
    x, rho = spread(phi, len(u)), step.rho
    carry = gamma * step.lam
    for i in range(len(u)):
        square = x[i] * x[i]
        for g in range(len(rho)):
            keep, carried = max(1.0 - eta[g] * square, 0.0), carry[g] * v[i, g]
            v[i, g] = tame(rho[g] * (keep * carried + square))
            u[i, g] = keep * max(u[i, g] - carried, 0.0) + v[i, g]
