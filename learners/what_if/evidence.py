"""Estimates how far off a fit's answers are, and has `scoring` turn that into each cell's interval and doubt.

An answer's squared error has three parts:

    bias         how far the model's returns miss real ones, for the logged actions, on stretches that it has not seen;
                 less what its own noise explains. This is what shows a hidden cause, or a plant that has changed
    uncertainty  how far other models that fit the data as well would differ: the ensemble's members, and the twins
    misfit       what the regression leaves that two rollouts from one state have in common, and its own variance
"""

from typing import NamedTuple

import numpy as np

from gvf.learners.kernel import Floats, Indices
from gvf.learners.model.ensemble import Ensemble
from gvf.learners.records import Records
from gvf.learners.scoring import intervals, trust
from gvf.learners.scoring.trust import RolloutFlaws, SquaredErrors
from gvf.learners.what_if import constants
from gvf.learners.what_if.regression import Regression
from gvf.learners.what_if.rollouts import Replayed
from gvf.learners.what_if.tables import Cell


class Sample(NamedTuple):
    """The rollouts that a regression was fitted to."""

    returns: Floats
    """[rollouts, GVFs], NaN where not valid."""
    flaws: RolloutFlaws
    """Each [rollouts, GVFs]."""
    members: Indices
    repeats: int
    """So many of the last rollouts start where the first do."""
    strays: Floats
    """[the first few starts, GVFs]: a twin's return less its leader's."""


class Judgement(NamedTuple):
    error: Floats
    spread: Floats
    """Of the answers, over the states."""
    doubt: Indices
    reach: Floats
    """Half of a usual interval. These four are by GVF."""
    cells: Records
    """[cells, GVFs]."""


def judge(regression: Regression, sample: Sample, replayed: Replayed, ensemble: Ensemble) -> Judgement:
    rows = len(ensemble.data.usable)
    fitted = regression.fitted
    residuals = np.where(np.isnan(sample.returns), 0.0, sample.returns - fitted)
    spread = fitted.std(0)

    bias = _bias(replayed, spread)
    regions = regression.distances[:, : constants.REGIONS].argmin(1)
    disagreement = _disagreement(residuals, sample.members, ensemble.members, regions)
    strayed = trust.deviation_of(sample.strays, 0)
    misfit = _lower_bound(residuals[: sample.repeats] * residuals[-sample.repeats :]) + regression.variance
    errors = SquaredErrors(bias, disagreement + strayed**2, misfit)
    # Where a policy settles the plant, its answers are all alike. A constant could not have been known to be right.
    yardstick = np.maximum(spread, constants.BEHAVIOUR_SHARE * np.nan_to_num(replayed.real).std(1))
    doubt = trust.doubt_of_a_fit(errors._replace(uncertainty=disagreement), yardstick, fitted.mean(0), rows)

    # What the regression leaves is in the residuals already, so of the misfit only the variance widens an interval.
    widening = bias + disagreement + regression.variance
    negligible = constants.NEGLIGIBLE_DOUBT * yardstick
    cells, reach = _cells(regression, residuals, sample, widening, negligible, doubt)
    is_open = trust.is_left_open(strayed, reach, negligible)
    overall = trust.doubt_over_all_cells(_mean_flaws(sample.flaws, slice(None)), is_open, doubt, cells["doubt"])
    return Judgement(errors.root_of_total(), spread, overall, reach, cells)


def _cells(
    regression: Regression, residuals: Floats, sample: Sample, widening: Floats, negligible: Floats, doubt: Indices
) -> tuple[Records, Floats]:
    """Also gives half of a usual interval, before the twins widen it."""
    count = regression.distances.shape[1]
    cell_of = regression.distances.argmin(1)
    insides = [np.flatnonzero(cell_of == cell)[: constants.MOST_IN_CELL] for cell in range(count)]
    below, above = intervals.reach_of_returns(
        [residuals[inside] for inside in insides], residuals[: constants.MOST_OVERALL], widening
    )
    overall = np.tile(np.abs(sample.strays).mean(0), (constants.OVERALL_DOUBTED, 1))
    doubted = cell_of[: len(sample.strays)]
    strayed = np.array([trust.deviation_of(np.vstack([sample.strays[doubted == k], overall]), 0) for k in range(count)])
    reach = (below + above) / 2

    cells = Cell.new(count, residuals.shape[1])
    cells["below"], cells["above"] = np.hypot([below, above], intervals.NORMAL_REACH * strayed)
    # A cell in which no rollout began goes by those of all states.
    by_cell = [
        _mean_flaws(sample.flaws, inside if len(inside) else slice(constants.MOST_IN_CELL)) for inside in insides
    ]
    is_open = trust.is_left_open(strayed, reach, negligible)
    cells["doubt"] = trust.doubt_of_rollouts(RolloutFlaws(*np.stack(by_cell, axis=1)), is_open, doubt)
    return cells, reach[cell_of].mean(0)


def _mean_flaws(flaws: RolloutFlaws, rollouts: Indices | slice) -> RolloutFlaws:
    return RolloutFlaws(*(flaw[rollouts].mean(0) for flaw in flaws))


def _bias(replayed: Replayed, spread: Floats) -> Floats:
    real, imagined = replayed
    misses = real - imagined.mean(1)
    noise = (1 + 1 / constants.DRAWS) * imagined.var(1, ddof=1)
    excess = _lower_bound(np.nan_to_num(misses**2 - noise).T)
    # A model that is noisier than the plant explains away every miss, but not that they lean one way.
    lean = np.maximum(_lower_bound(np.nan_to_num(misses).T), _lower_bound(np.nan_to_num(-misses).T))
    # Where the answers vary far less than the behaviour's returns, so do their errors.
    scale = np.minimum(constants.BIAS_SPREADS * spread / (np.nan_to_num(real).std(1) + constants.TINY), 1.0)
    return np.asarray(np.maximum(excess, lean**2) * scale**2)


def _disagreement(residuals: Floats, member_of: Indices, members: int, region_of: Indices) -> Floats:
    """The variance of the members' mean residuals in each region, less what sampling alone would give."""
    total = np.zeros(residuals.shape[1])
    for region in np.unique(region_of):
        is_inside = region_of == region
        samples = [residuals[is_inside & (member_of == member)] for member in range(members)]
        if min(map(len, samples)) > 1:
            between = np.var([sample.mean(0) for sample in samples], axis=0, ddof=1)
            noise = np.mean([sample.var(0, ddof=1) / len(sample) for sample in samples], axis=0)
            total += (between - noise) * is_inside.mean()
    return np.maximum(total, 0.0)


def _lower_bound(samples: Floats) -> Floats:
    """Of each column's mean, with some confidence, and at least 0."""
    margin = constants.STANDARD_ERRORS * samples.std(0) / np.sqrt(len(samples))
    return np.asarray(np.maximum(samples.mean(0) - margin, 0.0))
