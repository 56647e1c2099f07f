"""Tells a sensor that has frozen from one that is at rest.

A signal is frozen once it has repeated one value for several times longer than it ever has. That is not said of a flag
or a setpoint, nor of a signal that is at rest:

- at 0, at full scale or at the foot of its range, where it came by degrees, as a solar panel does at dusk;
- at a floor or a ceiling where it has stood before, as a pump that is switched off does from the second time;
- wherever it has slowed to a halt, as a joint or a settling simulation does.

How a stillness ends shows what it was. A signal that goes on from where it stopped had been at rest, and may rest for
so long again. One that leaps had frozen.
"""

import math

from gvf.learners.kernel import part
from gvf.learners.screen import sentinels
from gvf.learners.screen.excursions import is_far_out, is_tested
from gvf.learners.screen.sensor import (
    FROZEN,
    HELD_STEPS,
    Expected,
    Sensor,
    changes_always,
    extremes,
    flicker,
    is_a_counter,
    is_a_rest,
    is_full_scale,
    is_graded,
    is_noisy,
    is_towards_zero,
    is_varying,
    largest_step,
    turns_often,
)

# Fewer repeats may be chance. And a rest that it leapt to takes so many, or a burst of zeros would pass for one.
_LEAST_REPEATS = 12
# Unless the signal repeats itself so seldom that their chance is under this. Until it is noticed, a freeze is learned.
_LEAST_CHANCE = 1e-9
LONGER = 3.0
"""Times the longest stillness so far. With less, each new record would be a fault."""
# The same for a signal that repeats most of its readings. At the turn of a slow cycle it stands for far longer.
_LONGER_IF_COARSE = 6.0
_COARSE_SHARE = 0.5

# It has slowed to a halt if its last moves were this share of its largest step. A freeze comes at full speed.
_HALTING = 0.02
# And if so many in a row grew smaller, or they were down to this many of its finest. Nearly all the moves of a range
# finder are small beside its jumps from one wall to another.
_SLOWING = 4.0
_CREEPING = 2.0
# It goes on from where it stopped if it moves by at most so many of those. Setting off may be its fastest move yet.
# For one that is erratic it is the usual move, since many a reading is within its largest step by chance.
_GOING_ON = 1.5
# It is erratic if it often turns, or if it is always moving and has crossed this share of its span in one step, as a
# range finder does from one wall to another. Its first freeze would otherwise excuse all that came after.
_CROSSING = 0.5
# Even that shows nothing of a noisy signal, unless its span is this many of them.
_WANDERING = 50.0
# A signal that moves between plateaus by this share of its span is a setting, however often it has been changed.
_SETTING_SPAN = 0.15
# A broken current loop reads outside the range, with a little noise of its own, up to this share of the usual move.
_QUIET = 0.5


@part
def begin(sensor: Sensor, expected: Expected, x: float, is_leap: bool) -> None:
    """It has moved to x. Outside its range, it is taken to stand there unless it brings its noise along."""
    sensor.stands_at, sensor.has_leapt = x, is_leap
    sensor.could_be_a_code = is_leap and _is_no_place_to_rest(sensor, expected, x)
    is_quietly_broken = sensor.could_be_a_code and _is_out_of_range(expected, x)
    sensor.tolerance = _QUIET * sensor.usual_move if is_quietly_broken else flicker(sensor)


@part
def is_frozen(sensor: Sensor, expected: Expected, x: float) -> bool:
    if sensor.still < HELD_STEPS or (not sensor.has_leapt and _may_be_chance(sensor)):
        return False
    if not sensor.changes:  # A probe that is unplugged from the start gives its code, and nothing else.
        return x < 0.0 and sentinels.is_suspect(x)
    longer = _LONGER_IF_COARSE if _is_coarse(sensor) else LONGER
    if sensor.has_leapt:  # It gets no more time than it has ever needed, and none where it has never been.
        longer = 0.0 if is_far_out(sensor, x) else 1.0
    is_unusual = sensor.still > longer * sensor.longest_still
    should_move = is_varying(sensor) and is_graded(sensor) and (sensor.has_leapt or not _is_a_setting(sensor))
    return is_unusual and should_move and not is_at_rest(sensor, expected, x)


@part
def is_at_rest(sensor: Sensor, expected: Expected, x: float) -> bool:
    if is_a_rest(sensor, x):
        return True
    if sensor.has_leapt:
        return False
    low, high = extremes(sensor)
    is_empty = x == expected.low or (abs(x) <= flicker(sensor) and not low < 0.0 < high)
    is_full = is_full_scale(expected, x) and (x >= high or x == expected.high)
    return is_empty or is_full or _has_halted(sensor)


@part
def is_beyond_a_step(sensor: Sensor, stood_at: float, x: float) -> bool:
    return abs(x - stood_at) > _GOING_ON * largest_step(sensor)


@part
def goes_on(sensor: Sensor, stood_at: float, x: float) -> bool:
    if not _is_erratic(sensor):
        return not is_beyond_a_step(sensor, stood_at, x)
    low, high = extremes(sensor)
    is_telling = not is_noisy(sensor) or high - low > _WANDERING * sensor.usual_move
    return is_telling and abs(x - stood_at) <= _GOING_ON * sensor.usual_move


@part
def end(sensor: Sensor, stood_at: float, x: float, continuing: bool) -> None:
    """Learns from a stillness, which the reading x has ended. A new episode may begin anywhere, and shows nothing."""
    # A log may begin with any placeholder, and what was never shown was a code.
    if sensor.changes and not sensor.run and not is_a_rest(sensor, stood_at):
        # A meter that was reset counts on from 0. One that goes back to its total had only lost it.
        was_a_code = sensor.could_be_a_code or (is_a_counter(sensor) and not goes_on(sensor, stood_at, x))
        if sensor.still >= (_LEAST_REPEATS if sensor.has_leapt else HELD_STEPS) and not was_a_code:
            _remember_if_a_rest(sensor, stood_at)
        was_sound = goes_on(sensor, stood_at, x) if sensor.flaw == FROZEN and continuing else not is_noisy(sensor)
        # A long rest must not excuse a freeze elsewhere. But wherever a counter stops is its ceiling.
        if was_sound and (is_a_counter(sensor) or not is_a_rest(sensor, stood_at)):
            # One that is erratic may have come back to the same value by chance, so it earns more time by degrees.
            is_unsure = sensor.flaw == FROZEN and _is_erratic(sensor)
            most = _LONGER_IF_COARSE * max(sensor.longest_still, _LEAST_REPEATS) if is_unsure else math.inf
            sensor.longest_still = max(sensor.longest_still, min(sensor.still, most))
    sensor.still = 0.0


@part
def _is_erratic(sensor: Sensor) -> bool:
    low, high = extremes(sensor)
    return turns_often(sensor) or (changes_always(sensor) and largest_step(sensor) > _CROSSING * (high - low))


@part
def _has_halted(sensor: Sensor) -> bool:
    has_slowed = sensor.slowing >= _SLOWING or abs(sensor.speed) <= _CREEPING * sensor.finest
    return has_slowed and abs(sensor.speed) <= _HALTING * largest_step(sensor) and not is_noisy(sensor)


@part
def _is_no_place_to_rest(sensor: Sensor, expected: Expected, x: float) -> bool:
    if is_tested(sensor, expected, x):
        return False
    if _is_out_of_range(expected, x):
        return True
    return is_far_out(sensor, x) and not (is_towards_zero(sensor, x) or is_full_scale(expected, x))


@part
def _is_out_of_range(expected: Expected, x: float) -> bool:
    """False where none is declared."""
    return x < expected.low or x > expected.high


@part
def _is_coarse(sensor: Sensor) -> bool:
    return sensor.changes < _COARSE_SHARE * sensor.believed


@part
def _is_a_setting(sensor: Sensor) -> bool:
    low, high = extremes(sensor)
    return _is_coarse(sensor) and sensor.usual_move > max(_SETTING_SPAN * (high - low), _GOING_ON * sensor.finest)


@part
def _may_be_chance(sensor: Sensor) -> bool:
    chance = (sensor.believed - sensor.changes) / sensor.believed
    if sensor.tolerance:
        chance += sensor.tolerance / sensor.usual_move
    return bool(sensor.still < _LEAST_REPEATS and not chance**sensor.still < _LEAST_CHANCE)


@part
def _remember_if_a_rest(sensor: Sensor, x: float) -> None:
    (low, high), near = extremes(sensor), flicker(sensor)
    if abs(x) <= near:
        sensor.rests_at_zero = True
    elif x <= low + near:
        sensor.floor = x
    elif x >= high - near:
        sensor.ceiling = x
