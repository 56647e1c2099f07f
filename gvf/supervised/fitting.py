"""Checks a horde and a table, and hands the horde's own arrays to the compiled loop."""

import contextlib
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from gvf.engine.discovery import sparsity_of, tester_of
from gvf.engine.learning import Learning
from gvf.engine.state import State
from gvf.errors import Conflict, InvalidInput, expected
from gvf.features.ltu import LtuEncoder
from gvf.features.scales import CENTRE, COLUMNS, SPREAD
from gvf.horde import Horde
from gvf.learners import statistics
from gvf.learners.kernel import Floats
from gvf.spec.features import FeatureSearch
from gvf.spec.learners import learner_of
from gvf.spec.validation import gvf_field
from gvf.supervised.loop import Coding, Output, Searching, learn_examples

# Python notices Ctrl-C only between calls of the loop.
_EXAMPLES_AT_ONCE = 10_000


def fit(horde: Horde, inputs: ArrayLike, targets: ArrayLike) -> Floats:
    """Learn from each example in turn, as the horde would from a terminated transition that stays in one state.

    The horde's features are a `bias` and then an `ltu`, and its GVFs have `gamma: 0` and the learner `td`. `inputs`
    has a column for each value of the units' signals, and `targets` one for each GVF's cumulant. Returns the
    predictions, shaped like `targets`, each from just before its example was learned.
    """
    if not isinstance(horde, Horde):
        raise expected("horde", "a gvf.Horde in this process", type(horde).__name__)
    with horde._lock:
        state = horde._engine.state
        _check(state)
        learning, ltu = state.learning, state.plan.observer.features.ltus[1]
        readings, cumulants = _table("inputs", inputs, ltu.width), _table("targets", targets, len(state.plan.names))
        if len(readings) != len(cumulants):
            raise expected("targets", f"{len(readings):,} rows, as the inputs have", len(cumulants))
        # Divergence is judged against the largest cumulant seen.
        largest = learning.table[statistics.LARGEST_CUMULANT]
        np.maximum(largest, np.abs(cumulants).max(axis=0, initial=0.0), out=largest)
        learning.settle()
        for stream in state.streams:
            learning.clear(stream)
        coding, searching, predictions = _coding(learning, ltu), _searching(learning), np.empty_like(cumulants)
        for start in range(0, len(readings), _EXAMPLES_AT_ONCE):
            some = slice(start, start + _EXAMPLES_AT_ONCE)
            with _output(learning) as output:
                learn_examples(readings[some], cumulants[some], coding, searching, output, predictions[some])
            state.counts.steps += len(readings[some])
    return predictions.reshape(np.shape(targets))


def _check(state: State) -> None:
    spec = state.plan.spec
    if (kinds := [block.kind for block in spec.features or ()]) != ["bias", "ltu"]:
        raise expected("features", "a 'bias' and then an 'ltu', for `fit`", kinds)
    if not spec.gvfs:
        raise InvalidInput("gvfs: `fit` needs at least one GVF")
    if state.learning.policy_inputs.behavior:
        raise InvalidInput("behavior: `fit` sees no actions, so it cannot keep an estimated behaviour up to date")
    for gvf, diverged in zip(spec.gvfs, state.learning.table[statistics.DIVERGED], strict=True):
        field, (kind, parameters) = gvf_field(gvf.name), learner_of(gvf)
        needs = {"gamma": (0, gvf.gamma), "policy": (None, gvf.policy), "learner.kind": ("td", kind)}
        for key, (wanted, given) in (needs | {"learner.interest": (1, parameters.get("interest"))}).items():
            if given != wanted:
                raise expected(f"{field}.{key}", f"{'none' if wanted is None else repr(wanted)}, for `fit`", given)
        if diverged:
            raise Conflict(f"{field} has diverged; reset it first")
    if state.paused:
        raise Conflict("the horde is paused; resume it first")


def _table(field: str, given: ArrayLike, columns: int) -> Floats:
    try:
        table = np.require(given, np.float64, ["C", "W", "E"])
    except (TypeError, ValueError):
        raise expected(field, "a table of numbers", given) from None
    if table.shape[1:] != (columns,) and (table.ndim, columns) != (1, 1):
        raise expected(field, f"the shape [examples, {columns}]", list(table.shape))
    table = table.reshape(-1, columns)
    if not np.isfinite(table).all():
        row, column = np.argwhere(~np.isfinite(table))[0]
        raise expected(f"{field}[{row}, {column}]", "a finite number", float(table[row, column]))
    return table


def _coding(learning: Learning, ltu: LtuEncoder) -> Coding:
    observer = learning.plan.observer
    if ltu.block.match is None:
        return Coding(ltu.units, ltu.recipe, observer.scales, np.arange(ltu.width), ltu.limit)
    scales = np.zeros((ltu.width, COLUMNS))
    scales[:, CENTRE], scales[:, SPREAD] = observer.constants[ltu.registers[1:]]
    return Coding(ltu.units, ltu.recipe, scales, np.arange(0), ltu.limit)


def _searching(learning: Learning) -> Searching:
    search = learning.discoveries.get(1)
    settings, sums = (search.settings, search.error_sums) if search else (FeatureSearch(), np.zeros((0, 0)))
    gradient = settings.gradient
    descent = (gradient.alpha, gradient.slope, gradient.sign) if gradient else (0.0, 0.0, False)
    return Searching(bool(search), tester_of(settings), bool(settings.adapt), sparsity_of(settings), *descent, sums)


@contextlib.contextmanager
def _output(learning: Learning) -> Iterator[Output]:
    """Lends the bank's arrays as float64, so that one compiled loop serves both precisions."""
    shared = learning.banks["td"].shared
    lent = {name: array.astype(np.float64, copy=False) for name, array in shared.items()}
    alphas = [learner_of(gvf).parameters["alpha"] for gvf in learning.plan.by_column]
    gains, updates, peaks = (lent.get(name, np.zeros((0, 0))) for name in ("gains", "updates", "peaks"))
    alpha = np.array([given["scaled"] if isinstance(given, dict) else given for given in alphas], np.float64)
    scaled = np.array([isinstance(given, dict) for given in alphas], np.float64)
    yield Output(
        lent["weights"], gains, updates, peaks, np.ones_like(gains), alpha, scaled, learning.policy_inputs.norm
    )
    with np.errstate(over="ignore"):
        for name, array in lent.items():
            shared[name][:] = array
    learning.table[statistics.DIVERGED, ~np.isfinite(shared["weights"]).all(axis=0)] = 1.0
