"""The second pass over a chunk: answer in each state, and learn from the outcomes that are due."""

import math
from typing import Any

import numpy as np

from gvf.learners.chunk import DOUBT, HIGH, LOW, VALUE
from gvf.learners.forecast import constants, features, outages, queues, refining, reliance, seasonal
from gvf.learners.forecast.answering import answer, answer_without_level, forecast_change
from gvf.learners.forecast.channels import LEARNING, PROBING, STAYING
from gvf.learners.forecast.covariates import describe_candidates, describe_covariates
from gvf.learners.forecast.fallback import take_over, withdraw
from gvf.learners.forecast.features import KEPT, FeatureArrays, Targets
from gvf.learners.forecast.inputs import describe_subject, set_rates
from gvf.learners.forecast.rhythms.tables import Moment, Rhythms
from gvf.learners.forecast.ridge import WIDE_COLUMNS, Workspace
from gvf.learners.forecast.settling import Learning, enter, settle_all, settle_due
from gvf.learners.forecast.silences import is_sure_to_hold
from gvf.learners.forecast.spread import has_interval
from gvf.learners.forecast.subjects import Layout, Seasons, follow_subjects, needs_met, note_needs, read_state
from gvf.learners.forecast.tables import Gvf, Signals
from gvf.learners.forecast.vectors import input_count
from gvf.learners.kernel import Floats, Indices, in_place_kernel, part
from gvf.learners.outcomes import SUM
from gvf.learners.records import Records
from gvf.learners.scoring import doubts as codes
from gvf.learners.scoring.bias import forget_bias
from gvf.learners.screen.jumps import SHIFTED
from gvf.learners.told import Told

# numba takes plain tuples from Python faster than named ones.
Shared = tuple[Records, Records, Floats, Indices, Floats]
"""Each GVF's `Profile`, `Fits` and moments, and then the fields of `Signals`."""
Queues = tuple[Records, Floats, Indices]
"""Each GVF's `Queue`, the inputs of the states in it, and whether its stream has gone on unbroken."""
FeatureFields = tuple[Floats, Floats, Indices, Indices, Floats, Records, Indices, Indices]
"""Those of `FeatureArrays`."""
States = tuple[Indices, Indices, Floats, Floats, Floats, Indices, Indices]
"""The fields of `FeatureRows`, and then a chunk's `signals`, `doubts`, `before` and `after`."""
SeasonFields = tuple[tuple[Any, ...], tuple[Any, ...], tuple[Any, ...], tuple[Any, ...], Records]
"""Those of `Layout`, `Rhythms`, `SeasonalArrays` and `Told`, and an `Ahead` to work in."""
Scratch = tuple[tuple[Any, ...], tuple[Any, ...], Indices, Floats]
"""The fields of `Targets` and of `Workspace`, each horizon's row of the ring, and a state's drivers."""


def new_scratch(gvfs: int, drivers: int) -> Scratch:
    """A bank has no more horizons than GVFs."""
    targets = Targets(np.zeros((gvfs, 2), np.int64), np.empty((KEPT, gvfs)), np.empty((KEPT, gvfs)), np.empty(gvfs))
    workspace = Workspace(np.empty((WIDE_COLUMNS, WIDE_COLUMNS)), np.empty(WIDE_COLUMNS))
    return tuple(targets), tuple(workspace), np.full(gvfs, queues.NOT_SAMPLED), np.empty(drivers)


@in_place_kernel
def forecast_chunk(
    kind: int,
    mode: int,
    scratch: Scratch,
    shared: Shared,
    histories: Records,
    queued: Queues,
    on_features: FeatureFields,
    of_seasons: SeasonFields,
    states: States,
    steps: Records,
    linear: Floats,
    answers: Floats,
    first: int,
    start: int,
) -> tuple[int, int]:
    """`linear` is [steps, GVFs], and comes with θᵀφ unless `on_features` has weights. Only learning needs queues.

    The bank's GVFs are those of `answers` from column `first` on. It takes the steps from `start` on, and stops after
    one that finds a need for arrays which it lacks. Returns where it stopped, and those needs.
    """
    arrays, layout = FeatureArrays(*on_features), Layout(*of_seasons[0])
    rhythms, second = Rhythms(*of_seasons[1]), seasonal.SeasonalArrays(*of_seasons[2])
    targets, workspace, rows = Targets(*scratch[0]), Workspace(*scratch[1]), scratch[2]
    learning = Learning(queued[1], shared[2], len(arrays.weights) > 0, targets, arrays.firsts, rows)
    seasons = Seasons(layout, rhythms, second, needs_met(rhythms, second), of_seasons[4][0], workspace)
    drivers, told = scratch[3], Told(*of_seasons[3])
    bank = shared, histories, queued, arrays
    readings, doubts, _, after = states[3:]
    for t in range(start, len(answers)):
        state = after[t]
        of_inputs = doubts[state] if len(doubts) else readings[0, :0]
        moment = Moment(*read_state(layout, readings[state], of_inputs, drivers), layout.offsets, drivers, told, state)
        needs = _take_step(
            kind, mode, bank, states, t, steps[t], linear[t], answers[t, :, first:], learning, seasons, moment
        )
        if needs & ~seasons.has:
            return t + 1, needs
    return len(answers), 0


@part
def _take_step(
    kind: int,
    mode: int,
    bank: tuple[Shared, Records, Queues, FeatureArrays],
    states: States,
    t: int,
    steps: Records,
    linear: Floats,
    answers: Floats,
    learning: Learning,
    seasons: Seasons,
    moment: Moment,
) -> int:
    """Gives the GVFs' needs."""
    (profiles, fits, _, columns, periods), histories, (all_queues, _, is_unbroken), arrays = bank
    starts, indices, values, readings, doubts, before, after = states
    signals, is_learning, needs = Signals(columns, periods), mode == LEARNING, 0
    if is_learning and kind != SUM:
        active = slice(starts[before[t]], starts[before[t] + 1])
        for h in range(len(arrays.sampler)):
            learning.feature_rows[h] = features.sample(kind, arrays, h, steps, indices[active], values[active])
    if learning.has_weights:
        active = slice(starts[after[t]], starts[after[t] + 1])
        features.weighted_sums(arrays.weights, indices[active], values[active], linear, 0)
    if mode != STAYING:
        follow_subjects(seasons, histories, steps, moment)

    of_inputs = doubts[after[t]] if len(doubts) else readings[0, :0]
    newest = reliance.newest_doubt(of_inputs, signals)
    for g in range(len(histories)):
        gvf = Gvf(kind, input_count(len(columns)), profiles[g], fits[g], histories[g], steps[g])
        if is_learning:
            queue = all_queues[g]
            _begin_step(gvf)
            if not is_unbroken[g]:
                settle_all(gvf, queue, g, learning, seasons)
            enter(gvf, queue, g, learning, seasons)
            is_unbroken[g] = queue.skipped <= constants.BRIDGED_SHARE * gvf.profile.horizon_steps
        doubt = reliance.doubt_from_inputs(gvf, of_inputs, signals, newest)
        if is_learning and outages.is_long(gvf, all_queues[g]):
            value = outages.stand_still(gvf)
        else:
            value = _arrive(gvf, mode, readings[after[t]], of_inputs, signals, linear[g], seasons, g, moment)
        _write(answers[:, g], gvf, value, _doubt_of_subject(gvf, mode) or doubt)
        if mode != STAYING:
            needs |= note_needs(gvf, seasons.rhythms.watches[seasons.layout.subjects[g]], len(moment.drivers))
        if is_learning:
            settle_due(gvf, all_queues[g], g, learning, seasons)

    if learning.has_weights:
        features.descend(kind, arrays, learning.targets)
    return needs


@part
def _begin_step(gvf: Gvf) -> None:
    seen, step = gvf.fits.range, gvf.step
    gvf.profile.steps += 1
    if not (step.is_live and step.has_level):
        return
    set_rates(gvf.profile, step.usual_pace)
    was_placeholder = step.verdict == SHIFTED and not gvf.fits.samples
    if was_placeholder or not seen.is_known:
        seen.low = seen.high = step.level
    seen.is_known = True
    seen.low = min(seen.low, step.level)
    seen.high = max(seen.high, step.level)


@part
def _arrive(
    gvf: Gvf,
    mode: int,
    readings: Floats,
    doubts: Floats,
    signals: Signals,
    linear: float,
    seasons: Seasons,
    g: int,
    moment: Moment,
) -> float:
    """Adds a state to the history, and answers in it. `linear` is θᵀφ."""
    profile, history, step = gvf.profile, gvf.history, gvf.step
    forecast = history.latest
    if not abs(linear) < constants.LARGEST:
        linear = 0.0
        if mode == LEARNING:
            gvf.fits.has_diverged = True
    if history.since != profile.scale.since:  # The fits have restarted.
        history.since = profile.scale.since
        forget_bias(history.bias)
        withdraw(history.fallback)
        refining.forget_errors(history)
    if mode == STAYING and history.count:
        return forecast.answer

    describe_covariates(gvf, mode, readings, doubts, signals)
    if not step.has_level:
        history.count = 0
        forecast.scale = 0.0
        history.doubt = codes.NONE
        return answer_without_level(gvf, linear)
    describe_subject(gvf)
    if len(signals.columns) > constants.COVARIATES:
        describe_candidates(gvf, readings, signals)
    if step.verdict == SHIFTED and step.is_stuck:  # The fits know nothing of the new level.
        take_over(history.fallback, profile.steps)
    is_skipped = mode == LEARNING and not step.is_live
    are_lags_whole = outages.move_on(history)
    forecast.is_sound = are_lags_whole and not (step.is_stuck or is_skipped)
    forecast.step = profile.steps
    forecast_change(gvf, linear, mode == PROBING)
    watch = seasons.rhythms.watches[seasons.layout.subjects[g]]
    if refining.begin_refining(gvf, watch, seasons.has):
        refining.add_seasons(gvf, seasons, g, moment, mode == LEARNING)
    if len(seasons.arrays.fits) and not step.is_stuck:
        refining.heed_lack(gvf, seasons.arrays.fits[g], seasons.ahead)
    refining.heed_clock(gvf, watch)
    refining.heed_short_past(gvf, mode == LEARNING)
    refining.confine(gvf, watch, seasons.ahead)
    forecast.answer = answer(gvf, linear)
    return forecast.answer


@part
def _write(rows: Floats, gvf: Gvf, value: float, doubt: float) -> None:
    """Scoring fills in the rows that are left NaN."""
    rows[VALUE] = value
    forecast = gvf.history.latest
    rows[DOUBT] = doubt or (codes.WORSE_THAN_NAIVE if gvf.history.rivals.is_beaten else gvf.history.doubt or math.nan)
    if is_sure_to_hold(gvf):
        rows[LOW] = rows[HIGH] = value
    elif has_interval(gvf):
        rounding = constants.ROUNDING if gvf.kind == SUM else 0.0
        low = max(value - forecast.reaches[0], min(forecast.least, value))
        high = min(value + forecast.reaches[1], max(forecast.most, value))
        rows[LOW], rows[HIGH] = low - rounding * abs(low), high + rounding * abs(high)


@part
def _doubt_of_subject(gvf: Gvf, mode: int) -> int:
    """A probe may be anywhere, and follows from nothing."""
    if mode == PROBING:
        return codes.NONE
    return codes.LEAPT if gvf.step.held_jump else codes.SHIFTED if gvf.step.verdict == SHIFTED else codes.NONE
