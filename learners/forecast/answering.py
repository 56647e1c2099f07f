"""The answer in a state, from its inputs. All that went into it is left in the history's `latest`."""

import math

from gvf.learners.circles import wrapped
from gvf.learners.forecast import constants, ridge, vectors
from gvf.learners.forecast.chances import chance_of
from gvf.learners.forecast.fallback import corrected
from gvf.learners.forecast.logistic import sigmoid
from gvf.learners.forecast.mixture import mixed
from gvf.learners.forecast.queues import stride_of
from gvf.learners.forecast.tables import Fits, Forecast, Gvf, Profile, Range
from gvf.learners.forecast.vectors import AVERAGE, CENTRE, FEATURES, FROM_FEATURES, FULL_FIT, OWN_FIT, SMALL_FIT
from gvf.learners.kernel import NEGLIGIBLE, part
from gvf.learners.outcomes import EVENT_BY_THEN, SUM


@part
def forecast_change(gvf: Gvf, linear: float, is_probe: bool) -> None:
    """The plain one. `linear` is θᵀφ."""
    history, step = gvf.history, gvf.step
    forecast, experts = history.latest, history.latest.experts
    _consult_experts(gvf, linear)
    least, most = possible_changes(gvf.fits.range, forecast)
    for k in (FEATURES, SMALL_FIT, OWN_FIT, FULL_FIT):
        experts[k] = min(max(experts[k], least), most)
    _mix(gvf, is_probe)
    forecast.unbiased = forecast.mixed + (0.0 if gvf.kind == EVENT_BY_THEN else history.bias.value)
    change = corrected(history.fallback, forecast.unbiased, experts[AVERAGE])
    forecast.change = 0.0 if step.is_stuck else min(max(change, least), most)


@part
def answer(gvf: Gvf, linear: float) -> float:
    """From the change that is forecast."""
    history, step, forecast = gvf.history, gvf.step, gvf.history.latest
    if gvf.kind == EVENT_BY_THEN:
        return chance_of(gvf, linear)

    # A reading that was held out still counts in a sum, for its own step.
    held = step.held_jump * (1.0 - math.exp(-step.pace)) if gvf.kind == SUM else 0.0
    value = wrapped(step.level + forecast.change + held, history.subject.origin, history.subject.period)
    if forecast.scale and not held:  # Adding the change to the level may round a little past a limit.
        value = min(max(value, forecast.least), forecast.most)
    return _with_possible_sign(gvf.profile, value)


@part
def answer_without_level(gvf: Gvf, linear: float) -> float:
    """Where the subject is unknown, as a reward is at the start of an episode, only the features can tell."""
    profile, step = gvf.profile, gvf.step
    has_learned = profile.pace_count or profile.has_lacked_level
    if step.is_unread and not has_learned:
        return math.nan
    if gvf.kind == SUM:
        return _with_possible_sign(profile, step.centre + linear)
    return sigmoid(linear) if gvf.kind == EVENT_BY_THEN else math.nan


@part
def sample_weight(fits: Fits, forecast: Forecast) -> float:
    """A stormy state counts for less than its squares, or the calm after a storm would count for nothing."""
    return 1.0 / math.sqrt(forecast.volatility + fits.change_square + NEGLIGIBLE)


@part
def _consult_experts(gvf: Gvf, linear: float) -> None:
    """That of the level is always 0."""
    history, step = gvf.history, gvf.step
    forecast, experts = history.latest, history.latest.experts
    weight = sample_weight(gvf.fits, forecast)
    experts[AVERAGE] = history.average - step.level
    experts[CENTRE] = step.centre - step.level
    forecast.reversion = _regression(gvf, vectors.REVERSION, weight)
    if gvf.kind == EVENT_BY_THEN:  # Its θᵀφ is log-odds, and no forecast of the margin.
        experts[FEATURES] = forecast.reversion
        history.inputs[FROM_FEATURES] = sigmoid(linear)
    else:
        baseline = experts[CENTRE] if gvf.kind == SUM else forecast.reversion
        experts[FEATURES] = history.inputs[FROM_FEATURES] = baseline + linear
    experts[SMALL_FIT] = _regression(gvf, vectors.SMALL, weight)
    experts[OWN_FIT] = _regression(gvf, vectors.OWN, weight)
    experts[FULL_FIT] = _regression(gvf, vectors.FULL, weight)


@part
def _regression(gvf: Gvf, k: int, weight: float) -> float:
    """As in the Vovk–Azoury–Warmuth forecaster, inputs unlike any that were fitted predict no change."""
    change, novelty = ridge.predict(gvf.fits.ridge, k, gvf.history.inputs, vectors.input_counts(gvf.input_count)[k])
    change /= 1.0 + constants.NOVELTY_DAMPING * weight * novelty / stride_of(gvf.kind, gvf.step.usual_pace)
    return change if abs(change) < constants.LARGEST else 0.0


@part
def possible_changes(seen: Range, forecast: Forecast) -> tuple[float, float]:
    """Beyond its range, a subject is expected to go only about as far as it lately has, and by at most its width."""
    level = forecast.level
    forecast.low = min(seen.low, level) if seen.is_known else level
    forecast.high = max(seen.high, level) if seen.is_known else level
    width = forecast.high - forecast.low
    least = forecast.low - min(constants.OVERSHOOT * seen.below, width) - level
    most = forecast.high + min(constants.OVERSHOOT * seen.above, width) - level
    return least, most


@part
def _mix(gvf: Gvf, is_probe: bool) -> None:
    """The memoryless mixture answers where there is no history, or where the history may not be this state's."""
    fits, forecast = gvf.fits, gvf.history.latest
    forecast.memoryless = mixed(fits.mixture.memoryless_weights, forecast.experts)
    forecast.mixed = mixed(fits.mixture.weights, forecast.experts)
    gap = abs(forecast.mixed - forecast.memoryless)
    is_misled = is_probe and gap > constants.PROBE_ERRORS * math.sqrt(fits.memoryless_error_square)
    if forecast.is_blind:
        forecast.mixed = forecast.experts[OWN_FIT]
    elif gvf.history.count == 1 or is_misled:
        forecast.mixed = forecast.memoryless


@part
def _with_possible_sign(profile: Profile, value: float) -> float:
    """A sum until an event has its cumulant's sign. It drops sharply to 0 there, which a linear fit overshoots."""
    is_impossible = (value < 0.0 and not profile.has_been_negative) or (value > 0.0 and not profile.has_been_positive)
    return 0.0 if profile.has_lacked_level and is_impossible else value
