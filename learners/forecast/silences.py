"""What the forecaster makes of a value that stands for one step, or for a long silence.

An appliance reads 1,500, says once that it is off, and is silent for hours. Counted in steps, that 0 is a lone spike,
and far too rare for the fits to learn what follows it. Counted in time, it is where the appliance mostly is.
"""

from gvf.learners.forecast import constants
from gvf.learners.forecast.tables import Gvf
from gvf.learners.kernel import clamp_trace, flushed, part
from gvf.learners.outcomes import SUM
from gvf.learners.screen.jumps import ACCEPTED, STARTED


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
def forget_lone_spike(gvf: Gvf, was_held: bool, largest: float) -> None:
    """Takes back what a spike added to the largest jump, so that it is not believed for having come before.

    A sum must count such spikes, and a chance may wait for them. To a value they are only a wrong level to start from.
    """
    history, step = gvf.history, gvf.step
    history.spikes = flushed(constants.SPIKES_KEPT * history.spikes)
    if step.held_jump and not was_held:
        history.largest_before_spike = largest
    elif was_held and step.verdict == ACCEPTED:
        history.spikes += 1.0
        if history.spikes < constants.MANY_SPIKES and history.largest_before_spike:
            gvf.profile.scale.jumps.largest = history.largest_before_spike
