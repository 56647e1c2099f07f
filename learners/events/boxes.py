"""A condition on the drivers alone that no straight line follows, such as `abs(p) > 1.5` or `1 < p < 2 and q > 0`.

One *box* holds the drivers' values in all the states in which the event held, and another those in which it did not.
The event is foretold inside the first, which suits `and`, or outside the second, which suits `or`. A box takes the
place of the course's regression while it is nearly always right, and clearly more often than that.
"""

import math

from gvf.learners.events import constants
from gvf.learners.events.course_tables import Course
from gvf.learners.events.outlook import Outlook, value_ahead
from gvf.learners.kernel import Floats, Indices, flushed, part

_KEEP = 1.0 - 1.0 / constants.MEMORY_STEPS


@part
def fit_boxes(course: Course, signals: Floats, drivers: Indices, had_held: bool, holds: bool) -> None:
    """Takes a step's new state, and whether the event held before and after it."""
    own = 1 if holds else 0
    for box in range(2):
        is_inside = True
        for k in range(len(drivers)):
            is_inside = is_inside and not _is_outside(course, box, k, signals[drivers[k]])
        if not had_held:
            course.box_mistakes[box] += is_inside != (box == own)
    if holds and not had_held:
        _choose(course)

    course.states[1 - own] = _KEEP * course.states[1 - own] + 1.0
    for k in range(len(drivers)):
        driver = course.drivers[k]
        for side in range(2):
            value = (2 * side - 1) * signals[drivers[k]]
            is_beyond = value > driver.edges[1 - own, side] > -constants.HUGE
            driver.beyond[1 - own, side] = flushed(_KEEP * driver.beyond[1 - own, side] + is_beyond)
            if driver.edges[own, side] < value < constants.HUGE:
                driver.edges[own, side] = value
                driver.beyond[own, side] *= 0.5  # Some of those are now inside.


@part
def _choose(course: Course) -> None:
    """At an onset."""
    keep = 1.0 - 1.0 / constants.BOX_ONSETS
    course.onsets = keep * course.onsets + 1.0
    course.mistakes = flushed(keep * course.mistakes)
    for box in range(2):
        course.box_mistakes[box] = flushed(keep * course.box_mistakes[box])
    best = 1 if course.box_mistakes[1] < course.box_mistakes[0] else 0
    # One mistake is added, or two ways that are both exact would take turns.
    most = min(constants.BOX_MISTAKES * course.onsets, constants.CLEARLY_BETTER * course.mistakes - 1.0)
    if not course.box_mistakes[best] < most:
        best = -1
    if best != course.box:
        course.box = best
        for kind in range(len(course.contests)):
            course.contests[kind].waits = 0.0


@part
def steps_by_box(course: Course, box: int, drivers: int, outlook: Outlook) -> int:
    """To the event. Negative for the first step at which a driver that bounds the box is not told, and 0 if none is."""
    for steps in range(1, constants.FARTHEST_TOLD + 1):
        is_inside, is_bounded = True, False
        for k in range(drivers):
            if _bounds(course, box, k, 0) or _bounds(course, box, k, 1):
                value = value_ahead(outlook, k, steps)
                if math.isnan(value):
                    return -steps if steps > 1 else 0
                is_inside, is_bounded = is_inside and not _is_outside(course, box, k, value), True
        if not is_bounded:
            return 0
        if is_inside == (box == 1):
            return steps
    return -constants.FARTHEST_TOLD


@part
def _bounds(course: Course, box: int, k: int, side: int) -> bool:
    return bool(course.drivers[k].beyond[box, side] > constants.BOUNDING_SHARE * course.states[box])


@part
def _is_outside(course: Course, box: int, k: int, value: float) -> bool:
    edges = course.drivers[k].edges
    is_below = -value > edges[box, 0] and _bounds(course, box, k, 0)
    return bool(is_below or (value > edges[box, 1] and _bounds(course, box, k, 1)))
