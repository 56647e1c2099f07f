"""By how much a condition holds, against Python's own answer to whether it does."""

import itertools

import numpy as np
import pytest

from gvf.expressions.compiler import Compiler, Scope
from gvf.expressions.formula import Formula
from gvf.expressions.margins import margin_of
from gvf.expressions.program import Program


def margins(condition, rows, unit=1.0):
    program = Program()
    a, b = program.inputs(2)
    margin = margin_of(program, Compiler(program, Scope({"a": [a], "b": [b]}), 1000).number("keep", condition))
    formula = Formula(*program.assemble(), [margin.register]).reading({a: (0, 0), b: (0, 1)})
    table = np.array(rows, float)
    return formula.given(dict.fromkeys(margin.units.values(), unit))(table, table, table)[0]


@pytest.mark.parametrize(
    "condition",
    [
        *("a < b", "a <= b", "a == b", "a != b", "a", "not a", "0 <= a < 2", "not (a > 0 and b > 0)"),
        *("a > 0 or b", "a and b < 1", "a > 1 if b > 0 else a < 0", "(a > 0) + (b > 0) >= 1", "(a > 0) == (b > 0)"),
    ],
)
def test_a_margin_is_below_zero_just_where_the_condition_fails(condition):
    rows = list(itertools.product([-1, 0, 0.5, 1, 2], repeat=2))
    expected = [bool(eval(condition, {"a": a, "b": b})) for a, b in rows]
    assert (margins(condition, rows) >= 0).tolist() == expected


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("a >= 19", -3.5),
        ("19 <= b <= 23", 0.5),
        ("a >= 19 and b >= 19", -3.5),
        ("a >= 19 or b >= 19", 1.5),
        ("not a < 19", -3.5),
    ],
)
def test_it_says_by_how_many_units(condition, expected):
    assert margins(condition, [[12, 22]], unit=2.0) == pytest.approx([expected])
