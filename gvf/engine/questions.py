"""Every GVF's cumulant, γ, ρ and parameters for one transition, from one run of one program."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gvf.actions import Actions
from gvf.engine.observations import Observer
from gvf.engine.scope import TransitionScope
from gvf.engine.streams import Message
from gvf.errors import InvalidInput, expected
from gvf.expressions.compiler import Compiler
from gvf.expressions.program import Op, run
from gvf.learners.bank import Numbers, Step
from gvf.learners.kernel import Floats, Indices, kernel
from gvf.learners.kernels.accumulating import copy_into
from gvf.policy_search.basis import Basis, search_bytes
from gvf.spec.asks import Ask
from gvf.spec.learners import bank_type, check_suitable, describe_bounds, learner_of, learns_action_values
from gvf.spec.models import GvfSpec, HordeSpec
from gvf.spec.policies import EstimatedPolicy, WhenPolicy
from gvf.spec.searched import searched_policies
from gvf.spec.validation import gvf_field

_Column = dict[str, int]
"""The register that fills each row."""
_PER_ACTION = ("pi_next", "mu_next")


Facts = list[float]
"""What a program knows of a transition beside its states, in the order of `facts_of`."""
NORM = 3


def facts_of(message: Message, actions: Actions, norm: float) -> Facts:
    """`behavior_prob` is 0 where it was not sent."""
    position = actions.position.get(message.action[0], 0) if actions.names else 0
    return [
        message.behavior_prob,
        message.reward,
        message.terminated,
        norm,
        position,
        message.truncated,
        *message.action,
    ]


class Questions:
    """Fills a table with a column for each of `gvfs`, and a row for each of `rows`."""

    def __init__(self, spec: HordeSpec, gvfs: Sequence[GvfSpec], observer: Observer, actions: Actions) -> None:
        searched = searched_policies(spec)
        self.bases = {name: Basis(f"policies.{name}", policy, spec, observer) for name, policy in searched.items()}
        self.search_bytes = search_bytes(self.bases)
        self._words = words = TransitionScope(spec, observer, actions)
        self._actions, self._emit, self._constant = actions, words.program.emit, words.program.constant
        self._zero, self._one = self._constant(0.0), self._constant(1.0)
        for gvf in gvfs:
            check_suitable(gvf, spec)
        columns = [self._question(gvf) for gvf in gvfs]
        for gvf, column in zip(gvfs, columns, strict=True):
            column |= self._policy(gvf) | self._parameters(gvf, column["gamma_next"])
        self.rows = list(dict.fromkeys([*Step._fields, *(row for column in columns for row in column)]))
        self._sources = np.array([[c.get(row, self._zero) for c in columns] for row in self.rows], np.int64)
        self._outcome_registers = {
            name: [words.mu, self._bounded(words.outcome, f"policies.{name}.reward", policy.reward)]
            for name, policy in searched.items()
        }
        self.outcomes: dict[str, Floats] = {}
        """For each searched policy, log μ and the reward of the transition that was evaluated last."""
        code, self._registers = words.program.assemble()
        self.program = code, self._registers, self._sources
        self.table, self.preview = np.zeros(self._sources.shape), np.zeros(self._sources.shape)
        self._idle = [0.0, 0.0, 0.0, 1.0, 0.0, 0.0, *(list(actions.position)[:1] or [0.0] * actions.size)]
        self._unknown = [0.0, math.nan, 0.0, 1.0, 0.0, 0.0, *[math.nan] * actions.size]
        self._clock = list(observer.signals.get(spec.time, ())) if isinstance(spec.time, str) else []

        off_policy = [(gvf.name, spec.policies[gvf.policy]) for gvf in gvfs if gvf.policy is not None]
        uses_action = "action" in self.rows or "action" in words.outcome.extras_used
        self.needs_action = bool(off_policy or searched) or uses_action or isinstance(spec.behavior, EstimatedPolicy)
        weighted = (name for name, policy in off_policy if not isinstance(policy, WhenPolicy))
        self.needing_behavior_prob = None if spec.behavior else next(weighted, next(iter(searched), None))
        """The name of a GVF or a searched policy that cannot learn from a transition without `behavior_prob`."""

    def evaluate(self, before: Floats, after: Floats, facts: Facts) -> Floats:
        """Fills `table`. Each state is as `PolicyInputs.state` gives it."""
        self._run(before, after, facts, self.table)
        for name, registers in self._outcome_registers.items():
            self.outcomes[name] = self._registers[registers]
        return self.table

    def look_at(self, state: Floats) -> None:
        """Fills `preview` with the numbers of a transition from the state to itself."""
        self._run(state, state, self._idle, self.preview)

    def look_back(self, before: Floats | None, after: Floats, facts: Facts | None) -> None:
        """Fills `preview` with the numbers of an arrival in a state: NaN for those that need unknown `facts`."""
        if before is None:
            # As if the same readings had come a second earlier, for a step of no length says nothing.
            before = after.copy()
            before[self._clock] -= 1.0
        self._run(before, after, facts or self._unknown, self.preview)

    def distribution(self, policy: str, state: Floats) -> Floats:
        self.look_at(state)
        return self._registers[list(self._words.policies[policy].now)]

    def numbers(self, table: Floats, columns: slice) -> Numbers:
        """Views of a table's rows by name, for one bank."""
        views = dict(zip(self.rows, table[:, columns], strict=True))
        for name in _PER_ACTION if "action" in self.rows else ():
            first = self.rows.index(f"{name} 0")
            views[name] = table[first : first + len(self._actions.names), columns]
        return views

    def _run(self, before: Floats, after: Floats, facts: Facts, table: Floats) -> None:
        fill_table(self.program, before, after, np.array(facts, np.float64), table)

    def _question(self, gvf: GvfSpec) -> _Column:
        field, emit, outcome = gvf_field(gvf.name), self._emit, self._words.outcome
        if gvf.ask:
            column = self._asked(f"{field}.ask", gvf.ask)
        else:
            column = {"gamma_next": self._bounded(outcome, f"{field}.gamma", gvf.gamma, 0.0, 1.0)}
            column["cumulant"] = self._bounded(outcome, f"{field}.cumulant", gvf.cumulant)
        if gvf.terminal is not None:
            column["terminal"] = self._bounded(outcome, f"{field}.terminal", gvf.terminal)
        column["gamma_next"] = gamma = emit(Op.CHOOSE, self._words.terminated, self._zero, column["gamma_next"])
        if "terminal" in column:
            ending = emit(Op.SUBTRACT, self._one, gamma)
            with_ending = emit(Op.ADD, column["cumulant"], emit(Op.MULTIPLY, ending, column.pop("terminal")))
            column["cumulant"] = emit(Op.CHOOSE, ending, with_ending, column["cumulant"])
        return column

    def _asked(self, field: str, ask: Ask) -> _Column:
        words, emit, span, where = self._words, self._emit, ask.span, f"{field}.{ask.form}"
        if span and span.is_seconds and words.seconds is None:
            raise InvalidInput(f"{field}: a duration needs the spec's `time`: a signal in seconds, or {{rate: 30}}")
        duration = self._one if words.seconds is None or (span and not span.is_seconds) else words.seconds
        subject = self._bounded(words.next_state if ask.form == "value" else words.outcome, where, ask.subject)
        if span is None:
            return {"cumulant": duration, "gamma_next": emit(Op.EQUAL, subject, self._zero)}
        if ask.form == "average":
            fading = emit(Op.EXP, emit(Op.DIVIDE, duration, self._constant(-span.length)))
            gamma = fading if span.is_seconds else self._constant(1.0 - 1.0 / span.length)
            return {"cumulant": self._zero, "terminal": subject, "gamma_next": gamma}
        level = words.state.number(where, ask.subject) if ask.form == "value" else self._zero
        cumulant = self._requiring(subject, level, duration)
        column = {"cumulant": cumulant, "gamma_next": self._one, "level": level, "duration": duration}
        return column | {"horizon": self._constant(span.length), "truncated": words.truncated}

    def _policy(self, gvf: GvfSpec) -> _Column:
        words = self._words
        target = words.behavior if gvf.policy is None else words.policies[gvf.policy]
        if target is None or not learns_action_values(gvf):
            return {"rho": self._one if target is None or gvf.policy is None else target.rho}
        mu_next = words.behavior.next if words.behavior else [self._zero] * len(target.next)
        column = {"rho": self._requiring(target.rho, target.next[0], mu_next[0])}
        column |= {"action": words.action_position, "pi": target.taken, "mu": words.mu}
        for name, registers in zip(_PER_ACTION, (target.next, mu_next), strict=True):
            column |= {f"{name} {k}": register for k, register in enumerate(registers)}
        return column

    def _parameters(self, gvf: GvfSpec, gamma: int) -> _Column:
        field, bank, given = f"{gvf_field(gvf.name)}.learner", bank_type(gvf), learner_of(gvf).parameters
        column = {"interest": self._one}
        for name, parameter in bank.parameters.items():
            value = given[name]
            if isinstance(value, dict):
                scale = Op.MULTIPLY if parameter.norm_power > 0 else Op.DIVIDE
                column[name] = self._emit(scale, self._constant(value["scaled"]), self._words.norm)
                if name in ("alpha", "u0"):
                    column["scaled"] = self._one
            elif parameter.default is None and value == "auto":
                column[name] = self._zero
            else:
                register = self._bounded(self._words.state, f"{field}.{name}", value, parameter.low, parameter.high)
                column["lam" if name == "lambda" else name] = register
        if bank.reads_next_lambda:
            lam_next = self._words.next_state.number(f"{field}.lambda", given["lambda"])
            column["lam_next"] = self._emit(Op.CHOOSE, gamma, lam_next, self._zero)
        return column

    def _requiring(self, register: int, *others: int) -> int:
        """The register's value, or NaN unless the others are finite, so that the GVF then skips."""
        for other in others:
            register = self._emit(Op.ADD, register, self._emit(Op.MULTIPLY, other, self._zero))
        return register

    def _bounded(
        self, compiler: Compiler, field: str, expression: Any, low: float = -math.inf, high: float = math.inf
    ) -> int:
        register = compiler.number(field, expression)
        value = compiler.program.value(register)
        if value is not None and not (math.isfinite(value) and low <= value <= high):
            raise expected(field, describe_bounds(low, high), expression)
        return register


@kernel
def fill_table(
    program: tuple[Indices, Floats, Indices], before: Floats, after: Floats, facts: Floats, table: Floats
) -> None:
    code, registers, sources = program
    copy_into(registers, before)
    copy_into(registers[len(before) :], after)
    copy_into(registers[len(before) + len(after) :], facts)
    run(code, registers)
    for row in range(len(table)):
        for g in range(table.shape[1]):
            table[row, g] = registers[sources[row, g]]
