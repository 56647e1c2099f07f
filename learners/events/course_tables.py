"""What a GVF learns of the values that are known ahead, for `foretelling`, `boxes` and `circumstances`."""

from collections.abc import Sequence

from gvf.learners.events import constants
from gvf.learners.kernel import Floats
from gvf.learners.records import Record, array
from gvf.learners.told import MOST_DRIVERS

TERMS = 2 + 2 * MOST_DRIVERS
"""Of a `Course`: 1, the margin, and each driver before and after the step."""


class Contest(Record):
    """Over so many recent waits, the mean gamma deviance of the foretold wait, and of the answer without it."""

    waits: float
    foretold_loss: float
    untold_loss: float
    broken: float
    """The share in which the event came before a least wait was over."""


class Driver(Record):
    """How one value that is known ahead goes with the event."""

    # For `boxes`. Each is by whether the event held, and by side: below and above.
    edges: Floats = array(2, 2, initial=-constants.HUGE)
    """The most that its negative, and it, have been."""
    beyond: Floats = array(2, 2)
    """A fading count of the states of the other kind that lay further out."""

    # For `circumstances`.
    onsets: float
    mean: float
    variance: float
    """Over so many recent onsets of the event."""
    odd_onsets: float
    """The share of those at which it was far from that mean."""
    states: float
    odd_states: float
    """How many states there were in that time, and how many such."""


class Course(Record):
    """For one GVF, where the horde has drivers: a regression of the next margin on `TERMS`."""

    origins: Floats = array(TERMS, initial=constants.HUGE)
    """Each term is counted from its first value, so that a large one loses no digits. Until then it is `HUGE`."""
    moments: Floats = array(TERMS, TERMS)
    products: Floats = array(TERMS)
    """Fading sums of the terms' products with each other, and with the next margin."""
    weights: Floats = array(TERMS, 1)
    holds_at_zero: bool
    """Whether the event held when the margin was last exactly 0."""
    contests: Sequence[Contest] = array(3)
    """For a foretold wait from the event's own state, from any other, and one that is only a least wait."""
    drivers: Sequence[Driver] = array(MOST_DRIVERS)

    # For `boxes`. The counts fade.
    states: Floats = array(2)
    """For each box, of the states of the other kind."""
    onsets: float
    mistakes: float
    box_mistakes: Floats = array(2)
    """Of the regression and of each box, as to whether a step was an onset."""
    box: int = -1
    """The one that foretells: 1 for that of the event, 0 for the other, or -1 for the regression."""

    # For `circumstances`.
    longest_steps: float
    longest_apt: float
    """The most steps, and the most apt ones, in a recent wait."""

    terms: Floats = array(TERMS)
    factor: Floats = array(TERMS, TERMS)
    """Room to solve it in."""
