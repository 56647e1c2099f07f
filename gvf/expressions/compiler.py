"""From an expression's tree to operations. Only the syntax that is matched here has any meaning."""

import ast
import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from gvf import limits
from gvf.errors import InvalidInput, TooLarge, shown, unknown
from gvf.expressions.program import Op, Program
from gvf.expressions.syntax import ExpressionError, parse, whole_number
from gvf.spec.fields import is_finite_number

Value = Sequence[int]
"""The registers of a vector. A number is a vector of one."""

_ARITHMETIC: dict[type[ast.AST], Op] = {
    ast.Add: Op.ADD,
    ast.Sub: Op.SUBTRACT,
    ast.Mult: Op.MULTIPLY,
    ast.Div: Op.DIVIDE,
    ast.FloorDiv: Op.FLOOR_DIVIDE,
    ast.Mod: Op.MODULO,
    ast.Pow: Op.POWER,
}
_COMPARISONS: dict[type[ast.AST], Op] = {
    ast.Lt: Op.LESS,
    ast.Gt: Op.LESS,
    ast.LtE: Op.AT_MOST,
    ast.GtE: Op.AT_MOST,
    ast.Eq: Op.EQUAL,
    ast.NotEq: Op.UNEQUAL,
}
_ELEMENTWISE = {
    "abs": Op.ABS,
    "exp": Op.EXP,
    "log": Op.LOG,
    "sqrt": Op.SQRT,
    "sin": Op.SIN,
    "cos": Op.COS,
    "tanh": Op.TANH,
    "atan2": Op.ATAN2,
}
_REDUCTIONS = {"min": Op.MIN, "max": Op.MAX, "sum": Op.ADD, "mean": Op.ADD, "norm": Op.HYPOT}
_ARGUMENT_COUNTS = dict.fromkeys(_ELEMENTWISE, 1) | {"atan2": 2, "clip": 3, "average": 2}


@dataclass
class Scope:
    """What the names in an expression refer to."""

    signals: Mapping[str, Value]
    previous: Mapping[str, Value] | None = None
    extras: Mapping[str, Value] = field(default_factory=dict)
    """`action` and `reward`, where they exist. A signal of the same name comes first."""
    actions: Mapping[str, float] = field(default_factory=dict)
    """What each discrete action's name is worth."""
    refused: Mapping[str, str] = field(default_factory=dict)
    """Names that cannot be used here, each with the reason."""
    memory: Callable[[str], int] | None = None
    """The register in which a running average with this key was left."""
    predictions: Mapping[str, int] = field(default_factory=dict)
    """The register of each answer that the spec reads."""
    dimensions: Mapping[str, int] = field(default_factory=dict)
    """Where each named continuous action is in `action`."""


class Compiler:
    def __init__(self, program: Program, scope: Scope, most_work: int | None = None) -> None:
        """`most_work` limits the operations of expressions that are not a spec's."""
        self.program, self._scope, self._most_work = program, scope, most_work
        self.extras_used: set[str] = set()
        self.averages: dict[str, int] = {}
        self._compiled: dict[str, Value] = {}
        self._work = 0

    def vector(self, where: str, expression: float | str) -> Value:
        if not isinstance(expression, str):
            return [self.program.constant(expression)]
        if expression not in self._compiled:
            try:
                is_name = expression in self._scope.signals or expression in self._scope.refused
                self._compiled[expression] = self._name(expression) if is_name else self._visit(parse(expression))
            except ExpressionError as error:
                raise InvalidInput(f"{where}: {shown(expression)}: {error}") from None
        return self._compiled[expression]

    def number(self, where: str, expression: float | str) -> int:
        value = self.vector(where, expression)
        if len(value) != 1:
            raise InvalidInput(
                f"{where}: {shown(expression)} has {len(value)} values, expected one; pick one with [0], or use mean(…)"
            )
        return value[0]

    def average(self, key: str, value: Value, decay: float) -> Value:
        if self._scope.memory is None:
            raise ExpressionError("average(…) keeps a stream's history, so it belongs in `derived`")
        keys = [f"{key} {decay!r} {k}" for k in range(len(value))]
        remembered = [self._scope.memory(key) for key in keys]
        averages = self._map(Op.AVERAGE, value, remembered, self._constant(decay))
        self.averages.update(zip(keys, averages, strict=True))
        return averages

    def _visit(self, node: ast.expr) -> Value:
        match node:
            case ast.Constant(value=int(number) | float(number)) if is_finite_number(number):
                return self._constant(number)
            case ast.Name(id=name):
                return self._name(name)
            case ast.Subscript(value=ast.Name(id="obs"), slice=ast.Constant(value=str(name))):
                return self._signal(name, self._scope.signals)
            case (
                ast.Attribute(value=ast.Name(id="prev"), attr=name)
                | ast.Subscript(value=ast.Name(id="prev"), slice=ast.Constant(value=str(name)))
            ):
                if self._scope.previous is None:
                    raise ExpressionError("`prev` exists only in `cumulant`, `gamma` and `terminal`")
                if name in self._scope.extras and name not in self._scope.previous:
                    raise ExpressionError(f"`prev` has only the signals, and {shown(name)} is not one")
                return self._signal(name, self._scope.previous)
            case (
                ast.Attribute(value=ast.Name(id="action"), attr=name)
                | ast.Subscript(value=ast.Name(id="action"), slice=ast.Constant(value=str(name)))
            ):
                return self._dimension(name)
            case ast.Subscript(value=vector, slice=position):
                return _pick(self._visit(vector), position)
            case ast.UnaryOp(op=ast.UAdd(), operand=operand):
                return self._visit(operand)
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return self._map(Op.MULTIPLY, self._constant(-1), self._visit(operand))
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return self._not(self._visit(operand))
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _ARITHMETIC:
                return self._map(_ARITHMETIC[type(op)], self._visit(left), self._visit(right))
            case ast.BinOp(op=ast.BitXor()):
                raise ExpressionError("write a power as **, not ^")
            case ast.BoolOp(op=op, values=operands):
                combine = self._and if isinstance(op, ast.And) else self._or
                return functools.reduce(combine, [self._visit(operand) for operand in operands])
            case ast.Compare(left=left, ops=ops, comparators=rights):
                pairs = zip([left, *rights], ops, rights, strict=False)
                return functools.reduce(self._and, [self._compare(*pair) for pair in pairs])
            case ast.IfExp(test=test, body=then, orelse=otherwise):
                return self._map(Op.CHOOSE, self._visit(test), self._visit(then), self._visit(otherwise))
            case ast.Call(func=ast.Name(id="prediction"), args=arguments, keywords=[]):
                return self._prediction(arguments)
            case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]):
                return self._call(name, arguments)
        raise ExpressionError(
            f"{shown(_source(node))} is not allowed; expected signals, finite numbers, arithmetic, "
            "comparisons, and, or, not, `a if c else b` or a call of a known function"
        )

    def _name(self, name: str) -> Value:
        scope = self._scope
        if name not in scope.signals and name in scope.extras:
            self.extras_used.add(name)
            return scope.extras[name]
        if name not in scope.signals and name in scope.actions:
            raise ExpressionError(f'{shown(name)} is an action, so it goes in quotes: action == "{name}"')
        if name not in scope.signals and name in scope.dimensions and name != "pi":
            spelling = f"action.{name}" if name.isidentifier() else f'action["{name}"]'
            raise ExpressionError(f"{shown(name)} is an action, so write {spelling}")
        if name == "pi" and name not in scope.signals and name not in scope.refused:
            return self._constant(math.pi)
        return self._signal(name, scope.signals)

    def _dimension(self, name: str) -> Value:
        scope = self._scope
        if "action" not in scope.extras:
            raise ExpressionError(scope.refused.get("action", "`action` exists only in a question or a `when` policy"))
        if scope.actions:
            raise ExpressionError(f'the actions are discrete, so write action == "{name}"')
        if not scope.dimensions:
            raise ExpressionError("the spec's `actions` have no names; name them, or write action[0]")
        if name not in scope.dimensions:
            raise ExpressionError(unknown("action", name, scope.dimensions))
        self.extras_used.add("action")
        return [scope.extras["action"][scope.dimensions[name]]]

    def _signal(self, name: str, signals: Mapping[str, Value]) -> Value:
        if name not in signals:
            reason = self._scope.refused.get(name)
            raise ExpressionError(reason or unknown("signal", name, [*signals, *self._scope.extras]))
        return signals[name]

    def _compare(self, left: ast.expr, op: ast.cmpop, right: ast.expr) -> Value:
        if isinstance(op, ast.In | ast.NotIn) and isinstance(right, ast.List | ast.Tuple) and right.elts:
            found = functools.reduce(self._or, [self._compare(left, ast.Eq(), item) for item in right.elts])
            return found if isinstance(op, ast.In) else self._not(found)
        if type(op) not in _COMPARISONS:
            raise ExpressionError("expected one of < <= > >= == != or `in [a, b]`")
        if isinstance(op, ast.Gt | ast.GtE):
            left, right = right, left
        return self._map(_COMPARISONS[type(op)], self._operand(left, right), self._operand(right, left))

    def _operand(self, node: ast.expr, other: ast.expr) -> Value:
        actions = self._scope.actions
        match node, other:
            case ast.Constant(value=str(name)), _:
                if name not in actions:
                    raise ExpressionError(unknown("action", name, actions))
                return self._constant(actions[name])
            case ast.Name(id=name), ast.Name(id="action") if name in actions and name in self._scope.signals:
                raise ExpressionError(f'write "{name}" for the action, or obs["{name}"] for the signal')
        return self._visit(node)

    def _call(self, name: str, arguments: list[ast.expr]) -> Value:
        if name not in _ARGUMENT_COUNTS and name not in _REDUCTIONS:
            raise ExpressionError(unknown("function", name, [*_REDUCTIONS, *_ARGUMENT_COUNTS, "prediction"]))
        if not arguments or len(arguments) != _ARGUMENT_COUNTS.get(name, len(arguments)):
            wanted = _ARGUMENT_COUNTS.get(name, "1 or more")
            raise ExpressionError(f"{name} takes {wanted} argument(s), got {len(arguments)}")
        values = [self._visit(argument) for argument in arguments]
        if name in _ELEMENTWISE:
            return self._map(_ELEMENTWISE[name], *values)
        if name == "clip":
            return self._map(Op.MIN, self._map(Op.MAX, values[0], values[1]), values[2])
        if name == "average":
            decay = self.program.value(values[1][0])
            if decay is None or not 0 <= decay < 1:
                raise ExpressionError("expected average(x, decay), with a constant decay from 0 to below 1")
            return self.average(_source(arguments[0]), values[0], decay)
        elements = ([register] for value in values for register in value)
        total = functools.reduce(functools.partial(self._map, _REDUCTIONS[name]), elements)
        if name == "norm":
            return self._map(Op.ABS, total)  # For a single value, which the reduction leaves as it is.
        return self._map(Op.DIVIDE, total, self._constant(sum(map(len, values)))) if name == "mean" else total

    def _prediction(self, arguments: list[ast.expr]) -> Value:
        match arguments:
            case [ast.Constant(value=str(name)), *default] if len(default) < 2 and name in self._scope.predictions:
                answer = [self._scope.predictions[name]]
                return self._map(Op.DEFAULT, answer, self._visit(default[0])) if default else answer
        raise ExpressionError(
            'expected prediction("name") or prediction("name", default), with a GVF\'s name in quotes'
        )

    def _and(self, a: Value, b: Value) -> Value:
        return self._map(Op.CHOOSE, a, b, a)

    def _or(self, a: Value, b: Value) -> Value:
        return self._map(Op.CHOOSE, a, a, b)

    def _not(self, a: Value) -> Value:
        return self._map(Op.EQUAL, a, self._constant(0))

    def _constant(self, number: float) -> Value:
        return [self.program.constant(float(number))]

    def _map(self, op: Op, *values: Value) -> list[int]:
        size = max(map(len, values))
        if any(len(value) not in (1, size) for value in values):
            raise ExpressionError(f"vectors of different sizes meet: {[len(value) for value in values]}")
        self._work += size
        if self._most_work and self._work > self._most_work:
            raise ExpressionError(f"over the limit of {self._most_work:,} operations")
        if self._work > limits.OPERATIONS:
            raise TooLarge(f"spec: its expressions take over the limit of {limits.OPERATIONS:,} operations")
        return [self.program.emit(op, *(value[k % len(value)] for value in values)) for k in range(size)]


def _source(node: ast.expr) -> str:
    try:
        return ast.unparse(node)
    except ValueError:  # An integer too long to print.
        return type(node).__name__


def _pick(vector: Value, position: ast.expr) -> Value:
    if isinstance(position, ast.Slice):
        start, stop, stride = (
            _whole(part) if part else None for part in (position.lower, position.upper, position.step)
        )
        inside = all(abs(end or 0) <= len(vector) for end in (start, stop)) and stride != 0
        picked = vector[start:stop:stride] if inside else []
    else:
        index = _whole(position)
        picked = [vector[index]] if -len(vector) <= index < len(vector) else []
    if not picked:
        raise ExpressionError(f"[{_source(position)}] is outside a vector of {len(vector)} value(s)")
    return picked


def _whole(node: ast.expr) -> int:
    if (number := whole_number(node)) is None:
        raise ExpressionError(f"expected a whole number as an index, got {shown(_source(node))}")
    return number
