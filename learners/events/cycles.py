"""A machine whose cycles repeat in turn, as short, short and long. This needs no clock.

A *cycle* runs from one onset of the event to the next. Where all are alike, the time waited tells the trees the rest.
But it does not tell whose turn it is, nor for how long the event has held. So the cycle of a few turns before is
*repeated*, and that is the answer while the forest errs by much, and it errs by far less.
"""

import math

from gvf.learners.events import constants
from gvf.learners.events.constants import TURNS
from gvf.learners.events.tables import Cycles, Guesses
from gvf.learners.kernel import flushed, part


@part
def follow_cycles(cycles: Cycles, time: float, had_held: bool, holds: bool) -> None:
    """Takes a step, and whether the event held before and after it."""
    if cycles.repeated.wait:
        cycles.open_states += 1.0
        _add_guess(cycles.repeated, cycles.since)
        _add_guess(cycles.forest, cycles.since)
    cycles.since += time
    if holds:
        cycles.states += cycles.open_states
        _score_guesses(cycles.repeated, cycles.open_states, cycles.since)
        _score_guesses(cycles.forest, cycles.open_states, cycles.since)
        cycles.open_states = 0.0
        if had_held:
            cycles.held = cycles.since
        else:
            _begin_cycle(cycles)


@part
def lose_turn(cycles: Cycles) -> None:
    """After a break, nobody knows how many cycles have passed."""
    cycles.onsets = 0
    cycles.open_states = cycles.since = cycles.held = 0.0
    for guesses in (cycles.repeated, cycles.forest):
        guesses.wait = guesses.dues = guesses.squared_dues = 0.0


@part
def repeated_wait(cycles: Cycles, forest: float, holds: bool, step_time: float) -> tuple[float, float]:
    """The wait, or 0 unless it is to be the answer, and its usual error."""
    turn = 0
    for k in range(1, TURNS):
        if cycles.errors[k] < cycles.errors[turn]:
            turn = k
    length, wait = cycles.lengths[turn], 0.0
    is_regular = cycles.compared > 0 and cycles.errors[turn] < constants.REGULAR_ERROR * length
    if is_regular and cycles.onsets > turn + 1:
        is_to_hold = holds and cycles.since < cycles.helds[turn] - 0.5 * step_time
        wait = step_time if is_to_hold else max(length - cycles.since, 0.0)
    cycles.repeated.wait, cycles.forest.wait = wait, min(forest, constants.HUGE)

    is_needed = cycles.forest.loss > cycles.states * (constants.MENDED_ERROR * length) ** 2
    is_better = cycles.repeated.loss < constants.PLAIN_GAIN**2 * cycles.forest.loss
    if not (is_needed and is_better and cycles.scored >= constants.SCORED_CYCLES):
        return 0.0, 0.0
    return wait, math.sqrt(max(cycles.repeated.loss / cycles.states, 0.0))


@part
def _add_guess(guesses: Guesses, since: float) -> None:
    due = since + guesses.wait
    guesses.dues += due
    guesses.squared_dues += due * due


@part
def _score_guesses(guesses: Guesses, count: float, due: float) -> None:
    guesses.loss += max(guesses.squared_dues - due * (2.0 * guesses.dues - count * due), 0.0)
    guesses.dues = guesses.squared_dues = 0.0


@part
def _begin_cycle(cycles: Cycles) -> None:
    if cycles.onsets > TURNS:
        cycles.compared = min(max(cycles.compared, 0) + 1, constants.SCORED_CYCLES)
        for k in range(TURNS):
            error = abs(cycles.since - cycles.lengths[k]) + abs(cycles.held - cycles.helds[k])
            cycles.errors[k] = flushed(cycles.errors[k] + (error - cycles.errors[k]) / cycles.compared)
    for k in range(TURNS - 1, 0, -1):
        cycles.lengths[k], cycles.helds[k] = cycles.lengths[k - 1], cycles.helds[k - 1]
    cycles.lengths[0], cycles.helds[0] = cycles.since, cycles.held
    cycles.since = cycles.held = 0.0
    cycles.onsets += 1

    cycles.scored += cycles.repeated.wait > 0.0
    keep = 1.0 - 1.0 / constants.SCORED_CYCLES
    cycles.states = flushed(keep * cycles.states)
    cycles.repeated.loss = flushed(keep * cycles.repeated.loss)
    cycles.forest.loss = flushed(keep * cycles.forest.loss)
