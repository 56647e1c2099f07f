"""Covariates: the few other signals that are inputs of the full regression, and the trials that choose them.

They start as the subject's neighbours in the spec. Where there are more signals, some of those are on trial as
*candidates*, and one that explains the regression's errors replaces the covariate that explains least.
"""

import math

from gvf.learners.forecast import constants
from gvf.learners.forecast.channels import Scale, take
from gvf.learners.forecast.constants import CANDIDATES, COVARIATES
from gvf.learners.forecast.inputs import cascade
from gvf.learners.forecast.ridge import forget_inputs
from gvf.learners.forecast.tables import Fits, Gvf, Profile, Signals, Subject, Trial
from gvf.learners.forecast.vectors import (
    PER_CANDIDATE,
    PER_COVARIATE,
    QUICK,
    SLOW,
    candidate_count,
    first_input_of,
    input_count,
)
from gvf.learners.kernel import Floats, clamp_trace, part
from gvf.learners.scoring.trust import is_faulty

_NEW_SCALE = Scale.new(1)
_NEW_TRIAL = Trial.new(1)


@part
def signal_at(subject: Subject, rank: int, count: int) -> int:
    """Signals are ranked by their distance from the subject's place: 0, +1, −1, +2, ... The subject itself is last."""
    rank = _modulo(rank + 1 if subject.is_signal else rank, count)
    distance = (rank + 1) >> 1
    return _modulo(subject.place + (distance if rank & 1 else -distance), count)


@part
def describe_covariates(gvf: Gvf, mode: int, readings: Floats, doubts: Floats, signals: Signals) -> None:
    """One that is missing or at fault has inputs of 0, and starts afresh when it is back."""
    profile, history, inputs = gvf.profile, gvf.history, gvf.history.inputs
    count = len(signals.columns)
    for k in range(min(COVARIATES, count)):
        signal = signal_at(history.subject, k + profile.covariate_offsets[k], count)
        column = signals.columns[signal]
        reading = math.nan if len(doubts) and is_faulty(doubts[column]) else readings[column]
        channel = history.covariate_channels[k]
        take(channel, profile.covariate_scales[k], reading, signals.periods[signal], mode)
        screened = channel.screened
        first = first_input_of(k)
        if math.isfinite(reading):
            inputs[first] = screened.level - channel.mean
            stages = history.covariate_stages[k]
            cascade(stages, profile.covariate_rates, screened.level, screened.count, inputs, first + 1)
        else:
            screened.count = 0
            for i in range(first, first + PER_COVARIATE):
                inputs[i] = 0.0


@part
def describe_candidates(gvf: Gvf, readings: Floats, signals: Signals) -> None:
    """Each has two inputs, its quick and its slow movement. They are many, so they are not screened."""
    profile, history = gvf.profile, gvf.history
    count = len(signals.columns)
    inputs = history.inputs[gvf.input_count + 1 :]
    slow_rate = 1.0 / max(constants.SLOW_STEPS, constants.SLOW_HORIZONS * profile.horizon_steps)
    is_new = history.trial_since != profile.trial_since or history.count == 1
    history.trial_since = profile.trial_since
    for k in range(candidate_count(count)):
        signal = signal_at(history.subject, k + profile.first_candidate, count)
        reading = readings[signals.columns[signal]]
        averages = history.candidates[k]
        gap = reading - averages.quick
        has_wrapped = abs(gap) > 0.5 * signals.periods[signal] > 0.0
        if is_new or has_wrapped:
            quick = slow = 0.0
            averages.quick = averages.slow = reading
        else:  # The clamps turn NaN into 0, so the averages start afresh after a missing reading.
            quick = clamp_trace((1.0 - 1.0 / constants.QUICK_STEPS) * gap)
            averages.quick = reading - quick
            slow = clamp_trace((1.0 - slow_rate) * (averages.quick - averages.slow))
            averages.slow = averages.quick - slow
        inputs[PER_CANDIDATE * k + QUICK] = quick
        inputs[PER_CANDIDATE * k + SLOW] = slow


@part
def add_to_trial(trial: Trial, inputs: Floats, error: float, weight: float) -> None:
    trial.samples += 1
    trial.error_squares += weight * error * error
    products, squares = trial.products, trial.squares
    for i in range(len(inputs)):
        products[i] += weight * error * inputs[i]
        squares[i] += weight * inputs[i] * inputs[i]


@part
def end_trial_if_due(profile: Profile, fits: Fits, moments: Floats, signals: int) -> None:
    """The best candidate replaces the weakest covariate if it is clearly better. If not, other signals are tried."""
    horizons = (profile.steps - profile.trial_since) / profile.horizon_steps
    if not (fits.trial.samples and horizons >= constants.TRIAL_HORIZONS):
        return
    best, best_gain = _best_candidate(profile, fits.trial, signals)
    weakest, least_gain = _weakest_covariate(fits)
    by_chance = constants.GAIN_BY_CHANCE / min(fits.trial.samples, horizons)
    if best_gain > least_gain + by_chance:
        profile.covariate_offsets[weakest] = best - weakest
        # The newcomer is past a log's placeholders, so only its first few readings are provisional.
        has_moved = profile.covariate_scales[weakest].jumps.has_moved
        profile.covariate_scales[weakest] = _NEW_SCALE[0]  # type: ignore[index]
        profile.covariate_scales[weakest].jumps.has_moved = has_moved
        forget_covariate(profile, fits, moments, weakest, signals)
    elif signals > CANDIDATES:
        profile.first_candidate = (profile.first_candidate + CANDIDATES) % signals
    profile.trial_since = profile.steps
    fits.trial = _NEW_TRIAL[0]


@part
def forget_covariate(profile: Profile, fits: Fits, moments: Floats, k: int, signals: int) -> None:
    forget_inputs(fits.ridge, moments, first_input_of(k), first_input_of(k + 1), input_count(signals))
    profile.covariate_scales[k].since = profile.steps
    fits.covariate_evidence[k] = fits.covariate_parts[k] = 0.0


@part
def _best_candidate(profile: Profile, trial: Trial, signals: int) -> tuple[int, float]:
    """Its rank, and the share of the squared error that it would have explained."""
    best, best_gain = 0, 0.0
    for k in range(candidate_count(signals)):
        rank = (k + profile.first_candidate) % signals
        gain = 0.0
        for i in range(PER_CANDIDATE * k, PER_CANDIDATE * (k + 1)):
            if trial.squares[i]:
                gain += trial.products[i] / trial.squares[i] * trial.products[i] / trial.error_squares
        if gain > best_gain and not _is_covariate(profile, rank):
            best, best_gain = rank, gain
    return best, best_gain


@part
def _is_covariate(profile: Profile, rank: int) -> bool:
    for k in range(COVARIATES):  # noqa: SIM110 (numba compiles no generators)
        if rank == k + profile.covariate_offsets[k]:
            return True
    return False


@part
def _weakest_covariate(fits: Fits) -> tuple[int, float]:
    weakest, least_gain = 0, math.inf
    for k in range(COVARIATES):
        gain = 0.0
        for i in range(first_input_of(k), first_input_of(k + 1)):
            gain += fits.ridge.gains[i]
        if gain <= least_gain:
            weakest, least_gain = k, gain
    return weakest, least_gain


@part
def _modulo(number: int, count: int) -> int:
    """Division is slow, and seldom needed. It also bounds whatever a damaged snapshot may hold."""
    if number < 0:
        number += count
    elif number >= count:
        number -= count
    return number if 0 <= number < count else number % count
