"""Doubts the answers that a stream's `future` would change. A fit forecasts what is known ahead like any other signal.

Each driver is put at the furthest level that it is told to reach within a question's horizon. If that takes the answer
out of its interval, the answer is weak. A schedule that switches next hour would otherwise leave it wrong and `good`.
"""

import numpy as np

from gvf.learners.chunk import DOUBT, HIGH, LOW, VALUE
from gvf.learners.circles import differences
from gvf.learners.kernel import Floats
from gvf.learners.scoring import doubts
from gvf.learners.told import Told
from gvf.learners.what_if import constants
from gvf.learners.what_if.answers import Answerer
from gvf.learners.what_if.spec import WhatIfSpec


def doubt_if_told_otherwise(
    spec: WhatIfSpec, answerer: Answerer, state: Floats, signals: Floats, told: Told, answers: Floats
) -> None:
    """For one state. `answers` has only the what-ifs' columns."""
    is_good = answers[DOUBT] == doubts.NONE
    if not is_good.any():
        return
    drivers, forms = spec.drivers, spec.forms
    now, usual_step = (signals[drivers.clock], signals[drivers.usual_step]) if drivers.clock >= 0 else (np.nan, np.nan)
    with np.errstate(all="ignore"):
        steps_ahead = np.fmin(forms["steps_ahead"], forms["seconds_ahead"] / usual_step)
    moved = np.zeros(len(forms))
    for value, (first, end) in zip(drivers.values.tolist(), told.spans[0].tolist(), strict=True):
        if value < 0 or first >= end:
            continue
        levels, times = told.values[first:end], told.times[first:end]
        steps = np.arange(1.0, end - first + 1) if np.isnan(times[0]) else (times - now) / usual_step
        furthest = _furthest(levels, state[value])[steps.searchsorted(steps_ahead + 0.5)]
        if (furthest != state[value]).any():
            moved += _effect(spec, answerer, state, value, furthest, answers[VALUE])
    room = np.where(forms["is_chance"], constants.CHANCE_MOVED, (answers[HIGH] - answers[LOW]) / 2)
    answers[DOUBT, is_good & (moved > room)] = doubts.IGNORES_FUTURE


def _furthest(levels: Floats, present: float) -> Floats:
    """By how many of the levels have come: the one that is furthest from the present."""
    levels = np.append(present, levels)
    gaps = np.nan_to_num(np.abs(levels - present))
    records = np.flatnonzero(np.diff(np.maximum.accumulate(gaps), prepend=-1.0) > 0)
    return np.asarray(levels[records[records.searchsorted(np.arange(len(levels)), "right") - 1]])


def _effect(spec: WhatIfSpec, answerer: Answerer, state: Floats, value: int, levels: Floats, answers: Floats) -> Floats:
    """By GVF: how far its answer moves if the value is at its level."""
    layout, (distinct, row_of) = spec.layout, np.unique(levels, return_inverse=True)
    probes = np.tile(state, (len(distinct), 1))
    before, values = probes[:, : layout.values].copy(), probes[:, : layout.values].copy()
    values[:, value] = distinct
    spec.model.derive(before, values)
    probes[:, : layout.values] = np.where(layout.sources[:, value], values, before)
    probed = answerer.answers(probes)[row_of, VALUE, np.arange(len(levels))]
    angles = spec.forms["angle_column"]
    with np.errstate(all="ignore"):
        return np.nan_to_num(np.abs(differences(probed, answers, np.where(angles >= 0, layout.periods[angles], 0.0))))
