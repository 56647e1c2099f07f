"""What a fit leaves behind, for answers to be read from."""

import math

import numpy as np

from gvf.learners.kernel import Indices
from gvf.learners.model.states import StateLayout
from gvf.learners.records import Record
from gvf.learners.state import GVFS, Arrays, Axis, Declarations, Declared, StateArrays
from gvf.learners.what_if import constants


class Scaling(Record):
    """For one column x of the state: z = (x − centre)·scale."""

    centre: float
    scale: float
    """0 for a column that answers do not depend on."""
    low: float
    high: float
    """The range seen."""


class Cell(Record):
    """For one GVF, in the states that are nearest to one of the first centres."""

    below: float
    above: float
    """How far the interval reaches on each side of the answer."""
    doubt: int


class Summary(Record):
    """For one GVF, over all states."""

    least: float
    most: float
    """Of its imagined returns."""
    error: float
    spread: float
    """The answers' estimated error, and their standard deviation over the states."""
    doubt: int
    familiar_distance: float
    """A state that is further from all centres is unfamiliar."""
    cells: int
    """How many it has, or 0 if it has no fit."""
    is_turning: bool
    """Whether the returns were turnings from the present angle, which is then added to each answer."""
    floor: float = -math.inf
    ceiling: float = math.inf
    """The stops that its subject has shown."""
    past_needed: int
    """A stream that has taken fewer steps gets the `bare` answer."""


def declare(layout: StateLayout, gvfs: Axis = GVFS) -> Declarations:
    columns = Axis("columns", layout.answer_width)
    declared = {
        "scaling": Declared((columns,), Scaling),
        # The next three are the c, θ and w of `regression`.
        "centres": Declared((Axis("centres", constants.CENTRES), columns)),
        "weights": Declared((Axis("terms", 1 + layout.answer_width + constants.CENTRES), gvfs)),
        "metric": Declared((columns, gvfs)),
        "cells": Declared((Axis("cells", constants.CELLS), gvfs), Cell),
        "summary": Declared((gvfs,), Summary),
    }
    return declared | {f"bare {name}": one for name, one in declared.items() if one.axes[-1] == gvfs}


def bare(tables: Arrays) -> Arrays:
    """The tables of a second regression, which recalls nothing of the past. It is fitted only where the first does."""
    return {name: tables.get(f"bare {name}", table) for name, table in tables.items()}


def weight_rows(width: int, columns: Indices, centres: int = constants.CENTRES) -> Indices:
    """Those of the constant, of these columns of a state so wide, and of the first centres. A column of −1 gives −1."""
    return np.concatenate([[0], np.where(columns < 0, -1, 1 + columns), 1 + width + np.arange(centres)])


def copy(old: Arrays, new: StateArrays, columns: Indices, gvfs: Indices) -> None:
    """Into arrays whose state columns and GVFs are these old ones, or new where −1, unless a column in use is gone."""
    if not np.isin(np.flatnonzero(old["scaling"]["scale"]), columns).all():
        return
    sources = {"columns": columns, "terms": weight_rows(len(old["scaling"]), columns), "gvfs": gvfs}
    for name, table in new.shared.items():
        axes = zip(new.declared[name].axes, table.shape, strict=True)
        by_axis = [sources.get(axis.name, np.arange(length)) for axis, length in axes]
        new_places = [np.flatnonzero(source >= 0) for source in by_axis]
        old_places = [source[source >= 0] for source in by_axis]
        table[np.ix_(*new_places)] = old[name][np.ix_(*old_places)]
