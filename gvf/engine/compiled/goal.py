"""A choice's `minimize` and `keep`, as formulas of the model's values."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from gvf import limits
from gvf.engine.compiled.model_values import AFTER, BEFORE, FACTS
from gvf.engine.compiled.spec import CompiledSpec
from gvf.errors import InvalidInput, shown
from gvf.expressions.compiler import Compiler, Scope, Value
from gvf.expressions.formula import Formula
from gvf.expressions.margins import margin_of
from gvf.expressions.program import Program
from gvf.expressions.syntax import calls_in, names_in, predictions_in
from gvf.learners.kernel import Floats, Indices
from gvf.learners.model.states import Mask
from gvf.spec.derived import derivation_order


class CompiledGoal(NamedTuple):
    """A `Goal`."""

    columns: Indices
    is_read_before: Mask
    formula: Formula
    gaps: Formula
    units: list[int]
    """The register that is to hold the usual size of each of the `gaps`."""
    worths: Floats | None
    """By position: what an expression reads as a discrete action."""

    def scaled_to(self, before: Floats, after: Floats, actions: Floats) -> Callable[[Floats, Floats, Floats], Floats]:
        gaps = self.gaps(before, after, self._read(actions))
        sizes = [np.std(known) if len(known := gap[np.isfinite(gap)]) and np.ptp(known) else 1.0 for gap in gaps]
        formula = self.formula.given(dict(zip(self.units, map(float, sizes), strict=True)))
        return lambda before, after, actions: formula(before, after, self._read(actions))

    def _read(self, actions: Floats) -> Floats:
        return actions if self.worths is None else self.worths[actions.astype(np.int64)]


def compile_goal(compiled: CompiledSpec, minimize: str | float, keep: str | float) -> CompiledGoal:
    assert compiled.model is not None
    for field, text in ("minimize", minimize), ("keep", keep):
        if predictions_in(str(text)):
            raise InvalidInput(f"{field}: a GVF's answers cannot be simulated; write it in terms of the signals")
    program, actions, layout = Program(), compiled.actions, compiled.model.spec.layout
    before, after, action = program.inputs(layout.values), program.inputs(layout.values), program.inputs(actions.size)
    derived = _derived_anew(compiled, f"{minimize}", f"{keep}")
    refused = _refused(compiled, derived)
    scope = Scope(
        signals=_signals(compiled, program, after, derived, refused),
        previous=_signals(compiled, program, before, derived, refused),
        extras={"action": action, "reward": [after[layout.reward]]},
        actions=actions.worth,
        refused=refused,
        dimensions=actions.dimensions,
    )
    compiler = Compiler(program, scope, limits.GOAL_OPERATIONS)
    margin = margin_of(program, compiler.number("keep", keep))
    cost = compiler.number("minimize", minimize)

    code, initial = program.assemble()
    formula = Formula(code, initial, [cost, margin.register])
    read = set(formula.registers)
    columns = [k for k in range(layout.values) if before[k] in read or after[k] in read]
    inputs = {register: (FACTS, k) for k, register in enumerate(action)}
    for table, registers in (BEFORE, before), (AFTER, after):
        inputs |= {registers[column]: (table, k) for k, column in enumerate(columns)}
    units = {gap: unit for gap, unit in margin.units.items() if unit in read}
    return CompiledGoal(
        columns=np.array(columns, np.int64),
        is_read_before=np.array([before[k] in read for k in columns], bool),
        formula=formula.reading(inputs),
        gaps=Formula(code, initial, list(units)).reading(inputs),
        units=list(units.values()),
        worths=None if actions.continuous else np.array(list(actions.position)),
    )


def _derived_anew(compiled: CompiledSpec, *texts: str) -> list[str]:
    """The derived signals that are needed and have no memory, in order.

    They are computed from each path's readings after its errors are added. The errors of a flag such as `temp < 19`
    would say nothing of how near a plan comes to 19.
    """
    spec, found = compiled.spec, []
    needed = set().union(*map(names_in, texts)) if spec.derived else set()
    for name in reversed(derivation_order(spec)):
        text = str(spec.derived[name].value)
        if name in needed and not calls_in(text) & {"average", "prediction"}:
            needed |= names_in(text)
            found.append(name)
    return found[::-1]


def _refused(compiled: CompiledSpec, derived: list[str]) -> dict[str, str]:
    spec, refused = compiled.spec, dict(compiled.observer.refused)
    for name in spec.signals.keys() | spec.derived.keys():
        if name not in compiled.model_columns and name not in derived and name not in refused:
            refused[name] = f"{shown(name)} is not modelled; list it in the spec's `model.signals`"
    return refused


def _signals(
    compiled: CompiledSpec, program: Program, values: range, derived: list[str], refused: Mapping[str, str]
) -> dict[str, Value]:
    signals: dict[str, Value] = {
        name: [values[k] for k in columns] for name, columns in compiled.model_columns.items() if name not in derived
    }
    compiler = Compiler(program, Scope(signals, refused=refused), limits.GOAL_OPERATIONS)
    for name in derived:
        signals[name] = compiler.vector(f"derived.{name}.value", compiled.spec.derived[name].value)
    return signals
