"""The update that all learners with accumulating traces share, and its dense kernel.

For each GVF, a step is the same affine map of every feature's trace e, weight θ and correction h:

    e = decay·e + gain·φ
    θ += error·e − correction·φ′
    h = h_keep·h + h_error·e − h_pull·φ

`coefficients` finds the seven numbers from a few sums over the features. `update_dense` applies them to
every row; `kernels.accumulating_lazy` composes them and visits few rows. Without h, pass a matrix with no rows.
Vectors and tables may cover only some of the matrices' columns: those from `first` on.
"""

import math
from typing import NamedTuple

import numpy as np

from gvf.learners.bank import Step
from gvf.learners.kernel import Features, Floats, Indices, changes, clamp_trace, inner, kernel, spread
from gvf.learners.threads import Vectors

States = tuple[Indices, Floats, Indices, Floats]
"""φ + φ′, as one plain tuple."""

# Rows of a table of coefficients.
DECAY, GAIN, ERROR, CORRECTION, H_KEEP, H_ERROR, H_PULL = range(7)
# Rows of a table of sums: θᵀφ, eᵀφ and hᵀφ.
WEIGHTS, TRACE, AUXILIARY = range(3)


class Rule(NamedTuple):
    """What sets one learner's step apart, as vectors over GVFs."""

    gamma: Floats
    emphasis: Floats
    alpha: Floats
    beta: Floats
    regularizer: Floats


class Outputs(NamedTuple):
    """The vectors that a step writes: θᵀφ′, and eᵀe and eᵀh, which it carries on."""

    predictions: Floats
    trace_square: Floats
    trace_h: Floats


@kernel
def coefficients(
    step: Step,
    rule: Rule,
    phi: Features,
    phi_next: Features,
    sums: Floats,
    sums_next: Floats,
    trace_square: Floats,
    trace_h: Floats,
) -> Floats:
    """The step's coefficients. Also carries `sums_next`, eᵀe and eᵀh past the step, in place."""
    norm, overlap, norm_next = inner(phi, phi), inner(phi, phi_next), inner(phi_next, phi_next)
    cumulant, gamma_next, rho, lam, lam_next, _, scaled, live = step
    gamma, emphasis, alphas, betas, regularizer = rule
    table = np.empty((7, len(rho)))
    for g in range(len(rho)):
        decay, gain = rho[g] * gamma[g] * lam[g], rho[g] * emphasis[g]
        delta = cumulant[g] + gamma_next[g] * sums_next[WEIGHTS, g] - sums[WEIGHTS, g] if live[g] else 0.0
        e_phi = clamp_trace(decay * sums[TRACE, g] + gain * norm)
        e_phi_next = clamp_trace(decay * sums_next[TRACE, g] + gain * overlap)
        e_e = max(clamp_trace(decay * (decay * trace_square[g] + gain * sums[TRACE, g]) + gain * e_phi), 0.0)
        h_phi = sums[AUXILIARY, g]
        e_h = decay * trace_h[g] + gain * h_phi

        alpha, beta = alphas[g], betas[g]
        if scaled[g]:
            # However large the trace, one step then moves a prediction by no more than its error.
            overshoot = alpha * math.sqrt(e_e * max(norm, norm_next))
            if overshoot > 1.0:
                alpha, beta = alpha / overshoot, beta / overshoot
        error, correction = alpha * delta, alpha * gamma_next[g] * (1.0 - lam_next[g]) * e_h
        h_keep, h_error, h_pull = 1.0 - beta * regularizer[g], beta * delta, beta * h_phi

        table[DECAY, g], table[GAIN, g] = decay, gain
        table[ERROR, g], table[CORRECTION, g] = error, correction
        table[H_KEEP, g], table[H_ERROR, g], table[H_PULL, g] = h_keep, h_error, h_pull
        sums_next[WEIGHTS, g] += error * e_phi_next - correction * norm_next
        sums_next[TRACE, g] = e_phi_next
        sums_next[AUXILIARY, g] = h_keep * sums_next[AUXILIARY, g] + h_error * e_phi_next - h_pull * overlap
        trace_square[g] = e_e
        trace_h[g] = h_keep * e_h + h_error * e_e - h_pull * e_phi
    return table


@kernel
def add_row(sums: Floats, i: int, x: float, w: Floats, e: Floats, h: Floats, first: int) -> None:
    first = max(first, 0)  # Knowing that no index is negative, the compiler uses SIMD.
    for g in range(sums.shape[1]):
        sums[WEIGHTS, g] += x * w[i, first + g]
    for g in range(sums.shape[1]):
        sums[TRACE, g] += x * e[i, first + g]
    if len(h):
        for g in range(sums.shape[1]):
            sums[AUXILIARY, g] += x * h[i, first + g]


@kernel
def add_rows(sums: Floats, phi: Features, w: Floats, e: Floats, h: Floats, first: int) -> Floats:
    for k in range(len(phi.indices)):
        add_row(sums, phi.indices[k], phi.values[k], w, e, h, first)
    return sums


@kernel
def sum_rows(phi: Features, w: Floats, e: Floats, h: Floats) -> Floats:
    return add_rows(np.zeros((3, w.shape[1])), phi, w, e, h, 0)


@kernel
def column_products(a: Floats, b: Floats) -> Floats:
    sums = np.zeros(a.shape[1])
    for i in range(len(a)):
        for g in range(len(sums)):
            sums[g] += a[i, g] * b[i, g]
    return sums


@kernel
def update_row(table: Floats, i: int, x: float, x_next: float, w: Floats, e: Floats, h: Floats, first: int) -> None:
    first = max(first, 0)
    for g in range(table.shape[1]):
        trace = clamp_trace(table[DECAY, g] * e[i, first + g] + table[GAIN, g] * x)
        e[i, first + g] = trace
        w[i, first + g] += table[ERROR, g] * trace - table[CORRECTION, g] * x_next
    if len(h):
        for g in range(table.shape[1]):
            kept = table[H_KEEP, g] * h[i, first + g]
            h[i, first + g] = kept + table[H_ERROR, g] * e[i, first + g] - table[H_PULL, g] * x


@kernel
def update_dense(
    table: Floats, phi: Features, phi_next: Features, w: Floats, e: Floats, h: Floats, first: int = 0
) -> None:
    x, x_next = spread(phi, len(w)), spread(phi_next, len(w))
    for i in range(len(w)):
        update_row(table, i, x[i], x_next[i], w, e, h, first)


@kernel
def step_dense(
    w: Floats, e: Floats, h: Floats, first: int, states: States, step: Vectors, rule: Vectors, outputs: Vectors
) -> int:
    """One whole step. Returns how many features changed."""
    phi, phi_next, out = Features(*states[:2]), Features(*states[2:]), Outputs(*outputs)
    sums = add_rows(np.zeros((3, len(out.predictions))), phi, w, e, h, first)
    sums_next = add_rows(np.zeros((3, len(out.predictions))), phi_next, w, e, h, first)
    table = coefficients(Step(*step), Rule(*rule), phi, phi_next, sums, sums_next, out.trace_square, out.trace_h)
    update_dense(table, phi, phi_next, w, e, h, first)
    copy_into(out.predictions, sums_next[WEIGHTS])
    return len(changes(phi, phi_next)[0])


@kernel
def copy_into(target: Floats, source: Floats) -> None:
    """As `target[:] = source`, which takes numba seconds to compile."""
    for k in range(len(source)):
        target[k] = source[k]
