"""How far ahead a spec's questions look, which is how much of a `future` they can use."""

from typing import NamedTuple

from gvf.expressions.syntax import literal
from gvf.questions import target_of
from gvf.spec.models import HordeSpec

# A sum has 95% of its weight within this many of its horizons.
_HORIZONS_OF_A_SUM = 3


class Reach(NamedTuple):
    steps: float
    seconds: float
    is_open: bool
    """Some question names no horizon, as a wait does not, and may look further than those."""


def reach_of(spec: HordeSpec) -> Reach:
    """Of a spec that has been merged."""
    steps, seconds, is_open = 1.0, 0.0, False
    for gvf in spec.gvfs:
        target = target_of(gvf)
        horizons = 1 if target.has_hard_horizon else _HORIZONS_OF_A_SUM
        if target.horizon and target.horizon.is_seconds:
            seconds = max(seconds, horizons * target.horizon.length)
        elif target.horizon:
            steps = max(steps, horizons * target.horizon.length)
        elif (gamma := literal(gvf.gamma)) is not None and gamma < 1:
            steps = max(steps, horizons / (1 - gamma))
        else:
            is_open = True
    return Reach(steps, seconds, is_open)
