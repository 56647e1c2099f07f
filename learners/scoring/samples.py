"""A few of a stream's answers wait in slots until their outcomes are known, and are then scored.

Each has a weight: the steps that it stands for, times the importance ratios since. Where no slot is free, the new
answer and the lightest one share a slot: one is kept by lot, with the weight of both. So the sample is unbiased at any
horizon, in constant memory.
"""

import math

from gvf.learners.circles import nearest_turn, td_error
from gvf.learners.kernel import clamp_trace, part
from gvf.learners.outcomes import EVENT_BY_THEN, SUM, VALUE_THEN, has_hard_horizon
from gvf.learners.scoring import course, doubts, waiting
from gvf.learners.scoring.errors import Step, forget_errors
from gvf.learners.scoring.intervals import OUTCOMES_FOR_INTERVAL, calibrate, error_scale, moved_towards
from gvf.learners.scoring.tables import SLOTS, GvfScores, Question, Sample, Scores, StreamScores
from gvf.learners.scoring.trust import doubt_from_outcomes, is_faulty

# Episodes that are shorter than the horizon would otherwise give no evidence at all.
_KNOWN_ENOUGH_AT_A_BREAK = 0.7
# The averages remember this many steps, or outcomes if that is longer.
_LONG_STEPS = 1000.0
_LONG_OUTCOMES = 100.0
# An outcome takes at most one part in this many of the averages, or one that stands for many steps would erase them.
_FEWEST_OUTCOMES = 10.0
# The comparison with a constant remembers this many events' outcomes. Rare events would otherwise fall out of it.
_EVENTS_REMEMBERED = 100.0
# How the sums of the weights that were sent, and that came back, fade with each sample.
_WEIGHT_KEPT = 0.9995
# A run of large ratios would overflow a weight, and the square of an absurd outcome would overflow the averages.
_LARGEST_WEIGHT = 1e30
_LARGEST_OUTCOME = 1e60
# The scores start afresh, once, if among the first so many outcomes so many in a row have errors this much smaller.
# Later, or with less, a lull would make them forget how wrong the answers can be.
_YOUNG_OUTCOMES = 100.0
_CALM_OUTCOMES = 20.0
_FAR_CALMER = 10.0
_NEW_SCORES = Scores.new(1)


@part
def follow_step(question: Question, gvf: GvfScores, stream: StreamScores, step: Step) -> None:
    """Perhaps samples the answer that the step began with, and scores the samples that it settles."""
    is_hard = has_hard_horizon(question.outcome)
    stream.lot += waiting.GOLDEN_RATIO
    stream.lot -= stream.lot >= 1.0
    if stream.lot * stream.stride < 1.0 and math.isfinite(stream.given) and not is_faulty(stream.doubt):
        gvf.weight_sent = _WEIGHT_KEPT * gvf.weight_sent + max(stream.stride, 1.0)
        gvf.weight_back = clamp_trace(_WEIGHT_KEPT * gvf.weight_back)
        _sample(stream, step.horizon if is_hard else 1.0, question.least_stride)
        gvf.doubt = doubt_from_outcomes(question, gvf)
    if stream.soonest == math.inf:
        return

    stream.since_ratio = min(step.rho * stream.since_ratio, _LARGEST_WEIGHT)
    if is_hard:
        stream.since_time += step.duration
        has_event = question.outcome == EVENT_BY_THEN and step.cumulant != 0.0
        is_due = waiting.is_due(stream.soonest - stream.since_time, step.duration) or step.gamma == 0.0 or has_event
    else:
        delta = td_error(step.cumulant, step.gamma, stream.given, step.value, question.period)
        stream.since_error += stream.since_discount * delta
        stream.since_discount *= step.gamma
        is_due = stream.soonest * stream.since_discount <= waiting.KNOWN
    if is_due:
        _settle_due(question, gvf, stream, step)


@part
def break_off(question: Question, gvf: GvfScores, stream: StreamScores) -> None:
    """The stream does not go on from its latest state. Returns that are mostly known are scored even so."""
    stream.upset = doubts.NONE
    if stream.soonest == math.inf:
        return
    _catch_up(stream)
    for slot in range(SLOTS):
        sample = stream.samples[slot]
        if not has_hard_horizon(question.outcome) and sample.weight > 0.0 and sample.left <= _KNOWN_ENOUGH_AT_A_BREAK:
            # The rest of the return would have added this much to the error's variance.
            sample.error /= math.sqrt(1.0 - sample.left * sample.left)
            _settle(question, gvf, stream, sample)
        gvf.weight_back += sample.weight
        sample.weight = 0.0
    stream.soonest = math.inf


@part
def _sample(stream: StreamScores, left: float, least_stride: float) -> None:
    """Lets the stream's latest answer wait for its outcome. The longer outcomes take, the fewer answers do."""
    _catch_up(stream)
    weight = max(stream.stride, 1.0)
    lightest, total = 0, 0.0
    for slot in range(SLOTS):
        total += stream.samples[slot].weight
        if stream.samples[slot].weight < stream.samples[lightest].weight:
            lightest = slot
    # Until there is an interval, every answer is wanted.
    least_stride = min(least_stride, stream.scores.evidence / (2.0 * OUTCOMES_FOR_INTERVAL))
    # Half of the slots in use leaves room for a slow outcome. The stride at most doubles, so it cannot overshoot.
    stream.stride = max(min(total / (2.0 * SLOTS), 2.0 * weight), least_stride)
    sample = stream.samples[lightest]
    sample.weight += weight
    if stream.lot * sample.weight < 1.0:
        sample.answer = stream.given
        sample.low, sample.high = stream.low, stream.high
        sample.error = 0.0
        sample.left = left
    stream.soonest = min(stream.soonest, left)


@part
def _catch_up(stream: StreamScores) -> None:
    """Brings the samples up to date. Most steps only add to what they will then be given."""
    stream.soonest = math.inf
    for slot in range(SLOTS):
        sample = stream.samples[slot]
        if sample.weight > 0.0:
            sample.weight = min(stream.since_ratio * sample.weight, _LARGEST_WEIGHT)
            sample.error += sample.left * stream.since_error
            sample.left = sample.left * stream.since_discount - stream.since_time
            stream.soonest = min(stream.soonest, sample.left)
    stream.since_error = stream.since_time = 0.0
    stream.since_discount = stream.since_ratio = 1.0


@part
def _settle_due(question: Question, gvf: GvfScores, stream: StreamScores, step: Step) -> None:
    _catch_up(stream)
    stream.soonest = math.inf
    for slot in range(SLOTS):
        sample = stream.samples[slot]
        if sample.weight == 0.0:
            continue
        is_hard = has_hard_horizon(question.outcome)
        is_due = _compare_at_horizon(question, gvf, sample, step) if is_hard else sample.left <= waiting.KNOWN
        if is_due:
            course.note_outcome(question, stream, sample, step)
            _settle(question, gvf, stream, sample)
        else:
            stream.soonest = min(stream.soonest, sample.left)


@part
def _compare_at_horizon(question: Question, gvf: GvfScores, sample: Sample, step: Step) -> bool:
    """Sets the sample's error as if its outcome were due with this step, and says whether it is."""
    is_due = bool(waiting.is_due(sample.left, step.duration)) or step.gamma == 0.0
    then = step.level if waiting.is_late(sample.left, step.grace) else step.cumulant
    if question.outcome == EVENT_BY_THEN:
        has_come = then != 0.0
        sample.error = has_come - sample.answer
        return is_due or has_come
    if question.period:  # So that the outcomes' spread is measured the short way round too.
        turns = nearest_turn(sample.answer, gvf.sample_mean, question.period) - sample.answer
        sample.answer += turns
        sample.low += turns
        sample.high += turns
    sample.error = nearest_turn(then, sample.answer, question.period) - sample.answer
    return is_due


@part
def _settle(question: Question, gvf: GvfScores, stream: StreamScores, sample: Sample) -> None:
    weight, error = sample.weight, sample.error
    sample.weight = 0.0
    gvf.weight_back += weight
    if not (weight > 1.0 / _LARGEST_WEIGHT and abs(error) < _LARGEST_OUTCOME and abs(sample.answer) < _LARGEST_OUTCOME):
        return
    outcome = sample.answer + error
    rounding = 1e-9 * (sample.high - sample.low)  # A saturated sensor reads exactly the end of its interval.
    is_inside = sample.low - rounding <= outcome <= sample.high + rounding
    missed = math.nan if math.isnan(sample.low) else 1.0 - is_inside

    is_forecast = question.is_default and question.outcome in (SUM, VALUE_THEN)
    if is_forecast and gvf.scores.evidence < _YOUNG_OUTCOMES and gvf.calm_outcomes < _CALM_OUTCOMES:
        _forget_a_false_start(gvf, stream, error)
    own, pooled = stream.scores, gvf.scores
    was_pooled = math.isnan(own.width)  # The stream is new, so its interval came from the pooled scores.
    share = _average_in(pooled, weight, outcome, error, missed)
    _average_in(own, weight, outcome, error, missed)
    if has_hard_horizon(question.outcome):
        _compare_with_constant(question, gvf, weight, outcome, error)
    size = abs(error) / error_scale(question, gvf, sample.answer)
    calibrate(pooled, weight, size, missed if was_pooled else math.nan)
    # A new stream starts from the pooled multiple, which follows those of the older streams.
    gap = own.log_width - pooled.log_width
    if was_pooled:
        own.log_width -= gap
    else:
        pooled.log_width += share * gap
    calibrate(own, weight, size, math.nan if was_pooled else missed)


@part
def _forget_a_false_start(gvf: GvfScores, stream: StreamScores, error: float) -> None:
    """A sensor's first readings may be garbage, which nothing can yet tell. Their errors would outweigh the rest."""
    is_calm = (_FAR_CALMER * error) ** 2 < gvf.scores.mean_squared_error
    gvf.calm_outcomes = gvf.calm_outcomes + 1.0 if is_calm and error else 0.0
    if gvf.calm_outcomes >= _CALM_OUTCOMES:
        gvf.earlier_evidence = gvf.scores.evidence
        gvf.sample_weight = gvf.sample_squares = gvf.sample_errors = 0.0
        gvf.scores = stream.scores = _NEW_SCORES[0]
        forget_errors(gvf, stream)


@part
def _average_in(scores: Scores, weight: float, outcome: float, error: float, missed: float) -> float:
    """Returns the outcome's share in the long averages."""
    keep = 1.0 - weight / max(_LONG_STEPS, _LONG_OUTCOMES * scores.usual_weight, _FEWEST_OUTCOMES * weight)
    scores.weight_sum = keep * scores.weight_sum + weight
    scores.weight_squares = keep * keep * scores.weight_squares + weight * weight
    scores.evidence = scores.weight_sum**2 / scores.weight_squares
    share = weight / scores.weight_sum
    scores.usual_weight = moved_towards(scores.usual_weight, weight, share)
    scores.mean_outcome = moved_towards(scores.mean_outcome, outcome, share)
    scores.mean_error = moved_towards(scores.mean_error, error, share)
    scores.mean_squared_error = moved_towards(scores.mean_squared_error, error * error, share)
    if not math.isnan(missed):
        scores.judged = keep * scores.judged + weight
        scores.missed = moved_towards(scores.missed, missed, weight / scores.judged)
    return share


@part
def _compare_with_constant(question: Question, gvf: GvfScores, weight: float, outcome: float, error: float) -> None:
    rate = min(weight / _LONG_STEPS, 1.0 / _LONG_OUTCOMES) / 2.0
    if question.outcome == EVENT_BY_THEN:
        rate = min(rate, gvf.sample_mean / _EVENTS_REMEMBERED)
    keep = 1.0 - rate
    gvf.sample_weight = keep * gvf.sample_weight + weight
    share = weight / gvf.sample_weight
    surprise = outcome - gvf.sample_mean
    gvf.sample_mean = clamp_trace(gvf.sample_mean + share * surprise)
    gvf.sample_squares = clamp_trace(keep * gvf.sample_squares + weight * (1 - share) * surprise**2)
    gvf.sample_errors = clamp_trace(keep * gvf.sample_errors + weight * error**2)
