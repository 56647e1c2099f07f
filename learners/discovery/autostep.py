"""TD(λ) with a learned step size for each feature, which the step-size tester needs."""

import math
from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from gvf.learners.bank import Arrays, Bank, Transition
from gvf.learners.blend.bank import Blend
from gvf.learners.kernel import Features, Floats, Indices, clamp_trace, kernel, project, spread
from gvf.learners.td import Td

_META_STEP = 0.01
_PEAK_WINDOW = 1e4
_LEAST_GAIN = 1e-12
_AXES: Mapping[str, str] = {"weights": "ng", "gains": "ng", "updates": "ng", "peaks": "ng"}


class AutostepTd(Td):
    """Mahmood, Sutton, Degris and Pilarski, "Tuning-free step-size adaptation", with the trace e where φ is an update.

        v = max(|δφh|, v + αφe(|δφh| − v)/τ)
        α = α·exp(μδφh/v), then divided by max(Σαφe, 1)
        θ += αδe
        h = h·max(1 − αφe, 0) + αδe

    With γλ = 0 it is the paper's. α is kept as `gains`, multiples of the parameter `alpha`; h is `updates`, v `peaks`.
    """

    shared_axes: ClassVar[Mapping[str, str]] = _AXES

    def __init__(self, features: int, gvfs: int, actions: int = 0) -> None:
        super().__init__(features, gvfs, actions)
        self.shared["gains"][:] = 1.0

    def reset(self, column: int) -> None:
        super().reset(column)
        self.shared["gains"][:, column] = 1.0

    def forget_features(self, rows: Indices) -> None:
        super().forget_features(rows)
        self.shared["gains"][rows] = 1.0

    def update(self, stream: str, traces: Arrays, transition: Transition) -> Floats:
        phi, phi_next, step, parameters = transition
        w, e = self.shared["weights"], traces["e"]
        with np.errstate(all="ignore"):
            errors = np.where(step.live, step.cumulant + step.gamma_next * project(w, phi_next) - project(w, phi), 0.0)
        traces["trace_square"][:] = _advance(e, step.rho * traces["gamma"] * step.lam, step.rho * step.interest, phi)
        autostep(phi, np.arange(self.features), e, errors, parameters["alpha"], *(self.shared[name] for name in _AXES))
        return project(w, phi_next)


class AutostepBlend(Blend, AutostepTd):
    shared_axes: ClassVar[Mapping[str, str]] = {**Blend.shared_axes, **_AXES}


WITH_AUTOSTEP: Mapping[type[Bank], type[Bank]] = {Td: AutostepTd, Blend: AutostepBlend}


@kernel
def _advance(e: Floats, decay: Floats, gain: Floats, phi: Features) -> Floats:
    x, squares = spread(phi, len(e)), np.zeros(len(gain))
    for i in range(len(e)):
        for g in range(len(gain)):
            e[i, g] = clamp_trace(decay[g] * e[i, g] + gain[g] * x[i])
            squares[g] += e[i, g] ** 2
    return squares


@kernel
def autostep(
    phi: Features,
    rows: Indices,
    e: Floats,
    errors: Floats,
    alpha: Floats,
    w: Floats,
    gains: Floats,
    h: Floats,
    v: Floats,
) -> None:
    """One step, where `rows` holds every row in which e is not 0."""
    reach = np.zeros(len(errors))
    for k in range(len(phi.indices)):
        i, x = phi.indices[k], phi.values[k]
        for g in range(len(errors)):
            pull, usage = errors[g] * x * h[i, g], alpha[g] * abs(x * e[i, g])
            v[i, g] = max(abs(pull), v[i, g] + gains[i, g] * usage * (abs(pull) - v[i, g]) / _PEAK_WINDOW)
            if v[i, g]:
                gains[i, g] = max(gains[i, g] * math.exp(_META_STEP * pull / v[i, g]), _LEAST_GAIN)
            reach[g] += gains[i, g] * usage
    for g in range(len(errors)):
        for i in range(len(w) if reach[g] > 1.0 else 0):
            gains[i, g] = max(gains[i, g] / reach[g], _LEAST_GAIN)
    for k in range(len(phi.indices)):
        i, x = phi.indices[k], phi.values[k]
        for g in range(len(errors)):
            h[i, g] *= max(1.0 - alpha[g] * gains[i, g] * x * e[i, g], 0.0)
    for i in rows:
        for g in range(len(errors)):
            change = alpha[g] * gains[i, g] * errors[g] * e[i, g]
            w[i, g] += change
            h[i, g] += change
