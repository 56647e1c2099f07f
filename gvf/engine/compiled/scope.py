"""What is known about a transition, as registers of one program: both states, the action, and the policies."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from gvf.actions import Actions
from gvf.engine.observing.observations import Observer
from gvf.errors import InvalidInput, shown, unknown
from gvf.expressions.compiler import Compiler, Scope, Value
from gvf.expressions.program import Op, Program
from gvf.learners import chunk
from gvf.policies import Policies, Situation
from gvf.spec.asks import Rate
from gvf.spec.learners import greedy_sources, learns_action_values
from gvf.spec.models import HordeSpec
from gvf.spec.policies import Behavior, EstimatedPolicy, HoldPolicy, Policy, SearchedPolicy, WhenPolicy
from gvf.spec.searched import searched_policies


class CompiledPolicy(NamedTuple):
    rho: int
    taken: int
    """π(A|S)."""
    now: Value
    next: Value
    """Its distribution in each state. A `when` policy has none."""


class _StateInputs(NamedTuple):
    signals: Mapping[str, Value]
    predictions: Mapping[str, int]
    for_policies: tuple[Mapping[str, Value], Value, Mapping[str, Value]]


class TransitionScope:
    """The program's inputs are each state's values followed by its `PolicyInputs`, then the mean ‖φ‖² and the facts."""

    def __init__(self, spec: HordeSpec, observer: Observer, actions: Actions) -> None:
        self.program = program = Program()
        self._spec, self._observer, self._actions = spec, observer, actions
        self._refused = observer.refused | {
            "action": "`action` needs the spec's `actions`, and exists only in a question or a `when` policy",
            "reward": "`reward` exists only in `cumulant`, `gamma` and `terminal`",
        }
        _check_greedy_sources(spec)
        self.values: list[range] = []
        """The registers of each state's values."""
        left, arrived = self._state_inputs(), self._state_inputs()
        (self.norm,), facts = program.inputs(1), program.inputs(chunk.ACTION)
        self.state_size = self.norm // 2
        """How many inputs a state has, and so where the second one's begin."""
        behavior_prob, reward, self.action_position = (
            facts[chunk.BEHAVIOR_PROB],
            facts[chunk.REWARD],
            facts[chunk.POSITION],
        )
        self.terminated, self.truncated = facts[chunk.TERMINATED], facts[chunk.TRUNCATED]
        self._action = action = program.inputs(actions.size)
        self.facts = [*facts, *action]

        taken: dict[str, Value] = {"action": action} if action else {}
        self.state, self.next_state = (self._compiler(state, state.predictions) for state in (left, arrived))
        # An action is chosen after the answer for its state is given, and the next state holds that answer.
        given, outcome = arrived.predictions, taken | {"reward": [reward]}
        choice = Scope(left.signals, None, taken, actions.worth, self._refused, None, given, actions.dimensions)
        self.outcome = Compiler(
            program, replace(choice, signals=arrived.signals, previous=left.signals, extras=outcome)
        )
        self._choice = Compiler(program, choice)
        self._situations = [Situation(self._compiler(state, given), *state.for_policies) for state in (left, arrived)]
        self._policies, self._next_policies = (Policies(actions, situation) for situation in self._situations)

        if isinstance(spec.behavior, EstimatedPolicy) and not actions.size:
            raise InvalidInput("behavior: an `estimated` policy needs the spec's `actions`")
        if isinstance(spec.behavior, HoldPolicy) and actions.continuous:
            raise InvalidInput(
                "behavior: a `hold` of a continuous action has no density, so it gives no ratios; "
                "leave `behavior` out, as the default learners need none"
            )
        habit = None if spec.behavior is None else self._policies.distribution("behavior", spec.behavior)
        self.mu = self._policies.behavior(habit, action, behavior_prob)
        self.behavior = None if spec.behavior is None else self._compile("behavior", "", spec.behavior)
        self.policies = {name: self._compile(f"policies.{name}", name, p) for name, p in spec.policies.items()}
        self.seconds = self._seconds()
        """How long the transition took, where the spec has `time`."""
        self.usual_seconds = self.values[1][observer.usual_step] if isinstance(spec.time, str) else self.seconds
        """How long its stream's transitions usually take."""

    def fits(self, policy: CompiledPolicy) -> int:
        """Whether the policy might well have taken the action. Unlike ρ, this needs no knowledge of the behaviour."""
        return (
            self._policies.is_usual(policy.now, self._action)
            if policy.now and self._actions.continuous
            else policy.taken
        )

    def _state_inputs(self) -> _StateInputs:
        program, actions = self.program, self._actions
        values = program.inputs(self._observer.computed)
        self.values.append(values)
        signals: dict[str, Value] = {n: [values[r] for r in value] for n, value in self._observer.signals.items()}
        action_values = {name: program.inputs(len(actions.names)) for name in greedy_sources(self._spec)}
        is_estimated = isinstance(self._spec.behavior, EstimatedPolicy)
        estimate = program.inputs((len(actions.names) or 2 * actions.size) if is_estimated else 0)
        searched = {name: program.inputs(2 * actions.size) for name in searched_policies(self._spec)}
        predictions = {name: values[register] for name, register in self._observer.predictions.items()}
        return _StateInputs(signals, predictions, (action_values, estimate, searched))

    def _compiler(self, state: _StateInputs, predictions: Mapping[str, int]) -> Compiler:
        return Compiler(self.program, Scope(state.signals, refused=self._refused, predictions=predictions))

    def _compile(self, field: str, name: str, policy: Policy | Behavior) -> CompiledPolicy:
        if isinstance(policy, WhenPolicy):
            if not self._actions.size:
                raise InvalidInput(f"{field}: a `when` policy needs the spec's `actions`")
            condition = self._choice.number(f"{field}.condition", policy.condition)
            rho = self.program.emit(Op.UNEQUAL, condition, self.program.constant(0.0))
            return CompiledPolicy(rho, rho, (), ())
        if isinstance(policy, SearchedPolicy):
            now, arrived = (situation.searched[name] for situation in self._situations)
        else:
            now, arrived = (policies.distribution(field, policy) for policies in (self._policies, self._next_policies))
        if isinstance(policy, HoldPolicy) and self._actions.continuous:
            # It has no density, so no real step counts as following it. A step with no action is still skipped.
            zero = self.program.constant(0.0)
            never = self.program.emit(Op.MULTIPLY, self._action[0], zero)
            return CompiledPolicy(zero, never, now, arrived)
        taken = self._policies.likelihood(now, self._action)
        return CompiledPolicy(self._policies.ratio(taken, self.mu), taken, now, arrived)

    def _seconds(self) -> int | None:
        time, program = self._spec.time, self.program
        if time is None or isinstance(time, Rate):
            return None if time is None else program.constant(1.0 / time.rate)
        elapsed = program.emit(Op.SUBTRACT, self.next_state.number("time", time), self.state.number("time", time))
        went_back = program.emit(Op.LESS, elapsed, program.constant(0.0))
        return program.emit(Op.CHOOSE, went_back, program.constant(math.nan), elapsed)


def _check_greedy_sources(spec: HordeSpec) -> None:
    for name in greedy_sources(spec):
        gvf = next((gvf for gvf in spec.gvfs if gvf.name == name), None)
        if gvf is None:
            raise InvalidInput(f"a `greedy` policy's gvf: {unknown('GVF', name, (gvf.name for gvf in spec.gvfs))}")
        if not learns_action_values(gvf):
            raise InvalidInput(
                f"a `greedy` policy's gvf: expected {shown(name)} to learn action values, with a learner such as "
                "'retrace' or 'abq'"
            )
