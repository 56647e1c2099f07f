"""What the event learner keeps. Times are in the cumulant's unit, which is steps or seconds for `time_until`.

A snapshot may hold any numbers, so a field that is used as an index or a count is bounded where it is read.
"""

from typing import NamedTuple

from gvf.learners.events.constants import MOST_TRENDS, SPEED_SPANS
from gvf.learners.kernel import Floats, Indices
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


class Prediction(Record):
    """What was predicted in one state."""

    value: float
    """The answer, which comes from one of the last three."""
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

    # The most that the margin, and each signal with a trend, has ever moved in one step.
    largest_rise: float
    largest_changes: Floats = array(MOST_TRENDS)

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


class Sources(NamedTuple):
    """The signals that the trees see."""

    columns: Indices
    """Where each is in a state's signals."""
    periods: Floats
    """The length of the circle that each wraps around, or 0."""


class Reservoir(NamedTuple):
    """One GVF's samples. The first `GvfState.sample_count` are in use."""

    samples: Records
    inputs: Floats
    """[inputs, samples], since a tree tries one input at a time."""


class Queue(NamedTuple):
    """One GVF's pending states in one stream, the oldest first. The first `length` are in use."""

    states: Records
    inputs: Floats
    """[slots, inputs]."""
