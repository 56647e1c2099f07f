"""Format 2 had a forecaster's bank for each hard horizon. Today one has all values, and one all chances."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gvf.engine.compiled.spec import CompiledSpec
from gvf.engine.learning.learning import ArrayName
from gvf.learners.state import Declared
from gvf.migrations.conversions import Conversions, Convert, Part
from gvf.spec.learners import column_key


class HorizonBanks:
    def __init__(self, compiled: CompiledSpec) -> None:
        self.today: dict[str, str] = {}
        """By the name of such a bank, that of the one which it has joined."""
        self._columns: dict[str, slice] = {}
        self._declared = {bank: blueprint.declared() for bank, blueprint in compiled.blueprints.items()}
        for bank, columns in compiled.banks.items():
            first = 0
            for key, gvfs in itertools.groupby(compiled.by_column[columns], column_key):
                if key != bank:
                    self.today[key], self._columns[key] = bank, slice(first, first := first + len(list(gvfs)))

    def parts(self, group: ArrayName, conversions: Conversions) -> Mapping[ArrayName, Convert | None]:
        """For an array of such a bank, from what it would become were the bank still there."""
        bank, columns = self.today[group[1]], self._columns[group[1]]
        declared = self._declared[bank]
        return {
            (group[0], bank, *group[2:], name): _part(declared[name], columns, convert)
            for name, convert in conversions.items()
        }


def _part(declared: Declared, columns: slice, convert: Convert | None) -> Part:
    whole = convert or np.asarray
    if (rows := declared.rows) is None:
        return Part(whole, (*[slice(None)] * (declared.gvf_axis or 0), columns))
    first, stop = rows[columns.start], rows[columns.stop - 1] + 1

    def for_each_row(stored: NDArray[Any]) -> NDArray[Any]:
        found = whole(stored)
        return np.broadcast_to(found, (stop - first, *found.shape[found.ndim + 1 - len(declared.axes) :]))

    return Part(for_each_row, (slice(first, stop),))
