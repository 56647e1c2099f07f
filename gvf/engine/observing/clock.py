"""Tells a jump of a stream's clock from a step that is merely irregular."""

import math

from gvf.learners.kernel import in_place_kernel, part
from gvf.learners.records import Record
from gvf.learners.scoring.waiting import PAUSE


class Clock(Record):
    """What is usual for one stream's clock."""

    jumps: float
    ticks: float
    """Steps on which the clock moved on."""
    longest: float
    """The longest recent one, in seconds."""
    unbroken: float
    """Seconds since the last jump."""
    pause: float
    """The last unusually long step."""
    alike: float
    """How many like it came in quick succession."""
    since: float
    """The steps since it."""
    is_doubted: bool
    """Whether the last reading was passed over for its time."""
    usual: float
    """About the median of its recent steps, or 0 before the first."""


# In multiples of the longest recent step.
_UNUSUAL, _LONGEST_HICCUP = 20.0, 1000.0
_HICCUP_SHARE = 0.01
_LONGEST_FIRST_STEP = 1e7
_RECURRENCES, _SUCCESSION_STEPS = 3, 200
_MEMORY_STEPS = 1000.0
# The usual step moves towards each by at most a factor of 2 in this many, so that no pause can stretch it.
_USUAL_STEPS = 16.0


@in_place_kernel
def has_jumped(clock: Clock, seconds: float) -> bool:
    """Takes in a step's length. It is a jump if negative, or far longer than any of late. NaN is no jump."""
    clock.since += 1.0
    is_jump = seconds < 0.0 or (seconds > 0.0 and not _is_step(clock, seconds))
    if is_jump:
        clock.jumps += 1.0
        clock.unbroken = 0.0
    elif seconds > 0.0:
        clock.unbroken += seconds
        ratio = min(max(seconds / clock.usual, 0.5), 2.0)
        clock.usual = clock.usual * ratio ** (1.0 / min(clock.ticks + 1.0, _USUAL_STEPS)) if clock.usual else seconds
    return is_jump


@part
def doubts_time(clock: Clock, seconds: float) -> bool:
    """Whether to pass over a reading that is stamped in the past, or absurdly far ahead, and wait for the next.

    It may have been delivered late, or stamped 1970. Were that a break, all that is awaited would be lost for one row.
    """
    is_wild = seconds < 0.0 or seconds > max(_LONGEST_FIRST_STEP, _LONGEST_HICCUP * clock.longest)
    clock.jumps += is_wild * (-1.0 if clock.is_doubted else 1.0)  # The second is the same jump, and is counted there.
    clock.is_doubted = is_wild and not clock.is_doubted
    return bool(clock.is_doubted)


@part
def is_a_pause(clock: Clock, seconds: float) -> bool:
    return bool(seconds > PAUSE * clock.usual > 0.0)


@part
def _is_step(clock: Clock, seconds: float) -> bool:
    ticks, longest = clock.ticks, clock.longest
    # The first few steps say little of how long one can be.
    if seconds > (_UNUSUAL * (1.0 + 30.0 / ticks**2) * longest if ticks else _LONGEST_FIRST_STEP):
        is_alike = clock.since <= _SUCCESSION_STEPS and 0.25 * clock.pause <= seconds <= 4.0 * clock.pause
        clock.alike = clock.alike + 1.0 if is_alike else 1.0
        clock.pause = seconds
        clock.since = 0.0
        # Long steps in quick succession are the stream's new pace, or its way of sending in bursts.
        if clock.alike < _RECURRENCES or math.isinf(seconds):
            # A break drops the outcomes that are awaited, so a long horizon would learn nothing between hiccups.
            return bool(seconds <= min(_HICCUP_SHARE * clock.unbroken, _LONGEST_HICCUP * longest))
    clock.ticks += 1.0
    fading = (seconds / longest) ** (1.0 / min(clock.ticks, _MEMORY_STEPS))
    clock.longest = seconds if seconds >= longest else longest * fading
    return True
