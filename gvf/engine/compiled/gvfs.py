"""Compiles GVFs one at a time, into the program that they share."""

from array import array
from typing import NamedTuple

from gvf.actions import Actions
from gvf.engine.compiled.scope import TransitionScope
from gvf.engine.compiled.subjects import Subjects
from gvf.engine.observing.observations import Observer
from gvf.errors import InvalidInput, shown
from gvf.expressions.program import Op
from gvf.learners.kinds import DYNA, FORECAST
from gvf.learners.linear.learner import Step
from gvf.learners.scoring.tables import Question
from gvf.policy_search.basis import Basis
from gvf.questions import form_of, target_of
from gvf.questions.form import Inputs, Target, bounded, requiring
from gvf.spec.learners import (
    bank_name,
    check_suitable,
    column_key,
    declared_parameters,
    has_hard_horizon,
    learner_of,
    learner_type,
    learns_action_values,
)
from gvf.spec.models import GvfSpec, HordeSpec
from gvf.spec.policies import GreedyPolicy, SearchedPolicy, WhenPolicy
from gvf.spec.screening import is_default, is_screened
from gvf.spec.searched import searched_policies
from gvf.spec.validation import gvf_field
from gvf.spec.what_ifs import uses_model


class CompiledGvf(NamedTuple):
    """Its arrays are bytes, since those of all a horde's GVFs can be joined at once."""

    spec: GvfSpec
    name: str
    column_key: str
    bank: str
    target: Target
    rows: bytes
    registers: bytes
    """The rows of a step's inputs that it has, as its compiler numbers them, and the register that fills each."""
    subject: int
    """The register of what a forecaster follows. GVFs that have the same one share its rhythms."""
    subject_signal: int
    trace: tuple[int, ...]
    """The registers of its γ, λ, interest and ρ."""
    scored: bytes
    """The `Question` that scoring is told."""
    is_screened: bool
    is_weighted: bool
    is_off_policy: bool


class GvfCompiler:
    """For one spec, whatever its GVFs. The program only grows, so what was compiled earlier stays valid."""

    def __init__(self, spec: HordeSpec, observer: Observer, actions: Actions) -> None:
        self.spec, self.observer, self.actions = spec, observer, actions
        searched = searched_policies(spec)
        self.bases = {name: Basis(f"policies.{name}", policy, spec, observer) for name, policy in searched.items()}
        self.scope = scope = TransitionScope(spec, observer, actions)
        self._emit, self._constant = scope.program.emit, scope.program.constant
        self._zero, self._one = self._constant(0.0), self._constant(1.0)
        self._subjects = Subjects(spec, scope, observer)
        self.outcome_registers = {
            name: [scope.mu, bounded(scope.outcome, f"policies.{name}.reward", policy.reward)]
            for name, policy in searched.items()
        }
        self.rows = {name: row for row, name in enumerate(Step._fields)}
        self._packed_rows: dict[tuple[str, ...], bytes] = {}

    def compile(self, gvf: GvfSpec) -> CompiledGvf:
        spec, target = self.spec, target_of(gvf)
        check_suitable(gvf, spec)
        column = self._question(gvf, target)
        column |= self._modelled_policy(gvf, spec) if uses_model(gvf) else self._policy(gvf)
        column |= self._parameters(gvf, column["gamma_next"])
        signal, scored = self._subjects.signal(target), Question.new(1)
        _describe(scored[0], gvf, target, signal, self.observer)
        if (names := tuple(column)) not in self._packed_rows:
            self._packed_rows[names] = array("q", [self.rows.setdefault(n, len(self.rows)) for n in names]).tobytes()
        return CompiledGvf(
            spec=gvf,
            name=gvf.name,
            column_key=column_key(gvf),
            bank=bank_name(gvf),
            target=target,
            rows=self._packed_rows[names],
            registers=array("q", column.values()).tobytes(),
            subject=column.get("subject", -1),
            subject_signal=signal,
            trace=tuple(column.get(row, self._zero) for row in ("gamma_next", "lam", "interest", "rho")),
            scored=scored.tobytes(),
            is_screened=is_screened(gvf, spec),
            is_weighted=_is_weighted(gvf, spec),
            is_off_policy=gvf.policy is not None,
        )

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
        column = {"rho": requiring(self.scope.program, finite_or_zero, target.taken), "fits": self.scope.fits(target)}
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
    question.is_default = is_default(gvf)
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
