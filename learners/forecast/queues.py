"""States wait in a queue until their outcomes are known. Time is counted in horizons.

A sum waits until little of it is left, and the present answer stands in for that. Where more states pass than the
queue has slots, they are sampled.
"""

import math
from typing import NamedTuple

from gvf.learners.forecast import constants
from gvf.learners.forecast.constants import SLOTS
from gvf.learners.forecast.tables import Gvf, Queue, Step
from gvf.learners.kernel import Floats, clamp_trace, part
from gvf.learners.outcomes import EVENT_BY_THEN, SUM
from gvf.learners.scoring import waiting
from gvf.learners.screen.jumps import SHIFTED

NOT_SAMPLED = -1


class Outcome(NamedTuple):
    change: float
    """From the state's level: to the sum, the value, or a chance's largest margin."""
    happened: float
    """For a chance: 1 if its event came."""
    seen: float
    """The share that was seen. The rest was filled in from the last answer before the stream broke off."""
    stride: float
    """How many steps lie between the states that are learned from."""
    rest: float = 0.0
    """The share of a sum for which an answer stands in."""


@part
def is_sampled(kind: int, elapsed: float, pace: float, entered: int) -> bool:
    """Whether a state is to wait, so long after the last that did."""
    spacing = _wait(kind) / constants.MOST_WAITING
    if pace < spacing:  # Uneven gaps, so that no phase of a periodic signal is always passed over.
        spacing *= 1.0 + waiting.jitter(entered)
    return waiting.has_elapsed(elapsed, spacing)


@part
def stride_of(kind: int, pace: float) -> float:
    """The mean of those gaps, in steps: the jitter adds half of the spacing, and rounding up adds half of a step."""
    spacing = _wait(kind) / constants.MOST_WAITING
    return 1.5 * spacing / pace + 0.5 if 0.0 < pace < spacing else 1.0


@part
def enter(gvf: Gvf, queue: Queue, queued_inputs: Floats, feature_row: int) -> int:
    """Perhaps queues the state that a step leaves. At a hard horizon a sampler has chosen, and gives its row.

    Returns the state's slot, or `NOT_SAMPLED`.
    """
    history, step = gvf.history, gvf.step
    queue.skipped = 0 if step.is_live else queue.skipped + 1
    if gvf.kind == SUM:
        queue.unsampled += step.usual_pace
        is_chosen = is_sampled(gvf.kind, queue.unsampled, step.usual_pace, queue.entered)
    else:
        is_chosen = feature_row != NOT_SAMPLED

    slot = NOT_SAMPLED
    if is_chosen and step.is_live and history.count and waiting_count(queue) < SLOTS:
        slot = queue.entered % SLOTS
        queue.entered += 1
        queue.unsampled = 0.0
        queue.forecasts[slot] = history.latest  # type: ignore[index]
        queue.forecasts[slot].time = queue.time
        queue.forecasts[slot].feature_row = feature_row
        queue.levels[slot] = history.latest.level
        queue.so_far[slot] = -math.inf if gvf.kind == EVENT_BY_THEN else 0.0
        queue.open[slot] = 1.0
        kept, inputs = queued_inputs[slot], history.inputs
        for i in range(len(kept)):
            kept[i] = inputs[i]
    queue.time += step.pace
    if step.is_live and history.count:  # It is the outcome of a horizon that ends long before this step does.
        queue.level = history.latest.level

    # No forecast is to blame for a shift, or for an episode whose last reading is held out and so never confirmed.
    if step.verdict == SHIFTED or (step.held_jump and not step.gamma):
        for k in range(SLOTS):
            queue.forecasts[k].is_sound = False
    return slot


@part
def advance(kind: int, queue: Queue, step: Step) -> None:
    """Adds a step to what has followed each waiting state."""
    if kind == SUM:
        for k in range(SLOTS):
            queue.so_far[k] += queue.open[k] * (step.excess + (1.0 - step.gamma) * (step.level - queue.levels[k]))
            queue.open[k] = clamp_trace(queue.open[k] * step.gamma)
    elif kind == EVENT_BY_THEN:
        for k in range(SLOTS):
            queue.so_far[k] = max(queue.so_far[k], step.level - queue.levels[k])
            queue.open[k] *= 1.0 - step.has_event


@part
def waiting_count(queue: Queue) -> int:
    if not 0 <= queue.entered - queue.settled <= SLOTS:  # Only in a damaged snapshot.
        queue.entered = queue.settled = 0
    return queue.entered - queue.settled


@part
def time_left(kind: int, queue: Queue) -> float:
    """Until the oldest state's outcome is due."""
    return _wait(kind) - (queue.time - queue.forecasts[queue.settled % SLOTS].time)


@part
def outcome_of(gvf: Gvf, queue: Queue, slot: int, unseen: float) -> Outcome:
    """`unseen` is the share of the horizon that the stream broke off before."""
    so_far, still_open = queue.so_far[slot], queue.open[slot]
    moved = queue.level - queue.levels[slot]
    stride = stride_of(gvf.kind, gvf.step.usual_pace)
    if gvf.kind == SUM:
        seen = 1.0 - still_open if unseen else 1.0
        return Outcome(so_far + still_open * (moved + queue.change), 0.0, seen, stride, still_open)
    if gvf.kind == EVENT_BY_THEN:
        stays_away = (1.0 - queue.chance) ** unseen if unseen else 1.0  # As if the hazard were constant.
        return Outcome(
            so_far if math.isfinite(so_far) else 0.0, 1.0 - still_open * stays_away, 1.0 - unseen, stride, 0.0
        )
    return Outcome(moved + unseen * queue.change, 0.0, 1.0 - unseen, stride, 0.0)


@part
def _wait(kind: int) -> float:
    return constants.SUM_WAIT if kind == SUM else 1.0
