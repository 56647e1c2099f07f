"""Accumulating traces with a step size for each feature, from `usage`."""

from collections.abc import Mapping
from typing import ClassVar

from gvf.learners.bank import BETA, Parameter
from gvf.learners.true_online_bank import TrueOnlineBank
from gvf.learners.usage import USAGE_AXES, USAGE_PARAMETERS


class UTd(TrueOnlineBank):
    """U-TD(λ), with α = 1/u. Mahmood's thesis, §7.3. With γλ = 0 it is U-SGD, 7.5–7.7.

    e = γλe + φ
    θ += δα∘e
    """

    parameters: ClassVar[Mapping[str, Parameter]] = USAGE_PARAMETERS
    is_dutch = False
    off_policy_form: ClassVar[str | None] = "wis-gtd"
    shared_axes: ClassVar[Mapping[str, str]] = {"weights": "ng", **USAGE_AXES}
    stream_axes: ClassVar[Mapping[str, str]] = {"e": "ng", "v": "ng"}


class WisGtd(UTd):
    """WIS-GTD(λ), with α = 1/u. Mahmood's thesis, §7.3.

    e = ρ(γλe + φ)
    θ += α∘(δe − γ′(1 − λ′)(eᵀh)φ′)
    h += β(δe − (hᵀφ)φ)
    """

    parameters: ClassVar[Mapping[str, Parameter]] = {**USAGE_PARAMETERS, "beta": BETA}
    off_policy_form = None
    clips_traces = True
    reads_next_lambda = True
    shared_axes: ClassVar[Mapping[str, str]] = {"weights": "ng", "h": "ng", **USAGE_AXES}
