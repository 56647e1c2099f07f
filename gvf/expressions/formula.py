"""A part of a program, run on many states at once."""

import bisect
import copy
from collections.abc import Mapping, Sequence

import numpy as np

from gvf.expressions.program import run_many
from gvf.learners.kernel import Floats, Indices, kernel

_BLOCK = 128


class Formula:
    """The operations that lead to some `outputs`, with registers of their own, so that any thread can run them."""

    def __init__(self, code: Indices, initial: Floats, outputs: Sequence[int]) -> None:
        # Each operation writes a new register, so the results rise.
        needed, unvisited, kept, results = set(outputs), list(set(outputs)), [], code[:, 4]
        while unvisited:
            k = bisect.bisect_left(results, register := unvisited.pop())
            if k < len(code) and results[k] == register:
                kept.append(k)
                unvisited += (new := set(code[k, 1:4].tolist()) - needed)
                needed |= new
        self.registers = sorted(needed)
        """All that it reads or writes, as the whole program numbers them."""
        self._code = code[sorted(kept)]
        self._code[:, 1:] = np.searchsorted(self.registers, self._code[:, 1:])
        self._initial, self._outputs = initial[self.registers], np.searchsorted(self.registers, outputs)
        self._loads = np.zeros((0, 3), np.int64)

    def reading(self, inputs: Mapping[int, tuple[int, int]]) -> "Formula":
        """Says which of the three tables, and which column of it, fills each input register."""
        loads = [(k, *inputs[register]) for k, register in enumerate(self.registers) if register in inputs]
        self._loads = np.array(loads, np.int64).reshape(-1, 3)
        return self

    def given(self, values: Mapping[int, float]) -> "Formula":
        """A copy, in which these input registers always hold these values."""
        formula = copy.copy(self)
        formula._initial = np.array([values.get(*one) for one in zip(self.registers, self._initial, strict=True)])
        return formula

    def columns(self, *tables: int) -> Indices:
        """Those that it reads of these tables."""
        return self._loads[np.isin(self._loads[:, 1], tables), 2]

    def __call__(self, first: Floats, second: Floats, third: Floats) -> Floats:
        """[outputs, rows], from tables that have a row for each state."""
        tables = tuple(map(np.ascontiguousarray, (first, second, third)))
        return _evaluate(self._code, self._initial, self._loads, self._outputs, *tables)


@kernel
def _evaluate(
    code: Indices, initial: Floats, loads: Indices, outputs: Indices, first: Floats, second: Floats, third: Floats
) -> Floats:
    results, registers = np.empty((len(outputs), len(first))), np.empty((len(initial), _BLOCK))
    for k in range(len(initial)):
        for i in range(min(_BLOCK, len(first))):
            registers[k, i] = initial[k]
    for start in range(0, len(first), _BLOCK):
        count = min(_BLOCK, len(first) - start)
        for k in range(len(loads)):
            table = first if loads[k, 1] == 0 else second if loads[k, 1] == 1 else third
            for i in range(count):
                registers[loads[k, 0], i] = table[start + i, loads[k, 2]]
        run_many(code, registers, count)
        for k in range(len(outputs)):
            result, register = results[k, start:], registers[outputs[k]]
            for i in range(count):
                result[i] = register[i]
    return results
