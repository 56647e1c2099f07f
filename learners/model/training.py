"""What an ensemble is fitted to: the readings that it is to predict, called its *outputs*, and what each is like."""

from functools import cached_property

import numpy as np

from gvf.learners.circles import differences
from gvf.learners.kernel import Floats, Indices
from gvf.learners.model import constants
from gvf.learners.model.experience import Experience
from gvf.learners.model.regression import TermLibrary, extents_of
from gvf.learners.model.states import Mask
from gvf.learners.model.structure import Structure
from gvf.learners.records import Record


class OutputRule(Record):
    """How a prediction becomes the next reading."""

    column: int
    is_change: bool
    """The prediction is added to the reading. For a flag or the reward, it is the reading itself."""
    is_whole: bool
    low: float
    high: float
    """What the reading is kept within. One that wraps has its circle begin at `low`."""
    period: float


class TrainingSet:
    def __init__(self, data: Experience, inputs: Mask, outputs: Indices) -> None:
        """`inputs` is by value, and `outputs` are columns of readings."""
        layout = data.layout
        self.data = data
        self.inputs = inputs
        self.outputs = outputs
        before, after = data.states[:, outputs], data.after[:, outputs]
        seen = np.vstack([before[data.usable], after[data.usable]])
        least, most = seen.min(0), seen.max(0)
        periods = layout.periods[outputs]
        is_clock = layout.is_clock[outputs]
        is_flag = ((seen == least) | (seen == most)).all(0) & ~is_clock
        is_whole = (seen == np.rint(seen)).all(0) & ~is_clock
        is_change = ~is_flag & (outputs != layout.reward)

        reach = np.where(is_clock, np.inf, constants.FURTHEST_READING * (most - least))
        steps = before[data.usable], after[data.usable]
        self.has_floor = ~is_clock & (is_flag | _stops_at_most(-steps[0], -steps[1]))
        self.has_ceiling = ~is_clock & (is_flag | _stops_at_most(*steps))
        low = np.where(self.has_floor, least, least - reach)
        high = np.where(self.has_ceiling, most, most + reach)
        # A declared range holds too, as far as the readings have kept to it.
        low = np.maximum(low, np.minimum(layout.low[outputs], least))
        high = np.minimum(high, np.maximum(layout.high[outputs], most))

        self.rules = OutputRule.new(len(outputs))
        self.rules["column"] = outputs
        self.rules["is_change"] = is_change
        self.rules["is_whole"] = is_whole
        self.rules["low"] = np.where(periods, layout.low[outputs], low)
        self.rules["high"] = high
        self.rules["period"] = periods

        self.may_be_smooth = ~is_flag & ~is_clock
        self.is_measurement = self.may_be_smooth & ~(is_whole & (most - least <= constants.FEW_LEVELS))
        """Neither a flag, a clock, nor the number of a place or a mode."""
        self.targets = np.where(is_change, differences(after, before, periods), after)
        """[rows, outputs]."""
        self.scales = np.where(is_clock | (least == most), np.inf, seen.std(0) + constants.TINY)
        """By output: its spread, or infinite for one that trees should not try to explain."""
        self.extents = extents_of(data)
        extents = self.extents[layout.traits]
        self.traits = layout.traits[extents["high"] > extents["low"]]
        """Those in which its streams differ."""

    @cached_property
    def library(self) -> TermLibrary:
        return TermLibrary(self.data, self.inputs, self.traits, self.outputs, self.targets, self.extents)

    def only(self, rows: Indices) -> "TrainingSet":
        return TrainingSet(self.data.only(rows), self.inputs, self.outputs)

    def plainest(self) -> Structure:
        none = np.zeros(len(self.outputs), bool)
        return Structure(smooth=self.is_measurement, memory=none, products=none, lagged=none)


def _stops_at_most(before: Floats, after: Floats) -> Mask:
    """By column: whether readings pile up at the largest, and keep coming back to it."""
    most = np.maximum(before.max(0), after.max(0))
    is_there = after == most
    at_next_level = (after == np.where(is_there, -np.inf, after).max(0)).sum(0)
    visits, departures = (is_there & (before != most)).sum(0), (~is_there & (before == most)).sum(0)
    is_piled_up = is_there.sum(0) >= np.maximum(constants.LEAST_AT_STOP, constants.PILED_UP * at_next_level)
    # A reading that repeats no other value needs only one visit.
    return np.asarray(
        is_piled_up & ((visits >= constants.LEAST_VISITS) | ((at_next_level == 1) & (visits * departures > 0)))
    )
