"""Tells a sensor that has frozen from one that is at rest.

A signal is frozen once it has repeated one value for several times longer than it ever has. That is not said of a flag
or a setpoint, which seldom change, nor of a signal that is at rest:

- at 0, or at an end of its declared range, where it came by degrees, as a solar panel does at dusk;
- at a floor or a ceiling where it has stood before, as a pump that is switched off does from the second time;
- wherever it has slowed to a halt, as a joint or a settling simulation does.

How a stillness ends shows what it was. A signal that goes on from where it stopped had been at rest, and may rest for
so long again. One that leaps had frozen. A noisy one cannot stand still at all, and so never earns more time.
"""

from gvf.learners.kernel import part
from gvf.learners.screen import sentinels
from gvf.learners.screen.sensor import (
    FROZEN,
    HELD_STEPS,
    Expected,
    Sensor,
    extremes,
    is_a_rest,
    is_graded,
    is_towards_zero,
    is_varying,
    largest_step,
)

LEAST_REPEATS = 12
"""Fewer may be chance. And a rest is remembered only from so many, or a burst of zeros would pass for one."""
LONGER = 3.0
"""Times the longest stillness so far. With less, each new record would be a fault."""
# The same for a signal that repeats most of its readings. At the turn of a slow cycle it stands for far longer.
_LONGER_IF_COARSE = 6.0
_COARSE_SHARE = 0.5

# A signal is noisy if this share of its steps change it, and this share of its moves turn round, as no motion's do.
_NOISY_CHANGES = 0.9
_NOISY_TURNS = 0.4
# Its steps must also be this many of its finest, or it would repeat itself whenever it is calm.
_NOISY_GRADES = 10.0
# It has slowed to a halt if its last moves were this share of its largest step. A freeze comes at full speed.
_HALTING = 0.02
# It goes on from where it stopped if it moves by at most so many of those. Setting off may be its fastest move yet.
_GOING_ON = 1.5


@part
def is_frozen(sensor: Sensor, expected: Expected, x: float) -> bool:
    if sensor.still < (HELD_STEPS if sensor.has_leapt else LEAST_REPEATS):
        return False
    if not sensor.changes:  # A probe that is unplugged from the start gives its code, and nothing else.
        return x < 0.0 and sentinels.is_suspect(x)
    is_coarse = sensor.changes < _COARSE_SHARE * sensor.believed
    is_unusual = sensor.still > (_LONGER_IF_COARSE if is_coarse else LONGER) * sensor.longest_still
    return is_unusual and is_varying(sensor) and is_graded(sensor) and not is_at_rest(sensor, expected, x)


@part
def is_at_rest(sensor: Sensor, expected: Expected, x: float) -> bool:
    if is_a_rest(sensor, x):
        return True
    if sensor.has_leapt:
        return False
    low, high = extremes(sensor)
    is_a_stop = (x == 0.0 and not low < x < high) or x == expected.low or x == expected.high  # noqa: PLR1714
    has_halted = abs(sensor.speed) <= _HALTING * largest_step(sensor) and not is_noisy(sensor)
    return is_a_stop or has_halted


@part
def is_noisy(sensor: Sensor) -> bool:
    changes_always = sensor.changes >= _NOISY_CHANGES * (sensor.believed + sensor.silences)
    is_fine = largest_step(sensor) >= _NOISY_GRADES * sensor.finest
    return bool(changes_always and is_fine and sensor.turns >= _NOISY_TURNS * sensor.moves)


@part
def goes_on(sensor: Sensor, stood_at: float, x: float) -> bool:
    return abs(x - stood_at) <= _GOING_ON * largest_step(sensor) and not is_noisy(sensor)


@part
def end(sensor: Sensor, expected: Expected, stood_at: float, x: float) -> None:
    """Learns from a stillness, which the reading x has ended."""
    # A log may begin with any placeholder, and what was never shown was a code.
    if sensor.changes and not sensor.run and not is_a_rest(sensor, stood_at):
        if sensor.still >= LEAST_REPEATS:
            _remember_if_a_rest(sensor, expected, stood_at)
        was_sound = goes_on(sensor, stood_at, x) if sensor.flaw == FROZEN else not is_noisy(sensor)
        # A long rest must not excuse a freeze elsewhere. But wherever a counter stops is its ceiling.
        if was_sound and not (is_a_rest(sensor, stood_at) and sensor.turns):
            sensor.longest_still = max(sensor.longest_still, sensor.still)
    sensor.still = 0.0


@part
def _remember_if_a_rest(sensor: Sensor, expected: Expected, x: float) -> None:
    low, high = extremes(sensor)
    could_be_a_code = sensor.has_leapt and not (is_towards_zero(sensor, x) or x == expected.high)
    if x == 0.0:
        sensor.rests_at_zero = True
    elif x <= low and not could_be_a_code:
        sensor.floor = x
    elif x >= high and not could_be_a_code:
        sensor.ceiling = x
