"""Whether what is told gainsays an answer that did not come from it, as a holiday does a timetable's.

A driver's value is *odd* if it is far from those that the driver has had at the event's onsets. That matters where
onsets have avoided such values, and a step with none that matters is *apt*. An answer is doubted if the told steps
about its end are not apt: tomorrow is no working day. It is also doubted if it passes far more apt steps than any
recent wait did: this Saturday is one.
"""

import math

from gvf.learners.chunk import DOUBT
from gvf.learners.events import constants
from gvf.learners.events.course_tables import Course, Driver
from gvf.learners.events.outlook import Outlook, value_ahead
from gvf.learners.events.tables import GvfState, History
from gvf.learners.kernel import Floats, Indices, flushed, part
from gvf.learners.scoring import doubts
from gvf.learners.scoring.trust import ENOUGH_EVENTS, OVERDUE


@part
def fit_circumstances(course: Course, history: History, signals: Floats, drivers: Indices, is_onset: bool) -> None:
    """Takes a step's new state, before the stream has moved there."""
    is_known = False
    for k in range(len(drivers)):
        driver, value = course.drivers[k], signals[drivers[k]]
        is_known = is_known or driver.onsets >= ENOUGH_EVENTS
        if not abs(value) < constants.HUGE:
            continue
        odd = 1.0 if _is_odd(driver, value) else 0.0
        driver.states += 1.0
        driver.odd_states += odd
        if is_onset:
            driver.onsets = min(driver.onsets + 1.0, constants.ONSETS)
            rate, surprise = 1.0 / driver.onsets, value - driver.mean
            driver.odd_onsets = flushed(driver.odd_onsets + rate * (odd - driver.odd_onsets))
            if driver.onsets == constants.ONSETS:
                driver.states, driver.odd_states = (
                    (1.0 - rate) * driver.states,
                    flushed((1.0 - rate) * driver.odd_states),
                )
            driver.mean += rate * surprise
            driver.variance = flushed((1.0 - rate) * (driver.variance + rate * surprise * surprise))
    if is_onset and is_known:
        keep = 1.0 - constants.LONGEST_APT_FADES
        course.longest_steps = max(keep * course.longest_steps, history.steps + 1.0)
        course.longest_apt = max(keep * course.longest_apt, history.apt_steps + 1.0)


@part
def count_apt_step(course: Course, history: History, signals: Floats, drivers: Indices, holds: bool) -> None:
    """Likewise."""
    is_apt = True
    for k in range(len(drivers)):
        is_apt = is_apt and not _stands_against(course.drivers[k], signals[drivers[k]])
    history.apt_steps = history.apt_steps + is_apt if history.has_state and not holds else 0.0


@part
def heed_future(
    answer: Floats, course: Course, gvf: GvfState, history: History, drivers: int, outlook: Outlook
) -> None:
    due = history.prediction.value / gvf.step_time
    if answer[DOUBT] > 0.0 or not due >= 0.0:
        return
    due = min(due, constants.FARTHEST_TOLD)
    slack = max(constants.DUE_WITHIN * due, 1.0)
    apt_steps, could_come = history.apt_steps, False
    for steps in range(1, int(due + slack + 0.5) + 1):
        is_apt, is_told = True, False
        for k in range(drivers):
            value = value_ahead(outlook, k, steps)
            is_told = is_told or not math.isnan(value)
            is_apt = is_apt and not _stands_against(course.drivers[k], value)
        if steps < due - slack:
            apt_steps += is_apt and is_told
        could_come = not is_told or (is_apt and steps >= due - slack)
        if could_come:
            break
    do_drivers_matter = course.longest_apt < constants.CLEARLY_BETTER * course.longest_steps
    if not could_come or (do_drivers_matter and apt_steps > OVERDUE * course.longest_apt):
        answer[DOUBT] = doubts.UNHEARD_OF_FUTURE


@part
def _is_odd(driver: Driver, value: float) -> bool:
    is_far = (value - driver.mean) ** 2 > constants.ODD_DEVIATIONS**2 * driver.variance
    return bool(is_far and driver.onsets >= ENOUGH_EVENTS)


@part
def _stands_against(driver: Driver, value: float) -> bool:
    return _is_odd(driver, value) and driver.odd_onsets * driver.states <= constants.ODD_ONSETS * driver.odd_states
