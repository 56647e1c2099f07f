"""What scoring keeps. Fields that every step uses come first, so that they share lines of the processor's cache."""

import math
from collections.abc import Sequence

from gvf.learners.records import Record, array
from gvf.learners.scoring import doubts

SLOTS = 8
"""How many of a stream's answers can wait for their outcomes at once."""


class Question(Record):
    """What scoring is told of a GVF."""

    outcome: int
    """One of `gvf.learners.outcomes`."""
    is_self_judged: bool
    """Its outcomes never happen, as a what-if's do not, so its interval and trust come from its learner alone."""
    is_default: bool
    """Its learner is a default one, which keeps its answers within what is possible."""
    period: float
    """The length of the circle that its answer lies on, or 0."""
    least_stride: float
    """At most one answer in this many is sampled."""
    has_range: bool
    """It asks about a signal with a declared range, from `least` to `most`."""
    least: float
    most: float


class Scores(Record):
    """Recent averages over the sampled answers. A sample's weight is the number of steps that it stands for."""

    width: float = math.nan
    """Half of the interval's width, or NaN while there is too little evidence for one."""
    mean_outcome: float
    evidence: float
    """How many outcomes of equal weight would say as much."""
    usual_weight: float
    weight_sum: float
    weight_squares: float
    mean_error: float
    mean_squared_error: float
    judged: float
    """The weight of the answers that had an interval."""
    missed: float
    """The share of those whose outcome lay outside it."""
    short_error: float
    long_error: float
    """A short and a long average of |error|."""
    log_width: float = math.log(2.0)
    """The logarithm of `width` over the mean of those two."""


class GvfScores(Record):
    """For one GVF, over all streams."""

    diverged: bool
    doubt: float = doubts.LITTLE_EVIDENCE
    """The one that holds in every state."""
    steps: float
    events: float
    """Steps whose cumulant was not 0."""
    terminations: float
    """Steps whose γ was 0."""
    trace_square: float

    # For `divergence`.
    strikes: float
    largest_cumulant: float
    longest_horizon: float

    # For `errors`: sums over recent steps, which fade together.
    count: float
    rho_sum: float
    rho_squares: float
    horizon_sum: float
    td_squares: float
    error_squares: float
    return_mean: float
    return_squares: float

    scores: Scores
    calm_outcomes: float
    """How many in a row have had errors far below those that are remembered."""
    earlier_evidence: float
    """That of the scores when they were forgotten for it. To have got far better is no lack of evidence."""
    skipped: float
    skip_reason: int
    """The row of its inputs that was last invalid, or the doubt that says what a step lacked."""
    wild_cumulant: float
    is_mended: bool
    """Its learner's spec has changed since it diverged."""
    follow_on: float

    # A learner that judges itself writes these, and they then stand in for the error, the spread and the doubt.
    own_error: float = math.nan
    own_spread: float = math.nan
    own_doubt: float = math.nan

    # The weight of the answers that were sampled, and what was left of it at their end. Ratios keep it only on average.
    weight_sent: float
    weight_back: float

    # At a hard horizon: sums over the sampled outcomes, which set the answers beside the best constant.
    sample_weight: float
    sample_mean: float
    sample_squares: float
    sample_errors: float

    # How far the signal that is asked about has left its declared range.
    below_range: float
    above_range: float


class Sample(Record):
    """An answer that waits for its outcome."""

    weight: float
    """0 for a slot that is free."""
    left: float
    """For a sum, the product of the discounts since. At a hard horizon, the time that is left."""
    error: float
    answer: float
    low: float
    high: float


class OpenReturns(Record):
    """Discounted sums over the returns that are not yet complete. `errors` has their equations."""

    horizon: float
    errors: float
    squares: float
    weights: float
    returns: float


class StreamScores(Record):
    """For one GVF and one stream."""

    # Its latest answer. There is none until the stream's first step after the GVF was added or reset.
    given: float = math.nan
    low: float = math.nan
    high: float = math.nan
    doubt: float = math.nan

    seen_steps: float
    """The GVF's `steps` when this stream last stepped."""
    open: OpenReturns
    skipping: float
    """The share of its recent steps that the GVF has skipped."""
    misses: float
    """The share of its latest outcomes that its answers missed, in which a wide miss counts for more."""
    upset: int
    """The doubt, if any, that its last step raised about how the present run is going."""
    lot: float
    """A number from 0 to 1 that decides which answers are sampled."""
    stride: float
    """One answer in this many is."""

    # What has happened since the samples were last brought up to date.
    since_error: float
    since_discount: float = 1.0
    since_ratio: float = 1.0
    since_time: float
    soonest: float = math.inf
    """The `left` of the sample that is due first, or infinite if none waits."""

    scores: Scores
    samples: Sequence[Sample] = array(SLOTS)
