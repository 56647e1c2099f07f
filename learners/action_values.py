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

from learners.accumulating import (
    AUXILIARY,
    CORRECTION,
    WEIGHTS,
    Rule,
    coefficients,
    column_products,
    sum_rows,
    update_dense,
)
from learners.bank import BETA, LAMBDA, Arrays, Bank, Numbers, Parameter, Transition
from learners.kernel import Features, Floats, project

_ALPHA = Parameter(0.05, norm_power=-1)
_WITH_H = {"weights": "ang", "h": "ang"}
_NOTHING = Features(np.empty(0, np.int64), np.empty(0))


class ActionValueBank(Bank):
    needs_preview = has_float32_form = True
    shared_axes: ClassVar[Mapping[str, str]] = {"weights": "ang"}
    stream_axes: ClassVar[Mapping[str, str]] = {"e": "ang"}

    @abstractmethod
    def bootstrapping(self, pi: Floats, mu: Floats, lam: Floats, parameters: Numbers) -> Floats:
        """λ(s, a), given the state's own `lambda` where the learner has one."""

    def update(self, stream: str, traces: Arrays, transition: Transition) -> None:
        phi, phi_next, step, numbers = transition
        action, pi_next, zeros = int(numbers["action"].max()), numbers["pi_next"], np.zeros(self.gvfs)
        w, e = self.shared["weights"], traces["e"]
        h = self.shared.get("h", np.zeros((self.actions, 0, self.gvfs), w.dtype))
        lam = self.bootstrapping(numbers["pi"], numbers["mu"], step.lam, numbers)

        # As a state-value step with ρ folded into λ, and with λ′ = 0, for each action's block to scale.
        sums, sums_next = sum_rows(phi, w[action], e[action], h[action]), np.zeros((AUXILIARY + 1, self.gvfs))
        sums_next[WEIGHTS] = self.predict_from(phi_next, numbers)
        folded = step._replace(rho=step.live, lam=lam * step.rho, lam_next=zeros)
        rule = Rule(traces["gamma"], step.live, numbers["alpha"], numbers["beta"] if h.size else zeros, zeros)
        trace_h = column_products(h.reshape(-1, self.gvfs), e.reshape(-1, self.gvfs))
        table = coefficients(folded, rule, phi, phi_next, sums, sums_next, traces["trace_square"], trace_h)

        shares = pi_next * (1.0 - self.bootstrapping(pi_next, numbers["mu_next"], step.lam_next, numbers))
        with np.errstate(invalid="ignore", over="ignore"):
            corrections = table[CORRECTION] * shares
        for a in range(self.actions):
            table[CORRECTION] = corrections[a]
            update_dense(table, phi if a == action else _NOTHING, phi_next, w[a], e[a], h[a])

    def action_values(self, phi: Features) -> Floats:
        """[actions, GVFs]."""
        return np.array([project(block, phi) for block in self.shared["weights"]])

    def predict_from(self, phi: Features, preview: Numbers) -> Floats:
        return column_products(self.action_values(phi), np.ascontiguousarray(preview["pi_next"]))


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
        zeta, psi0 = parameters["zeta"], parameters["psi0"]
        psi = 2 * zeta * psi0 + np.maximum(2 * zeta - 1, 0.0) * (parameters["psi_max"] - 2 * psi0)
        return np.asarray(np.minimum(psi * mu, _truncation(pi, mu)))


def _truncation(pi: Floats, mu: Floats) -> Floats:
    """μ/max(π, μ), or 0 where both are 0."""
    return np.asarray(mu / np.maximum(np.maximum(pi, mu), np.finfo(np.float64).tiny))
