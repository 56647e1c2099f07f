"""Tells a glitch from a true change.

A reading is *far* if it lies several spans beyond those believed, and it has *leapt* if it is several of the largest
steps from the last. Either starts an *excursion*, unless it is in its declared range, or a question tests for it. For
a few steps the last good reading then stands in, and after that nothing does. An excursion is believed when:

- it carries on at its new level with the noise that it had before;
- it goes on varying: for a few steps, or for some tens if it is absurdly large, as after a change of units;
- others like it have come so often of late that they are part of the signal.

So a glitch that comes now and then is never believed, however long that goes on. Nor is a sentinel. A far value at
which a varying signal sticks is left to `stillness`, unless the sender has restarted, and so may have been moved.
"""

import math

from gvf.learners.kernel import flushed, part
from gvf.learners.screen import sentinels
from gvf.learners.screen.sensor import (
    FEW_CHANGES,
    HELD_STEPS,
    Expected,
    Sensor,
    extremes,
    is_a_rest,
    is_full_scale,
    is_graded,
    is_towards_zero,
    is_varying,
    largest_step,
    note_value,
    steps_per_change,
)

# How many spans make a reading far, and how many steps a leap. With fewer, heavy tails would be taken for faults.
_ALLOWANCE = 5.0
# So many more are allowed, over the square of the changes seen. A young span is far too small.
_EARLY_ALLOWANCE = 2000.0

# These sizes are multiples of the largest magnitude so far, or of 1 if that is less.
# Beyond this a value at which a signal sticks is not even shown. Nor is it what a question waits for, if ordinary
# readings satisfy that already. Otherwise such a question would let every code through.
_LARGEST_NEARBY = 20.0
# A varying signal's excursion is soon believed up to this. Beyond it, a long burst of garbage would be too.
_LARGEST_PLAUSIBLE = 1e3
# A quiet signal may have shown nothing of its scale, so its events may be this large. Beyond, garbage would pass.
_LARGEST_EVENT = 1e6
# A quiet signal that stays at a new value has been set to it, up to this size. Beyond, a stuck code would pass.
_LARGEST_SETTING = 1e15

# A signal's noise reaches this many of its usual moves. With more, two pieces of garbage would agree by chance.
_NOISE = 3.0
# Readings that leap, and differ widely from each other, are garbage from a loose cable unless more than so many come.
_LONGEST_BURST = 8
# An excursion that varies for this many steps is believed, or a change of units would silence the signal for ever.
_NEW_SCALE_STEPS = 32
# Excursions within this factor of each other are alike.
_ALIKE_WITHIN = 2.0
# Their count fades by this with each reading, and they are believed once it passes the next. That takes one in about
# forty readings. Were they never believed, a daily peak in hourly readings would be left out.
_ALIKE_KEPT = 0.995
_MANY_ALIKE = 5.0
# Pulses from 0, and the rare values of a signal that has few, are believed sooner. They may be all that it has to say.
_FEW_ALIKE = 3.0
# The first blocks are short, so that a glitch among the first readings is soon out of the span.
_SECOND_BLOCK_END = 72
# The span is that of the last two blocks of changes. Over all, one believed excursion would widen it for ever.
_BLOCK = 5000
# The usual move is that of so many. Over all, a calm would be judged by a storm that is long past.
_USUAL_MOVES = 200.0


@part
def has_leapt(sensor: Sensor, x: float) -> bool:
    """A signal may leave a rest at any speed, and a flag or a setpoint may move at any."""
    step = min(abs(x - sensor.good), abs(x - sensor.middle))
    if step <= _ALLOWANCE * largest_step(sensor) or not (is_varying(sensor) and is_graded(sensor)):
        return False
    is_leap = step > _allowance(sensor.moves) * largest_step(sensor) > 0.0
    low, high = extremes(sensor)
    sets_off = sensor.good == 0.0 or (is_a_rest(sensor, sensor.good) and low <= x <= high)
    return is_leap and not sets_off


@part
def is_believed(sensor: Sensor, expected: Expected, x: float, is_leap: bool) -> bool:
    """Takes the reading, and follows any excursion."""
    low, high = extremes(sensor)
    if (sensor.believed and low <= x <= high and not is_leap) or is_a_rest(sensor, x):
        return True
    if is_sentinel(sensor, expected, x):
        sensor.run += 1.0
        sensor.doubted = x
        return False
    is_far = is_far_out(sensor, x)
    if not (sensor.believed and (is_far or is_leap)):
        return True

    size = _size(sensor, x)
    # Nothing is known of a signal that has never moved, and its first move may be the event that matters.
    is_event = (is_tested(sensor, expected, x) or low == high) and size < _LARGEST_EVENT
    # True spikes differ, unless they reach the end of the range.
    is_a_code = x == sensor.doubted and is_leap and not (is_full_scale(expected, x) or expected.is_summed)
    is_declared = expected.low <= x <= expected.high and not is_a_code
    verdict = is_event or is_declared or _is_borne_out(sensor, expected, x, is_far, size)
    sensor.doubted = x
    return verdict


@part
def is_tested(sensor: Sensor, expected: Expected, x: float) -> bool:
    low, high = extremes(sensor)
    level = expected.tested_above if x > sensor.good else expected.tested_below
    return not math.isnan(level) and (_size(sensor, x) < _LARGEST_NEARBY or not low < level < high)


@part
def is_sentinel(sensor: Sensor, expected: Expected, x: float) -> bool:
    low, high = extremes(sensor)
    if not math.isnan(expected.low):
        low = min(low, expected.low) if sensor.believed else expected.low
        high = max(high, expected.high) if sensor.believed else expected.high
    return sentinels.is_suspect(x) and sentinels.distance(x, low, high) > sentinels.FAR


@part
def patience(sensor: Sensor) -> float:
    """For how many steps the last good reading may stand in. A slow sensor's next one takes longer to come."""
    return max(HELD_STEPS, steps_per_change(sensor)) if is_varying(sensor) else HELD_STEPS


@part
def believe(sensor: Sensor, x: float, follows: bool) -> None:
    """`follows` says that the last believed reading came just before it."""
    if not sensor.believed:
        sensor.low = sensor.high = sensor.old_low = sensor.old_high = x
    elif x != sensor.good:
        _count_change(sensor, x)
    is_a_storm = sensor.run > 0.0 and (sensor.varied >= _LONGEST_BURST or _are_many_alike(sensor))
    # A pulse from 0 is all that some signals have.
    is_filtered = follows and not is_a_storm and sensor.good != 0.0 and is_varying(sensor) and is_graded(sensor)
    middle = _median(x, sensor.good, sensor.earlier) if is_filtered else x
    if sensor.could_be_a_code and sensor.still and not math.isnan(sensor.middle):  # It has yet to show any life there.
        middle = sensor.middle
    if follows and not math.isnan(sensor.middle):
        _note_step(sensor, abs(middle - sensor.middle), is_a_storm)
    sensor.low, sensor.high = min(sensor.low, middle), max(sensor.high, middle)
    sensor.believed += x != sensor.good or not (sensor.believed and is_a_rest(sensor, x))
    sensor.earlier = sensor.good if is_filtered else x
    sensor.good, sensor.middle = x, middle
    if sensor.alike and x and is_graded(sensor):
        sensor.alike = flushed(_ALIKE_KEPT * sensor.alike)
    sensor.run = sensor.varied = 0.0
    sensor.restarted = False


@part
def believe_unseen(sensor: Sensor, x: float) -> None:
    """For a value that is exempt. If it is screened later, how it moves and rests has then to be learned."""
    believe(sensor, x, False)
    sensor.moves = sensor.turns = sensor.falls = 0.0


@part
def believe_in_hindsight(sensor: Sensor, expected: Expected, x: float) -> None:
    """A reading has stood for a long time, as when an appliance says that it is off. So it was no lone spike."""
    if is_towards_zero(sensor, x) and not is_sentinel(sensor, expected, x):
        sensor.low, sensor.high = min(sensor.low, x), max(sensor.high, x)
        sensor.step = max(sensor.step, abs(x - sensor.good))


@part
def is_far_out(sensor: Sensor, x: float) -> bool:
    low, high = extremes(sensor)
    return min(max(low - x, x - high), abs(x - sensor.good)) > _allowance(sensor.changes) * (high - low)


@part
def _size(sensor: Sensor, x: float) -> float:
    low, high = extremes(sensor)
    return abs(x) / max(abs(low), abs(high), 1.0)


@part
def _allowance(changes: float) -> float:
    return _ALLOWANCE + _EARLY_ALLOWANCE / max(changes, 1.0) ** 2


@part
def _is_borne_out(sensor: Sensor, expected: Expected, x: float, is_far: bool, size: float) -> bool:
    """Takes the next reading of an excursion, and says whether that is now to be believed."""
    sensor.run += 1.0
    if sensor.run == 1.0:
        return _is_one_of_many(sensor, expected, x) and size < _LARGEST_EVENT
    if sensor.still and (is_varying(sensor) or size >= _LARGEST_SETTING):
        if sensor.restarted:
            return size < _LARGEST_PLAUSIBLE
        # It may have been switched off, or have run into a limit. `stillness` judges that.
        return sensor.run > patience(sensor) and (not is_far or size < _LARGEST_NEARBY)
    sensor.varied += 1.0
    is_plausible = size < (_LARGEST_PLAUSIBLE if is_varying(sensor) else _LARGEST_EVENT)
    may_be_a_burst = is_varying(sensor) and is_graded(sensor) and sensor.varied < _LONGEST_BURST
    has_its_old_noise = 0.0 < abs(x - sensor.doubted) <= _NOISE * sensor.usual_move
    if (is_plausible and not may_be_a_burst) or has_its_old_noise:
        return True
    return bool(sensor.varied >= (_NEW_SCALE_STEPS if sensor.changes >= FEW_CHANGES else HELD_STEPS))


@part
def _is_one_of_many(sensor: Sensor, expected: Expected, x: float) -> bool:
    distance = abs(x - sensor.good)
    is_alike = sensor.excursion / _ALIKE_WITHIN <= distance <= _ALIKE_WITHIN * sensor.excursion
    # Noise would be added to a true pulse, so the same number again is a code.
    is_a_code = x == sensor.doubted and not (_is_sparse(sensor) or expected.is_summed)
    sensor.excursion = distance
    sensor.alike = sensor.alike + 1.0 if is_alike and not is_a_code else 1.0
    return _are_many_alike(sensor)


@part
def _are_many_alike(sensor: Sensor) -> bool:
    return bool(sensor.alike >= (_FEW_ALIKE if _is_sparse(sensor) else _MANY_ALIKE))


@part
def _is_sparse(sensor: Sensor) -> bool:
    return sensor.good == 0.0 or not is_graded(sensor)


@part
def _count_change(sensor: Sensor, x: float) -> None:
    move = x - sensor.good
    sensor.moves += 1.0
    sensor.turns += move * sensor.speed < 0.0
    sensor.falls += move < 0.0
    sensor.slowing = sensor.slowing + 1.0 if 0.0 < move / sensor.speed <= 1.0 else 0.0
    sensor.speed = math.copysign(0.5 * (abs(sensor.speed) + abs(move)), move)
    sensor.usual_move += (abs(move) - sensor.usual_move) / min(sensor.moves, _USUAL_MOVES)
    if largest_step(sensor):  # One shift, or a wrong first reading, would swell it.
        sensor.usual_move = min(sensor.usual_move, largest_step(sensor))
    sensor.finest = min(sensor.finest, abs(move))
    note_value(sensor, x)
    sensor.changes += 1.0
    changes = int(sensor.changes)
    if changes in (FEW_CHANGES, _SECOND_BLOCK_END) or changes % _BLOCK == 0:
        sensor.old_low, sensor.old_high, sensor.old_step = sensor.low, sensor.high, sensor.step
        sensor.low, sensor.high, sensor.step = math.inf, -math.inf, 0.0


@part
def _note_step(sensor: Sensor, step: float, is_a_storm: bool) -> None:
    """One shift, such as a meter's reset, must not let every later glitch pass. Shifts that recur soon do."""
    largest = largest_step(sensor)
    most = _allowance(sensor.moves) * largest if largest and not is_a_storm else math.inf
    sensor.step = max(sensor.step, min(step, most))


@part
def _median(a: float, b: float, c: float) -> float:
    return max(min(a, b), min(max(a, b), c))
