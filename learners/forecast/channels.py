"""A channel is one stream's view of one quantity: its latest level, unwrapped and screened, and its mean."""

import math

from gvf.learners.circles import nearest_turn
from gvf.learners.forecast import constants
from gvf.learners.kernel import clamp_trace, part
from gvf.learners.records import Record
from gvf.learners.screen.jumps import HELD_OUT, SHIFTED, Jumps, Screened, screen

# Why a state is visited: to learn from the step that led to it; to follow a stream that is not learned from; because
# it is asked about, and need not follow from the stream's last; or because it is asked about, and is the stream's last.
LEARNING, FOLLOWING, PROBING, STAYING = range(4)


class Scale(Record):
    """What all streams share about a quantity."""

    since: int
    """The GVF's step at which all that was known of the quantity was last discarded."""
    jumps: Jumps
    mean: float
    """Of the streams' means."""
    deviation: float
    """The mean distance of a reading from its stream's mean."""
    mean_count: int
    """How many readings those two rest on."""

    # For `review`.
    loud: float
    """The size of the jumps that the fits remember."""
    loud_reviews: int
    quiet_reviews: int
    """How many reviews have found jumps of about that size, and how many since have found far smaller ones."""
    restarts: int
    rest: int
    longest_rest: int
    """The reviews since the quiet began that led to the last restart, and the most after which the loud came back."""


class Channel(Record):
    since: int
    """The scale's, when this stream last looked."""
    screened: Screened
    mean: float
    mean_count: int
    """How many readings the mean rests on. Both outlast an episode."""


@part
def take(channel: Channel, scale: Scale, reading: float, period: float, mode: int) -> int:
    """Gives the verdict of `screen.jumps`. A missing reading is held out."""
    screened = channel.screened
    if channel.since != scale.since:
        channel.since = scale.since
        screened.count = channel.mean_count = 0
    if not math.isfinite(reading):
        return HELD_OUT
    reading = min(max(reading, -constants.LARGEST), constants.LARGEST)
    if channel.mean_count:
        reading = nearest_turn(reading, screened.level if screened.count else channel.mean, period)
    verdict = screen(screened, scale.jumps, reading, mode == LEARNING, mode == PROBING)
    if verdict == HELD_OUT:
        return verdict

    if verdict == SHIFTED:
        channel.mean = screened.level
        channel.mean_count = 0
        if mode == LEARNING:
            scale.mean_count = 0
    elif not channel.mean_count:
        _start_mean(channel, scale)
    channel.mean_count = min(channel.mean_count + 1, constants.MEAN_STEPS)
    channel.mean = clamp_trace(channel.mean + (screened.level - channel.mean) / channel.mean_count)
    if mode == LEARNING:
        _pool_mean(channel, scale)
    return verdict


@part
def _start_mean(channel: Channel, scale: Scale) -> None:
    """A new stream starts from the others' mean, unless it is plainly elsewhere."""
    level = channel.screened.level
    if scale.mean_count > 0 and abs(level - scale.mean) < constants.ALIKE_DEVIATIONS * scale.deviation:
        channel.mean = scale.mean
        channel.mean_count = min(scale.mean_count, constants.BORROWED_STEPS)
    else:
        channel.mean = level


@part
def _pool_mean(channel: Channel, scale: Scale) -> None:
    scale.mean_count = min(scale.mean_count + 1, constants.POOLED_MEAN_STEPS)
    distance = abs(channel.screened.level - channel.mean)
    scale.mean = clamp_trace(scale.mean + (channel.mean - scale.mean) / scale.mean_count)
    scale.deviation = clamp_trace(scale.deviation + (distance - scale.deviation) / scale.mean_count)
