"""What is learned from one state's change, once that is known."""

import math

from gvf.learners.forecast import constants, ridge, vectors
from gvf.learners.forecast.answering import sample_weight
from gvf.learners.forecast.covariates import add_to_trial
from gvf.learners.forecast.fallback import Errors, judge
from gvf.learners.forecast.mixture import add_outcome, reweigh, unexplained
from gvf.learners.forecast.queues import Outcome
from gvf.learners.forecast.ridge import Workspace
from gvf.learners.forecast.tables import Forecast, Gvf
from gvf.learners.forecast.vectors import FIRST_COVARIATE, PER_COVARIATE, first_input_of
from gvf.learners.kernel import Floats, clamp_trace, flushed, part
from gvf.learners.outcomes import EVENT_BY_THEN
from gvf.learners.scoring.bias import track_bias
from gvf.learners.scoring.waiting import jitter


@part
def learn_change(
    gvf: Gvf, forecast: Forecast, outcome: Outcome, inputs: Floats, moments: Floats, workspace: Workspace
) -> None:
    """`inputs` are those that the forecast was made from."""
    fits, history, change = gvf.fits, gvf.history, outcome.change
    # A subject that has yet to move is no evidence, and counting it would make the first fits overconfident.
    if not (fits.samples or change):
        return
    fits.samples += 1
    window = window_of(gvf, outcome, fits.samples, constants.MIXTURE_STEPS, constants.MIXTURE_HORIZONS)
    usual = min(fits.samples, window)
    _average_squares(gvf, forecast, outcome, usual)
    _widen_range(gvf, forecast, outcome)

    weight = outcome.seen * sample_weight(fits, forecast)
    keep = 1.0 - 1.0 / window
    overlap = overlap_of(gvf, outcome)
    caution = constants.CAUTION * overlap / usual
    add_outcome(fits.mixture, forecast.experts, change, weight, keep)
    reweigh(fits.mixture, fits.mixture.weights, vectors.EXPERTS, caution)
    reweigh(fits.mixture, fits.mixture.memoryless_weights, vectors.MEMORYLESS_EXPERTS, caution)
    _judge_fallback(gvf, forecast, outcome)
    if gvf.kind != EVENT_BY_THEN:
        track_bias(history.bias, fits.bias, change - forecast.mixed, weight, keep, 2.0 * overlap - 1.0)

    candidates = inputs[gvf.input_count + 1 :]
    if len(candidates) and forecast.step > gvf.profile.trial_since:
        add_to_trial(fits.trial, candidates, change - forecast.experts[vectors.FULL_FIT], weight)
    _add_sample(gvf, forecast, change, inputs, moments, weight)
    if is_time_to_solve(gvf, fits.samples, fits.unsolved, constants.MOST_UNSOLVED):
        fit_window = window_of(gvf, outcome, fits.samples, constants.FIT_STEPS, constants.FIT_HORIZONS)
        _solve(gvf, math.exp(-fits.unsolved / fit_window), overlap, moments, workspace)


@part
def measure_accuracy(gvf: Gvf, forecast: Forecast, outcome: Outcome) -> None:
    accuracy, keep = gvf.fits.accuracy, constants.STATISTICS_KEPT
    is_chance = gvf.kind == EVENT_BY_THEN
    found = outcome.happened if is_chance else forecast.level + outcome.change
    error = found - forecast.answer if is_chance else outcome.change - forecast.change
    surprise = found - accuracy.outcome_mean
    accuracy.count = keep * accuracy.count + 1.0
    accuracy.error_squares = flushed(keep * accuracy.error_squares + error**2)
    accuracy.outcome_mean = clamp_trace(accuracy.outcome_mean + surprise / accuracy.count)
    accuracy.outcome_squares = flushed(keep * accuracy.outcome_squares + (1.0 - 1.0 / accuracy.count) * surprise**2)


@part
def window_of(gvf: Gvf, outcome: Outcome, samples: float, steps: float, horizons: float) -> float:
    """A memory, in samples. It grows with the evidence, so that a poor start is soon forgotten."""
    longest = max(steps, horizons * gvf.profile.horizon_steps) / outcome.stride
    return min(constants.FIRST_WINDOW + constants.WINDOW_GROWTH * samples, longest)


@part
def overlap_of(gvf: Gvf, outcome: Outcome) -> float:
    """This many samples in a row have much the same outcome, and so are weaker evidence."""
    return max(gvf.profile.horizon_steps / outcome.stride, 1.0)


@part
def thinned(gvf: Gvf, outcome: Outcome, count: int) -> Outcome:
    """For a learner that takes only some of the outcomes that overlap. It has not `seen` the others."""
    one_in = min(max(overlap_of(gvf, outcome) / constants.THINNED_OVERLAP, 1.0), constants.MOST_THINNING)
    seen = outcome.seen if jitter(count) * one_in < 1.0 else 0.0
    return Outcome(outcome.change, outcome.happened, seen, outcome.stride * one_in, outcome.rest)


@part
def _average_squares(gvf: Gvf, forecast: Forecast, outcome: Outcome, usual: float) -> None:
    fits, change = gvf.fits, outcome.change
    recent = min(
        fits.samples,
        window_of(gvf, outcome, fits.samples, constants.RECENT_ERROR_STEPS, constants.RECENT_ERROR_HORIZONS),
    )
    if change or forecast.volatility:  # At rest this would fade, until the resting samples outweighed all others.
        fits.change_square = _with_square(fits.change_square, change, usual)
    fits.recent_error_square = _with_square(fits.recent_error_square, change - forecast.change, recent)
    fits.usual_error_square = _with_square(fits.usual_error_square, change - forecast.change, usual)
    short = min(usual, constants.MEMORYLESS_ERROR_SAMPLES)
    fits.memoryless_error_square = _with_square(fits.memoryless_error_square, change - forecast.memoryless, short)


@part
def _with_square(mean_square: float, value: float, window: float) -> float:
    return flushed(mean_square + (value**2 - mean_square) / window)


@part
def _widen_range(gvf: Gvf, forecast: Forecast, outcome: Outcome) -> None:
    seen = gvf.fits.range
    found = forecast.level + outcome.change
    steps = max(constants.OVERSHOOT_STEPS, constants.OVERSHOOT_HORIZONS * gvf.profile.horizon_steps)
    keep = 1.0 - outcome.stride / steps
    seen.low = min(seen.low, found)
    seen.high = max(seen.high, found)
    seen.below = flushed(max(keep * seen.below, forecast.low - found))
    seen.above = flushed(max(keep * seen.above, found - forecast.high))


@part
def fallback_rate(gvf: Gvf, outcome: Outcome) -> float:
    """The share of the fallback's window that an outcome counts for."""
    return outcome.stride / max(constants.FALLBACK_STEPS, constants.FALLBACK_HORIZONS * gvf.profile.horizon_steps)


@part
def _judge_fallback(gvf: Gvf, forecast: Forecast, outcome: Outcome) -> None:
    change = outcome.change
    errors = Errors(
        mixture=change - forecast.unbiased,
        level=change,
        average=change - forecast.experts[vectors.AVERAGE],
        answer=change - (forecast.change - forecast.refinement),
    )
    if judge(gvf.history.fallback, errors, fallback_rate(gvf, outcome), forecast.step, gvf.profile.steps):
        gvf.history.average_count = 0  # The average still carries the storm.


@part
def _add_sample(gvf: Gvf, forecast: Forecast, change: float, inputs: Floats, moments: Floats, weight: float) -> None:
    fits = gvf.fits
    for k in range(_covariate_count(gvf)):
        fits.covariate_evidence[k] += 1.0
        if forecast.step <= gvf.profile.covariate_scales[k].since:  # Its inputs are from before it was forgotten.
            for i in range(first_input_of(k), first_input_of(k + 1)):
                inputs[i] = 0.0
    inputs[gvf.input_count] = change
    ridge.add_sample(fits.ridge, moments, inputs, gvf.input_count, weight)
    fits.evidence += 1.0
    fits.unsolved += 1


@part
def is_time_to_solve(gvf: Gvf, samples: int, unsolved: int, most: int) -> bool:
    while_young = constants.LEAST_UNSOLVED + samples / constants.SAMPLES_PER_UNSOLVED
    at_most = most + gvf.history.subject.place % constants.SOLVING_TURNS
    return unsolved >= min(while_young, at_most)


@part
def _solve(gvf: Gvf, keep: float, overlap: float, moments: Floats, workspace: Workspace) -> None:
    """Overlapping outcomes need more ridge, and outcomes with little noise need less."""
    fits, ridges = gvf.fits, workspace.ridges
    prior = math.sqrt(overlap) * unexplained(fits.mixture)
    fits.unsolved = 0
    fits.evidence *= keep
    for i in range(FIRST_COVARIATE):
        ridges[i] = prior * _own_ridge(i) / fits.evidence
    for k in range(_covariate_count(gvf)):
        fits.covariate_evidence[k] *= keep
        for i in range(first_input_of(k), first_input_of(k + 1)):
            ridges[i] = prior * constants.COVARIATE_RIDGE / fits.covariate_evidence[k]
    ridge.solve(fits.ridge, moments, ridges, vectors.input_counts(gvf.input_count), keep, workspace.factor)
    unexplained_squares = workspace.factor[gvf.input_count, gvf.input_count]
    for k in range(_covariate_count(gvf)):
        squares = ridge.square_of_part(fits.ridge, moments, first_input_of(k), first_input_of(k + 1))
        fits.covariate_parts[k] = squares / unexplained_squares if unexplained_squares > 0.0 else 0.0


@part
def _own_ridge(place: int) -> float:
    if place == vectors.INTERCEPT:
        return constants.INTERCEPT_RIDGE
    return constants.DETAIL_RIDGE if vectors.FIRST_AMPLITUDE <= place < vectors.INTERCEPT else constants.RIDGE


@part
def _covariate_count(gvf: Gvf) -> int:
    return (gvf.input_count - FIRST_COVARIATE) // PER_COVARIATE
