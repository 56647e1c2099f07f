"""The second stage, for a subject that has a rhythm or a driver, or is a meter.

It takes the first stage's forecast p, which is called *plain*, and what the subject's profiles expect (`rhythms`). As
in the first stage, nested ridge regressions and a few simple experts each forecast the change y, and are mixed:

    plain                  p
    day ago, week ago      the change to where the subject then was, or a cycle ago
    usual                  the change to its usual value, with the drivers' effect
    small fit              p + wᵀu, on p and the main profiles
    untold fit             the same, on all profiles and on how far the subject has lately been from them
    full fit               the same, with what it has been told of its drivers

The mixture starts with all its weight on p, so a rhythm that is of no use changes next to nothing.
"""

import math
from typing import NamedTuple

from gvf.learners.forecast import constants, ridge
from gvf.learners.forecast import seasonal_vectors as places
from gvf.learners.forecast.fallback import Errors, corrected, judge
from gvf.learners.forecast.mixture import Mixture, add_outcome, mixed, reweigh
from gvf.learners.forecast.queues import Outcome, stride_of
from gvf.learners.forecast.rhythms import tables as rhythm
from gvf.learners.forecast.rhythms.constants import MOST_DRIVERS
from gvf.learners.forecast.rhythms.tables import Ahead, Present, Watch
from gvf.learners.forecast.ridge import MOST_COLUMNS, Ridge, Workspace
from gvf.learners.forecast.tables import Forecast, Gvf
from gvf.learners.forecast.updates import is_time_to_solve, overlap_of, window_of
from gvf.learners.forecast.vectors import EXPERTS, FIRST_LAG, FIRST_STAGE, FULL, OWN, SMALL
from gvf.learners.kernel import NEGLIGIBLE, Floats, part
from gvf.learners.records import Record, Records, array
from gvf.learners.tuning import T


class SeasonalFits(Record):
    """For each GVF."""

    answered: int
    samples: int
    unsolved: int
    ridge: Ridge
    mixture: Mixture
    evidence: Floats = array(MOST_COLUMNS)
    """For each input, the samples that are remembered from since it was first other than 0."""
    told_shares: Floats = array(MOST_DRIVERS)
    """For each driver, the share of recent forecasts for which it was told."""


class SeasonalArrays(NamedTuple):
    """Each has a row for each GVF, or none until one is needed."""

    fits: Records
    moments: Floats
    latest: Floats
    """One stream's latest `seasonal_vectors`."""
    queued: Floats
    """[GVFs, slots, places]: those of the states in its queues."""


@part
def describe_seasons(gvf: Gvf, watch: Watch, present: Present, drivers: Records, ahead: Ahead, vector: Floats) -> None:
    """Inputs that are not known are 0."""
    own, inputs, reach = gvf.history.inputs, vector[places.FIRST_INPUT :], ahead.reach
    for i in range(len(inputs)):
        inputs[i] = 0.0
    inputs[places.PLAIN_CHANGE] = gvf.history.latest.change
    inputs[places.USE] = ahead.use
    inputs[places.FROM_MEAN] = (watch.quantity - watch.mean) * reach
    inputs[places.LAST_MOVE] = own[FIRST_LAG]
    inputs[places.SWING] = own[FIRST_STAGE + 1] + own[FIRST_STAGE + 2]
    for k in range(rhythm.PROFILES):
        is_known = ahead.has_days if k < rhythm.DAY_PROFILES else ahead.has_cycle
        confidence = (1.0 if k < rhythm.DAY_PROFILES else present.confidence) * (T(40 + k, 1.0) > 0.5)
        if is_known:
            inputs[places.OF_PROFILE[k]] = confidence * ahead.changes[k]
            inputs[places.OF_PROFILE[k] + 1] = confidence * (watch.quantity - present.profiles[k]) * reach
    if ahead.has_days:
        inputs[places.AVERAGE] = ahead.average
        inputs[places.SPREAD] = ahead.spread * (T(50, 1.0) > 0.5)
        for k in range(rhythm.GAPS):
            inputs[places.FIRST_GAP + k] = present.gaps[k] * reach
            inputs[places.FIRST_SHARE + 2 * k] = ahead.height * present.gaps[k] / (present.heights[k] + NEGLIGIBLE) * (T(70 + k, 1.0) > 0.5)
            inputs[places.FIRST_SHARE + 2 * k + 1] = ahead.spread * present.gaps[k] / (present.spreads[k] + NEGLIGIBLE) * (T(74 + k, 1.0) > 0.5)
    if ahead.has_cycle:
        inputs[places.CYCLE_GAP] = present.confidence * present.cycle_gap * reach
    inputs[places.EFFECT_NOW] = present.effect * reach
    inputs[places.EFFECT] = ahead.effect
    for k in range(len(drivers)):
        first = places.FIRST_DRIVER + places.PER_DRIVER * k
        inputs[first] = drivers[k].latest
        for i in range(rhythm.SUMMARIES):
            inputs[first + 1 + i] = ahead.summaries[k, i]


@part
def seasonal_change(
    gvf: Gvf, fits: SeasonalFits, present: Present, ahead: Ahead, vector: Floats, drivers: int
) -> float:
    """From the inputs in `vector`, to which it adds the experts."""
    forecast, plain = gvf.history.latest, gvf.history.latest.change
    inputs, counts = vector[places.FIRST_INPUT :], places.input_counts(drivers)
    for k in range(EXPERTS):
        vector[k] = plain
    if ahead.has_cycle:
        vector[places.DAY_AGO] += present.confidence * (ahead.changes[rhythm.CYCLE_AGO] - plain)
        vector[places.USUAL] += present.confidence * (ahead.changes[rhythm.CYCLE] + ahead.effect - plain)
    elif ahead.has_days:
        vector[places.DAY_AGO] = ahead.changes[rhythm.DAY_AGO]
        vector[places.USUAL] = ahead.changes[rhythm.USUAL] + ahead.effect
    elif ahead.use:
        vector[places.USUAL] = ahead.use + ahead.effect
    if ahead.has_days:
        vector[places.WEEK_AGO] = ahead.changes[rhythm.WEEK_AGO]

    damping = T(51, constants.NOVELTY_DAMPING) * _weight(gvf, 0.0) / stride_of(gvf.kind, gvf.step.usual_pace)
    for expert, regression in ((places.SMALL_FIT, SMALL), (places.UNTOLD_FIT, OWN), (places.FULL_FIT, FULL)):
        change, novelty = ridge.predict(fits.ridge, regression, inputs, counts[regression])
        change /= 1.0 + damping * novelty
        vector[expert] += change if abs(change) < constants.LARGEST else 0.0
    missed, is_any_told = 0.0, False
    for k in range(drivers):
        is_any_told |= ahead.is_told[k] != 0
        missed = missed if ahead.is_told[k] else max(missed, 2.0 * fits.told_shares[k] - 1.0)
    forecast.lacks_future = missed > 0.0
    forecast.widening = _cost_of_no_future(fits) ** missed if missed else 1.0
    if missed or not is_any_told:
        vector[places.FULL_FIT] = vector[places.UNTOLD_FIT]

    vector[places.MIXED] = change = mixed(fits.mixture.weights, vector[:EXPERTS])
    return corrected(gvf.history.seasonal_fallback, change, plain) if T(52, 1.0) > 0.5 else change


@part
def note_told(fits: SeasonalFits, ahead: Ahead, drivers: int, horizon_steps: float) -> None:
    fits.answered += 1
    window = min(constants.FIRST_WINDOW + constants.WINDOW_GROWTH * fits.answered, max(constants.MIXTURE_STEPS, constants.MIXTURE_HORIZONS * horizon_steps))
    for k in range(drivers):
        fits.told_shares[k] += (ahead.is_told[k] - fits.told_shares[k]) / window


@part
def _cost_of_no_future(fits: SeasonalFits) -> float:
    """How much larger errors are without a future than with one."""
    products = fits.mixture.products
    untold, full = products[places.UNTOLD_FIT, places.UNTOLD_FIT], products[places.FULL_FIT, places.FULL_FIT]
    return math.sqrt(untold / full) if untold > full > 0.0 else 1.0


@part
def learn_seasons(
    gvf: Gvf,
    fits: SeasonalFits,
    moments: Floats,
    forecast: Forecast,
    outcome: Outcome,
    vector: Floats,
    workspace: Workspace,
) -> None:
    """`vector` is that of the forecast."""
    fits.samples += 1
    inputs, change, overlap = vector[places.FIRST_INPUT :], outcome.change, overlap_of(gvf, outcome)
    weight = outcome.seen * _weight(gvf, forecast.scale)
    most = T(53, 1e9) * (forecast.scale + math.sqrt(gvf.fits.usual_error_square)) + 0.5 * abs(forecast.change)
    change = min(max(change, forecast.change - most), forecast.change + most)
    window = window_of(gvf, outcome, fits.samples, T(54, constants.MIXTURE_STEPS), constants.MIXTURE_HORIZONS)
    if not forecast.lacks_future:
        squares = 0.0
        for k in range(EXPERTS):
            squares += (change - vector[k]) ** 2
        calm = weight / (1.0 + T(55, 0.5) * math.sqrt(squares / EXPERTS) / (gvf.fits.spread.errors.usual + forecast.scale + 1e-140))
        add_outcome(fits.mixture, vector[:EXPERTS], change, calm, 1.0 - 1.0 / window)
        caution = T(56, 0.5) * overlap / min(fits.samples, window)
        reweigh(fits.mixture, fits.mixture.weights, EXPERTS, caution)
    errors = Errors(change - vector[places.MIXED], change, change - vector[places.PLAIN], change - forecast.change)
    steps = max(constants.FALLBACK_STEPS, constants.FALLBACK_HORIZONS * gvf.profile.horizon_steps)
    judge(gvf.history.seasonal_fallback, errors, outcome.stride / steps, forecast.step, gvf.profile.steps)

    size = len(inputs) - 1
    inputs[size] = change - vector[places.PLAIN]
    ridge.add_sample(fits.ridge, moments, inputs, size, weight)
    for i in range(size):
        fits.evidence[i] += inputs[i] != 0.0 or fits.evidence[i] > 0.0
    fits.unsolved += 1
    if is_time_to_solve(gvf, fits.samples, fits.unsolved):
        memory = window_of(gvf, outcome, T(57, 2.0) * fits.samples, T(58, constants.FIT_STEPS), constants.FIT_HORIZONS)
        _solve(fits, moments, size, math.exp(-fits.unsolved / memory), overlap, workspace)


@part
def _weight(gvf: Gvf, scale: float) -> float:
    """A state whose error was expected to be large counts for less."""
    usual = gvf.fits.spread.errors.usual + T(62, 0.01) * math.sqrt(gvf.fits.change_square) + 1e-140
    return 1.0 / ((scale or usual) + T(59, 0.5) * usual) / usual ** T(63, 1.0)


@part
def _solve(fits: SeasonalFits, moments: Floats, size: int, keep: float, overlap: float, workspace: Workspace) -> None:
    products = fits.mixture.products
    plain, fitted = products[places.PLAIN, places.PLAIN], products[places.FULL_FIT, places.FULL_FIT]
    unexplained = max(fitted / plain, constants.LEAST_UNEXPLAINED) if fitted < plain else 1.0
    fits.unsolved = 0
    for i in range(size):
        fits.evidence[i] *= keep
        samples = T(61, constants.RIDGE) if i >= places.FIRST_DRIVER else T(60, constants.RIDGE)
        workspace.ridges[i] = math.sqrt(overlap) * unexplained * samples / (fits.evidence[i] + NEGLIGIBLE)
    counts = places.input_counts((size - places.FIRST_DRIVER) // places.PER_DRIVER)
    ridge.solve(fits.ridge, moments, workspace.ridges, counts, keep, workspace.factor)
