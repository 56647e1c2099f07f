"""Action values with action-dependent bootstrapping. Mahmood's thesis, 8.73–8.77 and §8.7.

    φ̄′ = Σₐ π(a|S′)φ(S′, a)            φ̃′ = Σₐ λ(S′, a)π(a|S′)φ(S′, a)
    δ = R + γ′θᵀφ̄′ − θᵀφ               e = γλ(S, A)ρe + φ
    θ += α(δe − γ′(eᵀh)(φ̄′ − φ̃′))      h += β(δe − (hᵀφ)φ)

φ(s, a) is the state's features in action a's block. The learners differ in λ(s, a), and in whether they keep h.
Beside its parameters a bank is given `action`, its `pi` and `mu`, and `pi_next` and `mu_next` for every action.
"""

from abc import abstractmethod
from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from gvf.learners.bank import BETA, LAMBDA, Arrays, Bank, Numbers, Parameter, Rows, Step, Transition
from gvf.learners.chunk import VALUE, Arrival
from gvf.learners.kernel import Features, Floats, Indices, kernel, project
from gvf.learners.kernels.accumulating import (
    AUXILIARY,
    CORRECTION,
    WEIGHTS,
    Rule,
    States,
    coefficients,
    column_products,
    copy_into,
    sum_rows,
    update_dense,
)
from gvf.learners.threads import Vectors

_ALPHA = Parameter(0.05, norm_power=-1)
_WITH_H = {"weights": "ang", "h": "ang"}
_TINY = float(np.finfo(np.float64).tiny)


class ActionValueBank(Bank):
    is_linear = False
    has_float32_form = True
    shared_axes: ClassVar[Mapping[str, str]] = {"weights": "ang"}
    stream_axes: ClassVar[Mapping[str, str]] = {"e": "ang"}

    def __init__(self, features: int, gvfs: int, actions: int = 0) -> None:
        super().__init__(features, gvfs, actions)
        self._no_h, self._zeros_by_gvf = np.zeros((actions, 0, gvfs), self.matrix_type), np.zeros(gvfs)

    @abstractmethod
    def bootstrapping(self, pi: Floats, mu: Floats, lam: Floats, parameters: Numbers) -> Floats:
        """λ(s, a), given the state's own `lambda` where the learner has one."""

    def update(self, stream: str, traces: Arrays, transition: Transition) -> None:
        phi, phi_next, step, numbers = transition
        lam = self.bootstrapping(numbers["pi"], numbers["mu"], step.lam, numbers)
        w, h, pi_next = self.shared["weights"], self.shared.get("h", self._no_h), numbers["pi_next"].copy()
        # λ(S′, a) matters only to the correction.
        carried = (
            pi_next * self.bootstrapping(pi_next, numbers["mu_next"], step.lam_next, numbers) if h.size else pi_next
        )
        beta = numbers["beta"] if h.size else self._zeros_by_gvf
        vectors = lam, numbers["action"], numbers["alpha"], beta, traces["gamma"], traces["trace_square"]
        _step(w, traces["e"], h, (*phi, *phi_next), tuple(step), vectors, pi_next, carried)

    def action_values(self, phi: Features) -> Floats:
        """[actions, GVFs]."""
        return _action_values(self.shared["weights"], *phi)

    def predict(self, arrival: Arrival, history: Arrays, answers: Floats) -> None:
        pi = Rows(arrival.staying[:, self.columns], arrival.rows)["pi_next"].copy()
        answers[VALUE, self.columns] = column_products(self.action_values(arrival.phi), pi)


class Gq(ActionValueBank):
    """GQ(λ): λ(s, a) = λ."""

    parameters: ClassVar[Mapping[str, Parameter]] = {"alpha": _ALPHA, "beta": BETA, "lambda": LAMBDA}
    reads_next_lambda = True
    shared_axes: ClassVar[Mapping[str, str]] = _WITH_H

    def bootstrapping(self, pi: Floats, mu: Floats, lam: Floats, parameters: Numbers) -> Floats:
        return lam


class TreeBackup(ActionValueBank):
    """Tree Backup: λ(s, a) = λμ, with no h."""

    parameters: ClassVar[Mapping[str, Parameter]] = {"alpha": Parameter(0.1, norm_power=-1), "lambda": LAMBDA}

    def bootstrapping(self, pi: Floats, mu: Floats, lam: Floats, parameters: Numbers) -> Floats:
        return lam * mu


class Retrace(ActionValueBank):
    """Retrace: λ(s, a) = λμ/max(π, μ), with no h."""

    parameters: ClassVar[Mapping[str, Parameter]] = TreeBackup.parameters

    def bootstrapping(self, pi: Floats, mu: Floats, lam: Floats, parameters: Numbers) -> Floats:
        return lam * _truncation(pi, mu)


class AbTrace(ActionValueBank):
    """AB-Trace(ζ), 8.81–8.86: λ(s, a) = ζμ/max(π, μ). The printed 8.83 lacks its factor μ."""

    parameters: ClassVar[Mapping[str, Parameter]] = {"alpha": _ALPHA, "beta": BETA, "zeta": Parameter(0.9, high=1.0)}
    shared_axes: ClassVar[Mapping[str, str]] = _WITH_H

    def bootstrapping(self, pi: Floats, mu: Floats, lam: Floats, parameters: Numbers) -> Floats:
        return parameters["zeta"] * _truncation(pi, mu)


class Abq(ActionValueBank):
    """ABQ(ζ), 8.8–8.10: λ(s, a) = μ·min(ψ, 1/max(π, μ)), with ψ = 2ζψ₀ + (2ζ − 1)⁺(ψ_max − 2ψ₀).

    The thesis takes ψ₀ and ψ_max over all states, which a server cannot know, so here they are parameters.
    """

    parameters: ClassVar[Mapping[str, Parameter]] = {
        "alpha": _ALPHA,
        "beta": BETA,
        "zeta": Parameter(0.5, high=1.0),
        "psi0": Parameter(1.0),
        "psi_max": Parameter(1.0, per_action=True),
    }
    shared_axes: ClassVar[Mapping[str, str]] = _WITH_H

    def bootstrapping(self, pi: Floats, mu: Floats, lam: Floats, parameters: Numbers) -> Floats:
        return np.asarray(
            np.minimum(_psi(parameters["zeta"], parameters["psi0"], parameters["psi_max"]) * mu, _truncation(pi, mu))
        )


def _truncation(pi: Floats, mu: Floats) -> Floats:
    """μ/max(π, μ), or 0 where both are 0."""
    return np.asarray(mu / np.maximum(np.maximum(pi, mu), _TINY))


@kernel
def _psi(zeta: Floats, psi0: Floats, psi_max: Floats) -> Floats:
    psi: Floats = 2 * zeta * psi0 + np.maximum(2 * zeta - 1, 0.0) * (psi_max - 2 * psi0)
    return psi


@kernel
def _action_values(w: Floats, indices: Indices, values: Floats) -> Floats:
    q = np.empty((len(w), w.shape[2]))
    for a in range(len(w)):
        copy_into(q[a], project(w[a], Features(indices, values)))
    return q


@kernel
def _step(
    w: Floats,
    e: Floats,
    h: Floats,
    states: States,
    numbers: Vectors,
    vectors: Vectors,
    pi_next: Floats,
    carried: Floats,
) -> None:
    """A state-value step with ρ folded into λ, and with λ′ = 0, whose correction each action's block scales.

    `carried` is λ(S′, a)π(a|S′).
    """
    phi, phi_next, step = Features(*states[:2]), Features(*states[2:]), Step(*numbers)
    lam, actions, alpha, beta, gamma, trace_square = vectors
    gvfs, action = len(lam), 0
    decay, zeros, trace_h = np.empty(gvfs), np.zeros(gvfs), np.zeros(gvfs)
    for g in range(gvfs):
        decay[g], action = lam[g] * step.rho[g], max(action, int(actions[g]))  # A GVF that skips has action 0.
    for a in range(len(w)):
        for i in range(h.shape[1]):
            for g in range(gvfs):
                trace_h[g] += h[a, i, g] * e[a, i, g]
    sums, sums_next = sum_rows(phi, w[action], e[action], h[action]), np.zeros((AUXILIARY + 1, gvfs))
    copy_into(sums_next[WEIGHTS], column_products(_action_values(w, *states[2:]), pi_next))
    folded = Step(step.cumulant, step.gamma_next, step.live, decay, zeros, step.interest, step.scaled, step.live)
    rule = Rule(gamma, step.live, alpha, beta, zeros)
    table = coefficients(folded, rule, phi, phi_next, sums, sums_next, trace_square, trace_h)

    correction, nothing = table[CORRECTION].copy(), Features(phi.indices[:0], phi.values[:0])
    for a in range(len(w)):
        for g in range(gvfs):
            table[CORRECTION, g] = correction[g] * (pi_next[a, g] - carried[a, g])
        update_dense(table, phi if a == action else nothing, phi_next, w[a], e[a], h[a], 0)
