"""Reads what earlier releases stored, in formats 1 and 2.

Those stored every array as floats, and a record's fields by their position. So each module here has the lists of fields
as they were stored. They never change, but for the name of a field that is renamed or dropped.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from gvf.engine.compiled.spec import CompiledSpec
from gvf.engine.learning.learning import BANK_GROUPS, ArrayName
from gvf.learners.blend.learner import Blend
from gvf.learners.events.learner import TimeToEvent
from gvf.learners.forecast.learner import Forecaster
from gvf.learners.linear.holding import HoldsTd
from gvf.learners.records import describe
from gvf.learners.what_if.learner import Dyna
from gvf.migrations import blend, events, forecast, horde
from gvf.migrations.conversions import Conversions, Convert
from gvf.migrations.horizons import HorizonBanks
from gvf.migrations.what_if import WhatIfUpgrade

Upgrade = Callable[[ArrayName], Mapping[ArrayName, Convert | None]]
"""From a stored array's name to those of today's that it becomes."""

_BY_NAME = 3
_LEARNERS = {Forecaster: forecast.ARRAYS, TimeToEvent: events.ARRAYS, Blend: blend.ARRAYS}
# Every learner had these for each stream, and only a linear one reads them.
_LINEAR_VECTORS = ("gamma", "rho", "trace_square")


def upgrade_header(header: dict[str, Any], compiled: CompiledSpec) -> None:
    """Adds what an older header left unsaid: the type of each array, and the fields of each stream's habits."""
    if header["format"] >= _BY_NAME:
        return
    header["types"] = [describe(np.dtype(np.float64)), describe(np.dtype(np.float32))]
    header["arrays"] = [(name, shape, int(_is_float32(name, compiled))) for name, shape in header["arrays"]]
    for stream in header["streams"].values():
        if stream.get("habits"):
            stream["habits"]["fields"] = horde.HABIT_FIELDS


def upgrader(header: Mapping[str, Any], compiled: CompiledSpec) -> Upgrade:
    if header["format"] >= _BY_NAME:
        return lambda name: {name: None}
    what_ifs = WhatIfUpgrade(compiled) if compiled.model else None
    joined = HorizonBanks(compiled)

    def upgrade(name: ArrayName) -> Mapping[ArrayName, Convert | None]:
        group, array = name[:-1], name[-1]
        if group[0] not in BANK_GROUPS:
            return _within(group, horde.conversions(header, group[0], array))
        learner = compiled.blueprints[joined.today.get(group[1], group[1])].learner
        if issubclass(learner, Dyna) and what_ifs:
            return what_ifs.upgrade(name)
        if issubclass(learner, Forecaster) and not issubclass(learner, HoldsTd) and array in _LINEAR_VECTORS:
            return {}
        arrays = next((arrays for kind, arrays in _LEARNERS.items() if issubclass(learner, kind)), {})
        conversions = arrays.get(array, {array: None})
        if issubclass(learner, TimeToEvent):
            conversions = events.widened(conversions, compiled.blueprints[group[1]].setup)
        return joined.parts(group, conversions) if group[1] in joined.today else _within(group, conversions)

    return upgrade


def _within(group: ArrayName, conversions: Conversions) -> dict[ArrayName, Convert | None]:
    return {(*group, name): convert for name, convert in conversions.items()}


def _is_float32(name: list[str], compiled: CompiledSpec) -> bool:
    """Those arrays were, that are so today."""
    if name[0] not in BANK_GROUPS or compiled.spec.precision != "float32":
        return False
    blueprint = compiled.blueprints.get(name[1])  # The banks of hard horizons had none.
    declared = blueprint.declared().get(name[-1]) if blueprint else None
    return declared is not None and declared.element is np.float32
