"""What the alarms keep for each stream, and what they are told of the horde."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gvf.learners.alarms import constants
from gvf.learners.alarms.constants import BATCH, BATCHES, CHANNELS, LAGS, VIEWS
from gvf.learners.kernel import Floats, Indices
from gvf.learners.records import Record, Records, array
from gvf.learners.state import Arrays, Axis, Declarations, Declared, Scope

# Kinds of alarm, and ways to end. Streams store these codes.
SPIKE, SHIFT, NOISY, RELATION, STUCK = range(5)
RECOVERED, BECAME_NORMAL, FROZE, LOST = range(4)
GAP = LAGS
"""A waiting row has z, and then for how many steps the reading has been missing."""


class Source(Record):
    """Where a signal is read. With neither a column nor a fact, it is 1 at the start of an episode, and else 0."""

    column: int = -1
    fact: int = -1
    position: int = -1
    """For a discrete action: it is 1 where the fact has this value."""
    period: float


class Setting(Record):
    sensors: int
    """The first so many signals. The rest are causes."""
    readings: int
    """How many values a state has in each of the screen's tables."""
    rate: float
    """New alarms for each step."""
    clock: int = -1
    usual_step: int = -1
    """Where a state has these."""
    step_seconds: float = math.nan
    """Under a rate."""


class Evidence(Record):
    """What one sensor has done during the alarm that is on. The arrays of three are by residual."""

    blamed: float
    """In how many steps it was furthest over."""
    over: Floats = array(VIEWS)
    """And in how many it was over at all."""
    since: float
    """The step of the alarm, from 1, at which it was first over a limit."""
    total: Floats = array(VIEWS)
    magnitude: Floats = array(VIEWS)
    """The sums of its residuals, and of their sizes."""
    largest: Floats = array(VIEWS)
    reading: Floats = array(VIEWS)
    expected: Floats = array(VIEWS)
    """The largest size, the reading that had it, and what was expected then."""
    level: float
    scatter: Floats = array(VIEWS)
    readings: float
    """Its level residual, and the mean size of each residual's steps, over the last few of so many readings."""
    latest: Floats = array(VIEWS)
    good: float
    """Its last residuals, and the last level that was no glitch."""
    worst: Floats = array(CHANNELS)
    """The largest size of each channel that was over its limit."""
    uncapped: Floats = array(CHANNELS)
    seen: Floats = array(CHANNELS)
    """What the channels would be with no alarm, and their largest sizes."""


class Jump(Record):
    """A sensor's recent moves that were far larger than its usual ones."""

    size: float
    travel: float
    largest: float
    """Their sum, the sum of their sizes, and the largest size."""
    steps: float
    level: float
    """How many readings have come since the first, and the mean of their level residuals."""
    course: float
    slope: float
    """Where z would be, had it gone on as before, and how far that moves in a step."""
    has_faded: bool
    """It was soon back near that course."""


class Occasion(Record):
    """A time of day at which a sensor went over its limits."""

    time: float = -math.inf
    last: float = -math.inf
    """The local time at which it first did, and last did."""
    weight: float
    """How far it went beyond its limits, summed over the steps. The least gives way to a new one."""
    low: float
    high: float
    """How far its level went. The other residuals come from a model that is another by the next day."""


class Tally(Record):
    """The sizes of a signal's channels over one batch of waiting rows."""

    rows: Floats = array(VIEWS)
    weights: Floats = array(VIEWS)
    """The sums of the residuals' shares, and of the squares of those."""
    squares: Floats = array(CHANNELS)
    peaks: Floats = array(CHANNELS)


class Normal(Record):
    """What is normal for one signal, and where it stands."""

    z: Floats = array(LAGS)
    errors: Floats = array(LAGS)
    """How far each of those may be off, since it stands in for readings that did not come."""
    gap: float = math.inf
    """For how many steps it has had no sound reading."""
    sent: float = math.nan
    repeats: float
    """Its last reading as sent, and how often that has been the same."""
    is_held_out: bool
    """The screen has not believed that reading."""
    is_frozen: bool
    usual_repeats: float
    age: float
    """How many sound readings it has had."""
    period: float
    trial: float
    """For how many more steps it must keep to a level that was just accepted, or that was only a spike."""
    offset: float
    other_offsets: Floats = array(constants.LEVELS - 1, initial=math.nan)
    """z is of the reading less the first. Each level that was accepted has its own, so the limits stay narrow."""
    other_peaks: Floats = array(constants.LEVELS - 1, CHANNELS)
    """The records that it had when it left those, where its noise may be another."""
    rough_offset: float = math.nan
    """An offset that was accepted while a partner was missing. It is set right once that partner is back."""
    awaited: float
    """For such a partner: how many more readings it must send until then."""

    count: float
    mean: Floats = array(LAGS)
    covariance: Floats = array(LAGS, LAGS)
    weights: Floats = array(LAGS)
    own_variance: float
    """The own residual is weights·(z − mean), and has this variance."""
    finest: float = math.inf

    residuals: Floats = array(VIEWS)
    """In its unit."""
    shares: Floats = array(VIEWS)
    """How much of each counts. It is 0 where there is none."""
    channels: Floats = array(CHANNELS)
    tallies: Sequence[Tally] = array(BATCHES)
    calibrated: Floats = array(VIEWS)
    calibrated_weights: Floats = array(VIEWS)
    """What the next two rest on, as a tally's `rows` and `weights`."""
    squares: Floats = array(CHANNELS)
    peaks: Floats = array(CHANNELS)
    limits: Floats = array(CHANNELS, initial=math.inf)

    evidence: Evidence
    jump: Jump
    recurrences: float
    """How many of its alarms have come and gone, since one last became normal that way."""
    occasions: Sequence[Occasion] = array(constants.OCCASIONS)
    stopped: float = math.nan
    stuck_at: float
    """While it is frozen: the stream's step at which it stopped, and at what reading."""
    is_stuck: bool
    """It has an alarm of its own."""
    patience: float
    """For how many more steps it gets none."""
    rests: Floats = array(constants.LEVELS, initial=math.nan)
    """The readings at which it was acknowledged to stand, latest first."""


class Finding(Record):
    """What the alarm that is on, or that has just ended, is about."""

    sensor: int = -1
    kind: int
    residual: int
    """The one that tells it."""
    reading: float
    expected: float
    ending: int
    excesses: float
    """In how many steps some channel was over."""


class Watch(Record):
    """One for each stream."""

    steps: float
    learned_steps: float
    """Those in which it was not paused."""
    oldest: int
    waiting: int
    """The batch in which the rows that wait to be learned begin, and how many there are."""
    learned_rows: int
    factor: float = 1.0
    novelty: float = 1.0
    stir: float = 1.0
    """These raise the bar: for the rate of alarms, for causes that do something new, and for any that move."""
    lasting_novelty: float = 1.0
    """Without that of readings which the screen holds out."""
    has_ended: bool
    """Its latest step was the last of an episode."""
    has_a_partner_back: bool
    """The rough offsets can be set right."""
    on: float
    quiet: float
    unseen: float
    """For how many steps the alarm has been on, no channel has been over, and its sensor could not be judged."""
    finding: Finding


class Group(Record):
    """Of signals with one joint model."""

    count: float
    fresh: float
    """Its rows, and how many of those came since it was last inverted."""
    rank: float = 1.0
    """The mean of zᵀ·precision·z."""


class Place(Record):
    """Of one member of a group."""

    is_known: bool
    is_missing: bool
    """Whether it has been in the rows yet, and is left out of the precision."""
    pivot: float
    """Its reading's own entry in the precision, as it was with none missing."""


class Relations(NamedTuple):
    """By group. Member m has the four columns from 4m on."""

    members: Indices
    """Its signals, and then -1."""
    places: Records
    """A `Place` for each."""
    groups: Records
    means: Floats
    covariances: Floats
    precisions: Floats
    blocks: Floats
    """For each member, the inverse of its own four columns of the precision."""


def relations_in(arrays: Arrays) -> Relations:
    return Relations(*map(arrays.__getitem__, Relations._fields))


class Shape(NamedTuple):
    sensors: int
    causes: int
    """Without the start of an episode, which is the last signal, and in no group."""

    @property
    def is_split(self) -> bool:
        return self.sensors + self.causes > constants.MOST_TOGETHER

    @property
    def groups(self) -> int:
        return math.ceil(self.sensors / (constants.FILLED * constants.GROUP_SENSORS)) if self.is_split else 1

    @property
    def sensors_each(self) -> int:
        return min(self.sensors, constants.GROUP_SENSORS) if self.is_split else self.sensors

    @property
    def members(self) -> int:
        return self.sensors_each + (min(self.causes, constants.GROUP_CAUSES) if self.is_split else self.causes)


def declare(shape: Shape) -> Declarations:
    signals, groups = Axis("signals", shape.sensors + shape.causes + 1), Axis("groups", shape.groups)
    members, columns, lags = Axis("members", shape.members), Axis("columns", LAGS * shape.members), Axis("lags", LAGS)
    return {
        "watch": Declared((Axis("one", 1),), Watch, Scope.STREAM),
        "normals": Declared((signals,), Normal, Scope.STREAM),
        "rows": Declared((Axis("rows", BATCHES * BATCH), signals, Axis("values", LAGS + 1)), scope=Scope.STREAM),
        "sketches": Declared((signals, Axis("sums", constants.SKETCH * shape.is_split)), scope=Scope.STREAM),
        "members": Declared((groups, members), np.int64, Scope.STREAM, -1),
        "places": Declared((groups, members), Place, Scope.STREAM),
        "groups": Declared((groups,), Group, Scope.STREAM),
        "means": Declared((groups, columns), scope=Scope.STREAM),
        "covariances": Declared((groups, columns, columns), scope=Scope.STREAM),
        "precisions": Declared((groups, columns, columns), scope=Scope.STREAM),
        "blocks": Declared((groups, members, lags, lags), scope=Scope.STREAM),
    }
