"""Policies, compiled into the same program as the rest of a horde's questions.

A probability that is out of range at run time becomes NaN, which makes the GVFs that need it skip.
"""

import functools
import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from gvf.actions import Actions
from gvf.errors import InvalidInput, expected, unknown
from gvf.expressions.compiler import Compiler, Value
from gvf.expressions.program import Op
from gvf.spec.fields import Expressions
from gvf.spec.holds import held_numbers
from gvf.spec.policies import Behavior, DiscretePolicy, EstimatedPolicy, GaussianPolicy, GreedyPolicy, HoldPolicy

# Lets 0.3333 stand for a third.
_SUM_TOLERANCE = 1e-3
# A Gaussian gives every action some density, so without a bound every step would count as following it.
_USUAL_STDS = 3.0


class Situation(NamedTuple):
    """What a policy can know of one state."""

    compiler: Compiler
    action_values: Mapping[str, Value]
    estimate: Value
    searched: Mapping[str, Value]
    """The distribution of each searched policy's current version."""


class Policies:
    """A distribution is each discrete action's probability; or each dimension's mean, and then each one's std."""

    def __init__(self, actions: Actions, situation: Situation) -> None:
        self._actions, self._situation, self._state = actions, situation, situation.compiler
        self._emit, self._constant = self._state.program.emit, self._state.program.constant
        self._zero, self._nan = self._constant(0.0), self._constant(math.nan)

    def distribution(self, field: str, policy: Behavior) -> list[int]:
        actions = self._actions
        if isinstance(policy, GaussianPolicy) and not actions.continuous:
            raise InvalidInput(f"{field}: a `gaussian` policy needs continuous actions: named ones, or `{{size: n}}`")
        if isinstance(policy, DiscretePolicy | GreedyPolicy) and not actions.names:
            raise InvalidInput(f"{field}: a `{policy.kind}` policy needs `actions` to be a list of names")
        match policy:
            case DiscretePolicy():
                return self._listed(field, policy)
            case GreedyPolicy():
                return self._greedy(self._situation.action_values[policy.gvf], policy.epsilon)
            case GaussianPolicy():
                return self._gaussian(field, policy)
            case HoldPolicy():
                return self._held(held_numbers(field, policy, actions))
            case EstimatedPolicy():
                return list(self._situation.estimate)

    def likelihood(self, distribution: Value, action: Value) -> int:
        """The probability of a discrete action, or the logarithm of a continuous one's density."""
        emit, size = self._emit, self._actions.size
        if not self._actions.continuous:
            taken = self._nan
            for worth, probability in zip(self._actions.position, distribution, strict=True):
                taken = emit(Op.CHOOSE, emit(Op.EQUAL, action[0], self._constant(worth)), probability, taken)
            return taken
        total = self._constant(-0.5 * math.log(2 * math.pi) * size)
        for value, mean, std in zip(action, distribution[:size], distribution[size:], strict=True):
            z = emit(Op.DIVIDE, emit(Op.SUBTRACT, value, mean), std)
            half_square = emit(Op.MULTIPLY, emit(Op.MULTIPLY, z, z), self._constant(0.5))
            total = emit(Op.SUBTRACT, emit(Op.SUBTRACT, total, half_square), emit(Op.LOG, std))
        return total

    def is_usual(self, distribution: Value, action: Value) -> int:
        """Whether each number of a continuous action is near its mean. A held action has no std, so must equal it."""
        emit, size, near = self._emit, self._actions.size, []
        for value, mean, std in zip(action, distribution[:size], distribution[size:], strict=True):
            reach = emit(Op.MULTIPLY, std, self._constant(_USUAL_STDS))
            near.append(emit(Op.AT_MOST, emit(Op.ABS, emit(Op.SUBTRACT, value, mean)), reach))
        return emit(Op.AVERAGE, self._fold(Op.MIN, near), self._zero, self._zero)

    def behavior(self, distribution: Value | None, action: Value, sent: int) -> int:
        """The likelihood μ(A|S): the `sent` one where that is not 0, or else the spec's."""
        given = self._emit(Op.LOG, sent) if self._actions.continuous else sent
        return (
            given if distribution is None else self._emit(Op.CHOOSE, sent, given, self.likelihood(distribution, action))
        )

    def ratio(self, target: int, behavior: int) -> int:
        """ρ, from two likelihoods."""
        if self._actions.continuous:
            return self._emit(Op.EXP, self._emit(Op.SUBTRACT, target, behavior))
        return self._emit(Op.DIVIDE, target, behavior)

    def _listed(self, field: str, policy: DiscretePolicy) -> list[int]:
        emit, value_of = self._emit, self._state.program.value
        named = {}
        for name, expression in policy.probs.items():
            if name not in self._actions.worth:
                raise InvalidInput(f"{field}.probs: {unknown('action', name, self._actions.names)}")
            named[name] = self._state.number(f"{field}.probs.{name}", expression)
            if (value := value_of(named[name])) is not None and not 0 <= value <= 1:
                raise expected(f"{field}.probs.{name}", "a probability from 0 to 1", value)
        total = self._fold(Op.ADD, [self._zero, *named.values()])
        if (value := value_of(total)) is not None and abs(value - 1) > _SUM_TOLERANCE:
            raise InvalidInput(f"{field}.probs: expected probabilities that sum to 1, got a sum of {value:g}")

        excess = emit(Op.ABS, emit(Op.SUBTRACT, total, self._constant(1.0)))
        sums_to_one = emit(Op.AT_MOST, excess, self._constant(_SUM_TOLERANCE))
        # 1 − p − q can round to just below 0.
        none_negative = emit(Op.AT_MOST, self._constant(-1e-12), self._fold(Op.MIN, named.values()))
        valid = emit(Op.MIN, sums_to_one, none_negative)
        probabilities = (emit(Op.MAX, named.get(name, self._zero), self._zero) for name in self._actions.names)
        return [emit(Op.CHOOSE, valid, probability, self._nan) for probability in probabilities]

    def _greedy(self, values: Value, epsilon: float) -> list[int]:
        """The best actions share 1 − ε evenly, and all share ε."""
        emit, best = self._emit, self._fold(Op.MAX, values)
        is_best = [emit(Op.EQUAL, value, best) for value in values]
        share = emit(Op.DIVIDE, self._constant(1.0 - epsilon), self._fold(Op.ADD, is_best))
        return [emit(Op.ADD, emit(Op.MULTIPLY, flag, share), self._constant(epsilon / len(values))) for flag in is_best]

    def _held(self, numbers: list[float]) -> list[int]:
        if self._actions.continuous:
            return [*map(self._constant, numbers), *[self._zero] * len(numbers)]
        return [self._constant(float(worth == numbers[0])) for worth in self._actions.position]

    def _gaussian(self, field: str, policy: GaussianPolicy) -> list[int]:
        stds = self._per_axis(f"{field}.std", policy.std)
        for std in stds:
            if (value := self._state.program.value(std)) is not None and not 0 < value < math.inf:
                raise expected(f"{field}.std", "a number above 0", value)
        return self._per_axis(f"{field}.mean", policy.mean) + stds

    def _per_axis(self, field: str, expressions: Expressions) -> list[int]:
        if isinstance(expressions, dict):
            named = zip(self._actions.labels, self._actions.in_order(field, expressions), strict=True)
            return [self._state.number(f"{field}.{label}", expression) for label, expression in named]
        listed = expressions if isinstance(expressions, list) else [expressions]
        registers = [register for expression in listed for register in self._state.vector(field, expression)]
        if len(registers) not in (1, self._actions.size):
            raise expected(field, f"one value, or {self._actions.size}", expressions)
        return registers * (self._actions.size // len(registers))

    def _fold(self, op: Op, registers: Iterable[int]) -> int:
        return functools.reduce(functools.partial(self._emit, op), registers)
