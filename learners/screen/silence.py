"""Tells a sensor that has stopped sending from one that is slow, or that reports only on a change.

Under `missing: hold`, a reading that is not sent keeps its last value. That is stale once the silence is several times
longer than is usual for the sensor.
"""

from gvf.learners.kernel import flushed, part
from gvf.learners.screen import stillness
from gvf.learners.screen.sensor import (
    FEW_CHANGES,
    HELD_STEPS,
    MISSING,
    SOUND,
    STALE,
    Expected,
    Sensor,
    is_graded,
)

# A silence may last for this many of the mean. By the longest alone, each dropout would excuse a longer one.
_MEAN_SILENCES = 6.0
# A sensor with less silence than this for each reading is expected at every step, so that even one gap is a fault.
_PUNCTUAL = 0.1
# One with more than this is slow. It is missed only if it keeps to a pace, which a setpoint that is sent when it is
# changed does not. That shows after so many readings, in that few of its silences are under this share of the mean.
_SLOW = 20.0
_READINGS_FOR_A_PACE = 16.0
_FEW = 0.1
_SHORT = 1.0 / 3.0
# A sensor may report on change if this share of its readings are news.
_NEWS = 0.9
# The mean is that of so many silences. Over all, a sensor whose link has grown worse would be at fault for ever.
_REMEMBERED = 100.0
# After so many stale silences in a row it has been given a slower pace, which is learned afresh.
_NEW_PACE = 3.0
# A long silence that ends in a leap outweighs so many that end where they began. A sensor that is read only by day
# often begins its morning near its last reading by chance, and one such night would excuse all the rest.
_LEAP_WEIGHT = 3.0
# The doubt stays within these, or a sensor that has been set to report in another way would be misjudged for long.
_LEAST_DOUBT, _MOST_DOUBT = -3.0, 9.0


@part
def take(sensor: Sensor, expected: Expected, held: float) -> int:
    """Takes a step with no reading, and gives the flaw of the one that is held."""
    sensor.silence += 1.0
    if _may_be_silent(sensor, expected, held):
        return SOUND
    if sensor.silence > HELD_STEPS + max(_usual(sensor), stillness.LONGER * sensor.longest_pause):
        return STALE
    return MISSING if sensor.mean_silence < _PUNCTUAL and not sensor.longest_pause else SOUND


@part
def end(sensor: Sensor, expected: Expected, held: float, x: float) -> bool:
    """Learns from the silence, if any, that the reading x has ended. Says whether the signal moved unseen meanwhile."""
    is_long = sensor.silence > HELD_STEPS + _usual(sensor) and not _may_be_silent(sensor, expected, held)
    has_moved = is_long and stillness.is_beyond_a_step(sensor, held, x)
    was_a_pause = is_long and _reports_on_change(sensor) and stillness.goes_on(sensor, held, x)
    if has_moved or was_a_pause:
        doubt = sensor.pause_doubt + (_LEAP_WEIGHT if has_moved else -1.0)
        sensor.pause_doubt = min(max(doubt, _LEAST_DOUBT), _MOST_DOUBT)

    sensor.stale_silences = sensor.stale_silences + 1.0 if sensor.flaw == STALE else 0.0
    if sensor.stale_silences >= _NEW_PACE:
        sensor.silences = sensor.short_silences = sensor.stale_silences = 0.0
    elif sensor.flaw != STALE and sensor.believed and not has_moved:
        sensor.silences += 1.0
        sensor.short_silences += sensor.silence < _SHORT * sensor.mean_silence
        share = 1.0 / min(sensor.silences, _REMEMBERED)
        sensor.mean_silence = flushed(sensor.mean_silence + share * (sensor.silence - sensor.mean_silence))
        sensor.longest_silence = max(sensor.longest_silence, sensor.silence)
    elif was_a_pause:
        sensor.longest_pause = sensor.silence
    if sensor.pause_doubt > 0.0:
        sensor.longest_pause = 0.0
    sensor.silence = 0.0
    return has_moved


@part
def _may_be_silent(sensor: Sensor, expected: Expected, held: float) -> bool:
    """For any time."""
    if sensor.silences < FEW_CHANGES:
        return True
    mean = sensor.mean_silence
    has_no_pace = mean > _SLOW and sensor.short_silences > _FEW * (sensor.silences - _READINGS_FOR_A_PACE)
    is_a_switch = _reports_on_change(sensor) and mean > _PUNCTUAL and not is_graded(sensor)
    has_said_off = not sensor.still and stillness.is_at_rest(sensor, expected, held)
    return has_no_pace or is_a_switch or has_said_off


@part
def _usual(sensor: Sensor) -> float:
    """The longest silence that is no surprise."""
    return min(stillness.LONGER * sensor.longest_silence, _MEAN_SILENCES * sensor.mean_silence)


@part
def _reports_on_change(sensor: Sensor) -> bool:
    return bool(sensor.changes + 1.0 >= _NEWS * sensor.believed)
