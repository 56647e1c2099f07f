"""One fit: from stored rows to a simulator, and to whatever the model's clients fit with it.

It is a pure function of the rows, so it may run in any thread, and again after a restart. One random generator runs
through all of it, so the order of its draws is part of its result.
"""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np

from gvf.learners.model import constants, monitor
from gvf.learners.model.bands import Bands, bands_of
from gvf.learners.model.ensemble import fit_ensemble
from gvf.learners.model.experience import OPPOSITE_MEMBERS, Experience, unpack
from gvf.learners.model.lags.constants import MOST_PAST_NUMBERS
from gvf.learners.model.lags.doubt import variations
from gvf.learners.model.lags.problem import ALL_ROWS
from gvf.learners.model.lags.scales import find_scales
from gvf.learners.model.lags.served import Lags
from gvf.learners.model.noise import process_noise_shares, usual_size
from gvf.learners.model.past import Recall
from gvf.learners.model.pilots import fit_pilot, one_step
from gvf.learners.model.relevance import relevant
from gvf.learners.model.rows import Rows
from gvf.learners.model.selection import select
from gvf.learners.model.simulator import Simulator, simulator_of
from gvf.learners.model.spec import ModelSpec
from gvf.learners.model.states import Mask, StateLayout
from gvf.learners.model.tried import Tried, tried_in
from gvf.learners.records import Records
from gvf.learners.state import Arrays, Axis, Declarations, Declared

HELD_OUT = (*OPPOSITE_MEMBERS, *OPPOSITE_MEMBERS)
"""The members of the ensemble that is kept for tests. Each is there twice, with different trees."""
_log = logging.getLogger("gvf")


class Client(Protocol):
    """Something that is fitted with the model, and served with it. It never changes, so any thread may call it."""

    @property
    def extra_span(self) -> int:
        """By how many rows each fit's span is to be longer, for its sake."""

    def declare(self) -> Declarations:
        """The arrays of its results."""

    def working_bytes(self) -> int: ...

    def reads(self, data: Experience, rng: np.random.Generator) -> Mask:
        """The values that the model must be able to predict."""

    def fit(self, simulator: Simulator, held_out: Simulator, effort: int, rng: np.random.Generator) -> Arrays:
        """`held_out` has the members `HELD_OUT`, so for any row some have not seen it. `effort` is in real steps."""

    def without_model(self, has_failed: bool) -> Arrays:
        """Its results where the rows were too few, or the fit raised an error."""


class Fitted(NamedTuple):
    simulator: Simulator | None
    monitor: monitor.Monitor
    arrays: Arrays
    """Those of the monitor and of each client, and the windows that answers recall."""
    bands: Bands | None = None
    tried: Tried | None = None
    """Only a model that simulates plans has these two."""
    window: int = 0
    """For how many rows the plant has been about as it is now, or 0 if it has not been seen to change."""


class _Simulators(NamedTuple):
    served: Simulator
    held_out: Simulator
    window: int
    known: Records


def declare(layout: StateLayout) -> Declarations:
    """What a fit leaves for the model itself."""
    return {**monitor.declare(layout), "recalls": Declared((Axis("recalls", constants.RECALLED),), Recall)}


def fit(spec: ModelSpec, clients: Sequence[Client], rows: Rows, stored: int, effort: int, is_whole: bool) -> Fitted:
    """`rows` are the last of so many `stored`. Unless it `is_whole`, only the simulator is fitted.

    It must not raise: the step that needs it is in the journal already.
    """
    rng = np.random.default_rng(stored)
    nothing = _without_model(spec, clients, has_failed=False)
    fitted = Fitted(None, monitor.Monitor(spec, nothing), nothing)
    try:
        with np.errstate(all="ignore"):
            simulators = _fit_simulators(spec, clients, rows, stored, effort, rng)
            if simulators is None:
                return fitted
            served, held_out, window, known = simulators
            assert served.lags is not None
            arrays = monitor.prepare(served.lags.regression, known) | {"recalls": served.recalls}
            fitted = Fitted(served, monitor.Monitor(spec, arrays), arrays, window=window)
            if spec.is_simulated.any():
                bands = bands_of(held_out, np.random.default_rng(stored))
                fitted = fitted._replace(bands=bands, tried=tried_in(served.data))
            if clients and is_whole:
                # A plan's errors are scaled once its course is known. A policy's paths each take their own.
                regression, is_served = served.lags.regression, served.lags.is_served
                lags = replace(served.lags, scales=find_scales(regression, is_served, is_served, served.predicts))
                for client in clients:
                    arrays |= client.fit(replace(served, lags=lags), replace(held_out, lags=lags), effort, rng)
            return fitted
    except (ArithmeticError, LookupError, ValueError):
        _log.exception("a fit of the model failed")
        # A client's failure leaves the simulator, since fitting that alone, after loading, would give it too.
        return fitted._replace(arrays=_without_model(spec, clients, has_failed=True))


def fit_bytes(layout: StateLayout, rows: int) -> int:
    """About the most that a fit holds at once: states, tapes, each member's residuals, sums, pasts and errors."""
    by_row = 2 * layout.answer_width + 7 * layout.values + 2 * constants.MEMBERS * layout.readings
    terms = layout.width + 2 * constants.MOST_PRODUCTS
    of_lags = layout.readings * (ALL_ROWS + 2) * constants.TERMS_PER_WATCHED**2 + MOST_PAST_NUMBERS
    of_bands = constants.LONGEST_CHOICE * constants.BAND_REPLAYS * layout.values // 2
    return 8 * (rows * by_row + 2 * constants.FOLDS * terms**2 + of_lags + of_bands)


def _fit_simulators(
    spec: ModelSpec, clients: Sequence[Client], rows: Rows, stored: int, effort: int, rng: np.random.Generator
) -> _Simulators | None:
    """None where the rows are too few."""
    if len(rows.links) < constants.LEAST_ROWS:
        return None
    data = unpack(spec.layout, rows, stored)
    if len(data.usable) < constants.LEAST_ROWS:
        return None
    wanted = np.any([spec.is_simulated, spec.layout.is_told, *(client.reads(data, rng) for client in clients)], axis=0)
    # A choice may be asked to gain reward, if any is sent.
    rewards = data.after[data.usable, spec.layout.reward]
    wanted[spec.layout.reward] |= spec.is_simulated.any() and bool(np.nan_to_num(rewards).any())
    values = relevant(data, wanted, rng) & data.known
    values |= spec.layout.is_clock & data.known & (spec.duration is not None)
    data = data.complete_in(values)
    if len(data.usable) < constants.LEAST_ROWS:
        return None

    training, structure, regression, known = select(spec, data, values, seed=stored)
    errors = one_step(fit_pilot(training, structure, stored), stored).errors
    shares = process_noise_shares(training, errors)
    noise = np.where(structure.lagged, np.inf, usual_size(errors))
    lags = Lags(regression, structure.lagged, variations(regression, structure.lagged, noise, rng))
    served = fit_ensemble(training, structure, range(constants.MEMBERS), constants.TREE_ROWS, rng, holds_out=False)
    held_out = fit_ensemble(training, structure, HELD_OUT, constants.TREE_ROWS // 2, rng)
    times = stored, stored + constants.DRIFT_AHEAD * effort
    # A plant that drifts is taken to be as it is now for half of the rows.
    window = len(training.data.usable) // (2 if structure.drifts else 1)
    return _Simulators(
        served=simulator_of(spec, replace(served, process_shares=shares), lags, times, rng),
        held_out=simulator_of(spec, replace(held_out, process_shares=shares), lags, times, rng),
        window=window if window < len(data.usable) else 0,
        known=known,
    )


def _without_model(spec: ModelSpec, clients: Sequence[Client], has_failed: bool) -> Arrays:
    arrays = monitor.blank(spec.layout) | {"recalls": Recall.new(constants.RECALLED)}
    for client in clients:
        arrays |= client.without_model(has_failed)
    return arrays
