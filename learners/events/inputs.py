"""What a wait is predicted from: a vector of floats for each state.

Snapshots store these vectors, and a tree's nodes store their indices. So no index below may ever change. A new input
goes at the end, with a migration that widens the stored arrays; without one, an older snapshot is refused.
"""

import math

from gvf.learners.circles import difference
from gvf.learners.events.constants import HUGE, MOST_TRENDS, RULES, SPEED_SPANS, TREND_RATE
from gvf.learners.events.cycles import follow_cycles, lose_turn
from gvf.learners.events.tables import Approach, History, Sources
from gvf.learners.kernel import Floats, flushed, part
from gvf.learners.screen.jumps import PROBE_ALLOWANCE

# These depend on the stream's past.
OFFSET = 0
"""How much longer this stream's waits are than others'. See `offsets`."""
WAITED = 1
"""The time since the first state after the last event. At an event, it is still that of the wait just ended."""
SPEED = 2
"""How fast the margin rises, over the shortest of `SPEED_SPANS`."""
URGENCIES = 3
"""For each of `SPEED_SPANS`, speed/|margin|: one over the time in which the margin would come to 0."""
TRENDS = URGENCIES + len(SPEED_SPANS)
"""For each of the first `MOST_TRENDS` signals, its recent change in a step."""

# These depend on the present state alone.
MARGIN = TRENDS + MOST_TRENDS
"""How near the event's condition is to holding. It holds above 0: for `x > 5`, the margin is x − 5."""
AT_EVENT = MARGIN + 1
"""1 in a state in which the event has just happened, and otherwise 0."""
TD_VALUE = MARGIN + 2
"""θᵀφ, through which the trees see the spec's features."""
SIGNALS = MARGIN + 3
"""The readings, as many as there are `Sources`."""

# These are *added* after the signals, and count from there. Only a horde with a clock or with drivers has them.
TIME_OF_DAY = 0
TIME_OF_WEEK = 1
"""In seconds on the wall's clock."""
EXPECTED = 2
"""The wait by the stream's timetable. The memoryless trees do not see it."""

# No tree sees the rest. They stay with a state until its outcome can score them.
BY_RULE = 3
"""For each of `RULES`, its wait, or 0."""
UNTIMED = BY_RULE + len(RULES)
"""The answer before the timetable had its share."""
FORETOLD = UNTIMED + 1
"""The wait by what was told, or 0. It is negative where it is only the least that the wait can be."""
UNTOLD = FORETOLD + 1
"""The answer before that was heeded. Only a horde with drivers has these two."""

FIRST_MEMORYLESS = MARGIN
WHOLE_WAIT = len(SPEED_SPANS) - 1
"""Which of `SPEED_SPANS` never fades."""
_NO_APPROACH = Approach.new(1)


@part
def move_to(
    inputs: Floats, history: History, margin: float, cumulant: float, gamma: float, signals: Floats, sources: Sources
) -> None:
    """Makes these the inputs of the stream's next state. What is missing keeps its last value."""
    # A discounted wait is not the time to the next onset.
    if history.has_state and not 0.0 < gamma < 1.0:
        follow_cycles(history.cycles, _known(cumulant, 0.0), inputs[AT_EVENT] != 0.0, gamma == 0.0)
    else:
        lose_turn(history.cycles)
    # An event often puts the system back, and that jump is no trend.
    if history.has_state and not inputs[AT_EVENT]:
        _add_to_trends(inputs, history, signals, sources)
        _add_rise(history, _known(margin, inputs[MARGIN]) - inputs[MARGIN], _known(cumulant, 0.0))
    else:
        _begin_wait(inputs, history)
    history.has_state = True

    for k in range(len(sources.columns)):
        inputs[SIGNALS + k] = _known(signals[sources.columns[k]], inputs[SIGNALS + k])
    inputs[MARGIN] = _known(margin, inputs[MARGIN])
    inputs[AT_EVENT] = gamma == 0.0
    inputs[WAITED] = history.times[WHOLE_WAIT]
    inputs[SPEED] = _speed(history, 0)
    for span in range(len(SPEED_SPANS)):
        inputs[URGENCIES + span] = _known(_speed(history, span) / abs(inputs[MARGIN]), 0.0)


@part
def set_td_value(inputs: Floats, value: float) -> None:
    """TD may have diverged, and the trees can do without it."""
    inputs[TD_VALUE] = value if abs(value) < HUGE else 0.0


@part
def could_follow(inputs: Floats, history: History, margin: float, signals: Floats, sources: Sources) -> bool:
    """Whether a state is near enough to the stream's last for the way there to say anything."""
    if not history.has_state:
        return False
    if abs(margin - inputs[MARGIN]) > PROBE_ALLOWANCE * history.largest_rise:
        return False
    for k in range(min(len(sources.columns), MOST_TRENDS)):
        change = difference(signals[sources.columns[k]], inputs[SIGNALS + k], sources.periods[k])
        if abs(change) > PROBE_ALLOWANCE * history.largest_changes[k]:
            return False
    return True


@part
def _begin_wait(inputs: Floats, history: History) -> None:
    history.steps = 0
    history.squared_rises = 0.0
    history.approach = _NO_APPROACH[0]
    for span in range(len(SPEED_SPANS)):
        history.rises[span] = history.times[span] = 0.0
    for k in range(MOST_TRENDS):
        inputs[TRENDS + k] = 0.0


@part
def _add_to_trends(inputs: Floats, history: History, signals: Floats, sources: Sources) -> None:
    for k in range(min(len(sources.columns), MOST_TRENDS)):
        before = inputs[SIGNALS + k]
        change = difference(_known(signals[sources.columns[k]], before), before, sources.periods[k])
        inputs[TRENDS + k] = flushed((1.0 - TREND_RATE) * inputs[TRENDS + k] + TREND_RATE * change)
        history.largest_changes[k] = max(history.largest_changes[k], abs(change))


@part
def _add_rise(history: History, rise: float, time: float) -> None:
    history.steps += 1
    history.squared_rises += rise * rise
    history.largest_rise = max(history.largest_rise, abs(rise))
    for span in range(len(SPEED_SPANS)):
        keep = 1.0 - 1.0 / SPEED_SPANS[span]
        history.rises[span] = flushed(keep * history.rises[span] + rise)
        history.times[span] = keep * history.times[span] + time
    approach = history.approach
    approach.steps += 1
    approach.time += time
    approach.rise += rise
    approach.squared_rises += rise * rise
    if approach.rise < 0.0:
        history.approach = _NO_APPROACH[0]


@part
def _speed(history: History, span: int) -> float:
    return _known(history.rises[span] / history.times[span], 0.0)


@part
def _known(value: float, otherwise: float) -> float:
    return otherwise if math.isnan(value) else min(max(value, -HUGE), HUGE)
