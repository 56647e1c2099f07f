"""The update that all learners with accumulating traces share, and its dense kernel.

For each GVF, a step is the same affine map of every feature's trace e, weight θ and correction h:

    e = decay·e + gain·φ
    θ += error·e − correction·φ′
    h = h_keep·h + h_error·e − h_pull·φ

A learner states its part as a *rule*, [steps, rows, GVFs]: all that does not depend on the weights. From that and a
few sums over the features, `find_coefficients` makes the seven numbers above. `learn_dense` applies them to every row
of the matrices; `accumulating_lazy` logs them and visits few rows.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gvf.learners.chunk import TD_ERROR, TRACE_SQUARE, VALUE
from gvf.learners.kernel import Features, Floats, Indices, clamp_trace, in_place_kernel, inlined, part

# Rows of a rule. CORRECTED is γ′(1 − λ′).
DECAY, GAIN, CUMULANT, GAMMA_NEXT, CORRECTED, ALPHA, BETA, REGULARIZER, SCALED, LIVE = range(10)
RULE_ROWS = 10
# Rows of a step's coefficients. Those from CORRECTION on matter only to a learner with h.
E_KEEP, E_GAIN, ERROR, CORRECTION, H_KEEP, H_ERROR, H_PULL = range(7)
COEFFICIENTS = 7
# Rows of a state's sums: θᵀφ, eᵀφ and hᵀφ.
WEIGHTS, TRACE, AUXILIARY = range(3)

Fields = tuple[Any, ...]
"""A named tuple's fields. A plain tuple reaches a kernel sooner."""
States = tuple[Indices, Indices, Floats, Indices, Indices]
"""A chunk's `FeatureRows`, `before` and `after`."""


class Matrices(NamedTuple):
    """One stream's view of a bank, for the GVFs of one thread. Those are numbered from 0."""

    w: Floats
    h: Floats
    """It has no rows where the learner has no gradient correction."""
    e: Floats
    """[features, traces]: one column for all the GVFs that have the same trace."""
    first: int
    """The column of GVF 0 in `w` and `h`."""
    trace_of: NDArray[np.uint64]
    """Each GVF's column of `e`. Like the next it is unsigned, so that indexing by it needs no check."""
    owners: NDArray[np.uint64]
    """The first GVF of each trace. This thread's traces are adjacent, and in that order."""
    trace_square: Floats


class Workspace(NamedTuple):
    """What one thread keeps from step to step, for whichever stream is learning."""

    sums: Floats
    sums_next: Floats
    trace_h: Floats
    """eᵀh."""
    coefficients: Floats
    rows: Indices
    """The rows to update, and in `x` and `x_next` their values in φ and φ′."""
    x: Floats
    x_next: Floats
    differences: Floats


def new_workspace(features: int, gvfs: int) -> Workspace:
    by_gvf = np.zeros((3, gvfs)), np.zeros((3, gvfs)), np.zeros(gvfs), np.zeros((COEFFICIENTS, gvfs))
    by_feature = np.zeros(features, np.int64), np.zeros(features), np.zeros(features), np.zeros(features)
    return Workspace(*by_gvf, *by_feature)


@in_place_kernel
def learn_dense(
    matrices: Fields, workspace: Fields, states: States, start: int, stop: int, rule: Floats, answers: Floats, at: int
) -> int:
    """Takes these steps of a chunk. `at` is the bank's first column in `answers`. Returns how many features changed."""
    m, work, changed = Matrices(*matrices), Workspace(*workspace), 0
    for t in range(start, stop):
        phi, phi_next = features_of(states, t)
        count, norms = list_changes(work, phi, phi_next)
        # Such steps are separate examples, each with little in common with the last.
        changed += len(m.w) if states[3][t] == states[4][t] else count
        work.sums.fill(0.0)
        _add_rows(m, work.sums, phi.indices, phi.values)
        if count:
            work.sums_next.fill(0.0)
            _add_rows(m, work.sums_next, phi_next.indices, phi_next.values)
        else:
            _copy_sums(work.sums, work.sums_next)
        find_coefficients(m, work, norms, rule[t], answers[t], at)
        if not count and _forgets_all_traces(m, work.coefficients):
            m.e.fill(0.0)
            _update_rows(m, work.coefficients, phi.indices, phi.values, phi.values)
        else:
            _list_every_row(work, phi, phi_next)
            _update_rows(m, work.coefficients, work.rows, work.x, work.x_next)
    return changed


@in_place_kernel
def find_trace_h(matrices: Fields, workspace: Fields) -> None:
    """Sums eᵀh afresh. No update may be pending."""
    m, work = Matrices(*matrices), Workspace(*workspace)
    first = max(m.first, 0)
    work.trace_h.fill(0.0)
    for i in range(len(m.h)):
        for g in range(len(m.trace_of)):
            work.trace_h[g] += m.e[i, m.trace_of[g]] * m.h[i, first + g]


@in_place_kernel
def traces_agree(rule: Floats, owner_of: Indices) -> bool:
    """Whether each GVF's trace goes through these steps as that of its owner does."""
    for t in range(len(rule)):
        for g, owner in enumerate(owner_of):
            if rule[t, DECAY, g] != rule[t, DECAY, owner] or rule[t, GAIN, g] != rule[t, GAIN, owner]:
                return False
    return True


@inlined
def features_of(states: States, t: int) -> tuple[Features, Features]:
    """φ and φ′."""
    return state_features(states, states[3][t]), state_features(states, states[4][t])


@inlined
def state_features(states: States, state: int) -> Features:
    start, stop = states[0][state], states[0][state + 1]
    return Features(states[1][start:stop], states[2][start:stop])


@part
def list_changes(work: Workspace, phi: Features, phi_next: Features) -> tuple[int, tuple[float, float, float]]:
    """Lists in `work` the rows where φ and φ′ differ. Returns how many there are, and φᵀφ, φᵀφ′ and φ′ᵀφ′."""
    j = k = count = 0
    norm = overlap = norm_next = 0.0
    past_the_end = len(work.rows)
    while j < len(phi.indices) or k < len(phi_next.indices):
        row = phi.indices[j] if j < len(phi.indices) else past_the_end
        row_next = phi_next.indices[k] if k < len(phi_next.indices) else past_the_end
        x = phi.values[j] if row <= row_next else 0.0
        x_next = phi_next.values[k] if row_next <= row else 0.0
        j += row <= row_next
        k += row_next <= row
        norm, overlap, norm_next = norm + x * x, overlap + x * x_next, norm_next + x_next * x_next
        work.rows[count], work.x[count], work.x_next[count] = min(row, row_next), x, x_next
        count += x != x_next
    return count, (norm, overlap, norm_next)


@part
def find_coefficients(
    m: Matrices, work: Workspace, norms: tuple[float, float, float], rule: Floats, answer: Floats, at: int
) -> None:
    """Also carries `sums_next`, eᵀe and eᵀh past the step, and writes its answer."""
    norm, overlap, norm_next = norms
    sums, sums_next, found = work.sums, work.sums_next, work.coefficients
    for g in range(len(m.trace_of)):
        c = m.first + g
        decay, gain, value, value_next = rule[DECAY, c], rule[GAIN, c], sums[WEIGHTS, g], sums_next[WEIGHTS, g]
        delta = rule[CUMULANT, c] + rule[GAMMA_NEXT, c] * value_next - value if rule[LIVE, c] else 0.0
        e_phi = clamp_trace(decay * sums[TRACE, g] + gain * norm)
        e_phi_next = clamp_trace(decay * sums_next[TRACE, g] + gain * overlap)
        e_e = max(clamp_trace(decay * (decay * m.trace_square[g] + gain * sums[TRACE, g]) + gain * e_phi), 0.0)
        h_phi = sums[AUXILIARY, g]
        e_h = decay * work.trace_h[g] + gain * h_phi

        excess = overshoot(rule[ALPHA, c], e_e, max(norm, norm_next)) if rule[SCALED, c] else 1.0
        alpha, beta = rule[ALPHA, c] / excess, rule[BETA, c] / excess
        error, correction = alpha * delta, alpha * rule[CORRECTED, c] * e_h
        h_keep, h_error, h_pull = 1.0 - beta * rule[REGULARIZER, c], beta * delta, beta * h_phi

        found[E_KEEP, g], found[E_GAIN, g], found[ERROR, g], found[CORRECTION, g] = decay, gain, error, correction
        found[H_KEEP, g], found[H_ERROR, g], found[H_PULL, g] = h_keep, h_error, h_pull
        sums_next[WEIGHTS, g] += error * e_phi_next - correction * norm_next
        sums_next[TRACE, g] = e_phi_next
        sums_next[AUXILIARY, g] = h_keep * sums_next[AUXILIARY, g] + h_error * e_phi_next - h_pull * overlap
        m.trace_square[g], work.trace_h[g] = e_e, h_keep * e_h + h_error * e_e - h_pull * e_phi
        answer[VALUE, at + c] = sums_next[WEIGHTS, g]
        answer[TRACE_SQUARE, at + c], answer[TD_ERROR, at + c] = e_e, delta


@part
def overshoot(alpha: float, trace_square: float, norm: float) -> float:
    """What to divide a scaled step size by, so that no step moves a prediction by more than its error."""
    reach = alpha * math.sqrt(trace_square * norm)
    return reach if reach > 1.0 else 1.0


@part
def _add_rows(m: Matrices, sums: Floats, rows: Indices, scales: Floats) -> None:
    first = max(m.first, 0)  # An index that cannot be negative needs no check.
    for j in range(len(rows)):
        i, x = rows[j], scales[j]
        for g in range(len(m.trace_of)):
            sums[WEIGHTS, g] += x * m.w[i, first + g]
            sums[TRACE, g] += x * m.e[i, m.trace_of[g]]
            if len(m.h):
                sums[AUXILIARY, g] += x * m.h[i, first + g]


@part
def _update_rows(m: Matrices, found: Floats, rows: Indices, xs: Floats, xs_next: Floats) -> None:
    """Applies a step's coefficients. The last rows go first, since they are likeliest to be in the cache."""
    first = max(m.first, 0)
    for j in range(len(rows) - 1, -1, -1):
        i, x, x_next = rows[j], xs[j], xs_next[j]
        for g in m.owners:
            m.e[i, m.trace_of[g]] = clamp_trace(found[E_KEEP, g] * m.e[i, m.trace_of[g]] + found[E_GAIN, g] * x)
        if len(m.h):
            for g in range(len(m.trace_of)):
                trace, c = m.e[i, m.trace_of[g]], first + g
                m.w[i, c] += found[ERROR, g] * trace - found[CORRECTION, g] * x_next
                m.h[i, c] = found[H_KEEP, g] * m.h[i, c] + found[H_ERROR, g] * trace - found[H_PULL, g] * x
        else:
            for g in range(len(m.trace_of)):
                m.w[i, first + g] += found[ERROR, g] * m.e[i, m.trace_of[g]]


@part
def _copy_sums(source: Floats, target: Floats) -> None:
    for row in range(len(source)):
        for g in range(source.shape[1]):
            target[row, g] = source[row, g]


@part
def _forgets_all_traces(m: Matrices, found: Floats) -> bool:
    """Whether the step leaves every trace 0 outside φ, and so changes no other row."""
    if len(m.h) or len(m.owners) < m.e.shape[1]:
        return False
    kept = 0.0
    for g in m.owners:
        kept += found[E_KEEP, g]
    return kept == 0.0


@part
def _list_every_row(work: Workspace, phi: Features, phi_next: Features) -> None:
    for i in range(len(work.rows)):
        work.rows[i], work.x[i], work.x_next[i] = i, 0.0, 0.0
    for k in range(len(phi.indices)):
        work.x[phi.indices[k]] = phi.values[k]
    for k in range(len(phi_next.indices)):
        work.x_next[phi_next.indices[k]] = phi_next.values[k]
