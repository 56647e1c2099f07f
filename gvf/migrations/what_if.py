"""The arrays of `dyna-v1` in format 2. Its bank had the stored steps and the schedule, which are now the model's."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from gvf.engine.compiled.spec import CompiledSpec
from gvf.engine.learning.learning import ArrayName
from gvf.learners.kernel import Floats
from gvf.learners.kinds import DYNA
from gvf.learners.model.constants import MOST_STORED
from gvf.learners.model.rows import copy_ring
from gvf.learners.model.schedule import Schedule
from gvf.learners.records import Records, copy_fields
from gvf.learners.what_if.tables import Summary
from gvf.migrations.conversions import Convert, as_records, fields
from gvf.questions import target_of

_SCHEDULE = fields("stored", ("coming", fields("started", "span")), "window", "alarm")
_LINK = fields("back", "terminated")
_SCALING = fields("centre", "scale", "low", "high")
_CELL = fields("below", "above", "doubt")
_SUMMARY = fields("least", "most", "error", "spread", "doubt", "familiar_distance", "cells")


def _from_first_axis(dtype: np.dtype[Any]) -> Convert:
    """For a stored array that had one row for each field."""
    return lambda stored: as_records(dtype)(np.moveaxis(stored, 0, -1))


# The monitor of format 2 watched all streams together. The next fit brings one that watches each.
_OF_THE_MONITOR = ("block", "terms", "term_frame", "watched", "cusum")


class WhatIfUpgrade:
    def __init__(self, compiled: CompiledSpec) -> None:
        model = compiled.model
        assert model is not None
        self._compiled = compiled
        self._ring_length = model.ring_length
        self._layout = layout = model.spec.layout
        self._widths = {
            "links": _LINK.itemsize // 8,
            "values": layout.values,
            "actions": layout.action_size,
            "extras": len(model.spec.source.extra_keys),
        }
        """A stored row had these side by side."""
        self._stored = 0
        """From the schedule, which is stored before the rows."""

    def upgrade(self, name: ArrayName) -> Mapping[ArrayName, Convert | None]:
        match name:
            case ("history", _, stream, "stored"):
                return {("model history", stream, "latest row"): None}
            case ("history", _, stream, array):
                return {("model history", stream, array): functools.partial(self._widened, 0, self._layout.width)}
            case ("traces", *_):
                return {}
            case (*_, "schedule"):
                return {("model", "schedule"): self._schedule}
            case (*_, "summary"):
                return {name: self._summary}
            case (*_, "rows"):
                return {("model", part): functools.partial(self._ring, part) for part in self._widths}
            case (*bank, "frame"):
                return {(*bank, "scaling"): lambda stored: _from_first_axis(_SCALING)(self._for_answers(1, stored))}
            case (*_, "centres" | "metric" as array):
                return {name: functools.partial(self._for_answers, int(array == "centres"))}
            case (*_, "weights"):
                return {name: lambda stored: np.vstack([stored[:1], self._for_answers(0, stored[1:])])}
            case (*_, "cells"):
                return {name: _from_first_axis(_CELL)}
            case (*_, array) if array in _OF_THE_MONITOR:
                return {}
            case (*_, array) if array.startswith("next "):  # That fit is simply run again.
                return {}
        return {name: None}

    def _widened(self, axis: int, width: int, stored: Floats) -> Floats:
        """A state ended before its traits. The columns that it has gained are 0, and no stored answer reads them."""
        end = int(self._layout.traits[0])
        if stored.ndim <= axis or stored.shape[axis] < end:
            raise ValueError("its arrays do not fit its spec")
        return np.insert(stored, [end] * (width - end), 0.0, axis=axis)

    def _for_answers(self, axis: int, stored: Floats) -> Floats:
        return self._widened(axis, self._layout.answer_width, stored)

    def _schedule(self, stored: Floats) -> Records:
        schedules = Schedule.new(1)
        copy_fields(as_records(_SCHEDULE)(stored[None]), schedules)
        # The rows of the fit in use are partly overwritten, so the simulator is that of the fit under way.
        schedules["served"] = schedules["coming"]
        self._stored = min(max(int(schedules[0].stored), 0), MOST_STORED)
        return schedules

    def _summary(self, stored: Floats) -> Records:
        """An angle was fitted as a turning only where the subject was a bare name, and otherwise as a plain value."""
        compiled = self._compiled
        subjects = [str(target_of(gvf).subject).strip() for gvf in compiled.by_column[compiled.banks[DYNA]]]
        summary = Summary.new(*stored.shape[1:])
        copy_fields(_from_first_axis(_SUMMARY)(stored), summary)
        summary["is_turning"] = [subject in compiled.observer.signals for subject in subjects]
        return summary

    def _ring(self, part: str, stored: Floats) -> Records:
        *edges, width = np.cumsum(list(self._widths.values()))
        if stored.shape[1:] != (width,):  # Before a ring of that width is allocated.
            raise ValueError("its arrays do not fit its spec")
        old = dict(zip(self._widths, np.split(stored, edges, axis=1), strict=True))[part]
        if part == "links":
            old = as_records(_LINK)(old)
        ring = np.zeros((self._ring_length, *old.shape[1:]), old.dtype)
        copy_ring(old, ring, self._stored)
        return ring
