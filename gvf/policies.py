"""Policies, compiled into the same program as the rest of a horde's questions.

A probability that is out of range at run time becomes NaN, which makes the GVFs that need it skip.
"""

import functools
import math

from gvf.actions import Actions
from gvf.errors import InvalidInput, expected, unknown
from gvf.expressions.compiler import Compiler, Value
from gvf.expressions.program import Op
from gvf.spec.models import Behavior, DiscretePolicy, GaussianPolicy, Policy, WhenPolicy

# Lets 0.3333 stand for a third.
_SUM_TOLERANCE = 1e-3


class Policies:
    """`state` compiles expressions of the state in which an action is taken; `choice` also knows `action`."""

    def __init__(self, actions: Actions, state: Compiler, choice: Compiler, action: Value) -> None:
        self._actions, self._state, self._choice, self._action = actions, state, choice, action
        self._emit, self._constant = state.program.emit, state.program.constant
        self._nan = self._constant(math.nan)

    def behavior(self, policy: Behavior | None, sent: int) -> int:
        """μ(A|S), or its logarithm for continuous actions: the `sent` one, or else the spec's."""
        given = self._emit(Op.MAX, sent, self._constant(0.0))
        given = self._emit(Op.LOG, given) if self._actions.continuous else given
        if policy is None:
            return given
        return self._emit(Op.CHOOSE, sent, given, self._likelihood("behavior", policy))

    def ratio(self, field: str, policy: Policy, behavior: int) -> int:
        """ρ = π(A|S)/μ(A|S)."""
        if isinstance(policy, WhenPolicy):
            if not self._actions.size:
                raise InvalidInput(f"{field}: a `when` policy needs the spec's `actions`")
            condition = self._choice.number(f"{field}.condition", policy.condition)
            return self._emit(Op.UNEQUAL, condition, self._constant(0.0))
        target = self._likelihood(field, policy)
        if self._actions.continuous:
            return self._emit(Op.EXP, self._emit(Op.SUBTRACT, target, behavior))
        return self._emit(Op.DIVIDE, target, behavior)

    def probabilities(self, field: str, policy: DiscretePolicy, state: Compiler) -> list[int]:
        """π(a|s) for every action, in the state that `state` compiles for."""
        if not self._actions.names:
            raise InvalidInput(f"{field}: a `discrete` policy needs `actions` to be a list of names")
        zero, value_of = self._constant(0.0), state.program.value
        named = {}
        for name, expression in policy.probs.items():
            if name not in self._actions.worth:
                raise InvalidInput(f"{field}.probs: {unknown('action', name, self._actions.names)}")
            named[name] = state.number(f"{field}.probs.{name}", expression)
            if (value := value_of(named[name])) is not None and not 0 <= value <= 1:
                raise expected(f"{field}.probs.{name}", "a probability from 0 to 1", value)
        total = functools.reduce(functools.partial(self._emit, Op.ADD), named.values(), zero)
        if (value := value_of(total)) is not None and abs(value - 1) > _SUM_TOLERANCE:
            raise InvalidInput(f"{field}.probs: expected probabilities that sum to 1, got a sum of {value:g}")

        excess = self._emit(Op.ABS, self._emit(Op.SUBTRACT, total, self._constant(1.0)))
        least = functools.reduce(functools.partial(self._emit, Op.MIN), named.values(), zero)
        valid = self._emit(
            Op.MIN,
            self._emit(Op.AT_MOST, excess, self._constant(_SUM_TOLERANCE)),
            self._emit(Op.AT_MOST, self._constant(-1e-12), least),  # 1 − p − q can round to below 0.
        )
        probabilities = (self._emit(Op.MAX, named.get(name, zero), zero) for name in self._actions.names)
        return [self._emit(Op.CHOOSE, valid, probability, self._nan) for probability in probabilities]

    def _likelihood(self, field: str, policy: DiscretePolicy | GaussianPolicy) -> int:
        if isinstance(policy, GaussianPolicy):
            return self._log_density(field, policy)
        taken = self._nan
        probabilities = self.probabilities(field, policy, self._state)
        for worth, probability in zip(self._actions.position, probabilities, strict=True):
            is_taken = self._emit(Op.EQUAL, self._action[0], self._constant(worth))
            taken = self._emit(Op.CHOOSE, is_taken, probability, taken)
        return taken

    def _log_density(self, field: str, policy: GaussianPolicy) -> int:
        if not self._actions.continuous:
            raise InvalidInput(f"{field}: a `gaussian` policy needs continuous actions: `actions: {{size: n}}`")
        emit = self._emit
        total = self._constant(-0.5 * math.log(2 * math.pi) * self._actions.size)
        means, stds = self._per_axis(f"{field}.mean", policy.mean), self._per_axis(f"{field}.std", policy.std)
        for action, mean, std in zip(self._action, means, stds, strict=True):
            if (value := self._state.program.value(std)) is not None and not 0 < value < math.inf:
                raise expected(f"{field}.std", "a number above 0", value)
            z = emit(Op.DIVIDE, emit(Op.SUBTRACT, action, mean), std)
            half_square = emit(Op.MULTIPLY, emit(Op.MULTIPLY, z, z), self._constant(0.5))
            total = emit(Op.SUBTRACT, emit(Op.SUBTRACT, total, half_square), emit(Op.LOG, std))
        return total

    def _per_axis(self, field: str, expressions: float | str | list[float | str]) -> list[int]:
        listed = expressions if isinstance(expressions, list) else [expressions]
        registers = [register for expression in listed for register in self._state.vector(field, expression)]
        if len(registers) not in (1, self._actions.size):
            raise expected(field, f"one value, or {self._actions.size}", expressions)
        return registers * (self._actions.size // len(registers))
