"""Accumulating traces with a step size for each feature, from `learners.usage`."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from learners.accumulating import CORRECTION, ERROR, Rule, coefficients, column_products, sum_rows, update_row
from learners.bank import BETA, Arrays, Bank, Parameter, Transition
from learners.kernel import Features, Floats, kernel, spread
from learners.usage import USAGE_AXES, USAGE_PARAMETERS, advance_usage, step_size


class UTd(Bank):
    """U-TD(λ), with α = 1/u. Mahmood's thesis, §7.3. With γλ = 0 it is U-SGD, 7.5–7.7.

    e = γλe + φ
    θ += δα∘e
    """

    parameters: ClassVar[Mapping[str, Parameter]] = USAGE_PARAMETERS
    off_policy_form: ClassVar[str | None] = "wis-gtd"
    shared_axes: ClassVar[Mapping[str, str]] = {"weights": "ng", **USAGE_AXES}
    stream_axes: ClassVar[Mapping[str, str]] = {"e": "ng", "v": "ng"}

    def update(self, stream: str, traces: Arrays, transition: Transition) -> None:
        phi, phi_next, step, parameters = transition
        zeros = np.zeros(self.gvfs)
        w, e, h = self.shared["weights"], traces["e"], self.shared.get("h", np.zeros((0, self.gvfs)))
        offset = advance_usage(self.shared, traces, transition)
        # The coefficients are found for α = 1, and each row then scales them by its own.
        rule = Rule(traces["gamma"], step.live, step.live, parameters["beta"] if len(h) else zeros, zeros)
        sums = sum_rows(phi, w, e, h), sum_rows(phi_next, w, e, h), traces["trace_square"], column_products(h, e)
        table = coefficients(step._replace(scaled=zeros), rule, phi, phi_next, *sums)
        _update(table, phi, phi_next, self.shared["u"], offset, w, e, h)


class WisGtd(UTd):
    """WIS-GTD(λ), with α = 1/u. Mahmood's thesis, §7.3.

    e = ρ(γλe + φ)
    θ += α∘(δe − γ′(1 − λ′)(eᵀh)φ′)
    h += β(δe − (hᵀφ)φ)
    """

    parameters: ClassVar[Mapping[str, Parameter]] = {**USAGE_PARAMETERS, "beta": BETA}
    off_policy_form = None
    is_restrained = True
    reads_next_lambda = True
    shared_axes: ClassVar[Mapping[str, str]] = {"weights": "ng", "h": "ng", **USAGE_AXES}


@kernel
def _update(
    table: Floats, phi: Features, phi_next: Features, u: Floats, offset: Floats, w: Floats, e: Floats, h: Floats
) -> None:
    x, x_next, sized = spread(phi, len(w)), spread(phi_next, len(w)), table.copy()
    for i in range(len(w)):
        for g in range(w.shape[1]):
            alpha = step_size(u[i, g] + offset[g])
            sized[ERROR, g], sized[CORRECTION, g] = alpha * table[ERROR, g], alpha * table[CORRECTION, g]
        update_row(sized, i, x[i], x_next[i], w, e, h)
