"""Checks a horde and a table, and gives the table's rows to the engine's loop, a chunk at a time."""

import numpy as np
from numpy.typing import ArrayLike

from gvf.engine import step
from gvf.engine.pipeline import Pipeline
from gvf.engine.state import State
from gvf.errors import Conflict, InvalidInput, expected
from gvf.features.scales import track_scales
from gvf.horde import Horde
from gvf.learners.chunk import ACTION, LIVE, TD_ERROR, TERMINATED
from gvf.learners.kernel import Floats, Indices, kernel
from gvf.learners.records import Records
from gvf.spec.learners import learner_of
from gvf.spec.validation import gvf_field

# No user's stream can have this name.
_STREAM = ""
# These statistics judge divergence. The others compare a stream's answers with what followed, and examples have none.
_KEPT = ["diverged", "largest_cumulant"]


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
        learning, ltu = state.learning, state.compiled.observer.features.ltus[1]
        readings, cumulants = _table("inputs", inputs, ltu.width), _table("targets", targets, len(state.compiled.names))
        if len(readings) != len(cumulants):
            raise expected("targets", f"{len(readings):,} rows, as the inputs have", len(cumulants))
        for stream in state.streams:
            learning.clear(stream)
        before = learning.table.copy()
        learning.add_stream(_STREAM)
        try:
            predictions = _learn(state, readings, cumulants)
        finally:
            learning.forget(_STREAM)
            before[_KEPT] = learning.table[_KEPT]
            learning.table[:] = before
    return predictions.reshape(np.shape(targets))


def _learn(state: State, readings: Floats, cumulants: Floats) -> Floats:
    learning, observer, done = state.learning, state.compiled.observer, 0
    registers, predictions = observer.features.ltus[1].registers, np.empty_like(cumulants)
    numbers, facts = np.arange(step.MOST_STEPS), np.zeros((step.MOST_STEPS, ACTION + state.compiled.actions.size))
    signals = np.tile(np.nan_to_num(observer.constants), (step.MOST_STEPS, 1))
    facts[:, TERMINATED] = 1.0
    pipeline: Pipeline | None = None
    while done < len(readings):
        most = step.longest_chunk(state.compiled, learning.policy_inputs, learning.discoveries.values())
        count, some = min(most, len(readings) - done), slice(done, done + most)
        _fill_examples(signals, readings[some], registers, observer.scales)
        own = numbers[:count]
        if pipeline is None or len(pipeline.facts) != count:
            pipeline = Pipeline(learning, signals[:count], facts[:count], own, own, observer.features.most_active)
        pipeline.run(_STREAM, (), cumulants=cumulants[some])
        # Where γ = 0, δ is the target less the prediction.
        predictions[some] = np.where(pipeline.inputs[:, LIVE], cumulants[some] - pipeline.answers[:, TD_ERROR], np.nan)
        done, state.counts.steps = done + count, state.counts.steps + count
    return predictions


@kernel
def _fill_examples(states: Floats, readings: Floats, registers: Indices, scales: Records) -> None:
    """Writes the units' inputs into the states, with their scales where those are learned."""
    for t in range(len(readings)):
        for j in range(readings.shape[1]):
            states[t, registers[0, j]] = readings[t, j]
        for j in range(len(scales)):
            states[t, registers[1, j]], states[t, registers[2, j]] = scales[j].centre, scales[j].spread
        track_scales(scales, states[t], registers[0, : len(scales)])


def _check(state: State) -> None:
    spec = state.compiled.spec
    if (kinds := [block.kind for block in spec.features or ()]) != ["bias", "ltu"]:
        raise expected("features", "a 'bias' and then an 'ltu', for `fit`", kinds)
    if not spec.gvfs:
        raise InvalidInput("gvfs: `fit` needs at least one GVF")
    if state.learning.policy_inputs.behavior:
        raise InvalidInput("behavior: `fit` sees no actions, so it cannot keep an estimated behaviour up to date")
    for gvf, diverged in zip(spec.gvfs, state.learning.table["diverged"], strict=True):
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
