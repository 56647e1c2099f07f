"""The second pass over a chunk: answer in each state, and learn from the outcomes that are due."""

import math
from typing import Any, NamedTuple

import numpy as np

from gvf.learners.chunk import DOUBT, HIGH, LOW, VALUE
from gvf.learners.forecast import constants, features, outages, queues, refining, reliance, seasonal
from gvf.learners.forecast import seasonal_vectors as places
from gvf.learners.forecast.answering import answer, answer_without_level, forecast_change
from gvf.learners.forecast.chances import learn_chance
from gvf.learners.forecast.channels import LEARNING, PROBING, STAYING
from gvf.learners.forecast.covariates import describe_candidates, describe_covariates
from gvf.learners.forecast.fallback import take_over, withdraw
from gvf.learners.forecast.features import KEPT, FeatureArrays, Targets
from gvf.learners.forecast.inputs import describe_subject, set_rates
from gvf.learners.forecast.rhythms.tables import Moment, Rhythms
from gvf.learners.forecast.ridge import MOST_COLUMNS, Workspace
from gvf.learners.forecast.silences import is_sure_to_hold
from gvf.learners.forecast.spread import has_interval
from gvf.learners.forecast.subjects import Layout, Seasons, follow_subjects, needs_met, note_needs, read_state
from gvf.learners.forecast.tables import Forecast, Gvf, Queue, Signals
from gvf.learners.forecast.updates import learn_change, measure_accuracy, thinned
from gvf.learners.tuning import T
from gvf.learners.forecast.vectors import input_count
from gvf.learners.kernel import Floats, Indices, kernel, part
from gvf.learners.outcomes import EVENT_BY_THEN, SUM
from gvf.learners.records import Records
from gvf.learners.scoring import doubts as codes
from gvf.learners.scoring import waiting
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

# A state that was due just as its stream broke off must still count as cut short.
_LEAST_UNSEEN = 1e-9


class _Learning(NamedTuple):
    """What learning from an outcome needs, beside its `Gvf` and `Queue`."""

    queued_inputs: Floats
    moments: Floats
    has_weights: bool
    targets: Targets
    firsts: Indices
    feature_rows: Indices
    """By horizon: where the features of the state that this step leaves are kept."""


@kernel
def forecast_chunk(
    kind: int,
    mode: int,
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
    gvfs = len(histories)
    arrays, layout = FeatureArrays(*on_features), Layout(*of_seasons[0])
    rhythms, second = Rhythms(*of_seasons[1]), seasonal.SeasonalArrays(*of_seasons[2])
    is_set, rows = np.zeros((len(arrays.firsts), 2), np.int64), np.full(len(arrays.firsts), queues.NOT_SAMPLED)
    targets = Targets(is_set, np.empty((KEPT, gvfs)), np.empty((KEPT, gvfs)), np.empty(gvfs))
    workspace = Workspace(np.empty((MOST_COLUMNS, MOST_COLUMNS)), np.empty(MOST_COLUMNS))
    learning = _Learning(queued[1], shared[2], len(arrays.weights) > 0, targets, arrays.firsts, rows)
    seasons = Seasons(layout, rhythms, second, needs_met(rhythms, second), of_seasons[4][0], workspace)
    drivers, told = np.empty(len(layout.drivers)), Told(*of_seasons[3])
    for t in range(start, len(answers)):
        state = states[6][t]
        doubts = states[4][state] if len(states[4]) else states[3][0, :0]
        moment = Moment(*read_state(layout, states[3][state], doubts, drivers), layout.offsets, drivers, told, state)
        bank = shared, histories, queued, arrays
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
    learning: _Learning,
    seasons: Seasons,
    moment: Moment,
) -> int:
    """Gives the GVFs' needs. It is kept out of the kernel that allocates, where numba would count references."""
    (profiles, fits, _, columns, periods), histories, (all_queues, queued_inputs, is_unbroken), arrays = bank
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
                _settle_all(gvf, queue, g, learning, seasons)
            slot = queues.enter(gvf, queue, queued_inputs[g], learning.feature_rows[seasons.layout.horizons[g]])
            if slot != queues.NOT_SAMPLED and _has_seasons(seasons, queue.forecasts[slot]):
                kept, latest = seasons.arrays.queued[g, slot], seasons.arrays.latest[g]
                for i in range(len(kept)):
                    kept[i] = latest[i]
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
            _settle_due(gvf, all_queues[g], g, learning, seasons)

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
    refining.confine(gvf, watch, seasons.ahead)
    forecast.answer = answer(gvf, linear)
    return forecast.answer


@part
def _write(rows: Floats, gvf: Gvf, value: float, doubt: float) -> None:
    """Scoring fills in the rows that are left NaN."""
    rows[VALUE] = value
    rows[DOUBT] = doubt or (codes.WORSE_THAN_NAIVE if gvf.history.rivals.is_beaten else math.nan)
    forecast = gvf.history.latest
    if is_sure_to_hold(gvf):
        rows[LOW] = rows[HIGH] = value
    elif has_interval(gvf):
        rows[LOW] = max(value - forecast.reaches[0], min(forecast.least, value))
        rows[HIGH] = min(value + forecast.reaches[1], max(forecast.most, value))


@part
def _doubt_of_subject(gvf: Gvf, mode: int) -> int:
    """A probe may be anywhere, and follows from nothing."""
    if mode == PROBING:
        return codes.NONE
    return codes.LEAPT if gvf.step.held_jump else codes.SHIFTED if gvf.step.verdict == SHIFTED else codes.NONE


@part
def _settle_due(gvf: Gvf, queue: Queue, g: int, learning: _Learning, seasons: Seasons) -> None:
    """Adds the step to what has followed the waiting states, and learns from those whose outcome that completes."""
    kind, step, latest = gvf.kind, gvf.step, gvf.history.latest
    if step.is_live:
        queue.alpha = step.alpha
    while kind != SUM and queues.waiting_count(queue) and waiting.is_late(queues.time_left(kind, queue), step.grace):
        _settle_oldest(gvf, queue, g, 0.0, learning, seasons)
    if step.is_live:
        queue.level = latest.level
        queue.change = latest.change
        queue.chance = latest.chance
    queues.advance(kind, queue, step)
    while queues.waiting_count(queue):
        if step.gamma and not waiting.is_due(queues.time_left(kind, queue), min(step.pace, 1.0)):
            break
        _settle_oldest(gvf, queue, g, 0.0, learning, seasons)


@part
def _settle_all(gvf: Gvf, queue: Queue, g: int, learning: _Learning, seasons: Seasons) -> None:
    """The stream broke off, so its last answer completes each outcome."""
    while queues.waiting_count(queue):
        unseen = min(max(queues.time_left(gvf.kind, queue), _LEAST_UNSEEN), 1.0)
        _settle_oldest(gvf, queue, g, unseen, learning, seasons)
    queue.time = 0.0


@part
def _settle_oldest(gvf: Gvf, queue: Queue, g: int, unseen: float, learning: _Learning, seasons: Seasons) -> None:
    """`unseen` is the share of its horizon that the stream broke off before."""
    slot = queue.settled % constants.SLOTS
    queue.settled += 1
    forecast = queue.forecasts[slot]
    outcome = queues.outcome_of(gvf, queue, slot, unseen)
    is_cut_short = unseen > 0.0
    is_chance = gvf.kind == EVENT_BY_THEN
    is_unknown = not outcome.seen or not (is_cut_short or gvf.step.is_live)
    if is_unknown or forecast.is_blind or forecast.step < gvf.profile.scale.since:
        return

    # Whether an event came is known even where its margin is at fault.
    if is_chance:
        learn_chance(gvf, forecast, outcome)
    is_measured = is_chance or (gvf.kind != SUM and forecast.is_sound)
    if is_measured and not is_cut_short:
        measure_accuracy(gvf, forecast, outcome)
    # Beside a second stage the first matters less, and it is most of what a curve of horizons costs.
    rarer = thinned(gvf, outcome, queue.settled)
    plain = rarer if forecast.has_days and gvf.fits.samples > T(80, constants.UNTHINNED_SAMPLES) else outcome
    if plain.seen and is_measured and learning.has_weights:
        target = plain.happened if is_chance else plain.change - forecast.reversion
        alpha = queue.alpha * math.sqrt(plain.stride)  # Fewer samples take larger steps.
        features.set_target(learning.targets, learning.firsts, seasons.layout.horizons[g], forecast.feature_row, g, target, alpha)
    if plain.seen and forecast.is_sound:
        learn_change(gvf, forecast, plain, learning.queued_inputs[g, slot], learning.moments[g], seasons.workspace)

    if forecast.is_sound and gvf.fits.samples:
        day_ago = week_ago = forecast.change
        if _has_seasons(seasons, forecast):
            arrays, vector = seasons.arrays, seasons.arrays.queued[g, slot]
            day_ago, week_ago = vector[places.DAY_AGO], vector[places.WEEK_AGO]
            seasonal.learn_seasons(gvf, arrays.fits[g], arrays.moments[g], forecast, outcome, vector, seasons.workspace)
        watch = seasons.rhythms.watches[seasons.layout.subjects[g]]
        refining.judge_answer(gvf, watch, forecast, outcome, rarer, (day_ago, week_ago))


@part
def _has_seasons(seasons: Seasons, forecast: Forecast) -> bool:
    """A damaged snapshot may say so, and lack the arrays."""
    return bool(forecast.has_seasons and seasons.has and len(seasons.arrays.queued))
