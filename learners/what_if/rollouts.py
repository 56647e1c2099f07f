"""Sums each GVF's cumulants along the paths of `roll`: under its policy, or under the actions that were logged.

A step's *weight* in a return is the product of the discounts before it.
"""

import math
from typing import NamedTuple

import numpy as np

from gvf.learners.kernel import Floats, Indices, in_place_kernel, kernel
from gvf.learners.model.roll import Actor, replay_unseen, roll
from gvf.learners.model.simulator import Simulator
from gvf.learners.model.states import Mask
from gvf.learners.what_if import constants
from gvf.learners.what_if.spec import RolloutGroup, Transitions


class Returns(NamedTuple):
    """The tables are [GVFs, rollouts]."""

    starts: Indices
    members: Indices
    lengths: Indices
    """By rollout: its first row, the member whose smooth map it followed, and the steps after which it was open."""
    horizons: Floats
    """By GVF: the mean over rollouts of the sum of their steps' weights."""
    totals: Floats
    """NaN where a cumulant or a γ was not a valid number, or the policy gave no action."""
    untried: Floats
    """The weight of the first step whose action the data say nothing of, or 0."""
    unfinished: Floats
    """The weight that was left when the rollout was cut off."""


class Replayed(NamedTuple):
    real: Floats
    """[GVFs, starts]: the return that really followed each row."""
    imagined: Floats
    """[GVFs, draws, starts]: those imagined for the same actions."""

    def only(self, gvfs: Indices) -> "Replayed":
        return Replayed(self.real[gvfs], self.imagined[gvfs])


def imagine(
    simulator: Simulator,
    group: RolloutGroup,
    actor: Actor,
    starts: Indices,
    horizon: int,
    rng: np.random.Generator,
    twins: int = 0,
) -> Returns:
    """One rollout from each of these rows, of at most `horizon` steps. Each is followed by its `twins`."""
    paths = simulator.paths(simulator.origins(starts), rng, twins)
    gvfs, count = shape = len(group.gvfs), len(paths)
    returns = Returns(
        starts,
        paths.members,
        lengths=np.zeros(count, np.int64),
        horizons=np.zeros(gvfs),
        totals=np.zeros(shape),
        untried=np.zeros(shape),
        unfinished=np.zeros(shape),
    )
    # These three have only the paths that are left.
    start = paths.states[:, : simulator.spec.layout.values].copy()
    totals = np.zeros(shape)
    weights = np.ones(shape)

    for step in roll(simulator, paths, actor, horizon, rng):
        taken = step.number + 1
        is_last = taken == horizon
        if step.has_no_action.any():
            totals[(weights > 0) & step.has_no_action] = np.nan
        _note_first(returns.untried, simulator.is_untried(step.actions), weights, paths.numbers)
        transitions = Transitions(step.before, step.after, step.actions, step.terminated, start, taken, is_last)
        cumulants, gammas = group.outcome(transitions)
        if is_last:
            returns.unfinished[:, paths.numbers] = weights * np.nan_to_num(gammas)
        returns.horizons[:] += weights.sum(1) / count
        is_open = _accumulate(totals, weights, cumulants, gammas, np.full(gvfs, is_last)) > 0
        returns.lengths[paths.numbers] += is_open
        if paths.variations is not None:
            # A leader that has finished goes on into states that mean nothing, and its twins would be pushed by those.
            paths.variations[~is_open[:: paths.copies].repeat(paths.copies)] = -1
            is_open = is_open.reshape(-1, paths.copies).any(1).repeat(paths.copies)

        if is_open.sum() < constants.LEAST_OPEN * len(paths):
            returns.totals[:, paths.numbers] = totals
            if not is_open.any():
                break
            paths.keep(is_open)
            start = start[is_open]
            totals = totals.compress(is_open, axis=1)
            weights = weights.compress(is_open, axis=1)
    return returns


def replay(
    held_out: Simulator, group: RolloutGroup, starts: Indices, horizons: Indices, rng: np.random.Generator
) -> Replayed:
    """Each GVF's returns are cut off at its horizon. Each step is imagined by trees that have not seen it.

    The real stretches are scored together with the imagined ones, and come first in each table.
    """
    data = held_out.data
    gvfs, count = len(group.gvfs), len(starts)
    copies = 1 + constants.DRAWS
    horizon = int(horizons.max())
    stretches = data.stretches(starts, horizon)
    # A stretch that has broken off goes on with any row, and has no weight.
    real_rows = np.where(stretches < 0, starts, stretches)
    start = before = np.tile(data.states[starts, : data.layout.values], (copies, 1))
    totals = np.zeros((gvfs, copies * count))
    weights = np.ones((gvfs, copies * count))
    for step in replay_unseen(held_out, stretches, constants.DRAWS, rng):
        taken = step.number + 1
        rows = real_rows[step.number]
        is_broken = stretches[step.number] < 0
        weights[:, np.tile(is_broken, copies)] = 0.0
        after = np.vstack([data.after[rows], step.after])
        actions = np.vstack([data.actions[rows], step.actions])
        terminated = np.append(data.terminated[rows], step.terminated)
        cumulants, gammas = group.outcome(
            Transitions(before, after, actions, terminated, start, taken, taken == horizon)
        )
        if not _accumulate(totals, weights, cumulants, gammas, taken >= horizons).any():
            break
        before = after
    by_copy = totals.reshape(gvfs, copies, count)
    return Replayed(by_copy[:, 0], by_copy[:, 1:])


@kernel
def _accumulate(totals: Floats, weights: Floats, cumulants: Floats, gammas: Floats, is_last: Mask) -> Floats:
    """Adds a step, and gives each rollout's largest remaining weight.

    Where a discounted return is cut off, the rest is taken to repeat its last step.
    """
    largest = np.zeros(totals.shape[1])
    for g in range(len(totals)):
        total, weight, cumulant, gamma = totals[g], weights[g], cumulants[g], gammas[g]
        for i in range(len(largest)):
            is_valid = (gamma[i] >= 0.0) & (gamma[i] <= 1.0)
            left = weight[i] * gamma[i] if is_valid else 0.0
            is_cut = is_last[g] | (left < constants.NEGLIGIBLE_WEIGHT)
            rest = left / (1.0 - gamma[i]) if gamma[i] < 1.0 else 0.0
            step = (weight[i] + (rest if is_cut else 0.0)) * cumulant[i] if is_valid else math.nan
            total[i] += step if weight[i] > 0.0 else 0.0
            weight[i] = 0.0 if is_cut else left
            largest[i] = max(largest[i], weight[i])
    return largest


@in_place_kernel
def _note_first(first_weights: Floats, happens: Mask, weights: Floats, numbers: Indices) -> None:
    """Keeps the weight at which something first happens on each path. Weights only fall, so that is the largest."""
    for g in range(len(weights)):
        for i in range(len(happens)):
            if happens[i]:
                first_weights[g, numbers[i]] = max(first_weights[g, numbers[i]], weights[g, i])
