"""A horde's step where γ = 0, for many examples in one call. It has the order of `Learning.step`, and its kernels."""

from typing import NamedTuple

import numpy as np

from gvf.features.scales import CENTRE, SPREAD, track_scales
from gvf.learners.discovery.autostep import autostep
from gvf.learners.discovery.companions import Sparsity, adapt_sparsity, add_credit, descend_inputs
from gvf.learners.discovery.testers import Tester, replace_least_useful, vote
from gvf.learners.discovery.units import STEPS, Recipe, Units, centred, firing, margins_of
from gvf.learners.kernel import Features, Floats, Indices, kernel
from gvf.learners.norm import track_norm


class Coding(NamedTuple):
    units: Units
    recipe: Recipe
    scales: Floats
    """A row for each input, as `track_scales` keeps it."""
    tracked: Indices
    """The inputs whose scales are learned: all, or none."""
    limit: float


class Searching(NamedTuple):
    is_on: bool
    tester: Tester
    adapts: bool
    sparsity: Sparsity
    gradient_alpha: float
    slope: float
    by_sign: bool
    error_sums: Floats


class Output(NamedTuple):
    """The arrays are [features, GVFs] with the bias first. Autostep's four have no rows where it is not in use."""

    weights: Floats
    gains: Floats
    updates: Floats
    peaks: Floats
    traces: Floats
    alpha: Floats
    scaled: Floats
    norm: Floats


@kernel
def learn_examples(
    readings: Floats, targets: Floats, coding: Coding, search: Searching, output: Output, predictions: Floats
) -> None:
    """Writes each example's predictions from just before it was learned."""
    units, recipe, scales, tracked, limit = coding
    w, gains, updates, peaks, traces, given_alpha, scaled, norm_state = output
    tester, (features, gvfs) = search.tester, w.shape
    errors, alpha, centres, spreads = np.empty(gvfs), np.empty(gvfs), np.empty(len(scales)), np.empty(len(scales))
    rows, ones = np.empty(features, np.int64), np.empty(features)
    for i in range(features):
        rows[i], ones[i] = i, 1.0
    for k in range(len(readings)):
        steps = int(units.counters[STEPS])
        if search.is_on and steps and not steps % tester.every and (tester.rate or search.adapts):
            _test(units, recipe, tester, output)
        for j in range(len(scales)):
            centres[j], spreads[j] = scales[j, CENTRE], scales[j, SPREAD]
        inputs = centred(readings[k], centres, spreads, limit)
        track_scales(scales, readings[k], tracked)
        margins = margins_of(units.weights, units.table, inputs)
        active = firing(margins)
        for position in range(len(active)):
            rows[position + 1] = active[position] + 1
        phi = Features(rows[: len(active) + 1], ones[: len(active) + 1])
        norm = track_norm(norm_state, phi, phi)
        for g in range(gvfs):
            total = 0.0
            for i in phi.indices:
                total += w[i, g]
            predictions[k, g], errors[g] = total, targets[k, g] - total
            alpha[g] = given_alpha[g] / norm if scaled[g] else given_alpha[g]

        if search.gradient_alpha:
            credit = np.zeros(features - 1)
            voters = max(add_credit(w[1:], errors, search.error_sums, search.by_sign, credit), 1)
            descend_inputs(units.weights, search.gradient_alpha / voters, search.slope, inputs, margins, credit)
        if search.adapts:
            adapt_sparsity(units, recipe.seed, search.sparsity, inputs, margins)
        units.counters[STEPS] += search.is_on
        if len(gains):
            autostep(phi, phi.indices, traces, errors, alpha, w, gains, updates, peaks)
            continue
        for g in range(gvfs):
            change = errors[g] * (min(alpha[g], 1.0 / len(phi.indices)) if scaled[g] else alpha[g])
            for i in phi.indices:
                w[i, g] += change


@kernel
def _test(units: Units, recipe: Recipe, tester: Tester, output: Output) -> None:
    w, gains, updates, peaks = output.weights, output.gains, output.updates, output.peaks
    magnitudes, step_sizes, nobody = np.zeros(len(w) - 1), np.zeros(len(w) - 1), np.zeros(w.shape[1])
    voters = vote(w[1:], nobody, magnitudes)
    if not voters:
        return
    for unit in range(len(magnitudes)):
        magnitudes[unit] /= voters
    for unit in range(len(gains) - 1):
        for g in range(w.shape[1]):
            step_sizes[unit] += gains[unit + 1, g] / w.shape[1]
    new, start = replace_least_useful(units, recipe, tester, magnitudes, step_sizes)
    for unit in new:
        for g in range(w.shape[1]):
            w[unit + 1, g] = 0.0
            if len(gains):
                gains[unit + 1, g], updates[unit + 1, g], peaks[unit + 1, g] = start, 0.0, 0.0
