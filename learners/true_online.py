"""The learners with Dutch traces. `learners.dutch` has each part's equations, and `learners.usage` those of u."""

from collections.abc import Callable, Mapping
from typing import ClassVar

import numpy as np

from learners.bank import BETA, LAMBDA, Arrays, Bank, Parameter, Transition
from learners.dutch import Values, carried, correct_gradient, correct_ratios, update_dutch, within_reach
from learners.kernel import Features, Floats, project
from learners.usage import USAGE_AXES, USAGE_PARAMETERS, advance_usage, sized_features

_DUTCH_AXES = {"e": "ng", "p": "g", "p_known": "g"}
_GRADIENT_AXES = {"z": "ng", "e_h": "ng"}


class _DutchBank(Bank):
    """The arrays that a subclass declares switch on the parts: `u` usage, `d` provisional weights, `h` a gradient."""

    is_restrained = True

    def update(self, stream: str, traces: Arrays, transition: Transition) -> None:
        phi, phi_next, step, parameters = transition
        w, size = self.shared["weights"], self._step_sizes(traces, transition)
        value, sized = project(w, phi), size(phi)
        previous = np.where(traces["p_known"], traces["p"], value)
        carry = carried(step, phi_next, traces["gamma"], traces["trace_square"])
        values = Values(value, project(w, phi_next), previous, carry)
        traces["trace_square"][:] = update_dutch(step, phi, sized, values, w, traces["e"])
        if "d" in traces:
            correct_ratios(step, phi, sized, values, w, traces["e"], traces["d"])
        if "h" in self.shared:
            gradient = parameters["beta"], w, self.shared["h"], traces["z"], traces["e_h"]
            correct_gradient(step, phi, phi_next, size(phi_next), values, traces["rho"], *gradient)
        traces["p"][:], traces["p_known"][:] = values.next, step.live

    def _step_sizes(self, traces: Arrays, transition: Transition) -> Callable[[Features], Floats]:
        if "u" in self.shared:
            offset = advance_usage(self.shared, traces, transition)
            return lambda phi: sized_features(phi, self.shared["u"], offset)
        alpha = within_reach(transition.step, transition.phi, transition.parameters["alpha"])
        return lambda phi: np.outer(phi.values, alpha)


class ToTd(_DutchBank):
    """True online TD(λ). Mahmood's thesis, Table 3.5.

    e = αφ + γλ(e − αφφᵀe)
    θ += α(P − θᵀφ)φ + (R + γ′θᵀφ′ − P)e
    """

    parameters: ClassVar[Mapping[str, Parameter]] = {"alpha": Parameter(0.1, norm_power=-1), "lambda": LAMBDA}
    off_policy_form = "to-gtd"
    stream_axes: ClassVar[Mapping[str, str]] = _DUTCH_AXES


class ToGtd(_DutchBank):
    """True online GTD(λ). Van Hasselt, Mahmood and Sutton, "Off-policy TD(λ) with a true online equivalence".

    e = ρ(γλe + α(1 − ργλφᵀe)φ)
    θ += δe + (θᵀφ − P)(e − αρφ) − αγ′(1 − λ′)(hᵀz)φ′, with z and h from `correct_gradient`
    """

    parameters: ClassVar[Mapping[str, Parameter]] = {
        "alpha": Parameter(0.02, norm_power=-1),
        "beta": BETA,
        "lambda": LAMBDA,
    }
    reads_next_lambda = True
    shared_axes: ClassVar[Mapping[str, str]] = {"weights": "ng", "h": "ng"}
    stream_axes: ClassVar[Mapping[str, str]] = {**_DUTCH_AXES, **_GRADIENT_AXES}


class UToTd(_DutchBank):
    """U-TO-TD(λ): true online TD(λ) with α = 1/u. Mahmood's thesis, §7.3."""

    parameters: ClassVar[Mapping[str, Parameter]] = USAGE_PARAMETERS
    off_policy_form = "wis-td"
    shared_axes: ClassVar[Mapping[str, str]] = {"weights": "ng", **USAGE_AXES}
    stream_axes: ClassVar[Mapping[str, str]] = {**_DUTCH_AXES, "v": "ng"}


class WisTd(_DutchBank):
    """WIS-TD(λ), with α = 1/u. Mahmood's thesis, 7.22–7.27.

    e = ρα∘φ + γλρ(e − ρ(α∘φ)φᵀe)
    θ += ρ(P − θᵀφ)α∘φ + (R + γ′θᵀφ′ − P)e + (ρ − 1)γλ(d − ρ(α∘φ)φᵀd)
    d = γλρ(d − ρ(α∘φ)φᵀd) + (R + θᵀφ′ − P)e
    """

    parameters: ClassVar[Mapping[str, Parameter]] = USAGE_PARAMETERS
    shared_axes: ClassVar[Mapping[str, str]] = {"weights": "ng", **USAGE_AXES}
    stream_axes: ClassVar[Mapping[str, str]] = {**_DUTCH_AXES, "v": "ng", "d": "ng"}


class WisToGtd(_DutchBank):
    """WIS-TO-GTD(λ): true online GTD(λ) with α = 1/u. Mahmood's thesis, §7.3."""

    parameters: ClassVar[Mapping[str, Parameter]] = {
        **USAGE_PARAMETERS,
        "u0": Parameter(30.0, norm_power=1),
        "beta": BETA,
    }
    reads_next_lambda = True
    shared_axes: ClassVar[Mapping[str, str]] = {"weights": "ng", "h": "ng", **USAGE_AXES}
    stream_axes: ClassVar[Mapping[str, str]] = {**_DUTCH_AXES, **_GRADIENT_AXES, "v": "ng"}
