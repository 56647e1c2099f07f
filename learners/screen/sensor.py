"""What the live screen keeps of each value that is read, and the flaws that it can find in a reading."""

import math

from gvf.learners.kernel import Floats, part
from gvf.learners.records import Record, array

# Streams store these codes, so they never change.
HELD = -1
"""It was not sent, which is no fault of a sensor that often leaves a step out. Only alarms are told, and clear it."""
SOUND = 0
REPLACED = 1
"""It was not believed, and the last good reading stands in for it."""
MISSING = 2
"""It was not sent, by a sensor that nearly always sends one, and the last stands in."""
STALE = 3
"""None has been sent for unusually long. The last is still shown, but is not to be learned from."""
FROZEN = 4
"""It has been exactly the same for unusually long. It is shown, but is not to be learned from."""
DISBELIEVED = 5
"""It was not believed, and nothing stands in for it any longer."""
UNAVAILABLE = 6
"""The sender says that there is none, or has yet to send the first."""
ALARMED = 7
"""An alarm that is on blames it. The screen believes it, and it is learned from as a sound one is."""
LASTING = 8
"""Added to a flaw once the learners have had time to do without the signal, or if they never had a use for it."""
FLAWS = [flaw + lasting for flaw in range(REPLACED, UNAVAILABLE + 1) for lasting in (0, LASTING)]

HELD_STEPS = 3
"""The last good reading stands in for this many steps. For longer, it would be learned as a signal at rest."""
FEW_CHANGES = 8
"""With fewer, a signal has not yet shown its span or its noise, and its first real move would be held out for long."""

# A signal varies if this share of its readings differ from the one before. A flag's and a setpoint's are repeated.
_VARYING_SHARE = 0.05
# It is graded once it has taken so many values. A flag, a mode or a reward may switch often, and then stay.
_GRADES = 7
# It is noisy if this share of its steps change it, and this share of its moves turn round, as no motion's do.
_NOISY_CHANGES = 0.9
_NOISY_TURNS = 0.4
# Its usual move must also be this many of its finest, or it would repeat itself whenever it is calm.
_NOISY_GRADES = 3.0
# From so many on, moves of its last digit are no sign of life. That digit goes up or down by one, and is rounded.
_FLICKERING_GRADES = 20.0
_FLICKER = 1.5
# A counter falls in under this share of its moves. It may be reset now and then.
_COUNTER_FALLS = 0.05


class Expected(Record):
    """What the spec says of one value."""

    low: float = math.nan
    high: float = math.nan
    """Its declared range."""
    is_exempt: bool
    """Every reading is believed, as a clock's are."""
    is_watched: bool
    """By alarms."""
    is_summed: bool
    """It is a cumulant, such as a reward, whose true spikes may well be all the same."""
    tested_above: float = math.nan
    tested_below: float = math.nan
    """The furthest levels that questions wait for it to pass. A spike that way is then the event, and no glitch."""


class Sensor(Record):
    """What is usual for one value of one stream."""

    flaw: int
    """That of its latest reading."""
    flawed_steps: float
    """For how many steps in a row it has had one."""
    faults: float
    """All readings that had one, but for those that were unavailable."""

    believed: float
    """How many readings have been believed, other than at rest."""
    changes: float
    """How many of those differed from the one before."""
    good: float
    earlier: float = math.nan
    """The last two of them."""
    middle: float = math.nan
    """The median of the last three. Spans and steps are measured on it, so that a lone spike widens neither."""
    # The extremes and the largest step in this block of changes, and in the block before.
    low: float
    high: float
    old_low: float
    old_high: float
    step: float
    old_step: float

    # How it moves. A stored sensor may have had changes before these were kept, so they have a count of their own.
    moves: float
    turns: float
    """How many moves went the other way from the one before."""
    falls: float
    """And how many went down."""
    speed: float
    """The size of its last few moves, with the sign of the latest."""
    slowing: float
    """How many in a row were slower than that, and went the same way."""
    usual_move: float
    """The mean size of its recent ones."""
    finest: float = math.inf
    """The smallest."""
    first_values: Floats = array(_GRADES, initial=math.nan)

    # For `excursions`.
    run: float
    """Steps of the excursion under way."""
    varied: float
    """How many of those count towards believing it."""
    doubted: float = math.nan
    """The last reading that leapt."""
    excursion: float
    """How far out the last excursion began."""
    alike: float
    """A fading count of the excursions that were like it."""
    restarted: bool
    """Whether the sender has restarted since the last reading that was believed."""

    # For `stillness`.
    still: float
    """How many readings in a row have repeated the one before."""
    stands_at: float = math.nan
    tolerance: float
    """A reading this near to the first of those counts as a repeat."""
    has_leapt: bool
    could_be_a_code: bool
    """Whether it came there by a leap, and whether that went where nothing is likely to rest."""
    longest_still: float
    """The most repeats that were no fault."""
    rests_at_zero: bool
    floor: float = math.nan
    ceiling: float = math.nan
    """Other values at which it is known to rest."""

    # For `silence`. These are in steps.
    silence: float
    """Since the last reading that was sent."""
    silences: float
    """How many are remembered. There is one, perhaps of no steps, before each reading."""
    mean_silence: float
    short_silences: float
    """How many were far shorter than the mean."""
    longest_silence: float
    stale_silences: float
    """How many in a row were stale."""
    longest_pause: float
    """The longest for which it was silent because it had nothing new to say."""
    pause_doubt: float
    """Above 0, its long silences have lately ended too far from where they began to have been such pauses."""

    # For `seams`.
    circle: int
    crossings: float


@part
def extremes(sensor: Sensor) -> tuple[float, float]:
    return min(sensor.low, sensor.old_low), max(sensor.high, sensor.old_high)


@part
def largest_step(sensor: Sensor) -> float:
    return max(sensor.step, sensor.old_step)


@part
def is_varying(sensor: Sensor) -> bool:
    return bool(sensor.changes >= max(FEW_CHANGES, _VARYING_SHARE * sensor.believed))


@part
def is_graded(sensor: Sensor) -> bool:
    return bool(sensor.moves >= FEW_CHANGES and not math.isnan(sensor.first_values[_GRADES - 1]))


@part
def note_value(sensor: Sensor, x: float) -> None:
    for k in range(_GRADES if math.isnan(sensor.first_values[_GRADES - 1]) else 0):
        if sensor.first_values[k] == x or math.isnan(sensor.first_values[k]):
            sensor.first_values[k] = x
            return


@part
def steps_per_change(sensor: Sensor) -> float:
    return sensor.believed * (1.0 + sensor.mean_silence) / sensor.changes


@part
def changes_always(sensor: Sensor) -> bool:
    return bool(_NOISY_CHANGES * steps_per_change(sensor) <= 1.0)


@part
def is_noisy(sensor: Sensor) -> bool:
    is_fine = sensor.usual_move >= _NOISY_GRADES * sensor.finest
    return bool(changes_always(sensor) and is_fine and turns_often(sensor))


@part
def is_a_counter(sensor: Sensor) -> bool:
    return bool(sensor.falls < _COUNTER_FALLS * sensor.moves)


@part
def turns_often(sensor: Sensor) -> bool:
    return bool(sensor.turns >= _NOISY_TURNS * sensor.moves)


@part
def flicker(sensor: Sensor) -> float:
    """How far it may move and still count as standing: by its last digit, if its noise is always far more than that."""
    is_negligible = sensor.usual_move >= _FLICKERING_GRADES * sensor.finest and is_noisy(sensor)
    return _FLICKER * sensor.finest if is_negligible else 0.0


@part
def is_a_rest(sensor: Sensor, x: float) -> bool:
    """Whether it is known to stand at this value, as a pump that is off does, or a range finder with nothing ahead."""
    near = flicker(sensor)
    return bool(
        abs(x - sensor.floor) <= near or abs(x - sensor.ceiling) <= near or (abs(x) <= near and sensor.rests_at_zero)
    )


@part
def is_full_scale(expected: Expected, x: float) -> bool:
    """Whether it is the top of its range or, by the look of it, of a percentage or a share."""
    return bool(x == expected.high or x in (1.0, 100.0))


@part
def is_towards_zero(sensor: Sensor, x: float) -> bool:
    """What is switched off reads less than it did. An error code is mostly larger, or has the other sign."""
    return bool(0.0 <= x <= sensor.good or sensor.good <= x <= 0.0)
