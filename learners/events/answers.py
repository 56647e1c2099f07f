"""Chooses among the forest, a repeated cycle and the extrapolation, gives an interval, and later scores them."""

import math

from gvf.learners.chunk import DOUBT, HIGH, LOW, VALUE
from gvf.learners.events import constants
from gvf.learners.events.cycles import repeated_wait
from gvf.learners.events.extrapolation import approached_wait, extrapolated_wait
from gvf.learners.events.forest import ask_forest
from gvf.learners.events.inputs import AT_EVENT, WAITED
from gvf.learners.events.losses import deviance, relative_error, share_of_wait
from gvf.learners.events.restraint import restrained
from gvf.learners.events.tables import GvfState, History, Pending, Prediction
from gvf.learners.kernel import Floats, part
from gvf.learners.records import Records
from gvf.learners.scoring import doubts
from gvf.learners.scoring.intervals import calibrate_tails, reach_of_tails
from gvf.learners.scoring.trust import doubt_of_a_wait


@part
def predict(gvf: GvfState, trees: Records, inputs: Floats, history: History, gamma: float, is_memoryless: bool) -> None:
    """Sets `history.prediction`."""
    prediction = history.prediction
    farthest = constants.FARTHEST_ANSWER * max(gvf.longest_watched, inputs[WAITED], gvf.step_time)
    if_never = gvf.step_time / (1.0 - gamma) if 0.0 < gamma < 1.0 else farthest
    if gvf.trees_grown:
        prediction.forest, prediction.spread = ask_forest(trees, inputs, is_memoryless)
    else:
        # With no ending seen, all that is known is how long there has been none.
        prediction.forest = min(gvf.elapsed, if_never)
        prediction.spread = 0.0
    prediction.value = min(restrained(gvf, prediction.forest), farthest)

    repeated, error = repeated_wait(history.cycles, prediction.value, inputs[AT_EVENT] != 0.0, gvf.step_time)
    if repeated:
        answer_with(prediction, repeated, error / repeated)

    prediction.extrapolated = min(extrapolated_wait(inputs, history, gvf.step_time), if_never)
    if prediction.extrapolated and gvf.extrapolation_loss <= gvf.forest_loss:
        # A small deviance is half the square of the relative error.
        answer_with(prediction, prediction.extrapolated, math.sqrt(2.0 * gvf.extrapolation_loss))

    prediction.approached = min(approached_wait(inputs, history.approach, gvf.step_time), if_never)
    is_reliable = gvf.approach_waits >= constants.RELIABLE_WAITS and gvf.approach_error < constants.RELIABLE_ERROR
    disagrees = relative_error(prediction.value, prediction.approached) > constants.DISAGREEMENT * gvf.approach_error
    if prediction.approached and is_reliable and disagrees:
        answer_with(prediction, prediction.approached, gvf.approach_error)


@part
def write_answer(answer: Floats, gvf: GvfState, inputs: Floats, prediction: Prediction) -> None:
    """The scorer fills in the rows that are left NaN."""
    answer[VALUE] = prediction.value
    doubt = doubt_of_a_wait(gvf.endings, inputs[WAITED], gvf.longest_wait)
    if doubt != doubts.NONE:
        answer[DOUBT] = doubt
    if doubt != doubts.FEW_ENDINGS:
        below, above = reach_of_tails(gvf.tails, prediction.spread)
        answer[LOW] = max(prediction.value - below, 0.0)
        answer[HIGH] = prediction.value + above


@part
def score(gvf: GvfState, state: Pending, outcome: float, mean_outcome: float) -> None:
    share = share_of_wait(gvf, state, mean_outcome)
    prediction = state.prediction

    if prediction.extrapolated and prediction.forest:
        gvf.compared_waits = min(gvf.compared_waits + share, constants.COMPARED_WAITS)
        waits = max(gvf.compared_waits, constants.TINY)
        gvf.extrapolation_loss += (deviance(outcome, prediction.extrapolated) - gvf.extrapolation_loss) * share / waits
        gvf.forest_loss += (deviance(outcome, prediction.forest) - gvf.forest_loss) * share / waits

    if prediction.approached:
        gvf.approach_waits = min(gvf.approach_waits + share, constants.COMPARED_WAITS)
        waits = max(gvf.approach_waits, constants.TINY)
        gvf.approach_error += (relative_error(outcome, prediction.approached) - gvf.approach_error) * share / waits

    if prediction.spread and gvf.endings >= constants.FEWEST_ENDINGS_TO_CALIBRATE:
        rate = max(constants.SLOWEST_CALIBRATION, 1.0 / math.sqrt(constants.CALIBRATION_SLOWING * gvf.endings + 1.0))
        calibrate_tails(gvf.tails, prediction.spread, outcome - prediction.value, share * rate)


@part
def answer_with(prediction: Prediction, wait: float, error: float) -> None:
    """`error` is the one to be expected, as a share of the wait."""
    prediction.value = wait
    prediction.spread = wait * (error + constants.LEAST_SPREAD)
