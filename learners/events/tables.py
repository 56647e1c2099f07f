"""What the event learner keeps. Times are in the cumulant's unit, which is steps or seconds for `time_until`.

A snapshot may hold any numbers, so a field that is used as an index or a count is bounded where it is read.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gvf.learners.events import constants
from gvf.learners.events.constants import MOST_TRENDS, SPEED_SPANS
from gvf.learners.kernel import Floats, Indices
from gvf.learners.local_time import UTC, offsets_of
from gvf.learners.records import Record, Records, array
from gvf.learners.scoring.intervals import Tails


class LatestWaits(Record):
    """Fading sums over the states of the waits that have lately ended: of 1, y, the forest's answer a, a² and ay."""

    waits: float
    """How many there have ever been."""
    weight: float
    outcomes: float
    answers: float
    answer_squares: float
    products: float


class Wave(Record):
    """Sums of the outcomes' excess times one of `WAVES`: in the open block, and fading over the closed ones."""

    block_cosines: float
    block_sines: float
    cosines: float
    sines: float
    squares: float
    """Of the closed blocks' amplitudes."""


class Phases(Record):
    """How the waits of one stream, or of all, go with the clock."""

    has_rhythm: bool
    days: float
    mean: float
    """Over so many days, of an outcome's logarithm."""
    block_days: float
    waves: Sequence[Wave] = array(len(constants.WAVES))


class GvfState(Record):
    """For one GVF, over all streams."""

    draws: int
    """How many random numbers it has used."""
    elapsed: float
    """All the time that it has learned from."""
    step_time: float
    """How long a step usually takes: the recent mean of the cumulant."""
    longest_watched: float
    """The longest that any stream has waited, whether or not the event came."""

    # For `waits`.
    waits: float
    """How many have been sampled. Its whole part numbers the next."""
    endings: float
    """How many of those were seen to end."""
    ended_share: float
    """The share of the recent waits that were seen to end."""
    longest_wait: float
    """The longest of the recent waits that ended."""

    # For `reservoir`.
    sample_count: int
    longest_outcome: float
    """The longest outcome among the samples."""
    threshold: float
    """A state of less priority than this is kept only by chance."""
    steps_since_fading: int
    memory: float
    """The steps in which weights last faded by 1/e."""

    # For `forest`.
    trees_grown: int
    trees_due: float
    """How many are to be grown again. Each new sample adds a fraction."""

    # For `answers`.
    tails: Tails
    compared_waits: float
    """How many recent waits had both an extrapolation and the forest's answer."""
    extrapolation_loss: float
    forest_loss: float
    """The mean gamma deviance of each in those."""
    approach_waits: float
    approach_error: float
    """How many had an extrapolation of the approach, and its mean relative error."""

    # For `restraint`.
    latest: LatestWaits

    # For `offsets`.
    miss_count: int
    mean_miss: float
    """Over that many recent waits, of the outcome less the memoryless trees' answer."""

    # For `timetable`.
    phases: Phases
    """Streams that each last a few days show a rhythm only together."""
    pace: float
    """That of the timetable that was last learned from, or 0."""
    timed_share: float
    """Of its recent answers, those that rested on a stream's own rhythm."""
    latest_time: float
    """The Unix time of the last state that it learned from."""
    wall_shift: float
    """Added to the wall's time in the inputs, so that they go on without a jump where the horde's zone is changed."""


class Prediction(Record):
    """What was predicted in one state."""

    value: float
    """The answer: one of the last three, unless a cycle, a timetable or what was told has changed it."""
    spread: float
    """The standard deviation that its error is expected to have."""
    forest: float
    extrapolated: float
    approached: float
    """From the whole wait, and from its approach. Each is 0 where there is no such extrapolation."""


class Approach(Record):
    """Sums over the steps since the margin was at its lowest in this wait."""

    steps: int
    time: float
    rise: float
    squared_rises: float


class Guesses(Record):
    """One way's answers, for `cycles`. A *due* is the time from the cycle's start at which an answer puts the event."""

    wait: float
    """In the latest state."""
    dues: float
    squared_dues: float
    """Sums over the states that are still open."""
    loss: float
    """A fading sum of the others' squared errors."""


class Cycles(Record):
    """A stream's latest cycles."""

    onsets: int
    """Since its last break."""
    since: float
    held: float
    """The time since the last onset, and for how much of that the event went on holding."""
    lengths: Floats = array(constants.TURNS)
    helds: Floats = array(constants.TURNS)
    """The same of the cycles before, the latest first."""
    compared: int
    errors: Floats = array(constants.TURNS)
    """Over so many cycles, how far each was from the one in each of those places."""
    scored: int
    """How many cycles have had a repeated wait."""
    open_states: float
    states: float
    """Those that had one, and await their outcome. And a fading count of those that have it."""
    repeated: Guesses
    forest: Guesses


class History(Record):
    """For one GVF and one stream: its recent past, beside the inputs of its latest state."""

    has_state: bool
    """Whether the next step goes on from those inputs."""
    prediction: Prediction
    is_blind: bool
    """That relied on a signal that was at fault, so the state is not to be learned from."""

    # How the margin has moved in this wait.
    steps: int
    squared_rises: float
    """The sum over those steps."""
    rises: Floats = array(len(SPEED_SPANS))
    times: Floats = array(len(SPEED_SPANS))
    """Fading sums of the margin's changes and of the steps' times. Their ratio is a speed."""
    approach: Approach
    cycles: Cycles

    # The most that the margin, and each signal with a trend, has ever moved in one step.
    largest_rise: float
    largest_changes: Floats = array(MOST_TRENDS)

    # For `timetable`.
    wait_began: float = constants.HUGE
    """The first Unix time of this wait, or `HUGE`."""
    keeps_timetable: bool
    """Until it does, its place in the array is not touched, since another GVF may have had that made."""

    # For `circumstances`.
    apt_steps: float
    """Those of this wait in which no driver stood against the event."""

    # For `offsets`: as in `GvfState`, but of this stream's waits alone.
    miss_count: int
    mean_miss: float
    miss_variance: float


class Pending(Record):
    """A state that a stream has left, and whose outcome is not yet known."""

    so_far: float
    """The discounted time since."""
    discount: float
    """The product of the γs since."""
    steps: int
    """How many states it stands for: itself, and the neighbours that were merged into it."""
    prediction: Prediction


class Sample(Record):
    """A past state's outcome."""

    outcome: float
    """The time from the state to the event."""
    weight: float
    """How many states it stands for, faded by its age."""
    wait: int
    """The number of the wait that it was part of."""


class Node(Record):
    """A tree is an array of these, with its root first and each parent before its children."""

    left: int
    """The index of its first child, which the other follows. 0 in a leaf."""
    input: int
    cut: float
    """A state goes to the first child where that input is at most this."""
    mean: float
    variance: float
    """Of the outcomes that it was grown from."""
    shrinkage_factor: float
    """The share of the answer that its children give, from 0 to 1. Its own mean gives the rest."""


class Learned(NamedTuple):
    """The arrays that all streams share."""

    gvfs: Records
    """[GVFs] of `GvfState`."""
    samples: Records
    """[GVFs, samples] of `Sample`."""
    sample_inputs: Floats
    """[GVFs, inputs, samples]."""
    trees: Records
    """[GVFs, trees, nodes] of `Node`."""
    courses: Records
    """[GVFs] of `Course`, or none."""


class Sources(NamedTuple):
    """The signals that the trees see, and those of the clock and the drivers."""

    columns: Indices
    """Where each is in a state's signals."""
    periods: Floats
    """The length of the circle that each wraps around, or 0."""
    added: int = 0
    """Where the added inputs begin."""
    clock: int = -1
    usual_step: int = -1
    offsets: Floats = offsets_of(UTC)
    drivers: Indices = np.zeros(0, np.int64)


class Reservoir(NamedTuple):
    """One GVF's samples. The first `GvfState.sample_count` are in use."""

    samples: Records
    inputs: Floats
    """[inputs, samples], since a tree tries one input at a time."""


class Queue(NamedTuple):
    """One GVF's pending states in one stream, the oldest first. The first `length` are in use."""

    states: Records
    inputs: Floats
    """[slots, inputs]: those that the trees see."""
    added: Floats = np.zeros((0, 0))
    """[slots, added inputs]. It is empty until a timetable or a course is to be scored by them."""
