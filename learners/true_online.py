"""The learners with Dutch traces. `kernels.dutch` has each part's equations, and `usage` those of u."""

from collections.abc import Mapping
from typing import ClassVar

from gvf.learners.bank import BETA, LAMBDA, Parameter
from gvf.learners.true_online_bank import TrueOnlineBank
from gvf.learners.usage import USAGE_AXES, USAGE_PARAMETERS

_DUTCH_AXES = {"e": "ng", "p": "g", "p_known": "g"}
_GRADIENT_AXES = {"z": "ng", "e_h": "ng"}


class _DutchBank(TrueOnlineBank):
    is_dutch = True
    clips_traces = True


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
    θ += δe + (θᵀφ − P)(e − αρφ) − αγ′(1 − λ′)(hᵀz)φ′, with z and h from `kernels.dutch`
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
