"""A channel is one stream's view of one quantity: its latest level, unwrapped and cleared of glitches, and its mean.

What streams share about the quantity is its `SCALE`: how far it has jumped, and where it usually is.
"""

import math
from typing import Any

import numpy as np

from gvf.learners.kernel import clamp_trace, part

SCALE = np.dtype(
    [
        ("since", "f8"),  # The GVF's step at which all that was known of the quantity was last discarded.
        ("readings", "f8"),
        ("has_moved", "f8"),
        ("largest_jump", "f8"),
        ("largest_break", "f8"),
        ("mean", "f8"),  # Of the streams' means, with the mean distance of a reading from its stream's.
        ("spread", "f8"),
        ("weight", "f8"),
        ("peak", "f8"),  # The largest jump since the last review. The rest is the review's.
        ("loud", "f8"),
        ("loud_reviews", "f8"),
        ("quiet_reviews", "f8"),
        ("restarts", "f8"),
    ]
)
CHANNEL = np.dtype(
    [
        ("since", "f8"),
        ("count", "f8"),  # Readings since the last restart.
        ("level", "f8"),
        ("doubt", "f8"),  # How far off the latest reading was, if it was held out.
        ("is_stuck", "f8"),  # It has not moved since it broke away.
        ("mean", "f8"),  # This and its weight outlast an episode.
        ("weight", "f8"),
    ]
)
Scale = Any
Channel = Any

# A probe only asks about a state. It stays where that is the stream's latest.
LEARNING, FOLLOWING, PROBING, STAYING = range(4)
# What became of a reading.
TAKEN, HELD, STARTED, BROKE = range(4)

_ALLOWANCE = 5.0
# A log's first rows, and all before its first move, are often placeholders. There is nothing yet to tell them by.
_PROVISIONAL = 3.0
_LARGEST = 1e100
_MEAN_STEPS = 5000.0
_BORROWED_STEPS = 100.0


@part
def take(channel: Channel, scale: Scale, reading: float, period: float, mode: int) -> int:
    """A jump far beyond the largest so far is held out. If the next reading bears it out, the channel restarts."""
    if channel.since != scale.since:
        channel.since, channel.count, channel.weight = scale.since, 0.0, 0.0
    if not math.isfinite(reading):
        return HELD
    reading = min(max(reading, -_LARGEST), _LARGEST)
    if period and channel.weight:
        reading -= period * np.rint((reading - (channel.level if channel.count else channel.mean)) / period)
    jump = reading - channel.level if channel.count else 0.0
    size, plausible = abs(jump), _ALLOWANCE * scale.largest_jump
    is_borne_out = channel.doubt != 0.0 and abs(jump - channel.doubt) < size
    is_provisional = scale.readings < _PROVISIONAL or not scale.has_moved
    is_known_break, fate = 0.0 < plausible < size <= 2.0 * scale.largest_break, TAKEN
    if not channel.count or (mode == PROBING and size > 2.0 * scale.largest_jump):
        fate = STARTED
    elif size and (is_provisional or is_borne_out or is_known_break):
        fate = BROKE
    elif 0.0 < plausible < size:
        fate = HELD

    if fate == BROKE and is_provisional:
        scale.has_moved = scale.has_moved or mode == LEARNING
        size = 0.0
    if mode == LEARNING:
        _note_jump(scale, size, fate, is_borne_out)
    channel.doubt = jump if fate == HELD else 0.0
    if fate == HELD:
        channel.count += 1.0
        return fate
    channel.is_stuck = (fate == BROKE and size > 0.0) or (channel.is_stuck != 0.0 and fate == TAKEN and not size)
    channel.level, channel.count = reading, channel.count + 1.0 if fate == TAKEN else 1.0
    _move_means(channel, scale, fate, mode)
    return fate


@part
def _note_jump(scale: Scale, size: float, fate: int, is_borne_out: bool) -> None:
    scale.readings += 1.0
    if fate == TAKEN:
        scale.peak = max(scale.peak, size)
    elif fate == BROKE:
        scale.largest_break, scale.weight = max(scale.largest_break, size), 0.0
    # A glitch widens the allowance too, so that what keeps happening is soon learned.
    if not is_borne_out:
        believed = size if fate == TAKEN else min(size, _ALLOWANCE * scale.largest_jump)
        scale.largest_jump = max(scale.largest_jump, believed)


@part
def _move_means(channel: Channel, scale: Scale, fate: int, mode: int) -> None:
    if fate == BROKE or not channel.weight:
        # A new stream starts from the others' mean, unless it is plainly elsewhere.
        is_alike = fate != BROKE and scale.weight > 0.0 and abs(channel.level - scale.mean) < 4.0 * scale.spread
        channel.mean = scale.mean if is_alike else channel.level
        channel.weight = min(scale.weight, _BORROWED_STEPS) if is_alike else 0.0
    channel.weight = min(channel.weight + 1.0, _MEAN_STEPS)
    channel.mean = clamp_trace(channel.mean + (channel.level - channel.mean) / channel.weight)
    if mode == LEARNING:
        scale.weight = min(scale.weight + 1.0, 1000.0)
        if scale.weight == 1.0:
            scale.mean = scale.spread = 0.0
        scale.mean = clamp_trace(scale.mean + (channel.mean - scale.mean) / scale.weight)
        scale.spread = clamp_trace(scale.spread + (abs(channel.level - channel.mean) - scale.spread) / scale.weight)


@part
def cascade(stages: Any, rates: Any, level: float, count: float, inputs: Any, first: int) -> None:
    """Each stage averages the one before it, so together they are a coarse delay line. The inputs are their gaps."""
    earlier, least = level, 1.0 / count
    for k in range(len(stages)):
        gap = clamp_trace((1.0 - max(rates[k], least)) * (earlier - stages[k]))
        earlier -= gap
        stages[k], inputs[first + k] = earlier, gap
