"""Which of a horde's GVFs have their readings screened, and which conditions their questions test."""

import ast
import math
from collections.abc import Iterator
from typing import NamedTuple

from gvf.expressions.syntax import ExpressionError, names_in, parse
from gvf.learners.kinds import DYNA, FORECAST
from gvf.learners.outcomes import EVENT_BY_THEN, TIME
from gvf.questions import target_of
from gvf.spec.fields import is_finite_number
from gvf.spec.learners import learner_of
from gvf.spec.models import GvfSpec, HordeSpec, Screening


def is_default(gvf: GvfSpec) -> bool:
    return learner_of(gvf).kind in (FORECAST, DYNA)


def is_screened(gvf: GvfSpec, spec: HordeSpec) -> bool:
    """The learners that users name are given the readings as sent, unless the spec says otherwise."""
    return is_default(gvf) if spec.screen is None else spec.screen


def screening_of(spec: HordeSpec) -> Screening:
    if spec._screening_of_whole is not None:
        return spec._screening_of_whole
    screened = {is_screened(gvf, spec) for gvf in spec.gvfs}
    if spec.model or spec.alarms:
        screened.add(spec.screen is not False)
    is_on = bool(spec.screen) or True in screened
    conditions = {text for gvf in spec.gvfs for text in conditions_of(gvf, spec)} if is_on else ()
    cumulants = {gvf.cumulant for gvf in spec.gvfs if isinstance(gvf.cumulant, str)} if is_on else ()
    return Screening(is_on, is_on and False in screened, tuple(conditions), tuple(cumulants))


def with_only(spec: HordeSpec, gvfs: list[GvfSpec]) -> HordeSpec:
    """Some of a horde's GVFs, which are to see the readings just as they would beside the others."""
    part = spec.model_copy(update={"gvfs": gvfs})
    part._screening_of_whole = screening_of(spec)
    return part


def ending_of(gamma: float | str | None, spec: HordeSpec) -> str | None:
    """The condition under which a γ such as `0 if bump else 1` is 0."""
    match _tree_of(gamma, spec):
        case ast.IfExp(test=test, body=ast.Constant(value=0)):
            return f"({ast.unparse(test)})"
        case ast.IfExp(test=test, orelse=ast.Constant(value=0)):
            return f"not ({ast.unparse(test)})"
        case ast.Compare() | ast.UnaryOp(op=ast.Not()) as condition:
            return f"not ({ast.unparse(condition)})"
    return None


class Tested(NamedTuple):
    """A part of a condition. A spike in it can make the condition hold by going above one level, or below another."""

    expression: str
    above: float
    below: float
    """NaN where a spike that way cannot, and infinite where the level is no constant."""


def tested_parts(condition: str, spec: HordeSpec) -> Iterator[Tested]:
    def anywhere(expression: str) -> Tested:
        return Tested(expression, math.inf, -math.inf)

    def side(node: ast.expr, other: ast.expr, is_up: bool) -> Tested:
        expression, level = f"({ast.unparse(node)})", _number(other)
        if not _is_a_reading(expression, spec):
            return anywhere(expression)
        if is_up:
            return Tested(expression, math.inf if level is None else level, math.nan)
        return Tested(expression, math.nan, -math.inf if level is None else level)

    def parts(node: ast.expr, holds: bool) -> Iterator[Tested]:
        match node:
            case ast.BoolOp(values=operands):
                yield from (part for operand in operands for part in parts(operand, holds))
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                yield from parts(operand, not holds)
            case ast.Compare(left=left, ops=[ast.Gt() | ast.GtE() | ast.Lt() | ast.LtE() as op], comparators=[right]):
                is_up = isinstance(op, ast.Gt | ast.GtE) == holds
                yield from (side(left, right, is_up), side(right, left, not is_up))
            case _:
                yield anywhere(f"({ast.unparse(node)})")

    tree = _tree_of(condition, spec)
    return parts(tree, True) if tree else iter([anywhere(condition)])


def _number(node: ast.expr) -> float | None:
    try:
        value = ast.literal_eval(node)
    except (ValueError, TypeError):
        return None
    return float(value) if is_finite_number(value) else None


def _is_a_reading(expression: str, spec: HordeSpec) -> bool:
    """Whether it is one signal that is sent, or one of its elements, and so rises when that does."""
    tree = _tree_of(expression, spec)
    is_lookup = tree is None or isinstance(tree, ast.Name | ast.Subscript | ast.Attribute)
    return is_lookup and names_in(expression).isdisjoint(spec.derived)


def _tree_of(expression: float | str | None, spec: HordeSpec) -> ast.expr | None:
    """None for a number, for a signal's name, and for text that compiling will refuse."""
    if not isinstance(expression, str) or expression in spec.signals or expression in spec.derived:
        return None
    try:
        return parse(expression)
    except ExpressionError:
        return None


def conditions_of(gvf: GvfSpec, spec: HordeSpec) -> Iterator[str]:
    target = target_of(gvf)
    if isinstance(subject := target.subject, str):
        is_comparison = ("<" in subject or ">" in subject) and isinstance(_tree_of(subject, spec), ast.Compare)
        if target.outcome in (TIME, EVENT_BY_THEN) or is_comparison:
            yield subject
    if ending := ending_of(gvf.gamma, spec):
        yield ending
