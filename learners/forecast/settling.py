"""Takes the states whose outcomes have come out of their queue, and has each part of the forecaster learn from them."""

import math
from typing import NamedTuple

from gvf.learners.forecast import constants, features, queues, refining, seasonal
from gvf.learners.forecast import seasonal_vectors as places
from gvf.learners.forecast.chances import learn_chance
from gvf.learners.forecast.features import Targets
from gvf.learners.forecast.rhythms.constants import DAY_CELLS
from gvf.learners.forecast.rhythms.follow import steps_in_a_day
from gvf.learners.forecast.rhythms.tables import NEEDS_DAYS
from gvf.learners.forecast.spread import note_cell_error
from gvf.learners.forecast.subjects import Seasons
from gvf.learners.forecast.tables import Forecast, Gvf, Queue
from gvf.learners.forecast.updates import learn_change, measure_accuracy, thinned
from gvf.learners.kernel import Floats, Indices, part
from gvf.learners.outcomes import EVENT_BY_THEN, SUM
from gvf.learners.scoring import waiting

# A state that was due just as its stream broke off must still count as cut short.
_LEAST_UNSEEN = 1e-9


class Learning(NamedTuple):
    """What learning from an outcome needs, beside its `Gvf` and `Queue`."""

    queued_inputs: Floats
    moments: Floats
    has_weights: bool
    targets: Targets
    firsts: Indices
    feature_rows: Indices
    """By horizon: where the features of the state that this step leaves are kept."""


@part
def enter(gvf: Gvf, queue: Queue, g: int, learning: Learning, seasons: Seasons) -> None:
    """Perhaps has the state that a step leaves wait for its outcome, with the inputs of both stages."""
    slot = queues.enter(gvf, queue, learning.queued_inputs[g], learning.feature_rows[seasons.layout.horizons[g]])
    if slot != queues.NOT_SAMPLED and _has_seasons(seasons, queue.forecasts[slot]):
        kept, latest = seasons.arrays.queued[g, slot], seasons.arrays.latest[g]
        for i in range(len(kept)):
            kept[i] = latest[i]


@part
def settle_due(gvf: Gvf, queue: Queue, g: int, learning: Learning, seasons: Seasons) -> None:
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
def settle_all(gvf: Gvf, queue: Queue, g: int, learning: Learning, seasons: Seasons) -> None:
    """The stream broke off, so its last answer completes each outcome."""
    while queues.waiting_count(queue):
        unseen = min(max(queues.time_left(gvf.kind, queue), _LEAST_UNSEEN), 1.0)
        _settle_oldest(gvf, queue, g, unseen, learning, seasons)
    queue.time = 0.0


@part
def _settle_oldest(gvf: Gvf, queue: Queue, g: int, unseen: float, learning: Learning, seasons: Seasons) -> None:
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
    plain = rarer if forecast.has_days and gvf.fits.samples > constants.UNTHINNED_SAMPLES else outcome
    if plain.seen and is_measured and learning.has_weights:
        target = plain.happened if is_chance else plain.change - forecast.reversion
        alpha = queue.alpha * math.sqrt(plain.stride)  # Fewer samples take larger steps.
        features.set_target(
            learning.targets, learning.firsts, seasons.layout.horizons[g], forecast.feature_row, g, target, alpha
        )
    if plain.seen and forecast.is_sound:
        learn_change(gvf, forecast, plain, learning.queued_inputs[g, slot], learning.moments[g], seasons.workspace)

    if forecast.is_sound and gvf.fits.samples:
        watch = seasons.rhythms.watches[seasons.layout.subjects[g]]
        day_ago = week_ago = forecast.change
        if _has_seasons(seasons, forecast):
            arrays, vector = seasons.arrays, seasons.arrays.queued[g, slot]
            day_ago, week_ago = vector[places.DAY_AGO], vector[places.WEEK_AGO]
            seasonal.learn_seasons(gvf, arrays.fits[g], arrays.moments[g], forecast, outcome, vector, seasons.workspace)
            if forecast.has_days and forecast.scale and seasons.has & NEEDS_DAYS:
                cell_samples = steps_in_a_day(watch) / DAY_CELLS / outcome.stride
                note_cell_error(arrays.cell_errors[g], forecast, outcome, cell_samples)
        refining.judge_answer(gvf, watch, forecast, outcome, rarer, (day_ago, week_ago))


@part
def _has_seasons(seasons: Seasons, forecast: Forecast) -> bool:
    """A damaged snapshot may say so, and lack the arrays."""
    return bool(forecast.has_seasons and seasons.has and len(seasons.arrays.queued))
