"""How far an answer was from its outcome, and how much that counts."""

import math

from gvf.learners.events import constants
from gvf.learners.events.tables import GvfState, Pending
from gvf.learners.kernel import part


@part
def share_of_wait(gvf: GvfState, state: Pending, mean_outcome: float) -> float:
    """The errors within one wait are nearly the same, so a state counts only by its share of a usual wait."""
    share = constants.LARGEST_SCORED_SHARE
    if mean_outcome:
        share = min(state.steps * gvf.step_time / (constants.SCORED_WAITS * mean_outcome), share)
    return share


@part
def relative_error(outcome: float, answer: float) -> float:
    return abs(outcome - answer) / max(outcome, answer, constants.TINY)


@part
def deviance(outcome: float, answer: float) -> float:
    """Half the gamma deviance, by which an error counts in proportion to the wait."""
    least, most = constants.OUTCOME_RATIOS
    ratio = min(max(outcome / answer, least), most)
    return ratio - math.log(ratio) - 1.0
