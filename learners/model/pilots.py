"""A *pilot* is a small ensemble on which a choice is tried: two members, fitted to opposite halves, without noise.

Each is tested on the rows that it has not seen. All pilots of a fit take the same seed, so that they differ only in
what is being tried.
"""

from typing import NamedTuple

import numpy as np

from gvf.learners.circles import differences
from gvf.learners.kernel import Floats, Indices
from gvf.learners.model import constants
from gvf.learners.model.ensemble import Ensemble, fit_ensemble
from gvf.learners.model.experience import OPPOSITE_MEMBERS, Experience
from gvf.learners.model.roll import replay_unseen
from gvf.learners.model.simulator import Simulator
from gvf.learners.model.structure import Structure
from gvf.learners.model.training import TrainingSet


class OneStep(NamedTuple):
    """[usable rows, outputs]."""

    predicted: Floats
    """The change of each reading."""
    errors: Floats


def fit_pilot(training: TrainingSet, structure: Structure, seed: int, rows: int = constants.PILOT_ROWS) -> Ensemble:
    return fit_ensemble(training, structure, OPPOSITE_MEMBERS, rows, np.random.default_rng(seed)).without_noise()


def one_step(pilot: Ensemble, seed: int) -> OneStep:
    data = pilot.data
    outputs = pilot.training.outputs
    periods = data.layout.periods[outputs]
    states = data.states[data.usable]
    members = data.unseen_by(data.usable)
    for_rows, for_rounding = np.random.default_rng(seed).random((2, len(states)))
    predicted = pilot.predict(states, data.choices[data.usable], members, members, for_rows)
    drawn = pilot.arrival(states, predicted, for_rounding)[:, outputs]
    real = data.after[np.ix_(data.usable, outputs)]
    return OneStep(differences(drawn, states[:, outputs], periods), differences(real, drawn, periods))


def replay_errors(
    pilot: Simulator,
    data: Experience,
    starts: Indices,
    seed: int,
    enough: float = constants.GOOD_ENOUGH,
    most_steps: int = constants.HORIZONS[-1],
) -> Floats:
    """Runs the logged actions through a pilot from these rows, and compares its readings with those that followed.

    By output, it gives the logarithm of the mean absolute error, averaged over the horizons.
    """
    outputs = pilot.ensemble.training.outputs
    periods = data.layout.periods[outputs]
    longest = min(most_steps, len(data.usable) // constants.ROWS_PER_REPLAYED_STEP)
    stretches = data.stretches(starts, longest)
    is_going = stretches >= 0
    steps = int(np.count_nonzero(is_going.sum(1) >= constants.LEAST_GOING * len(starts)))

    at_start = data.states[np.ix_(starts, outputs)]
    errors, is_known = [], data.layout.is_told | data.layout.is_clock
    rng = np.random.default_rng(seed)
    for step in replay_unseen(pilot, stretches[:steps], 1, rng, is_quiet=True, is_known=is_known, data=data):
        if step.number + 1 in constants.HORIZONS:
            real = data.after[np.ix_(stretches[step.number], outputs)]
            is_scored = is_going[step.number]
            error = np.abs(differences(real, step.after[:, outputs], periods))[is_scored].mean(0)
            moved = np.abs(differences(real, at_start, periods))[is_scored].mean(0)
            errors.append(np.log(np.fmin(error, constants.HUGE) + enough * moved + constants.TINY))
    return np.asarray(np.mean(errors, axis=0))
