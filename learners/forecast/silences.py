"""What the forecaster makes of a stream that falls silent.

An appliance reads 1,500, says once that it is off, and is silent for hours. Counted in steps, that 0 is far too
rare for the fits to learn what follows it. Counted in time, it is where the appliance mostly is.
"""

from gvf.learners.forecast import constants
from gvf.learners.forecast.tables import Gvf
from gvf.learners.kernel import clamp_trace, part
from gvf.learners.outcomes import SUM, VALUE_THEN
from gvf.learners.screen.jumps import STARTED


@part
def note_silence(gvf: Gvf, before: float, is_pause: bool) -> None:
    """A subject that comes to a level where its stream has always fallen silent, or broken off, is taken to stay."""
    history, step = gvf.history, gvf.step
    horizons = constants.SILENT_HORIZONS_OF_A_SUM if gvf.kind == SUM else 1.0
    if step.verdict == STARTED or (is_pause and step.pace >= horizons):
        history.silences = history.silences + 1 if before == history.silent_level else 1
        history.silent_level = before
    elif before == history.silent_level:
        history.silences = 0
    if history.silences >= constants.SILENCES and step.level == history.silent_level and step.verdict != STARTED:
        step.is_stuck = True
    if is_pause and gvf.kind == SUM:  # An average is then of what held meanwhile.
        step.excess = clamp_trace((1.0 - step.gamma) * (before - step.level))


@part
def is_sure_to_hold(gvf: Gvf) -> bool:
    """Such a value needs no interval from the errors of other states, which cannot foresee the switching off."""
    history = gvf.history
    is_there = gvf.step.is_stuck and gvf.step.level == history.silent_level
    return bool(gvf.kind == VALUE_THEN and is_there and history.silences >= constants.SURE_SILENCES)
