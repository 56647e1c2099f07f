"""The second stage, for a subject that has a rhythm or a driver.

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
from gvf.learners.forecast.rhythms.drivers import sway_of
from gvf.learners.forecast.rhythms.tables import Ahead, Effect, Present, Watch
from gvf.learners.forecast.ridge import WIDE_COLUMNS, WideRidge, Workspace
from gvf.learners.forecast.tables import Forecast, Gvf
from gvf.learners.forecast.updates import fallback_rate, is_time_to_solve, overlap_of, window_of
from gvf.learners.forecast.vectors import EXPERTS, FIRST_LAG, FIRST_STAGE, FULL, OWN, SMALL
from gvf.learners.kernel import NEGLIGIBLE, Floats, flushed, part
from gvf.learners.records import Record, Records, array
from gvf.learners.told import MOST_DRIVERS

_OF_CYCLE = rhythm.CYCLE, rhythm.CYCLE_AGO


class SeasonalFits(Record):
    """For each GVF."""

    answered: int
    samples: int
    unsolved: int
    size: float
    """The root mean square of the changes, which falls only slowly."""
    ridge: WideRidge
    mixture: Mixture
    evidence: Floats = array(WIDE_COLUMNS)
    """For each input, the samples that are remembered from since it was first other than 0."""
    told_shares: Floats = array(MOST_DRIVERS)
    """For each driver, the share of recent forecasts for which it was told."""
    rhythm_share: float
    week_share: float
    """And those that knew the day or a cycle, and the weekday."""
    untold_error: float
    untold_count: int
    """The mean |error| of the untold fit, and how many outcomes that rests on."""


class SeasonalArrays(NamedTuple):
    """Each has a row for each GVF, or none until one is needed."""

    fits: Records
    moments: Floats
    latest: Floats
    """One stream's latest `seasonal_vectors`."""
    queued: Floats
    """[GVFs, slots, places]: those of the states in its queues."""
    cell_errors: Floats
    """[GVFs, cells]: its recent |error| by the time of the outcome, on working days and then at weekends, or 0."""


@part
def describe_seasons(gvf: Gvf, watch: Watch, present: Present, drivers: Records, ahead: Ahead, vector: Floats) -> None:
    """Inputs that are not known are 0."""
    own, inputs, reach = gvf.history.inputs, vector[places.FIRST_INPUT :], ahead.reach
    of_days, of_cycle = 1.0 if ahead.has_days else 0.0, present.confidence if ahead.has_cycle else 0.0
    inputs[places.PLAIN_CHANGE] = gvf.history.latest.change
    inputs[places.USE] = ahead.use
    for k in range(rhythm.PROFILES):
        first, confidence = places.FIRST_PROFILE + places.PER_PROFILE * k, of_cycle if k in _OF_CYCLE else of_days
        inputs[first] = confidence * ahead.changes[k]
        inputs[first + 1] = confidence * reach * (watch.quantity - present.profiles[k])
    for k in range(rhythm.GAPS):
        first = places.FIRST_GAP + places.PER_GAP * k
        inputs[first] = of_days * reach * present.gaps[k]
        inputs[first + 1] = of_days * ahead.height * (present.gaps[k] / (present.heights[k] + NEGLIGIBLE))
        inputs[first + 2] = of_days * ahead.spread * (present.gaps[k] / (present.spreads[k] + NEGLIGIBLE))
    inputs[places.CYCLE_GAP] = of_cycle * reach * present.cycle_gap
    inputs[places.AVERAGE] = of_days * ahead.average
    inputs[places.FROM_MEAN] = reach * (watch.quantity - watch.mean)
    inputs[places.LAST_MOVE] = own[FIRST_LAG]
    inputs[places.SWING] = own[FIRST_STAGE + 1] + own[FIRST_STAGE + 2]
    inputs[places.EFFECT_NOW] = reach * present.effect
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
    plain = gvf.history.latest.change
    _consult_profiles(present, ahead, vector, plain)
    is_any_told = False
    for k in range(drivers):
        is_any_told |= ahead.is_told[k] != 0
    inputs, counts = vector[places.FIRST_INPUT :], places.input_counts(drivers)
    damping = constants.NOVELTY_DAMPING * _weight(gvf, fits, 0.0) / stride_of(gvf.kind, gvf.step.usual_pace)
    vector[places.SMALL_FIT] = plain + _regression(fits, SMALL, inputs, counts[SMALL], damping)
    vector[places.UNTOLD_FIT] = vector[places.FULL_FIT] = plain + _regression(fits, OWN, inputs, counts[OWN], damping)
    if is_any_told:
        vector[places.FULL_FIT] = plain + _regression(fits, FULL, inputs, counts[FULL], damping)
    vector[places.MIXED] = mixed(fits.mixture.weights, vector[:EXPERTS])
    return corrected(gvf.history.seasonal_fallback, vector[places.MIXED], plain)


@part
def judge_future(
    fits: SeasonalFits, effect: Effect, ahead: Ahead, drivers: int, usual: float
) -> tuple[float, float, bool]:
    """The widening and the excuse for what was not told, and whether what was is beyond all that it knows.

    Each driver counts by its share of their sway. The widening takes the `usual` error to that of the untold fit. The
    excuse fades as it becomes usual for a driver not to be told, so the usual error grows and the widening shrinks.
    """
    weights, total, missed, unheard_of = fits.ridge.weights[FULL], NEGLIGIBLE, 0.0, 0.0
    excused = 0.0
    for k in range(drivers):
        direct, first = 0.0, places.FIRST_DRIVER + places.PER_DRIVER * k + 1
        for i in range(first, first + rhythm.SUMMARIES):
            direct += weights[i]
        square = direct**2 + (weights[places.EFFECT] * ahead.reach * sway_of(effect, k)) ** 2
        total += square
        if not ahead.is_told[k]:
            missed += square * min(fits.told_shares[k] / constants.SELDOM_TOLD, 1.0)
            excused += square * _beyond_half(fits.told_shares[k])
        unheard_of += square * ahead.is_unheard_of[k]
    products = fits.mixture.products
    untold, full = products[places.UNTOLD_FIT, places.UNTOLD_FIT], products[places.FULL_FIT, places.FULL_FIT]
    gain = untold / full - 1.0 if untold > full > 0.0 else 0.0
    loss = max((fits.untold_error / usual) ** 2 - 1.0, 0.0) if usual > 0.0 else gain
    widening, excuse = math.sqrt(1.0 + loss * missed / total), math.sqrt(1.0 + loss * excused / total)
    return widening, excuse, gain * unheard_of / total > constants.RELIED_ON


@part
def judge_rhythm(fits: SeasonalFits, has_rhythm: bool, has_week: bool) -> float:
    """How much larger errors will be for lack of a rhythm that answers usually have, as in a new stream."""
    products = fits.mixture.products
    best = products[places.FULL_FIT, places.FULL_FIT]
    share, without = fits.rhythm_share, products[places.PLAIN, places.PLAIN]
    if has_rhythm:
        share, without = fits.week_share, min(without, products[places.DAY_AGO, places.DAY_AGO])
        best = products[places.WEEK_AGO, places.WEEK_AGO]
    if has_week or not without > best > 0.0:
        return 1.0
    return math.sqrt(1.0 + (without / best - 1.0) * _beyond_half(share))


@part
def _beyond_half(share: float) -> float:
    return max(2.0 * share - 1.0, 0.0)


@part
def note_known(gvf: Gvf, fits: SeasonalFits, ahead: Ahead, drivers: int) -> None:
    fits.answered += 1
    longest = max(constants.MIXTURE_STEPS, constants.MIXTURE_HORIZONS * gvf.profile.horizon_steps)
    window = min(constants.FIRST_WINDOW + constants.WINDOW_GROWTH * fits.answered, longest)
    fits.rhythm_share = flushed(fits.rhythm_share + ((ahead.has_days or ahead.has_cycle) - fits.rhythm_share) / window)
    fits.week_share = flushed(fits.week_share + (ahead.has_week - fits.week_share) / window)
    for k in range(drivers):
        fits.told_shares[k] = flushed(fits.told_shares[k] + (ahead.is_told[k] - fits.told_shares[k]) / window)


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
    kept = 1.0 - outcome.stride / (
        constants.SIZE_MEMORIES * max(constants.FIT_STEPS, constants.FIT_HORIZONS * gvf.profile.horizon_steps)
    )
    fits.size = max(flushed(min(kept, 1.0 - 1.0 / (1.0 + fits.samples)) * fits.size), math.sqrt(gvf.fits.change_square))
    weight = outcome.seen * _weight(gvf, fits, forecast.scale) / forecast.excuse**2
    # By what was said, and not by the outcome, which would teach that rare events never come.
    weight /= 1.0 + weight * ((vector[places.SMALL_FIT] - vector[places.MIXED]) / constants.GROSS_DISCORD) ** 2
    # While a naive forecast wins, what the sums remember is no longer so.
    haste = constants.HASTE_WHEN_BEATEN if gvf.history.rivals.is_beaten else 1.0
    if forecast.excuse < constants.NOTABLE_WIDENING:
        window = window_of(gvf, outcome, fits.samples, constants.MIXTURE_STEPS, constants.MIXTURE_HORIZONS)
        add_outcome(fits.mixture, vector[:EXPERTS], change, weight, math.exp(-haste / window))
        caution = constants.SEASONAL_CAUTION * overlap / min(fits.samples, window)
        reweigh(fits.mixture, fits.mixture.weights, EXPERTS, caution)
    fits.untold_count += 1
    window = window_of(gvf, outcome, fits.untold_count, constants.MIXTURE_STEPS, constants.MIXTURE_HORIZONS)
    untold_error = abs(change - vector[places.UNTOLD_FIT])
    fits.untold_error = flushed(fits.untold_error + (untold_error - fits.untold_error) / window)
    errors = Errors(change - vector[places.MIXED], change, change - vector[places.PLAIN], change - forecast.change)
    judge(gvf.history.seasonal_fallback, errors, fallback_rate(gvf, outcome), forecast.step, gvf.profile.steps)

    size = len(inputs) - 1
    inputs[size] = change - vector[places.PLAIN]
    ridge.add_sample(fits.ridge, moments, inputs, size, weight)
    fits.unsolved += 1
    if is_time_to_solve(gvf, fits.samples, fits.unsolved, constants.SEASONAL_UNSOLVED):
        memory = window_of(gvf, outcome, 2.0 * fits.samples, constants.FIT_STEPS, constants.FIT_HORIZONS)
        _solve(fits, moments, size, math.exp(-min(haste * fits.unsolved / memory, 1.0)), overlap, workspace)


@part
def _consult_profiles(present: Present, ahead: Ahead, experts: Floats, plain: float) -> None:
    """An expert that has nothing to say repeats the plain forecast."""
    changes = ahead.changes
    experts[places.PLAIN] = experts[places.DAY_AGO] = experts[places.USUAL] = plain
    experts[places.WEEK_AGO] = changes[rhythm.WEEK_AGO] if ahead.has_days else plain
    if ahead.has_cycle:
        experts[places.DAY_AGO] += present.confidence * (changes[rhythm.CYCLE_AGO] - plain)
        experts[places.USUAL] += present.confidence * (changes[rhythm.CYCLE] + ahead.effect - plain)
    elif ahead.has_days:
        experts[places.DAY_AGO] = changes[rhythm.DAY_AGO]
        experts[places.USUAL] = changes[rhythm.USUAL] + ahead.effect
    elif ahead.use:
        experts[places.USUAL] = ahead.use + ahead.effect


@part
def _regression(fits: SeasonalFits, k: int, inputs: Floats, count: int, damping: float) -> float:
    """Inputs unlike any that were fitted leave the plain forecast as it is."""
    change, novelty = ridge.predict(fits.ridge, k, inputs, count)
    change /= 1.0 + damping * novelty
    return change if abs(change) < constants.LARGEST else 0.0


@part
def _weight(gvf: Gvf, fits: SeasonalFits, scale: float) -> float:
    """About 1/error², so that the rough samples from before a week had been seen soon count for nothing."""
    usual = gvf.fits.spread.errors.usual + constants.LEAST_ERROR_SHARE * fits.size
    return 1.0 / (((scale or usual) + constants.POOLED_ERRORS * usual) * usual + NEGLIGIBLE)


@part
def _solve(fits: SeasonalFits, moments: Floats, size: int, keep: float, overlap: float, workspace: Workspace) -> None:
    products = fits.mixture.products
    plain, fitted = products[places.PLAIN, places.PLAIN], products[places.FULL_FIT, places.FULL_FIT]
    unexplained = max(fitted / plain, constants.LEAST_UNEXPLAINED) if fitted < plain else 1.0
    for i in range(size):
        # An input that comes late, as a profile's or a new driver's does, has only its own samples for evidence.
        fits.evidence[i] = keep * fits.evidence[i] + fits.unsolved if fits.ridge.inverse_squares[i] else 1.0
        workspace.ridges[i] = math.sqrt(overlap) * unexplained * constants.RIDGE / fits.evidence[i]
    fits.unsolved = 0
    counts = places.input_counts((size - places.FIRST_DRIVER) // places.PER_DRIVER)
    ridge.solve(fits.ridge, moments, workspace.ridges, counts, keep, workspace.factor)
