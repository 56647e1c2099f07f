"""Holds the forest's long answers back while they keep proving wrong.

One very long wait has many states, each with a long outcome, so the trees remember it for long after the plant has gone
back to short ones. With the mean outcome m of the latest waits, their outcomes less m are regressed on the forest's
answers less m. A slope under ½ says that m would have done better, and an answer well above m is then drawn back.
Short answers are left alone, since they are what warns of the event.
"""

import math

from gvf.learners.events import constants
from gvf.learners.events.tables import GvfState, Queue
from gvf.learners.kernel import part


@part
def restrained(gvf: GvfState, answer: float) -> float:
    sums = gvf.latest
    # Where many waits are cut off, those that end are the short ones.
    if sums.waits < constants.FEWEST_WAITS_TO_RESTRAIN or gvf.ended_share < constants.ENDED_SHARE_BEFORE_PAUSE:
        return answer
    mean = sums.outcomes / sums.weight
    squares = sums.answer_squares - mean * (2.0 * sums.answers - sums.outcomes)
    slope = (sums.products - mean * sums.answers) / squares
    unrestrained = constants.UNRESTRAINED * mean
    if not (answer > unrestrained and squares > 0.0 and slope < 0.5):
        return answer
    return unrestrained + max(2.0 * slope, 0.0) * (answer - unrestrained)


@part
def note_wait(gvf: GvfState, queue: Queue, length: int) -> None:
    """Takes the states of a wait that has just ended."""
    sums, steps = gvf.latest, 0
    for slot in range(length):
        steps += queue.states[slot].steps
    counted = min(float(steps), constants.LATEST_STEPS / constants.FEWEST_LATEST_WAITS)
    keep = math.exp(-counted / constants.LATEST_STEPS)
    sums.waits += steps > 1  # An event that goes on holding ends a wait with each step.
    sums.weight *= keep
    sums.outcomes *= keep
    sums.answers *= keep
    sums.answer_squares *= keep
    sums.products *= keep
    for slot in range(length):
        state = queue.states[slot]
        weight = counted * state.steps / steps
        outcome, answer = min(state.so_far, constants.HUGE), min(state.prediction.forest, constants.HUGE)
        sums.weight += weight
        sums.outcomes += weight * outcome
        sums.answers += weight * answer
        sums.answer_squares += weight * answer * answer
        sums.products += weight * answer * outcome
