"""How a GVF's answers are put in its sensor's own units. A sensor's discounted sum is shown as its average."""

from typing import NamedTuple

from gvf.learners.outcomes import SUM
from gvf.questions import form_of, target_of
from gvf.questions.form import signal_of
from gvf.spec.models import GvfSpec, HordeSpec


class Shown(NamedTuple):
    scale: float
    unit: str | None
    steps_ahead: float | None
    """Where the question counts in steps."""
    is_average: bool


def shown_as(gvf: GvfSpec, spec: HordeSpec) -> Shown:
    target, ahead = target_of(gvf), None
    if target.horizon and not target.horizon.is_seconds:
        ahead = target.horizon.length
    elif not gvf.ask and isinstance(gvf.gamma, float) and gvf.gamma < 1:
        ahead = 1 / (1 - gvf.gamma)
    signal = signal_of(target, spec)
    if signal and ahead and not gvf.policy and gvf.terminal is None and target.outcome == SUM:
        return Shown(1.0 if target.is_level else 1 / ahead, signal.unit, ahead, True)
    return Shown(1.0, form_of(gvf).unit(gvf, spec) if gvf.ask else None, ahead, False)
