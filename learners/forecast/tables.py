"""What the forecaster keeps. For each GVF: `Profile` and `Fits`. For each GVF and stream: `History` and `Queue`."""

from collections.abc import Sequence
from typing import NamedTuple

from gvf.learners.forecast import constants, vectors
from gvf.learners.forecast.channels import Channel, Scale
from gvf.learners.forecast.constants import CANDIDATES, COVARIATES, SLOTS
from gvf.learners.forecast.fallback import Fallback
from gvf.learners.forecast.logistic import Logistic
from gvf.learners.forecast.mixture import Mixture
from gvf.learners.forecast.ridge import MOST_COLUMNS, Ridge
from gvf.learners.kernel import Floats, Indices
from gvf.learners.records import Record, array
from gvf.learners.scoring.bias import Bias

_OWN_STAGES = len(constants.OWN_STAGE_STEPS)
_COVARIATE_STAGES = len(constants.COVARIATE_STAGE_STEPS)
_CANDIDATE_INPUTS = vectors.PER_CANDIDATE * CANDIDATES


class Profile(Record):
    """What is known of a GVF's horizon and signals. It outlasts a restart of the fits."""

    steps: int
    pace: float
    """The share of the horizon that a step usually takes."""
    pace_count: int
    """How many steps that rests on."""
    horizon_steps: float
    """The horizon for which the stages' rates were set."""
    own_rates: Floats = array(_OWN_STAGES)
    covariate_rates: Floats = array(_COVARIATE_STAGES)

    # Whether a sum has had a step with no level, as where γ is 0 or 1; a cumulant above 0; and one below.
    has_lacked_level: bool
    has_been_positive: bool
    has_been_negative: bool
    has_ended: bool
    """Whether a sum has had a step whose γ was 0."""

    scale: Scale
    covariate_scales: Sequence[Scale] = array(COVARIATES)
    covariate_offsets: Indices = array(COVARIATES)
    """Covariate k is the signal of rank k + its offset, so they start as the nearest. See `covariates.signal_at`."""
    first_candidate: int
    """The rank of the first signal that is on trial."""
    trial_since: int
    """The step at which their trial began."""
    young_share: float
    """Of recent states, those whose history had yet to fill the lags."""


class Centre(Record):
    """The best constant answer."""

    in_use: float
    latest: float
    weight: float
    """The horizons that `latest` rests on."""
    age: float
    """The horizons since `in_use` was taken from it."""


class Range(Record):
    """Of the levels and outcomes so far."""

    is_known: bool
    low: float
    high: float
    below: float
    above: float
    """How far outcomes have lately gone beyond the range that was known when they were forecast."""


class Accuracy(Record):
    """Fading sums over the outcomes at a hard horizon, for the GVF's `stats`."""

    count: float
    error_squares: float
    outcome_mean: float
    outcome_squares: float


class Trial(Record):
    """With sample weights ω and the full regression's errors e: Σωe², and Σωeu and Σωu² for each candidate input u."""

    samples: int
    error_squares: float
    products: Floats = array(_CANDIDATE_INPUTS)
    squares: Floats = array(_CANDIDATE_INPUTS)


class UsualError(Record):
    """Means of |error|, over ever fewer outcomes."""

    count: int
    usual: float
    recent: float
    latest: float
    peak: float
    last_peak: float
    age: float
    """The most that `recent` has been in this stretch of outcomes and in the last, and the share of this one so far."""


class Spread(Record):
    """What all streams have shown of how far errors reach."""

    errors: UsualError
    judged: int
    """The outcomes of forecasts that had a scale."""
    centred: int
    means: Floats = array(vectors.CLUES)
    """Of the clues, over so many outcomes."""
    slopes: Floats = array(3, vectors.CLUES)
    """For the lower tail, the upper one and the scale."""
    certainty: Floats = array(vectors.CLUES, vectors.CLUES)
    gain: Floats = array(vectors.CLUES)
    """As a `Logistic` has them."""


class Rivals(Record):
    count: int
    squares: Floats = array(4)
    """Fading sums of squared errors: the answer's, and those of the naive forecasts."""
    negligible: float
    is_beaten: bool


class Fits(Record):
    """What a GVF has learned from outcomes. It starts afresh when the subject's scale has shrunk by far."""

    centre: Centre
    range: Range
    has_diverged: bool
    """Whether θ has diverged since the last review."""
    samples: int
    unsolved: int
    """Samples since the regressions were solved."""
    evidence: float
    """The samples that they have not yet forgotten."""
    covariate_evidence: Floats = array(COVARIATES)
    """The same, since each covariate was chosen."""
    covariate_parts: Floats = array(COVARIATES)
    """The mean square of what each adds to the full regression's forecast, over that of the error."""

    # Mean squares: of the outcomes' changes, of the answers' errors over two windows, and of the memoryless mixture's.
    change_square: float
    recent_error_square: float
    usual_error_square: float
    memoryless_error_square: float

    accuracy: Accuracy
    mixture: Mixture
    bias: Bias
    """Of all streams together."""
    ridge: Ridge
    logistic: Logistic
    chance_mixture: Mixture
    trial: Trial
    spread: Spread


class Forecast(Record):
    """All that was said in one state, kept so that each part can be judged by the outcome."""

    level: float
    volatility: float

    # Changes from the level, in the order in which they are worked out.
    reversion: float
    """By the regression on the distance from the mean alone."""
    experts: Floats = array(vectors.EXPERTS)
    memoryless: float
    """The mixture of the experts that need no history."""
    mixed: float
    unbiased: float
    """With the stream's own bias taken out."""
    change: float
    """After the fallback and the second stage, and within what is possible."""
    refinement: float
    """The part of that which is not in the plain forecast."""
    has_seasons: bool
    has_days: bool
    """Whether the second stage had a say, and whether that knew the day."""

    # For the interval. There is none where `scale` is 0.
    clues: Floats = array(vectors.CLUES)
    unit: float
    scale: float
    offsets: Floats = array(2)
    reaches: Floats = array(2)
    """Below the answer, and above it."""
    least: float
    most: float
    """The limits of the answer."""
    widening: float = 1.0
    """How much wider it is for lack of a future."""
    excuse: float = 1.0
    """The part of that by which its error is excused. The rest is learned, as the lack becomes usual."""
    activity: float
    """1, or less at a time when the subject has always lain on its floor."""
    cell: int
    """That of its outcome, among those of a working day and a weekend's."""

    low: float
    high: float
    """The range so far."""
    logistic_inputs: Floats = array(vectors.LOGISTIC_INPUTS)
    chances: Floats = array(vectors.CHANCE_EXPERTS)
    chance: float
    """Their mixture, before the stream's own bias is taken out."""
    answer: float

    step: int
    """The GVF's count of steps."""
    is_sound: bool
    """False once a fault of the sensor makes its outcome meaningless."""
    is_blind: bool
    """It relied on a signal that was at fault, so nothing is to be learned from it."""
    time: float
    """The queue's time when this forecast entered it."""
    feature_row: int
    """Where the bank keeps its features."""


class Subject(Record):
    """What is fixed about a GVF's subject. It is kept because a skipped step comes without it."""

    period: float
    origin: float
    """The length of the circle that it lies on, or 0, and where that begins."""
    seconds: float
    """The question's horizon, if that is given as a time."""
    place: int
    """Among the horde's signals, that of the first that it reads."""
    is_signal: bool
    """It is just that signal."""


class CandidateAverages(Record):
    quick: float
    slow: float


class History(Record):
    """One stream's recent past."""

    subject: Subject
    channel: Channel
    count: int
    """States since the history started."""
    silent_level: float
    silences: int
    """The level at which the stream last fell silent, and how many times running it has done so there."""
    broken_lags: int
    """For so many more, the lags reach across a time when the subject was dead. It then counts on below 0."""
    stages: Floats = array(_OWN_STAGES)
    average: float
    """Of the level, over about a horizon."""
    average_count: int
    volatility: float
    """The mean square of the level's recent moves."""
    amplitudes: Floats = array(len(constants.AMPLITUDE_STEPS))
    event_rates: Floats = array(len(constants.EVENT_STEPS))
    """Running averages of a chance's condition."""

    covariate_channels: Sequence[Channel] = array(COVARIATES)
    covariate_stages: Floats = array(COVARIATES, _COVARIATE_STAGES)
    candidates: Sequence[CandidateAverages] = array(CANDIDATES)
    needs: int
    """Those of `rhythms`, as of its last step."""
    trial_since: int
    """The profile's `trial_since` at this stream's last step. If it has changed, the candidates start afresh."""

    cumulant_without_level: float
    """A sum's last cumulant, if that step had no level."""
    level_per_cumulant: float
    """1/(1 − γ), at the last step that had one."""

    since: int
    """The `since` of the subject's scale at this stream's last step. If it has changed, the next few start afresh."""
    bias: Bias
    chance_variance: float
    """The mean of p(1 − p)."""
    fallback: Fallback
    seasonal_fallback: Fallback
    errors: UsualError
    rivals: Rivals
    without_rhythm: int
    """The outcomes since it last had one."""
    doubt: int
    """What its latest forecast gave cause for."""
    offsets: Floats = array(2, constants.PARTS_OF_DAY + 1)
    """For each tail of its intervals: one for each part of the day, and last one for all."""

    latest: Forecast
    inputs: Floats = array(MOST_COLUMNS + _CANDIDATE_INPUTS)
    """Those of the latest state: see `vectors`."""


class Queue(Record):
    """One stream's states that wait for their outcomes, in a ring."""

    time: float
    """In horizons."""
    entered: int
    settled: int
    """How many states have ever entered, and how many have left."""
    unsampled: float
    """The time since a state of a sum entered, at the usual pace."""
    skipped: int
    """Steps in a row."""

    # Of the last step that was not skipped. They complete an outcome that has not been seen to its end.
    alpha: float
    level: float
    change: float
    chance: float

    # Every step updates these for all slots, so each is a vector.
    levels: Floats = array(SLOTS)
    so_far: Floats = array(SLOTS)
    """A sum's discounted changes, or the largest change in a chance's margin."""
    open: Floats = array(SLOTS)
    """A sum's product of γ, or 1 until a chance's event happens."""
    forecasts: Sequence[Forecast] = array(SLOTS)


class Step(Record):
    """What `reading` tells `step` of one GVF's step. It is not stored."""

    is_live: bool
    """It is learned from, and not skipped."""
    is_unread: bool
    """The subject's reading is missing."""

    # The verdict on that reading, and the subject's channel after it.
    verdict: int
    has_level: bool
    level: float
    held_jump: float
    is_stuck: bool
    mean: float

    centre: float
    excess: float
    """The part of a sum's cumulant that its level does not account for."""
    gamma: float
    pace: float
    usual_pace: float
    grace: float
    has_event: bool
    alpha: float


class Signals(NamedTuple):
    """Those that may be covariates: their columns in `Chunk.signals`, and the period of each that wraps."""

    columns: Indices
    periods: Floats


class Gvf(NamedTuple):
    """One GVF, on one step of one stream."""

    kind: int
    """One of `gvf.learners.outcomes`."""
    input_count: int
    """That of its full regression."""
    profile: Profile
    fits: Fits
    history: History
    step: Step
