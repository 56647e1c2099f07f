"""What `forecast-v1` is told of each question: its subject, as rows of a step's inputs."""

import ast
import functools
import math

from gvf.engine.compiled.scope import TransitionScope
from gvf.engine.observing.observations import Observer
from gvf.errors import TooLarge
from gvf.expressions.compiler import Compiler
from gvf.expressions.program import Op
from gvf.expressions.syntax import elements_in, names_in, parse
from gvf.learners.kinds import FORECAST
from gvf.learners.outcomes import EVENT_BY_THEN, TIME
from gvf.learners.told import MOST_DRIVERS
from gvf.questions.form import Inputs, Target
from gvf.spec.learners import learner_of
from gvf.spec.models import GvfSpec, HordeSpec
from gvf.spec.screening import ending_of
from gvf.spec.validation import gvf_field


class Subjects:
    def __init__(self, spec: HordeSpec, scope: TransitionScope, observer: Observer) -> None:
        self._spec, self._scope, self._observer = spec, scope, observer
        self._places = {register: place for place, register in enumerate(observer.features.read)}

    def signal(self, target: Target) -> int:
        """Where a state has the signal whose level is asked for. It is no signal's place unless the subject is one."""
        return self._scope.outcome.number("", target.subject) - self._scope.state_size if target.is_level else -1

    def rows(self, gvf: GvfSpec, target: Target, inputs: Inputs) -> Inputs:
        """`inputs` are those of the question's form, before termination is taken into account."""
        if learner_of(gvf).kind != FORECAST:
            return {}
        if (drivers := sum(self._observer.reader.known_ahead.values())) > MOST_DRIVERS:
            raise TooLarge(
                f"{gvf_field(gvf.name)}: {drivers:,} values are `known_ahead`, over the default learner's limit of "
                f"{MOST_DRIVERS}; keep that for the signals that matter most"
            )
        if target.is_wait:
            condition = target.subject if target.outcome == TIME else ending_of(gvf.gamma, self._spec)
            return {"subject": _margin(self._scope.outcome, condition, self._observer)}
        times = {"pace": self._pace(inputs), "grace_pace": self._share_of_horizon(inputs, "grace")}
        times["is_pause"] = inputs.get("is_pause", self._scope.program.constant(0.0))
        times["has_clock"] = self._scope.program.constant(float("is_pause" in inputs))
        return {"subject": self._level(target, inputs), **times, **self._constants(target)}

    def _level(self, target: Target, inputs: Inputs) -> int:
        """What the forecaster follows: the subject, in the unit of the answer."""
        scope, gamma = self._scope, inputs["gamma_next"]
        emit, constant = scope.program.emit, scope.program.constant
        if target.outcome == EVENT_BY_THEN:
            return _margin(scope.outcome, target.subject, self._observer)
        if target.is_level:
            return scope.outcome.number("", target.subject)
        level = emit(Op.DIVIDE, inputs["cumulant"], emit(Op.SUBTRACT, constant(1.0), gamma))
        if "terminal" in inputs:
            level = emit(Op.ADD, level, inputs["terminal"])
        if scope.program.value(gamma) is None:  # The step that ends a longer question has no level.
            level = emit(Op.CHOOSE, gamma, level, constant(math.nan))
        return level

    def _pace(self, inputs: Inputs) -> int:
        """The share of the horizon that a step takes."""
        emit, constant = self._scope.program.emit, self._scope.program.constant
        if "horizon" in inputs:
            return self._share_of_horizon(inputs, "duration")
        return emit(Op.SUBTRACT, constant(0.0), emit(Op.LOG, emit(Op.MAX, inputs["gamma_next"], constant(1e-9))))

    def _share_of_horizon(self, inputs: Inputs, row: str) -> int:
        program = self._scope.program
        return program.emit(Op.DIVIDE, inputs[row], inputs["horizon"]) if row in inputs else program.constant(0.0)

    def _constants(self, target: Target) -> Inputs:
        """The subject's circle, and its place among the signals that may help to forecast it."""
        scope, observer, signal = self._scope, self._observer, self.signal(target)
        first = _first_signal(target.subject, observer)
        is_just_that = first + scope.state_size == scope.outcome.number("", target.subject)
        numbers = {
            "period": observer.periods.get(signal, 0.0),
            "origin": observer.ranges[signal][0] if signal in observer.periods else 0.0,
            "seconds": target.horizon.length if target.horizon and target.horizon.is_seconds else 0.0,
            "place": self._places.get(first, 0),
            "is_signal": is_just_that and first in self._places and target.outcome != EVENT_BY_THEN,
        }
        return {name: scope.program.constant(float(value)) for name, value in numbers.items()}


def _first_signal(expression: float | str | None, observer: Observer) -> int:
    """The register of the first value that an expression reads, in the order of the spec, or -1."""
    text = expression if isinstance(expression, str) else ""
    if registers := observer.signals.get(text):
        return registers[0]
    found = [
        registers[min(elements_in(text, name) or {0}) % len(registers)]
        for name in names_in(text)
        if (registers := observer.signals.get(name))
    ]
    return min(found, default=-1)


def _margin(compiler: Compiler, condition: float | str | None, observer: Observer) -> int:
    """How far a condition is from failing: above 0 where it holds, and below where it does not."""
    emit, constant = compiler.program.emit, compiler.program.constant

    def flag(expression: float | str) -> int:
        return emit(Op.SUBTRACT, emit(Op.UNEQUAL, compiler.number("", expression), constant(0.0)), constant(0.5))

    def gap(left: ast.expr, comparison: ast.cmpop, right: ast.expr) -> int:
        larger, smaller = (left, right) if isinstance(comparison, ast.Gt | ast.GtE) else (right, left)
        return emit(Op.SUBTRACT, *(compiler.number("", f"({ast.unparse(side)})") for side in (larger, smaller)))

    def margin(node: ast.expr) -> int:
        match node:
            case ast.Compare(left=left, ops=ops, comparators=rights) if all(map(_is_order, ops)):
                return functools.reduce(functools.partial(emit, Op.MIN), map(gap, [left, *rights], ops, rights))
            case ast.BoolOp(op=op, values=operands):
                join = functools.partial(emit, Op.MIN if isinstance(op, ast.And) else Op.MAX)
                return functools.reduce(join, map(margin, operands))
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return emit(Op.SUBTRACT, constant(0.0), margin(operand))
        return flag(f"({ast.unparse(node)})")

    if not isinstance(condition, str) or condition in observer.signals:
        return flag(condition or 0.0)
    return margin(parse(condition))


def _is_order(comparison: ast.cmpop) -> bool:
    return isinstance(comparison, ast.Lt | ast.LtE | ast.Gt | ast.GtE)
