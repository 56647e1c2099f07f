"""Every GVF's cumulant, γ, ρ and parameters for one transition, from one run of one program."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gvf.actions import Actions
from gvf.engine.observations import Observation, Observer
from gvf.errors import InvalidInput, expected, unknown
from gvf.expressions.compiler import Compiler, Scope, Value
from gvf.expressions.program import Op, Program, run
from gvf.policies import Policies
from gvf.spec.defaults import describe_bounds, learner_of
from gvf.spec.models import GvfSpec, HordeSpec, WhenPolicy
from gvf.spec.validation import gvf_field
from learners import LEARNERS
from learners.bank import Step
from learners.kernel import Floats, Indices, kernel


class Questions:
    """Fills a table with a column for each of `gvfs`, and a row for each of `rows`."""

    def __init__(self, spec: HordeSpec, gvfs: Sequence[GvfSpec], observer: Observer, actions: Actions) -> None:
        self._program = program = Program()
        before, after = program.inputs(observer.size), program.inputs(observer.size)
        behavior_prob, reward, self._terminated, self._norm = program.inputs(4)
        action = program.inputs(actions.size)
        self._zero, self._one = program.constant(0.0), program.constant(1.0)

        refused = observer.refused | {
            "action": "`action` needs the spec's `actions`, and exists only in a question or a `when` policy",
            "reward": "`reward` exists only in `cumulant`, `gamma` and `terminal`",
        }
        now, arrived = [{n: [at[r] for r in value] for n, value in observer.signals.items()} for at in (before, after)]
        taken: dict[str, Value] = {"action": action} if action else {}
        self._state = Compiler(program, Scope(now, refused=refused))
        self._next_state = Compiler(program, Scope(arrived, refused=refused))
        self._outcome = Compiler(program, Scope(arrived, now, taken | {"reward": [reward]}, actions.worth, refused))
        choice = Compiler(program, Scope(now, None, taken, actions.worth, refused))
        policies = Policies(actions, self._state, choice, action)
        behavior = policies.behavior(spec.behavior, behavior_prob)
        self._ratios = {name: policies.ratio(f"policies.{name}", p, behavior) for name, p in spec.policies.items()}

        columns = [self._compile(gvf) for gvf in gvfs]
        self.rows = list(dict.fromkeys([*Step._fields, *(row for column in columns for row in column)]))
        self._sources = np.array([[c.get(row, self._zero) for c in columns] for row in self.rows], np.int64)
        self._code, self._registers = program.assemble()
        self.table = np.zeros(self._sources.shape)

        off_policy = [(gvf.name, spec.policies[gvf.policy]) for gvf in gvfs if gvf.policy is not None]
        self.needs_action = bool(off_policy) or "action" in self._outcome.extras_used
        weighted = (name for name, policy in off_policy if not isinstance(policy, WhenPolicy))
        self.needing_behavior_prob = None if spec.behavior else next(weighted, None)
        """The name of a GVF that cannot learn from a transition without `behavior_prob`."""

    def evaluate(self, before: Observation, after: Observation, facts: Sequence[float]) -> Floats:
        """`facts` are `behavior_prob` (0 where not sent), the reward, `terminated`, ‖φ‖², and the action."""
        inputs = np.concatenate((before.values, after.values, facts))
        _evaluate(self._code, self._registers, inputs, self._sources, self.table)
        return self.table

    def _compile(self, gvf: GvfSpec) -> dict[str, int]:
        field, emit, zero = gvf_field(gvf.name), self._program.emit, self._zero
        gamma = self._bounded(self._outcome, f"{field}.gamma", gvf.gamma, 0.0, 1.0)
        gamma = emit(Op.CHOOSE, self._terminated, zero, gamma)
        cumulant = self._bounded(self._outcome, f"{field}.cumulant", gvf.cumulant, -math.inf, math.inf)
        if gvf.terminal is not None:
            ending = emit(Op.SUBTRACT, self._one, gamma)
            outcome = self._bounded(self._outcome, f"{field}.terminal", gvf.terminal, -math.inf, math.inf)
            cumulant = emit(Op.CHOOSE, ending, emit(Op.ADD, cumulant, emit(Op.MULTIPLY, ending, outcome)), cumulant)
        if gvf.policy is not None and gvf.policy not in self._ratios:
            raise InvalidInput(f"{field}.policy: {unknown('policy', gvf.policy, self._ratios)}")
        rho = self._one if gvf.policy is None else self._ratios[gvf.policy]
        column = {"cumulant": cumulant, "gamma_next": gamma, "rho": rho, "interest": self._one}

        learner = learner_of(gvf)
        bank = LEARNERS[learner.kind]
        for name, parameter in bank.parameters.items():
            value, where = learner.parameters[name], f"{field}.learner.{name}"
            if isinstance(value, dict):
                scale = Op.MULTIPLY if parameter.norm_power > 0 else Op.DIVIDE
                column[name] = emit(scale, self._program.constant(value["scaled"]), self._norm)
                if name in ("alpha", "u0"):
                    column["scaled"] = self._one
            else:
                row = "lam" if name == "lambda" else name
                column[row] = self._bounded(self._state, where, value, parameter.low, parameter.high)
        if bank.reads_next_lambda:
            lam_next = self._next_state.number(f"{field}.learner.lambda", learner.parameters["lambda"])
            column["lam_next"] = emit(Op.CHOOSE, gamma, lam_next, zero)
        return column

    def _bounded(self, compiler: Compiler, field: str, expression: Any, low: float, high: float) -> int:
        register = compiler.number(field, expression)
        value = self._program.value(register)
        if value is not None and not (math.isfinite(value) and low <= value <= high):
            raise expected(field, describe_bounds(low, high), expression)
        return register


@kernel
def _evaluate(code: Indices, registers: Floats, inputs: Floats, sources: Indices, table: Floats) -> None:
    for k in range(len(inputs)):
        registers[k] = inputs[k]
    run(code, registers)
    for row in range(len(table)):
        for g in range(table.shape[1]):
            table[row, g] = registers[sources[row, g]]
