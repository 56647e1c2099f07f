"""Finds, in a fit, that the plant has changed within the stored rows.

A shift in a pilot's one-step errors suggests when. Three pilots are then tested on the very latest rows, which none of
them has seen: one fitted to all the rows before, one that may also drift, and one fitted only to those since the shift.
Each has a lag regression beside it, so that what a pilot merely cannot express does not pass for a change.
"""

import math
from typing import NamedTuple

import numpy as np

from gvf.learners.kernel import Floats, Indices
from gvf.learners.model import constants
from gvf.learners.model.ensemble import Ensemble
from gvf.learners.model.experience import Experience
from gvf.learners.model.lags.problem import Problem
from gvf.learners.model.lags.rivals import best_rivals
from gvf.learners.model.lags.served import Lags
from gvf.learners.model.pilots import fit_pilot, one_step, replay_errors
from gvf.learners.model.simulator import Simulator
from gvf.learners.model.spec import ModelSpec
from gvf.learners.model.states import Mask
from gvf.learners.model.structure import Structure
from gvf.learners.model.training import TrainingSet


class Change(NamedTuple):
    training: TrainingSet
    """The rows since the change, or all of them if it is a drift."""
    drifts: bool


def find_change(spec: ModelSpec, training: TrainingSet, structure: Structure, seed: int) -> Change | None:
    data = training.data
    if len(data.usable) < 2 * constants.LEAST_WINDOW:
        return None
    structures = [structure]
    if structure.memory.any():
        # A memory of recent errors makes up for part of a change, and so hides it.
        structures.append(structure._replace(memory=np.zeros_like(structure.memory)))
    shifts = (_shift_of_errors(fit_pilot(training, each, seed), seed) for each in structures)
    shift, shifted = max(shifts, key=lambda found: found[0])
    since = data.usable[shift:]
    if not shift or len(since) < constants.LEAST_WINDOW:
        return None
    tested = len(since) // constants.ROWS_PER_TESTED
    starts = np.random.default_rng(seed).choice(since[-tested:], constants.REPLAYS)
    clear_gain = constants.CHANGE_GAIN + constants.LUCK / math.sqrt(tested)

    def errors_of(fitted_to: TrainingSet, drifts: bool = False) -> Floats:
        """[models, outputs]. Trees get all the rows, or the short window would win by having more of the latest."""
        errors = []
        for each in structures:
            allowed = each._replace(smooth=each.smooth & fitted_to.may_be_smooth, drifts=drifts)
            pilot = fit_pilot(fitted_to, allowed, seed, len(data.usable))
            errors.append(replay_errors(Simulator(spec, pilot), data, starts, seed))
        regression = best_rivals(Problem(spec, fitted_to, drifts))
        lagged = Simulator(spec, pilot, Lags(regression, regression.problem.may_serve))
        return np.array([replay_errors(lagged, data, starts, seed), *errors])

    untested = training.only(data.usable[:-tested])
    best = errors_of(untested)
    change = None
    # A drift would also fit a sudden change a little better, but would leave its shift in the errors.
    shift_left, _ = _shift_of_errors(fit_pilot(training, structure._replace(drifts=True), seed), seed)
    if structure.smooth.any() and not shift_left:
        drifting = errors_of(untested, drifts=True)
        if _gain(drifting, best, shifted) > constants.DRIFT_GAIN_SHARE * clear_gain:
            best = drifting
            change = Change(training, drifts=True)
    if _would_forget_an_action(data, since):
        return change

    recent = errors_of(training.only(since[:-tested]))
    gain = _gain(recent, best, shifted)
    gain_without_memory = _gain(recent[-1:], best[-1:], shifted)
    if gain > clear_gain or (gain > 0 and gain_without_memory > clear_gain):
        # The shift is placed only to within a block, and a few rows of the old plant would look like wild noise.
        return Change(training.only(since[min(len(data.usable) // constants.CHANGE_BLOCKS, tested) :]), drifts=False)
    return change


def _gain(new: Floats, old: Floats, shifted: Mask) -> float:
    """That of the shifted output which gains most, unless all together gain less. Each output has its best model."""
    gains = old.min(0) - new.min(0)
    return float(min(gains[shifted].max(), gains.sum()))


def _would_forget_an_action(data: Experience, kept: Indices) -> bool:
    if len(kept) >= constants.LONG_WINDOW:
        return False
    tries = np.bincount(data.choices[data.usable], minlength=data.layout.choices)
    kept_tries = np.bincount(data.choices[kept], minlength=data.layout.choices)
    return bool((kept_tries < np.minimum(tries, constants.TRIES_TO_KEEP)).any())


def _shift_of_errors(pilot: Ensemble, seed: int) -> tuple[int, Mask]:
    """The place among the usable rows where the one-step errors shift most, or 0 if they do not; and whose do.

    It is a CUSUM test on sums over blocks: of the errors alone, times the predicted step, and times each action.
    """
    data = pilot.data
    rows = data.usable
    columns = data.layout.action_columns
    predicted, errors = one_step(pilot, seed)
    actions = data.states[np.ix_(rows, columns)] - pilot.training.extents["centre"][columns]
    factors = [1.0, predicted - predicted.mean(0), *actions.T[:, :, None]]
    blocks = max(constants.CHANGE_BLOCKS, len(rows) // constants.LEAST_WINDOW)
    edges = np.arange(blocks) * len(rows) // blocks
    sums = np.hstack([np.add.reduceat(errors * factor, edges) for factor in factors])

    # From neighbours' differences, which a shift hardly adds to.
    noise = np.sqrt(np.mean(np.diff(sums, axis=0) ** 2, axis=0) / 2) + constants.TINY
    earlier = np.arange(1, blocks)[:, None]
    cusum = np.cumsum(sums - sums.mean(0), axis=0)[:-1]
    z = np.abs(cusum) / np.sqrt(earlier * (1 - earlier / blocks)) / noise
    largest_z = z.max(1)
    threshold = math.sqrt(constants.CHANGE_SIGNIFICANCE + 2 * math.log(sums.shape[1]))
    is_shifted = (z[largest_z.argmax()] > threshold).reshape(len(factors), -1).any(0)
    return int(edges[1 + largest_z.argmax()]) if largest_z.max() > threshold else 0, np.asarray(is_shifted)
