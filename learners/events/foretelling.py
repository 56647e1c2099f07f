"""The wait by what a stream has been told of its drivers.

The margin's *course* is a regression of its next value on its present one, and on the drivers before and after the
step. That is exact for a condition on a driver itself, such as `price < 0.1`, and for a tank that a schedule drains.
It is followed through the told future until it passes 0. Where it does not, the wait outlasts that future.
"""

import math
from collections.abc import Sequence

import numpy as np

from gvf.learners.events import constants
from gvf.learners.events.answers import answer_with
from gvf.learners.events.boxes import steps_by_box
from gvf.learners.events.course_tables import Course
from gvf.learners.events.inputs import AT_EVENT, FORETOLD, MARGIN, UNTOLD
from gvf.learners.events.losses import deviance, share_of_wait
from gvf.learners.events.outlook import Outlook, value_ahead
from gvf.learners.events.tables import GvfState, Prediction, Queue, Sources
from gvf.learners.kernel import Floats, Indices, flushed, part
from gvf.learners.model.algebra import solve
from gvf.learners.records import Records

# The terms. Each driver has two: its value before the step, and after it.
_ONE, _MARGIN, _DRIVERS = range(3)
_FROM_EVENT, _FROM_ELSEWHERE, _AT_LEAST = range(3)


def with_drivers(courses: Records, old: Sequence[str], new: Sequence[str]) -> Records:
    """The courses for other drivers. One that was there before keeps all that was learned of it."""
    to = np.array([k for k, name in enumerate(new) if name in old], np.int64)
    of = np.array([old.index(name) for name in new if name in old], np.int64)
    to_terms, of_terms = (np.r_[:_DRIVERS, (_DRIVERS + 2 * k[:, None] + np.arange(2)).ravel()] for k in (to, of))
    moved, blank = courses.copy(), Course.new(1)
    for name in ("origins", "products", "weights", "moments", "drivers"):
        moved[name] = blank[name]
    for name in ("origins", "products", "weights"):
        moved[name][:, to_terms] = courses[name][:, of_terms]
    moved["drivers"][:, to] = courses["drivers"][:, of]
    # Only the upper half is kept up.
    moments = courses["moments"] + np.triu(courses["moments"], 1).swapaxes(1, 2)
    moved["moments"][:, to_terms[:, None], to_terms] = np.triu(moments[:, of_terms[:, None], of_terms])
    if len(to) < len(new):
        share = constants.CARRIED_STEPS / np.maximum(moments[:, _ONE, _ONE], constants.CARRIED_STEPS)
        moved["moments"] *= share[:, None, None]
        moved["products"] *= share[:, None]
    if len(to) < len(old):  # What was foretold may have rested on the one that has gone.
        moved["contests"] = blank["contests"]
    return moved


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
        # A driver that has never been read must not hold up the others.
        if i < _DRIVERS or not (math.isnan(terms[i]) and course.origins[i] == constants.HUGE):
            total += abs(terms[i])
    if not total < constants.HUGE:
        for i in range(size):
            terms[i] = 0.0
        return
    if margins[1] == 0.0:
        course.holds_at_zero = gamma == 0.0

    expected = course.weights[_ONE, 0]
    for i in range(_MARGIN, size):
        if course.origins[i] == constants.HUGE and not math.isnan(terms[i]):
            course.origins[i] = terms[i]
        terms[i] = 0.0 if math.isnan(terms[i]) else terms[i] - course.origins[i]
        expected += course.weights[i, 0] * terms[i]
    is_mistaken = (course.origins[_MARGIN] + expected > _bar(course)) != (gamma == 0.0)
    keep, target = 1.0 - 1.0 / constants.MEMORY_STEPS, margins[1] - course.origins[_MARGIN]
    course.mistakes += is_mistaken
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
    outlook: Outlook,
) -> None:
    """Answers with the foretold wait where that has lately done clearly better."""
    added = inputs[sources.added :]
    if course.box >= 0:
        wait = gvf.step_time * steps_by_box(course, min(course.box, 1), len(sources.drivers), outlook)
    else:
        wait = gvf.step_time * _steps_to_event(course, inputs[MARGIN], sources.drivers, signals, outlook)
    is_news = wait > 0.0 or -wait > prediction.value
    added[FORETOLD], added[UNTOLD] = wait if is_news else 0.0, prediction.value
    contest = course.contests[_kind(inputs, wait)]
    is_better = (
        contest.foretold_loss < constants.CLEAR_GAIN * contest.untold_loss and contest.broken < constants.BROKEN_SHARE
    )
    if is_news and is_better and contest.waits >= constants.RELIABLE_WAITS:
        answer_with(prediction, abs(wait), math.sqrt(2.0 * max(contest.foretold_loss, 0.0)))


@part
def score_foretold(course: Course, gvf: GvfState, queue: Queue, length: int, mean_outcome: float) -> None:
    """Takes the states of a wait that has just ended."""
    for slot in range(length):
        state, inputs = queue.states[slot], queue.inputs[slot]
        wait, untold = queue.added[slot, FORETOLD], queue.added[slot, UNTOLD]
        if wait and untold > 0.0:
            contest, share = course.contests[_kind(inputs, wait)], share_of_wait(gvf, state, mean_outcome)
            contest.waits = min(contest.waits + share, constants.COMPARED_WAITS)
            rate = share / max(contest.waits, constants.TINY)
            contest.foretold_loss += (deviance(state.so_far, abs(wait)) - contest.foretold_loss) * rate
            contest.untold_loss += (deviance(state.so_far, untold) - contest.untold_loss) * rate
            is_broken = state.so_far < -wait - gvf.step_time
            contest.broken = flushed(contest.broken + (is_broken - contest.broken) * rate)


@part
def _kind(inputs: Floats, wait: float) -> int:
    return _AT_LEAST if wait < 0.0 else _FROM_EVENT if inputs[AT_EVENT] else _FROM_ELSEWHERE


@part
def _bar(course: Course) -> float:
    """The event holds where the margin is above it."""
    count = max(course.moments[_ONE, _ONE], constants.TINY)
    rounding = constants.ROUNDED_MARGIN * math.sqrt(abs(course.moments[_MARGIN, _MARGIN]) / count)
    return -rounding if course.holds_at_zero else rounding


@part
def _steps_to_event(course: Course, margin: float, drivers: Indices, signals: Floats, outlook: Outlook) -> int:
    """Negative for the first step that is not told, and 0 if none is. A driver that is not told adds its mean."""
    moments, origins, weights = course.moments, course.origins, course.weights
    count = moments[_ONE, _ONE]
    if not count > 0.0:
        return 0
    bar = _bar(course)
    for steps in range(1, constants.FARTHEST_TOLD + 1):
        margin = origins[_MARGIN] + weights[_ONE, 0] + weights[_MARGIN, 0] * (margin - origins[_MARGIN])
        is_told = False
        for k in range(len(drivers)):
            for side in range(2):
                ahead, term = steps - 1 + side, _DRIVERS + 2 * k + side
                value = value_ahead(outlook, k, ahead) if ahead else signals[drivers[k]]
                is_known = math.isfinite(value) and origins[term] != constants.HUGE
                margin += weights[term, 0] * (value - origins[term] if is_known else moments[_ONE, term] / count)
                is_told = is_told or (is_known and side == 1)
        if not is_told:
            return -steps if steps > 1 else 0
        if margin > bar:
            return steps
    return -constants.FARTHEST_TOLD
