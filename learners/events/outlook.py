"""What one state has been told of the steps after it."""

import math
from typing import NamedTuple

from gvf.learners.events.tables import Sources
from gvf.learners.kernel import Floats, part
from gvf.learners.told import Told, told_value


class Outlook(NamedTuple):
    told: Told
    state: int
    time: float
    usual_step: float
    """In seconds, or NaN. A future that has times is read by these."""


@part
def times_of(signals: Floats, sources: Sources) -> tuple[float, float]:
    """The last two fields of an `Outlook`."""
    if sources.clock < 0:
        return math.nan, math.nan
    return signals[sources.clock], signals[sources.usual_step]


@part
def value_ahead(outlook: Outlook, driver: int, steps: int) -> float:
    """NaN where it was not told."""
    return told_value(outlook.told, outlook.state, driver, steps, outlook.time + steps * outlook.usual_step)
