"""From readings to states, compiled."""

import math

from gvf.engine.observing.clock import doubts_time, has_jumped, is_a_pause
from gvf.expressions.program import run
from gvf.features.scales import track_scales
from gvf.learners.chunk import HAS_OBS, TERMINATED, TRUNCATED
from gvf.learners.kernel import Floats, Indices, in_place_kernel, part
from gvf.learners.records import Records
from gvf.learners.screen.live import note_pause, screen


@in_place_kernel
def unpack(state: Floats, numbers: Floats, cursor: int, held: Floats, width: int) -> int:
    """Writes the reading at `cursor` into the state, with `held` values for missing ones. Returns where it ends."""
    k = 0
    while k < width:
        if math.isnan(numbers[cursor]):
            for _ in range(int(numbers[cursor + 1])):
                state[k] = held[k]
                k += 1
            cursor += 2
        else:
            state[k] = numbers[cursor]
            k, cursor = k + 1, cursor + 1
    return cursor


@in_place_kernel
def match(numbers: Floats, cursor: int, state: Floats, sent: int, width: int) -> int:
    """Where the reading at `cursor` ends, or -1 if it differs from the state's in a value that both know."""
    k = sent
    while k < sent + width:
        if math.isnan(numbers[cursor]):
            k, cursor = k + int(numbers[cursor + 1]), cursor + 2
        elif numbers[cursor] == state[k] or not math.isfinite(state[k]):
            k, cursor = k + 1, cursor + 1
        else:
            return -1
    return cursor


@in_place_kernel
def fill_state(
    state: Floats,
    numbers: Floats,
    cursor: int,
    last: Floats,
    continuing: bool,
    is_probe: bool,
    clock: Records,
    sensors: Records,
    code: Indices,
    constants: Floats,
    averages: Indices,
    scaled: Indices,
    scales: Records,
    expected: Records,
    width: int,
    screened: int,
    time: int,
    screens_time: bool,
    usual_step: int,
    averaged: Indices,
) -> tuple[int, bool]:
    """Computes a state from the reading at `cursor` and the `last` state. `clock` and `sensors` are the stream's.

    Returns where the reading ends, and whether the state continues the last: after a jump of the clock it does not.
    """
    for k in range(len(state)):
        state[k] = constants[k]
    sent = _sent_at(state, expected)
    cursor = unpack(state[sent:], numbers, cursor, constants if len(expected) else last, width)
    if len(expected):
        screen(sensors, expected, state, last, screened, continuing, is_probe)
    for k in range(len(averages) if continuing else 0):
        state[averages[k, 0]] = last[averages[k, 1]]
    # An average of what is unavailable would stand still, and be learned as a constant.
    for k in range(len(averaged)):
        memory, reading, patience = averaged[k, 0], averaged[k, 1], averaged[k, 2]
        if math.isinf(state[sent + reading]) and (not patience or sensors[reading].flawed_steps > patience):
            state[memory] = math.nan
    for k in range(width if screened or not len(expected) else 0):  # These are for the GVFs that take them as sent.
        state[k] = math.nan if math.isinf(state[sent + k]) else state[sent + k]
    for k in range(len(scales)):
        for first in (0, screened):
            state[first + scaled[1, k]], state[first + scaled[2, k]] = scales[k].centre, scales[k].spread
    run(code, state)
    if time < 0:
        return cursor, continuing

    if not is_probe and not (continuing and screens_time):
        clock[0].is_doubted = False
    if continuing and not is_probe:
        seconds = state[time] - last[time]
        if screens_time and doubts_time(clock[0], seconds):
            return cursor, False
        if is_a_pause(clock[0], seconds):
            note_pause(sensors, expected, last)
        if has_jumped(clock[0], seconds):
            continuing = False
            for k in range(len(averages)):
                state[averages[k, 0]] = math.nan
            run(code, state)
    state[usual_step] = state[screened + usual_step] = clock[0].usual
    return cursor, continuing


@in_place_kernel
def fill_states(
    states: Floats,
    first: Floats,
    numbers: Floats,
    cursor: int,
    facts: Floats,
    is_begun: bool,
    adapts: bool,
    clock: Records,
    sensors: Records,
    code: Indices,
    constants: Floats,
    averages: Indices,
    scaled: Indices,
    scales: Records,
    expected: Records,
    width: int,
    screened: int,
    time: int,
    screens_time: bool,
    usual_step: int,
    averaged: Indices,
) -> tuple[int, int, bool]:
    """Follows a stream from its `first` state until it breaks off, or `states` is full.

    `is_begun` says that the first transition's `obs` has been read. Returns the count of steps, the new cursor, and
    whether the clock then jumped. If so, the state after the last step's is the start that it jumped to.
    """
    program = (
        code,
        constants,
        averages,
        scaled,
        scales,
        expected,
        width,
        screened,
        time,
        screens_time,
        usual_step,
        averaged,
    )
    for k in range(len(first)):
        states[0, k] = first[k]
    for t in range(len(states) - 1):
        if facts[t, HAS_OBS] and not (is_begun and t == 0):
            end = match(numbers, cursor, states[t], _sent_at(first, expected), width)
            if end < 0:
                return t, cursor, False
            cursor = end
        # A literal True or False would have numba compile `fill_state` a second time.
        cursor, is_step = fill_state(states[t + 1], numbers, cursor, states[t], t >= 0, t < 0, clock, sensors, *program)
        if not is_step:
            return t, cursor, True
        if adapts:
            track_scales(scales, states[t], scaled[0])
        if facts[t, TERMINATED] or facts[t, TRUNCATED]:
            return t + 1, cursor, False
    return len(states) - 1, cursor, False


@in_place_kernel
def are_halves_alike(states: Floats, half: int) -> bool:
    for state in states:
        for k in range(half):
            if state[k] != state[half + k] and not (math.isnan(state[k]) and math.isnan(state[half + k])):
                return False
    return True


@part
def _sent_at(state: Floats, expected: Records) -> int:
    """Where a state has the readings as they were sent."""
    return len(state) - 2 * len(expected) if len(expected) else 0
