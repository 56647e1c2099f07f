"""Answers in states that have a value at fault. Only those that rest on it are weak, or are withheld if it is missing.

An answer rests on a value if it changes much when the states that it was fitted on swap that value among themselves.
"""

import functools

import numpy as np

from gvf.learners.chunk import DOUBT, HIGH, VALUE
from gvf.learners.circles import differences
from gvf.learners.kernel import Floats, Indices
from gvf.learners.model.states import Mask
from gvf.learners.records import Records
from gvf.learners.scoring import doubts
from gvf.learners.state import Arrays
from gvf.learners.what_if import constants
from gvf.learners.what_if.answers import Answerer
from gvf.learners.what_if.spec import WhatIfSpec


class Reliance:
    """For one fit."""

    def __init__(self, spec: WhatIfSpec, tables: Arrays, recalls: Records, answerer: Answerer) -> None:
        self._answerer, self._recalled = answerer, recalls["column"].copy()
        self._spec, self._scaling, self._summary = spec, tables["scaling"], tables["summary"]
        scale = self._scaling["scale"]
        centres = tables["centres"][: max(self._summary["cells"].max(), 1)]
        with np.errstate(all="ignore"):  # A damaged snapshot may have any numbers.
            self._states = self._scaling["centre"] + centres / np.where(scale == 0, np.inf, scale)
        self._states[:, spec.layout.age] = np.inf
        self._relying_on = functools.cache(self._find_relying)

    def write(self, states: Floats, of_signals: Floats, answers: Floats) -> None:
        """`of_signals` are the states' `Chunk.doubts`, and `answers` has only the what-ifs' columns."""
        registers, scaling = self._spec.model.source.registers, self._scaling
        of_values = np.where(registers >= 0, of_signals[:, registers], 0.0)
        usable, worst = states.copy(), np.zeros((len(states), answers.shape[2]))
        for value in np.flatnonzero(of_values.any(0)).tolist():
            doubt, columns = of_values[:, value], self._columns_from(value)
            is_at_fault = (doubt > 0) & (doubt.astype(int) != doubts.INPUT_ALARMED)  # An alarm changes no value.
            # It must not make the state unfamiliar, or unknown, to the answers that do not need it.
            own = states[:, columns].clip(scaling["low"][columns], scaling["high"][columns])
            own = np.where(np.isnan(own), scaling["centre"][columns], own)
            usable[:, columns] = np.where(is_at_fault[:, None], own, states[:, columns])
            lost = np.where(
                doubt.astype(int) == doubts.INPUT_UNAVAILABLE, doubts.UNAVAILABLE_SIGNAL, doubts.FAULTY_SIGNAL
            )
            is_lost = np.isnan(states[:, value]) & is_at_fault & (doubt < doubts.NO_ANSWER)
            worst = np.maximum(worst, np.outer(np.where(is_lost, lost + doubt % 1, doubt), self._relying_on(value)))

        found = self._answerer.answers(usable)[:, : DOUBT + 1]
        np.copyto(found[:, DOUBT], worst, where=(worst > 0) & (found[:, DOUBT] < doubts.NO_ANSWER))
        np.copyto(found[:, VALUE : HIGH + 1], np.nan, where=worst[:, None] >= doubts.NO_ANSWER)
        answers[:, : DOUBT + 1] = found

    def _columns_from(self, value: int) -> Indices:
        layout = self._spec.layout
        return np.append(layout.columns_from(value), layout.recalled[self._recalled == value])

    def _find_relying(self, value: int) -> Mask:
        """By GVF."""
        swapped, columns = self._states.copy(), self._columns_from(value)
        swapped[:, columns] = np.roll(swapped[:, columns], 1, axis=0)
        angles = self._spec.forms["angle_column"]
        periods = np.where(angles >= 0, self._spec.layout.periods[angles], 0.0)
        before, after = (self._answerer.answers(states)[:, VALUE].copy() for states in (self._states, swapped))
        with np.errstate(all="ignore"):
            change = np.sqrt(np.mean(np.nan_to_num(differences(after, before, periods)) ** 2, axis=0))
            least, most = (share * self._summary["spread"] for share in constants.RELIED_ON)
        return np.asarray(change > np.minimum(np.maximum(self._summary["error"], least), most))
