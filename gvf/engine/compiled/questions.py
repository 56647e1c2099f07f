"""Every GVF's cumulant, γ, ρ and parameters for one transition, from one run of one program."""

import functools
import itertools
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gvf.actions import Actions
from gvf.engine.compiled.inputs import fill_table
from gvf.engine.compiled.scope import TransitionScope
from gvf.engine.compiled.subjects import Subjects
from gvf.engine.observing.observations import Observer
from gvf.errors import InvalidInput, shown
from gvf.expressions.program import Op, pass_on
from gvf.learners.chunk import ACTION, BEHAVIOR_PROB, CUMULANT, GAMMA_NEXT, REWARD
from gvf.learners.kernel import Floats
from gvf.learners.kinds import DYNA, FORECAST
from gvf.learners.linear.learner import Step
from gvf.learners.scoring.tables import Question
from gvf.policy_search.basis import Basis, search_bytes
from gvf.questions import form_of, target_of
from gvf.questions.form import Inputs, Target, bounded, requiring
from gvf.spec.learners import (
    check_suitable,
    declared_parameters,
    has_hard_horizon,
    learner_of,
    learner_type,
    learns_action_values,
)
from gvf.spec.models import GvfSpec, HordeSpec
from gvf.spec.policies import EstimatedPolicy, GreedyPolicy, SearchedPolicy, WhenPolicy
from gvf.spec.screening import is_default, is_screened
from gvf.spec.searched import searched_policies
from gvf.spec.validation import gvf_field
from gvf.spec.what_ifs import uses_model


class Questions:
    """Fills a table with a column for each of `gvfs`, and a row for each of `rows`."""

    def __init__(self, spec: HordeSpec, gvfs: Sequence[GvfSpec], observer: Observer, actions: Actions) -> None:
        searched = searched_policies(spec)
        self.bases = {name: Basis(f"policies.{name}", policy, spec, observer) for name, policy in searched.items()}
        self.search_bytes = search_bytes(self.bases)
        self.scope = scope = TransitionScope(spec, observer, actions)
        self._emit, self._constant = scope.program.emit, scope.program.constant
        self._zero, self._one = self._constant(0.0), self._constant(1.0)
        self._subjects = Subjects(spec, scope, observer)
        self.targets = [target_of(gvf) for gvf in gvfs]
        for gvf in gvfs:
            check_suitable(gvf, spec)
        columns = [self._question(gvf, target) for gvf, target in zip(gvfs, self.targets, strict=True)]
        for gvf, column in zip(gvfs, columns, strict=True):
            column |= self._modelled_policy(gvf, spec) if uses_model(gvf) else self._policy(gvf)
            column |= self._parameters(gvf, column["gamma_next"])
        names = dict.fromkeys([*Step._fields, *(row for column in columns for row in column)])
        self.rows = {name: row for row, name in enumerate(names)}
        sources = np.array([[c.get(row, self._zero) for c in columns] for row in self.rows], np.int64)
        self.shape = len(self.rows), len(gvfs)
        self.subjects = [column.get("subject", -1) for column in columns]
        """The register of what a forecaster follows for each. GVFs that have the same one share its rhythms."""
        self.subject_signals = [self._subjects.signal(target) for target in self.targets]
        self.scored = Question.new(len(gvfs))
        """What scoring is told of each."""
        for question, gvf, target, signal in zip(self.scored, gvfs, self.targets, self.subject_signals, strict=True):
            _describe(question, gvf, target, signal, observer)
        self._outcome_registers = {
            name: [scope.mu, bounded(scope.outcome, f"policies.{name}.reward", policy.reward)]
            for name, policy in searched.items()
        }
        self._evaluated: dict[str, Floats] = {}
        code, self._registers = scope.program.assemble()
        self.program = code, self._registers, sources, scope.state_size
        """The last arguments of the kernels that fill tables."""
        read = [(at, g) for g, gvf in enumerate(gvfs) if (at := observer.predictions.get(gvf.name)) is not None]
        ends, predictions = sources[[CUMULANT, GAMMA_NEXT]], np.array(read, np.int64).reshape(-1, 2)
        self.reading = code, self._registers.copy(), scope.state_size, ends, predictions
        """For tracing readings to questions: the code, its registers, where the second state begins, each GVF's
        cumulant and γ, and pairs of a state's register and the GVF whose answer it holds."""
        self.is_default = np.array([is_default(gvf) for gvf in gvfs], bool)
        self.scored["is_default"] = self.is_default
        self.is_screened = np.array([is_screened(gvf, spec) for gvf in gvfs], bool)
        self._idle, self._unknown = np.zeros((2, ACTION + actions.size))
        self._idle[ACTION:] = next(iter(actions.position), 0.0)
        self._unknown[REWARD] = self._unknown[ACTION:] = math.nan
        self._clock = list(observer.signals.get(spec.time, ())) if isinstance(spec.time, str) else []

        off_policy = any(gvf.policy is not None for gvf in gvfs)
        uses_action = "action" in self.rows or "action" in scope.outcome.extras_used
        self.needs_action = bool(off_policy or searched) or uses_action or isinstance(spec.behavior, EstimatedPolicy)
        self.is_weighted = np.array([_is_weighted(gvf, spec) for gvf in gvfs], bool)
        """By GVF: whether it learns by importance ratios."""
        weighted = [*(gvf.name for gvf in itertools.compress(gvfs, self.is_weighted)), *searched]
        self.needing_behavior_prob = None if spec.behavior else next(iter(weighted), None)
        """The name of a GVF or a searched policy that cannot learn from a transition without `behavior_prob`."""
        self.learns_only_by_ratios = bool(weighted and self.is_weighted.all())
        """If so, a step that gives no ratio has nothing to teach, and refusing it costs its sender no answers."""

    @functools.cached_property
    def reads_action(self) -> NDArray[np.bool_]:
        """By GVF: whether any of its inputs is computed from the action."""
        code, registers, sources, _ = self.program
        reads = np.zeros(len(registers), np.int32)
        reads[self.scope.facts[ACTION:]] = 1
        pass_on(reads, code)
        return np.asarray(reads[sources].any(axis=0))

    def distinct_traces(self, columns: slice) -> int:
        """How many different combinations of γ, λ, interest and policy these GVFs have."""
        rows = [self.rows[name] for name in ("gamma_next", "lam", "interest", "rho")]
        return len(set(zip(*self.program[2][rows, columns].tolist(), strict=True)))

    def outcome(self, policy: str) -> Floats:
        """For a searched policy: log μ and the reward of the transition that was evaluated last."""
        return self._evaluated[policy]

    def note_outcomes(self) -> None:
        """Keeps them from being overwritten by the program's next run."""
        self._evaluated = {name: self._registers[registers] for name, registers in self._outcome_registers.items()}

    def staying(self, state: Floats) -> Floats:
        """The inputs of a transition from a state, as `PolicyInputs.state` gives it, to itself."""
        return self._table(state, state, self._idle)

    def arriving(self, before: Floats | None, after: Floats, facts: Floats | None) -> Floats:
        """The inputs of an arrival in a state: NaN for those that need unknown `facts`."""
        if before is None:
            # As if the same readings had come a second earlier, for a step of no length says nothing.
            before = after.copy()
            before[self._clock] -= 1.0
        if facts is not None:
            facts = facts.copy()
            facts[BEHAVIOR_PROB] = 0.0
        return self._table(before, after, self._unknown if facts is None else facts)

    def distribution(self, policy: str, state: Floats) -> Floats:
        self.staying(state)
        return self._registers[list(self.scope.policies[policy].now)]

    def _table(self, before: Floats, after: Floats, facts: Floats) -> Floats:
        table = np.empty(self.shape)
        fill_table(table, before, after, 1.0, facts, *self.program)
        return table

    def _question(self, gvf: GvfSpec, target: Target) -> Inputs:
        column, emit = form_of(gvf).inputs(gvf_field(gvf.name), gvf, self.scope), self._emit
        column |= self._subjects.rows(gvf, target, column)
        column["gamma_next"] = gamma = emit(Op.CHOOSE, self.scope.terminated, self._zero, column["gamma_next"])
        if "terminal" in column:
            ending = emit(Op.SUBTRACT, self._one, gamma)
            with_ending = emit(Op.ADD, column["cumulant"], emit(Op.MULTIPLY, ending, column.pop("terminal")))
            column["cumulant"] = emit(Op.CHOOSE, ending, with_ending, column["cumulant"])
        return column

    def _policy(self, gvf: GvfSpec) -> Inputs:
        scope = self.scope
        target = scope.behavior if gvf.policy is None else scope.policies[gvf.policy]
        if target is None or not learns_action_values(gvf):
            return {"rho": self._one if target is None or gvf.policy is None else target.rho}
        mu_next = scope.behavior.next if scope.behavior else [self._zero] * len(target.next)
        column = {"rho": requiring(scope.program, target.rho, target.next[0], mu_next[0])}
        column |= {"action": scope.action_position, "pi": target.taken, "mu": scope.mu}
        for name, registers in zip(("pi_next", "mu_next"), (target.next, mu_next), strict=True):
            column |= {f"{name} {k}": register for k, register in enumerate(registers)}
        return column

    def _modelled_policy(self, gvf: GvfSpec, spec: HordeSpec) -> Inputs:
        """`dyna-v1` needs no ρ. It is for those who score its sums, and is 0 where the behaviour is not known."""
        target = self.scope.policies[str(gvf.policy)]
        rho = self._zero if has_hard_horizon(gvf) else target.rho
        finite_or_zero = self._emit(Op.AVERAGE, rho, self._zero, self._zero)
        column = {"rho": requiring(self.scope.program, finite_or_zero, target.taken)}
        if isinstance(spec.policies[str(gvf.policy)], GreedyPolicy | SearchedPolicy):
            column |= {f"target {k}": register for k, register in enumerate(target.now)}
        return column

    def _parameters(self, gvf: GvfSpec, gamma: int) -> Inputs:
        field, given = f"{gvf_field(gvf.name)}.learner", learner_of(gvf).parameters
        column = {"interest": self._one}
        for name, parameter in declared_parameters(gvf).items():
            value = given[name]
            if isinstance(value, dict):
                scale = Op.MULTIPLY if parameter.norm_power > 0 else Op.DIVIDE
                column[name] = self._emit(scale, self._constant(value["scaled"]), self.scope.norm)
                if name in ("alpha", "u0"):
                    column["scaled"] = self._one
            elif parameter.default is None and value == "auto":
                column[name] = self._zero
            else:
                register = bounded(self.scope.state, f"{field}.{name}", value, parameter.low, parameter.high)
                column["lam" if name == "lambda" else name] = register
        if learner_type(gvf).reads_next_lambda and "lambda" in given:
            lam_next = self.scope.next_state.number(f"{field}.lambda", given["lambda"])
            column["lam_next"] = self._emit(Op.CHOOSE, gamma, lam_next, self._zero)
        return column


def _is_weighted(gvf: GvfSpec, spec: HordeSpec) -> bool:
    return not (gvf.policy is None or isinstance(spec.policies[gvf.policy], WhenPolicy) or uses_model(gvf))


def _describe(question: Question, gvf: GvfSpec, target: Target, signal: int, observer: Observer) -> None:
    question.outcome = target.outcome
    question.is_self_judged = uses_model(gvf)
    question.least_stride = learner_type(gvf).scored_every
    if signal in observer.periods:
        question.period = observer.periods[signal]
        if (kind := learner_of(gvf).kind) not in (FORECAST, DYNA):
            raise InvalidInput(
                f"{gvf_field(gvf.name)}.learner.kind: {shown(kind)} cannot answer across the seam of "
                f"{shown(target.subject)}, which wraps; use a default learner, or ask about its sine and cosine"
            )
    elif signal in observer.ranges:
        question.has_range = True
        question.least, question.most = observer.ranges[signal]
