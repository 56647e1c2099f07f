"""The wait by what a stream has been told of its drivers.

The margin's *course* is a regression of its next value on its present one, and on the drivers before and after the
step. That is exact for a condition on a driver itself, such as `price < 0.1`, and for a tank that a schedule drains.
It is followed through the told future until it passes 0. Where it does not, the wait outlasts that future.
"""

import math

from gvf.learners.events import constants
from gvf.learners.events.answers import answer_with
from gvf.learners.events.inputs import AT_EVENT, FORETOLD, MARGIN, UNTOLD
from gvf.learners.events.losses import deviance, share_of_wait
from gvf.learners.events.tables import Course, GvfState, Prediction, Queue, Sources
from gvf.learners.kernel import Floats, Indices, flushed, part
from gvf.learners.model.algebra import solve
from gvf.learners.told import Told, told_value

# The terms. Each driver has two: its value before the step, and after it.
_ONE, _MARGIN, _DRIVERS = range(3)
_FROM_EVENT, _FROM_ELSEWHERE, _AT_LEAST = range(3)


@part
def fit_course(
    course: Course, margins: tuple[float, float], before: Floats, after: Floats, drivers: Indices, gamma: float
) -> None:
    """Takes a step's two margins, and the signals of its two states."""
    terms, size = course.terms, _DRIVERS + 2 * len(drivers)
    terms[_ONE], terms[_MARGIN] = 1.0, margins[0]
    for k in range(len(drivers)):
        terms[_DRIVERS + 2 * k], terms[_DRIVERS + 2 * k + 1] = before[drivers[k]], after[drivers[k]]
    total = abs(margins[1])
    for i in range(size):
        total += abs(terms[i])
    if not total < constants.HUGE:
        for i in range(size):
            terms[i] = 0.0
        return
    if margins[1] == 0.0:
        course.holds_at_zero = gamma == 0.0

    for i in range(_MARGIN, size):
        if not course.moments[_ONE, _ONE]:
            course.origins[i] = terms[i]
        terms[i] -= course.origins[i]
    keep, target = 1.0 - 1.0 / constants.MEMORY_STEPS, margins[1] - course.origins[_MARGIN]
    for i in range(size):
        course.products[i] = course.weights[i, 0] = flushed(keep * course.products[i] + terms[i] * target)
        for j in range(i, size):
            course.moments[i, j] = course.factor[i, j] = flushed(keep * course.moments[i, j] + terms[i] * terms[j])
        course.factor[i, i] += constants.COURSE_RIDGE * course.moments[i, i] + constants.TINY
    solve(course.factor[:size, :size], course.weights[:size])


@part
def foretell(
    course: Course,
    gvf: GvfState,
    inputs: Floats,
    prediction: Prediction,
    sources: Sources,
    signals: Floats,
    told: Told,
    state: int,
) -> None:
    """Answers with the foretold wait where that has lately done clearly better."""
    added = inputs[sources.added :]
    wait = gvf.step_time * _steps_to_event(course, inputs[MARGIN], sources.drivers, signals, told, state)
    is_news = wait > 0.0 or -wait > prediction.value
    added[FORETOLD], added[UNTOLD] = wait if is_news else 0.0, prediction.value
    contest = course.contests[_kind(inputs, wait)]
    is_better = contest.foretold_loss < constants.CLEAR_GAIN * contest.untold_loss
    if is_news and is_better and contest.waits >= constants.RELIABLE_WAITS:
        answer_with(prediction, abs(wait), math.sqrt(2.0 * max(contest.foretold_loss, 0.0)))


@part
def score_foretold(
    course: Course, gvf: GvfState, queue: Queue, length: int, first_added: int, mean_outcome: float
) -> None:
    """Takes the states of a wait that has just ended."""
    for slot in range(length):
        state, inputs = queue.states[slot], queue.inputs[slot]
        wait, untold = inputs[first_added + FORETOLD], inputs[first_added + UNTOLD]
        if wait and untold > 0.0:
            contest, share = course.contests[_kind(inputs, wait)], share_of_wait(gvf, state, mean_outcome)
            contest.waits = min(contest.waits + share, constants.COMPARED_WAITS)
            rate = share / max(contest.waits, constants.TINY)
            contest.foretold_loss += (deviance(state.so_far, abs(wait)) - contest.foretold_loss) * rate
            contest.untold_loss += (deviance(state.so_far, untold) - contest.untold_loss) * rate


@part
def _kind(inputs: Floats, wait: float) -> int:
    return _AT_LEAST if wait < 0.0 else _FROM_EVENT if inputs[AT_EVENT] else _FROM_ELSEWHERE


@part
def _steps_to_event(course: Course, margin: float, drivers: Indices, signals: Floats, told: Told, state: int) -> int:
    """Negative for the first step that is not told, and 0 if none is. A driver that is not told adds its mean."""
    moments, origins, weights = course.moments, course.origins, course.weights
    count = moments[_ONE, _ONE]
    if not count > 0.0:
        return 0
    rounding = constants.ROUNDED_MARGIN * math.sqrt(abs(moments[_MARGIN, _MARGIN]) / count)
    bar = -rounding if course.holds_at_zero else rounding
    for steps in range(1, constants.FARTHEST_TOLD + 1):
        margin = origins[_MARGIN] + weights[_ONE, 0] + weights[_MARGIN, 0] * (margin - origins[_MARGIN])
        is_told = False
        for k in range(len(drivers)):
            for side in range(2):
                ahead, term = steps - 1 + side, _DRIVERS + 2 * k + side
                value = told_value(told, state, k, ahead, math.nan) if ahead else signals[drivers[k]]
                is_known = math.isfinite(value)
                margin += weights[term, 0] * (value - origins[term] if is_known else moments[_ONE, term] / count)
                is_told = is_told or (is_known and side == 1)
        if not is_told:
            return -steps if steps > 1 else 0
        if margin > bar:
            return steps
    return -constants.FARTHEST_TOLD
