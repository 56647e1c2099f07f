"""Finds the flaw of each reading as it arrives, and what the learners are to see in its place.

A state ends with two tables: the readings as they were sent, and then their flaws. A reading that was not sent is there
as the last that was, and one that is unavailable is infinite.
"""

import math

from gvf.learners.kernel import Floats, in_place_kernel, part
from gvf.learners.records import Records
from gvf.learners.screen import excursions, seams, silence, stillness
from gvf.learners.screen.sensor import (
    ALARMED,
    DISBELIEVED,
    FROZEN,
    HELD,
    HELD_STEPS,
    LASTING,
    MISSING,
    REPLACED,
    SOUND,
    UNAVAILABLE,
    Expected,
    Sensor,
)

# Intervals take about this many steps to widen to the errors that are made without a signal.
_STEPS_TO_DO_WITHOUT = 300


@in_place_kernel
def screen(
    table: Records, expected: Records, state: Floats, last: Floats, first: int, continuing: bool, is_probe: bool
) -> None:
    """Completes a state's tables, which come with NaN for what was not sent. Writes the readings from `first` on.

    A state that is only asked about may be anywhere, so of a probe only sentinels are doubted, and no sensor changes.
    """
    flaws = len(state) - len(table)
    sent = flaws - len(table)
    for k in range(len(table)):
        sensor, before, is_sent = table[k], last[sent + k], not math.isnan(state[sent + k])
        x = state[sent + k] = state[sent + k] if is_sent else before
        if not math.isfinite(x):
            flaw = UNAVAILABLE
        elif is_probe and x == before:
            state[first + k], state[flaws + k] = last[first + k], last[flaws + k]
            continue
        elif is_probe:
            is_sentinel = not expected[k].is_exempt and excursions.is_sentinel(sensor, expected[k], x)
            if not is_sentinel and last[flaws + k] == ALARMED:
                state[first + k], state[flaws + k] = x, ALARMED
                continue
            flaw = DISBELIEVED if is_sentinel else SOUND
        else:
            flaw = _take(sensor, expected[k], x, before, is_sent, continuing)
        if not is_probe:
            _note_flaw(sensor, flaw)
        state[first + k] = sensor.good if flaw == REPLACED else math.nan if flaw >= DISBELIEVED else x
        state[flaws + k] = flaw + LASTING if flaw and _is_lasting(sensor, expected[k]) else flaw
        if expected[k].is_watched and not (flaw or is_sent or is_probe) and sensor.mean_silence <= HELD_STEPS:
            state[flaws + k] = HELD


@part
def note_pause(table: Records, expected: Records, last: Floats) -> None:
    """The readings of the `last` state have stood for many usual steps."""
    flaws = len(last) - len(table)
    for k in range(len(table)):
        if (last[flaws + k] <= REPLACED or last[flaws + k] == ALARMED) and not expected[k].is_exempt:
            excursions.believe_in_hindsight(table[k], expected[k], last[flaws - len(table) + k])


@part
def _take(sensor: Sensor, expected: Expected, x: float, before: float, is_sent: bool, continuing: bool) -> int:
    if expected.is_exempt:
        excursions.believe_unseen(sensor, x)
        return SOUND
    is_repeat = x == before or (sensor.flaw != UNAVAILABLE and abs(x - sensor.stands_at) <= sensor.tolerance)
    if is_repeat and sensor.flaw == FROZEN:
        sensor.still += 1.0
        return FROZEN
    # During an excursion, silence counts as a repeat: a sensor that reports on change will not bear itself out.
    if not (is_sent or sensor.run):
        return silence.take(sensor, expected, x)

    follows = sensor.run > 0.0 or (continuing and sensor.flaw <= MISSING)
    is_leap = follows and excursions.has_leapt(sensor, x)
    has_moved_unseen = silence.end(sensor, expected, before, x)
    if is_repeat:
        sensor.still += 1.0
    else:
        if sensor.still:
            stillness.end(sensor, before, x, continuing)
        seams.watch(sensor, before, x)
        stillness.begin(sensor, expected, x, is_leap)

    is_believed_again = is_repeat and sensor.believed > 0.0 and not sensor.run
    if not is_believed_again and not excursions.is_believed(sensor, expected, x, is_leap):
        sensor.has_leapt = True
        return REPLACED if sensor.believed and sensor.run <= excursions.patience(sensor) else DISBELIEVED
    if not sensor.restarted and stillness.is_frozen(sensor, expected, x):
        sensor.run = sensor.varied = 0.0
        return FROZEN
    excursions.believe(sensor, x, follows and not has_moved_unseen)
    return SOUND


@part
def _note_flaw(sensor: Sensor, flaw: int) -> None:
    is_new = not flaw or (flaw == UNAVAILABLE) != (sensor.flaw == UNAVAILABLE)
    sensor.flawed_steps = (0.0 if is_new else sensor.flawed_steps) + (flaw != SOUND)
    sensor.flaw = flaw
    if flaw == UNAVAILABLE:
        sensor.run = sensor.varied = sensor.still = 0.0
    elif flaw:
        sensor.faults += 1.0


@part
def _is_lasting(sensor: Sensor, expected: Expected) -> bool:
    # The default learners take nothing from a constant. Others, which are not screened, use it as a bias.
    was_of_use = sensor.changes > 0.0 or (sensor.believed > 0.0 and expected.is_exempt)
    return bool(sensor.flawed_steps > _STEPS_TO_DO_WITHOUT or not was_of_use)
