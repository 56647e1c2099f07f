"""Chooses what the model is made of: which sorts of terms, how deep its trees, and how much of the past.

Each choice is tried on one of the `pilots`. The plainer choice stands unless the other is clearly better.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gvf.learners.kernel import Floats
from gvf.learners.model import constants
from gvf.learners.model.changes import find_change
from gvf.learners.model.experience import Experience
from gvf.learners.model.lags.problem import Problem
from gvf.learners.model.lags.refinement import refined
from gvf.learners.model.lags.rivals import Regression, best_rivals
from gvf.learners.model.lags.served import Lags
from gvf.learners.model.pilots import fit_pilot, replay_errors
from gvf.learners.model.simulator import Simulator
from gvf.learners.model.spec import ModelSpec
from gvf.learners.model.states import Mask
from gvf.learners.model.structure import Structure
from gvf.learners.model.training import TrainingSet
from gvf.learners.model.traits import Known, find_traits
from gvf.learners.records import Records


class _Trial(NamedTuple):
    structure: Structure
    errors: Floats
    """By output, as `replay_errors` gives them."""


class Selection(NamedTuple):
    training: TrainingSet
    structure: Structure
    regression: Regression
    known: Records
    """The streams that have traits."""


def select(spec: ModelSpec, data: Experience, values: Mask, seed: int) -> Selection:
    """The readings among `values`, over the rows since the plant last changed, and what suits them."""
    layout = spec.layout
    inputs = values & ~layout.is_clock
    inputs[layout.reward] = False
    inputs[layout.readings :] &= layout.is_input[layout.readings :]
    training = TrainingSet(data, inputs, np.flatnonzero(values[: layout.readings]))
    regression, known = _with_traits(spec, best_rivals(Problem(spec, training, False)))
    training = regression.problem.training
    if not len(training.outputs):
        return Selection(training, training.plainest(), regression, known)

    structure = _best_structure(spec, training, False, seed)
    has_changed = drifts = False
    # The rows since one change may hold a later one.
    while not drifts and (change := find_change(spec, training, structure, seed)):
        training, drifts = change
        has_changed = True
    if has_changed:
        structure = _best_structure(spec, training, drifts, seed)
        regression = best_rivals(Problem(spec, training, drifts))
        known = known[np.isin(known["who"], training.data.who[training.data.usable])]
    regression = refined(regression)
    return Selection(training, structure._replace(lagged=_lagged(spec, regression, structure, seed)), regression, known)


def _with_traits(spec: ModelSpec, pooled: Regression) -> tuple[Regression, Records]:
    training = pooled.problem.training
    if traits := find_traits(pooled.problem):
        own = best_rivals(Problem(spec, TrainingSet(traits.data, training.inputs, training.outputs), False))
        if len(own.losses) == len(pooled.losses) and (own.losses < pooled.losses - constants.TRAIT_GAIN).any():
            return own, traits.known
    return pooled, Known.new(0)


def _lagged(spec: ModelSpec, regression: Regression, structure: Structure, seed: int) -> Mask:
    """The outputs that the lag regression replays better than the ensemble does.

    A tie goes to the ensemble where that needs no past. For plans it goes to the regression, whose curves are smooth.
    """
    problem = regression.problem
    training, data = problem.training, problem.training.data
    none = np.zeros_like(problem.may_serve)
    if len(data.usable) < constants.LEAST_TO_CHOOSE or not problem.may_serve.any():
        return none
    rows = data.order[problem.places]
    starts = np.random.default_rng(seed).choice(rows, min(constants.REPLAYS, len(rows)), replace=False)
    pilot = fit_pilot(training, structure, seed)
    needed = np.where(structure.memory, 0.0, constants.MEMORY_GAIN)
    needed[spec.is_simulated[training.outputs]] = -constants.CLEAR_GAIN

    if regression.is_under_feedback:
        some = rows[:: 1 + len(rows) // constants.SINGLE_STEPS]
        theirs, ours = (
            replay_errors(Simulator(spec, pilot, Lags(regression, one)), data, some, seed, most_steps=1)
            for one in (none, problem.may_serve)
        )
        needed[ours < theirs - constants.CLEAR_GAIN] = -constants.FEEDBACK_GAIN

    def scores(lagged: Mask) -> Floats:
        simulator = Simulator(spec, pilot, Lags(regression, lagged))
        return np.asarray(replay_errors(simulator, data, starts, seed, constants.CLOSE_ENOUGH) + needed * lagged)

    tried = [(none, scores(none)), (problem.may_serve, scores(problem.may_serve))]
    is_better = problem.may_serve & (tried[1][1] < tried[0][1])
    is_better[regression.is_driven] = (tried[1][1] - tried[0][1])[regression.is_driven].sum() < 0
    if is_better.any() and (is_better != problem.may_serve).any():
        tried.append((is_better, scores(is_better)))
    return min(tried, key=lambda trial: trial[1].sum())[0]


def _best_structure(spec: ModelSpec, training: TrainingSet, drifts: bool, seed: int) -> Structure:
    data = training.data
    plainest = training.plainest()._replace(drifts=drifts)
    if len(data.usable) < constants.LEAST_TO_CHOOSE:
        return plainest
    starts = np.random.default_rng(seed).choice(data.usable, min(constants.REPLAYS, len(data.usable)), replace=False)

    def attempt(structure: Structure) -> _Trial:
        return _Trial(
            structure, replay_errors(Simulator(spec, fit_pilot(training, structure, seed)), data, starts, seed)
        )

    best = first = _at_better_depth(attempt(plainest), attempt)
    possible = training.may_be_smooth
    alternatives = [
        ({"smooth": possible & ~plainest.smooth}, constants.CLEAR_GAIN),
        ({"smooth": possible, "products": possible}, constants.CLEAR_GAIN),
        ({"smooth": possible, "memory": possible}, constants.MEMORY_GAIN),
    ]
    for change, needed_gain in alternatives:
        trial = attempt(best.structure._replace(**change))
        is_better = possible & (trial.errors < best.errors - needed_gain)
        if is_better.any():
            # Only the outputs that gained take the change. They feed the others, so that mixture needs its own trial.
            mixed = best.structure.mixed_with(trial.structure, is_better)
            best = _better(best, _Trial(mixed, trial.errors) if (is_better == possible).all() else attempt(mixed))
    if best is not first:
        # Sorts that help only together would be missed one by one.
        richest = attempt(best.structure._replace(smooth=possible, products=possible, memory=possible))
        if (richest.errors - best.errors)[possible].mean() < -constants.MEMORY_GAIN:
            best = richest
        best = _at_better_depth(best, attempt)
    return best.structure


def _at_better_depth(trial: _Trial, attempt: Callable[[Structure], _Trial]) -> _Trial:
    return _better(trial, attempt(trial.structure._replace(is_deep=not trial.structure.is_deep)))


def _better(standing: _Trial, other: _Trial) -> _Trial:
    return other if other.errors.sum() < standing.errors.sum() else standing
