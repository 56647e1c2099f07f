"""Gives pending states their outcomes, and hands them to the reservoir.

Most outcomes are known when the event comes. A wait that is cut off before that is *censored*: all that is known is
that it lasted at least so long. An estimate of the rest completes it, since to drop it would leave only the short ones.
"""

from gvf.learners.events import constants
from gvf.learners.events.answers import score
from gvf.learners.events.constants import HUGE, TREES
from gvf.learners.events.inputs import AT_EVENT, TD_VALUE, WAITED
from gvf.learners.events.pending import remove
from gvf.learners.events.reservoir import forget_waits_over, offer
from gvf.learners.events.restraint import note_wait
from gvf.learners.events.tables import GvfState, Pending, Queue, Reservoir
from gvf.learners.kernel import Floats, part
from gvf.learners.scoring.trust import ENOUGH_EVENTS, OVERDUE


@part
def end_wait(gvf: GvfState, reservoir: Reservoir, queue: Queue, length: int, mean_outcome: float) -> None:
    """The event has come, so every pending state has its outcome."""
    last_inputs = queue.inputs[length - 1]
    wait = last_inputs[WAITED] + gvf.step_time
    note_wait(gvf, queue, length)
    if _is_pause(gvf, wait):
        # Parts of it may have been sampled already, when it was overdue.
        forget_waits_over(gvf, reservoir, OVERDUE * gvf.longest_wait)
        gvf.trees_due = TREES
    else:
        for slot in range(length):
            state = queue.states[slot]
            score(gvf, state, state.so_far, mean_outcome)
            _sample(gvf, reservoir, queue, slot, state.so_far)
    _count_wait(gvf, 1.0, has_ended=True)
    gvf.endings -= constants.HOLDING_DISCOUNT * last_inputs[AT_EVENT]
    gvf.longest_wait = max(gvf.longest_wait - constants.LONGEST_WAIT_FADES * wait, wait)


@part
def settle_discounted(
    gvf: GvfState, reservoir: Reservoir, queue: Queue, length: int, answer: float, mean_outcome: float
) -> int:
    """Samples the states whose outcomes the future can hardly change, as γ < 1. Returns how many are left."""
    while length and queue.states[0].discount < constants.NEGLIGIBLE_DISCOUNT:
        oldest = queue.states[0]
        outcome = _completed(oldest, answer)
        score(gvf, oldest, outcome, mean_outcome)
        _sample(gvf, reservoir, queue, 0, outcome)
        whole_wait = constants.OUTCOMES_PER_DISCOUNTED_WAIT * outcome
        share = min(oldest.steps * gvf.step_time / whole_wait, 1.0) if outcome else 1.0
        _count_wait(gvf, share, has_ended=True)
        length = remove(queue, length, 0)
    return length


@part
def censor_if_overdue(gvf: GvfState, reservoir: Reservoir, queue: Queue, length: int, answer: float) -> int:
    """Cuts off a wait that is far longer than any that was sampled. Returns how many states are left."""
    waited = queue.states[0].so_far
    if not (length and gvf.endings >= ENOUGH_EVENTS and waited > constants.CENSORED_AFTER * gvf.longest_outcome):
        return length
    # The answer comes from shorter waits. One that has lasted so long is taken to last as long again.
    rest = max(answer, waited)
    for slot in range(length):
        gvf.waits += constants.WAITS_PER_OVERDUE_STATE
        _sample(gvf, reservoir, queue, slot, _completed(queue.states[slot], rest))
    gvf.trees_due = TREES
    return 0


@part
def censor(gvf: GvfState, reservoir: Reservoir, queue: Queue, length: int, rest: float) -> None:
    """The stream has broken off, with about `rest` still to wait. Before any ending, that is no estimate at all."""
    if length and gvf.endings:
        for slot in range(length):
            _sample(gvf, reservoir, queue, slot, _completed(queue.states[slot], rest))
        _count_wait(gvf, 1.0, has_ended=False)


@part
def rest_of_wait(gvf: GvfState, inputs: Floats, answer: float) -> float:
    """For `censor`. Where few waits are seen to end, only TD carries an ending back to the states before it."""
    return float(gvf.ended_share * answer + (1.0 - gvf.ended_share) * max(inputs[TD_VALUE], 0.0))


@part
def _is_pause(gvf: GvfState, wait: float) -> bool:
    """The first wait that is far longer than a good many others is taken for a pause, or a frozen sensor."""
    longest = gvf.longest_wait
    return (
        wait > OVERDUE * longest
        and longest > constants.SHORTEST_BEFORE_PAUSE * gvf.step_time
        and gvf.elapsed - wait > ENOUGH_EVENTS * longest
        and gvf.ended_share > constants.ENDED_SHARE_BEFORE_PAUSE
    )


@part
def _completed(state: Pending, rest: float) -> float:
    return state.so_far + state.discount * rest


@part
def _sample(gvf: GvfState, reservoir: Reservoir, queue: Queue, slot: int, outcome: float) -> None:
    if offer(gvf, reservoir, queue.inputs[slot], min(outcome, HUGE), float(queue.states[slot].steps)):
        gvf.trees_due = min(gvf.trees_due + constants.RENEWALS * TREES / gvf.sample_count, TREES)


@part
def _count_wait(gvf: GvfState, share: float, has_ended: bool) -> None:
    gvf.waits += share
    gvf.endings += share * has_ended
    rate = min(share / min(gvf.waits, constants.ENDED_SHARE_WAITS), 1.0)
    gvf.ended_share += (has_ended - gvf.ended_share) * rate
