"""A straight list of operations on registers, run by one compiled loop.

An operation that is asked for twice is emitted once, so each distinct expression, and each part that
expressions share, is evaluated once a step. NaN passes through every operation, comparisons included,
except through the branch that a condition does not take.
"""

import math
from array import array
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gvf import limits
from gvf.errors import TooLarge
from gvf.learners.kernel import Floats, Indices, in_place_kernel, part


class Op(IntEnum):
    ADD = 0
    SUBTRACT = 1
    MULTIPLY = 2
    DIVIDE = 3
    FLOOR_DIVIDE = 4
    MODULO = 5
    POWER = 6
    LESS = 7
    AT_MOST = 8
    EQUAL = 9
    UNEQUAL = 10
    MIN = 11
    MAX = 12
    ABS = 13
    EXP = 14
    LOG = 15
    SQRT = 16
    SIN = 17
    COS = 18
    CHOOSE = 19
    """b if a else c."""
    AVERAGE = 20
    """The running average b, moved towards a with decay c."""
    TANH = 21
    ATAN2 = 22
    HYPOT = 23
    DEFAULT = 24
    """a, or b where a is missing."""


class Program:
    def __init__(self) -> None:
        self._initial, self._code = array("d"), array("q")
        self._known: dict[object, int] = {}
        self._constants: set[int] = set()

    def inputs(self, count: int) -> range:
        """Fresh registers for the caller to fill before each run."""
        start = len(self._initial)
        if start + count > limits.OPERATIONS:
            raise TooLarge(f"spec: its expressions take over the limit of {limits.OPERATIONS:,} operations")
        self._initial.extend([math.nan] * count)
        return range(start, start + count)

    def constant(self, value: float) -> int:
        key = float(value).hex()
        if key not in self._known:
            self._known[key] = register = self.inputs(1)[0]
            self._initial[register] = value
            self._constants.add(register)
        return self._known[key]

    def emit(self, op: Op, *operands: int) -> int:
        a, b, c = (operands * 3)[:3]
        if self._constants.issuperset(operands):
            return self.constant(_apply(int(op), *(self._initial[register] for register in (a, b, c))))
        key = (op, a, b, c)
        if key not in self._known:
            self._known[key] = result = self.inputs(1)[0]
            self._code.extend((op, a, b, c, result))
        return self._known[key]

    def copy(self, register: int) -> int:
        """The same value in a register that nothing else shares."""
        result = self.inputs(1)[0]
        self._code.extend((Op.MAX, register, register, register, result))
        return result

    def value(self, register: int) -> float | None:
        """What the register holds, if that is known before any input is."""
        return self._initial[register] if register in self._constants else None

    def assemble(self) -> tuple[Indices, Floats]:
        """The code and the registers to pass to `run`."""
        return np.array(self._code, np.int64).reshape(-1, 5), np.array(self._initial, np.float64)


@in_place_kernel
def run(code: Indices, registers: Floats) -> None:
    for k in range(len(code)):
        a, b, c = registers[code[k, 1]], registers[code[k, 2]], registers[code[k, 3]]
        registers[code[k, 4]] = _apply(code[k, 0], a, b, c)


@part
def pass_on(marks: NDArray[np.int32], code: Indices) -> None:
    """Gives each computed register the highest mark of those that it is computed from."""
    for k in range(len(code)):
        marks[code[k, 4]] = max(marks[code[k, 1]], marks[code[k, 2]], marks[code[k, 3]])


@part
def pass_on_where_read(marks: Floats, code: Indices, values: Floats) -> None:
    """`pass_on`, but not from a branch that was not taken when the code gave these values."""
    for k in range(len(code)):
        op, first = code[k, 0], values[code[k, 1]]
        a, b, c = marks[code[k, 1]], marks[code[k, 2]], marks[code[k, 3]]
        is_decided = op == Op.CHOOSE and not math.isnan(first)
        marks[code[k, 4]] = max(a, b if first else c) if is_decided else max(a, b, c)


@part
def run_many(code: Indices, registers: Floats, count: int) -> None:
    """`run` on each of the first `count` columns. The commonest operations have loops that the compiler can widen."""
    for k in range(len(code)):
        op, result = code[k, 0], registers[code[k, 4]]
        a, b, c = registers[code[k, 1]], registers[code[k, 2]], registers[code[k, 3]]
        if op == Op.ADD:
            for i in range(count):
                result[i] = a[i] + b[i]
        elif op == Op.MULTIPLY:
            for i in range(count):
                result[i] = a[i] * b[i]
        else:
            for i in range(count):
                result[i] = _apply(op, a[i], b[i], c[i])


@in_place_kernel
def _apply(op: int, a: float, b: float, c: float) -> Any:
    """It has numpy's functions wherever those of `math` would raise an error when the compiler is off."""
    if op == Op.AVERAGE:
        return b if not math.isfinite(a) else a if math.isnan(b) else c * b + (1.0 - c) * a
    if op == Op.DEFAULT:
        return b if math.isnan(a) else a
    if math.isnan(a):
        return math.nan
    if op == Op.CHOOSE:
        return b if a != 0.0 else c
    if math.isnan(b):
        return math.nan
    if op == Op.ADD:
        return a + b
    if op == Op.SUBTRACT:
        return a - b
    if op == Op.MULTIPLY:
        return a * b
    if op == Op.DIVIDE:
        return a / b
    if op == Op.FLOOR_DIVIDE:
        return a // b
    if op == Op.MODULO:
        return a % b
    if op == Op.POWER:
        return np.float64(a) ** b
    if op == Op.LESS:
        return 1.0 if a < b else 0.0
    if op == Op.AT_MOST:
        return 1.0 if a <= b else 0.0
    if op == Op.EQUAL:
        return 1.0 if a == b else 0.0
    if op == Op.UNEQUAL:
        return 1.0 if a != b else 0.0
    if op == Op.MIN:
        return min(a, b)
    if op == Op.MAX:
        return max(a, b)
    if op == Op.ABS:
        return abs(a)
    if op == Op.EXP:
        return np.exp(a)
    if op == Op.LOG:
        return np.log(a)
    if op == Op.SQRT:
        return np.sqrt(a)
    if op == Op.TANH:
        return math.tanh(a)
    if op == Op.ATAN2:
        return math.atan2(a, b)
    if op == Op.HYPOT:
        return math.hypot(a, b)
    return np.sin(a) if op == Op.SIN else np.cos(a)
