"""By how much a condition holds. `temp >= 19` fails at 18.9 and at 12 alike, and a search must tell those apart."""

from typing import NamedTuple

from gvf.expressions.program import Op, Program

# A failure must be below 0 even where `a < b` fails by nothing.
_BARELY = -1e-9


class Margin(NamedTuple):
    register: int
    """At least 0 where the condition holds, below 0 where it fails, and NaN where it is NaN."""
    units: dict[int, int]
    """For the register with the gap between the sides of each comparison, an input that is to hold its usual size.
    Degrees and pascals could not otherwise be weighed against each other."""


def margin_of(program: Program, condition: int) -> Margin:
    """`and` takes the lesser margin and `or` the greater. What is only true or false has one of 1 or −1."""
    emit, zero, minus = program.emit, program.constant(0.0), program.constant(-1.0)
    margins: dict[int, int] = {}
    units: dict[int, int] = {}

    def of(register: int) -> int:
        return margins[register] if register in margins else emit(Op.CHOOSE, register, program.constant(1.0), minus)

    for op, a, b, c, result in program.assemble()[0].tolist():
        if op in (Op.LESS, Op.AT_MOST):
            gap = emit(Op.SUBTRACT, b, a)
            if gap not in units:
                (units[gap],) = program.inputs(1)
            margins[result] = emit(Op.DIVIDE, gap, units[gap])
        elif op == Op.EQUAL and b == zero and a in margins:
            margins[result] = emit(Op.MULTIPLY, margins[a], minus)
        elif op in (Op.MIN, Op.MAX) and a in margins and b in margins:
            margins[result] = emit(Op(op), margins[a], margins[b])
        elif op == Op.CHOOSE and (a in margins or b in margins or c in margins):
            if a in (b, c):
                margins[result] = emit(Op.MIN if a == c else Op.MAX, of(b), of(c))
            else:
                margins[result] = emit(Op.CHOOSE, a, of(b), of(c))

    # The condition itself has the last word, since a branch that it does not take may be NaN.
    margin = emit(Op.DEFAULT, of(condition), emit(Op.CHOOSE, condition, program.constant(1.0), minus))
    held, failed = emit(Op.MAX, margin, zero), emit(Op.MIN, margin, program.constant(_BARELY))
    return Margin(emit(Op.CHOOSE, condition, held, failed), units)
