"""Transitions as one GVF would see them, with nothing learned."""

import copy
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from gvf.engine.plan import Plan
from gvf.engine.requests import check_transition
from gvf.engine.state import State
from gvf.engine.streams import Stream
from gvf.learners import statistics
from gvf.learners.bank import Numbers
from gvf.learners.kernel import Features
from gvf.spec.learners import greedy_sources


class DryStep(NamedTuple):
    phi: Features
    phi_next: Features
    cumulant: float
    gamma_next: float
    rho: float
    lam: float
    interest: float
    norm: float
    """The recent mean ‖φ‖², by which a scaled step size is divided."""
    is_start: bool
    """No trace leads into this step."""
    live: bool
    """False where the GVF would skip it. Its numbers are then 0."""
    numbers: Numbers
    """Everything else that its learner would be given, each with a last axis of length 1."""


class DryRun:
    """Make it in the horde's thread. It then shares nothing with the horde, and can run anywhere, once."""

    def __init__(self, state: State, gvf: str) -> None:
        spec = state.plan.spec
        self.gvf = state.plan.by_column[state.plan.column(gvf)]
        needed = {gvf, *greedy_sources(spec)}
        self._spec = spec.model_copy(update={"gvfs": [other for other in spec.gvfs if other.name in needed]})
        self._policy_inputs = copy.deepcopy(state.learning.policy_inputs)
        self._observer_arrays = copy.deepcopy(state.plan.observer.arrays())
        self.features = state.plan.observer.features.size

    def steps(self, transitions: Iterable[Any]) -> Iterator[DryStep]:
        """One for each transition that would be learned from. `seq` plays no part."""
        plan, stream, inputs = Plan(self._spec), Stream(), self._policy_inputs
        column, table = plan.column(self.gvf.name), np.zeros((statistics.ROWS, len(plan.names)))
        views, was_live = plan.questions.numbers(plan.questions.table, slice(column, column + 1)), False
        plan.observer.take_over(self._observer_arrays)
        for k, transition in enumerate(transitions):
            message = check_transition(f"transitions[{k}]", transition, plan, stream.continuing)
            before, after, is_unbroken = stream.move(message, plan.observer)
            if before is None:
                was_live = False
                continue
            plan.observer.adapt(before)
            statistics.mask_invalid(inputs.take(plan, before, after, message), table)
            numbers = {name: view.copy() for name, view in views.items()}
            values = [float(numbers[name][0]) for name in ("cumulant", "gamma_next", "rho", "lam", "interest")]
            is_start, was_live = not (is_unbroken and was_live), bool(numbers["live"][0])
            yield DryStep._make([before.phi, after.phi, *values, float(inputs.norm[0]), is_start, was_live, numbers])
