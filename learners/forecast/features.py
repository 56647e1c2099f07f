"""θᵀφ at a hard horizon: gradient steps on outcomes, from features that the bank keeps meanwhile.

θᵢ += α·error·φᵢ/√(1 + nᵢ/10), nearly, where nᵢ counts feature i's samples. A chance's θᵀφ is log-odds.
"""

from typing import NamedTuple

import numpy as np

from gvf.learners.forecast import constants
from gvf.learners.forecast.logistic import sigmoid
from gvf.learners.forecast.queues import NOT_SAMPLED, is_sampled
from gvf.learners.kernel import Floats, Indices, part
from gvf.learners.outcomes import EVENT_BY_THEN
from gvf.learners.records import Record, Records

KEPT = constants.SLOTS + 2
"""The rows of the ring. A row is written before the states that are due leave their queues, so it needs spares."""


class Sampler(Record):
    """Chooses which of a stream's states wait. One choice serves all of a bank's GVFs that share a horizon."""

    elapsed: float
    """The time since it last chose one."""
    entered: int
    pace: float
    """That of the last step that was not skipped."""


class FeatureArrays(NamedTuple):
    """θ, and for each horizon h a ring of one stream's sampled features. Row k has `counts[h, k]` of them."""

    weights: Floats
    step_decay: Floats
    """The share of α that each weight has lost."""
    counts: Indices
    indices: Indices
    values: Floats
    sampler: Records
    has_sampled: Indices
    """Whether it has, since the stream last broke off."""
    firsts: Indices
    """Each horizon's first GVF, and then the number of GVFs."""


class Targets(NamedTuple):
    """What θ is to learn at the end of a step, so that all GVFs take a row of the ring together."""

    is_set: Indices
    """For each horizon, a bit for each row that has any, and the row that was set last."""
    values: Floats
    alphas: Floats
    """Both are [rows, GVFs]. α is 0 where a GVF has no target."""
    changes: Floats
    """[GVFs], to work in."""


@part
def sample(kind: int, arrays: FeatureArrays, h: int, steps: Records, indices: Indices, values: Floats) -> int:
    """Perhaps keeps the features of the state that a step leaves. Gives their row, or `NOT_SAMPLED`."""
    sampler = arrays.sampler[h]
    for g in range(arrays.firsts[h], arrays.firsts[h + 1]):
        if steps[g].is_live:
            sampler.pace = steps[g].pace
            break
    if arrays.has_sampled[h] and not is_sampled(kind, sampler.elapsed, sampler.pace, sampler.entered):
        sampler.elapsed += sampler.pace
        return NOT_SAMPLED

    row: int = sampler.entered % KEPT
    sampler.entered += 1
    sampler.elapsed = sampler.pace
    arrays.has_sampled[h] = True
    if len(arrays.weights):
        arrays.counts[h, row] = len(indices)
        for k in range(len(indices)):
            arrays.indices[h, row, k] = indices[k]
            arrays.values[h, row, k] = values[k]
    return row


@part
def weighted_sums(weights: Floats, indices: Indices, values: Floats, sums: Floats, first: int) -> None:
    """For as many GVFs as there are `sums`, from this one on."""
    for g in range(len(sums)):
        sums[g] = 0.0
    for k in range(len(indices)):
        row, x = weights[np.uint64(indices[k]), first:], values[k]  # An unsigned index needs no test of its sign.
        for g in range(len(sums)):
            sums[g] += x * row[g]


@part
def set_target(targets: Targets, firsts: Indices, h: int, row: int, g: int, target: float, alpha: float) -> None:
    if not 0 <= row < KEPT:  # Only in a damaged snapshot.
        return
    if not targets.is_set[h, 0] >> row & 1:
        targets.is_set[h, 0] |= 1 << row
        targets.is_set[h, 1] = row
        for other in range(firsts[h], firsts[h + 1]):
            targets.values[row, other] = targets.alphas[row, other] = 0.0
    targets.values[row, g] = target
    targets.alphas[row, g] = alpha


@part
def descend(kind: int, arrays: FeatureArrays, targets: Targets) -> None:
    """Takes a gradient step on each row that has targets, oldest first."""
    for h in range(len(arrays.sampler)):
        last = targets.is_set[h, 1]
        row = last if targets.is_set[h, 0] == 1 << last else arrays.sampler[h].entered % KEPT
        while targets.is_set[h, 0]:
            if targets.is_set[h, 0] >> row & 1:
                targets.is_set[h, 0] ^= 1 << row
                if _is_usable(arrays, h, row):
                    _descend_row(kind, arrays, targets, h, row)
            row = row + 1 if row + 1 < KEPT else 0


@part
def _is_usable(arrays: FeatureArrays, h: int, row: int) -> bool:
    """Whether the row has any features, and only such as exist. In a damaged snapshot it may not."""
    if not 0 < arrays.counts[h, row] <= arrays.indices.shape[2]:
        return False
    is_usable = True
    for k in range(arrays.counts[h, row]):
        is_usable &= 0 <= arrays.indices[h, row, k] < len(arrays.weights)
    return is_usable


@part
def _descend_row(kind: int, arrays: FeatureArrays, targets: Targets, h: int, row: int) -> None:
    count, first = arrays.counts[h, row], arrays.firsts[h]
    changes = targets.changes[first : arrays.firsts[h + 1]]
    indices, values = arrays.indices[h, row, :count], arrays.values[h, row, :count]
    weighted_sums(arrays.weights, indices, values, changes, first)
    squares = 0.0
    for k in range(count):
        squares += values[k] * values[k]
    # α suits the present features, and these may have been a glitch. No step may overshoot; a sigmoid's slope is ≤ ¼.
    most_alpha = (4.0 if kind == EVENT_BY_THEN else 1.0) / squares
    for g in range(len(changes)):
        predicted = sigmoid(changes[g]) if kind == EVENT_BY_THEN else changes[g]
        change = min(targets.alphas[row, first + g], most_alpha) * (targets.values[row, first + g] - predicted)
        changes[g] = change if abs(change) < constants.LARGEST else 0.0

    for k in range(count):
        feature, x = np.uint64(indices[k]), values[k]
        weights, decay = arrays.weights[feature, first:], arrays.step_decay[feature, first:]
        # s = 1/√(1 + n/N) falls by s³/2N with each sample.
        use = 0.5 / constants.STEP_DECAY_SAMPLES * min(x * x, 1.0)
        for g in range(len(changes)):
            share = 1.0 - decay[g]
            weights[g] += changes[g] * share * x
            decayed = decay[g] + (use if changes[g] else 0.0) * share * share * share
            decay[g] = min(decayed, 1.0 - constants.LEAST_STEP_SHARE)
