"""When the margin will come to 0 if it goes on as it has in this wait. Unlike the forest, this needs no past events.

Where the margin first falls, as while a battery is charged, only its *approach* from the lowest point can tell.
"""

from gvf.learners.events import constants
from gvf.learners.events.inputs import AT_EVENT, MARGIN, URGENCIES, WHOLE_WAIT
from gvf.learners.events.tables import Approach, History
from gvf.learners.kernel import Floats, part


@part
def extrapolated_wait(inputs: Floats, history: History, step_time: float) -> float:
    """0 unless the event lies ahead, and the margin is clearly rising towards it."""
    if inputs[AT_EVENT] or not _is_rising(history.rises[WHOLE_WAIT], history.steps, history.squared_rises):
        return 0.0
    # The event is seen at the first step after the crossing, which is half a step later on average.
    return float(1.0 / inputs[URGENCIES + WHOLE_WAIT] + 0.5 * step_time)


@part
def approached_wait(inputs: Floats, approach: Approach, step_time: float) -> float:
    """The same from the approach alone."""
    if inputs[AT_EVENT] or not _is_rising(approach.rise, approach.steps, approach.squared_rises):
        return 0.0
    return float(abs(inputs[MARGIN]) * approach.time / approach.rise + 0.5 * step_time)


@part
def _is_rising(rise: float, steps: int, squared_rises: float) -> bool:
    """By more than noise would explain."""
    if steps < constants.FEWEST_STEPS_TO_EXTRAPOLATE or not rise > 0.0:
        return False
    bar = min(constants.STRAIGHT_LINE_BAR * steps, constants.NOISY_LINE_BAR / steps)
    return bool(rise * rise > bar * squared_rises)
