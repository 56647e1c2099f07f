"""From Unix time to the time on the wall, in a form that kernels can read."""

import functools
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np

from gvf.learners.kernel import Floats, last_reached, part

DAY = 86400.0
WEEK = 7 * DAY
UTC = "UTC"
WORKING_DAYS = 5
"""The week's first so many days."""

# Unix time began on a Thursday.
_SINCE_MONDAY = 3 * DAY
# A zone's offset is looked up over these years from 1970, at this spacing. No offset has lasted for less.
_YEARS = 130
_SPACING = int(5 * DAY)


@functools.lru_cache(maxsize=64)
def offsets_of(zone: str) -> Floats:
    """Two rows: the Unix times from which the zone's offsets hold, and those offsets in seconds."""
    if zone == UTC:
        return np.array([[-np.inf], [0.0]])
    info = ZoneInfo(zone)

    def offset_at(time: int) -> float:
        offset = datetime.fromtimestamp(time, info).utcoffset()
        return offset.total_seconds() if offset else 0.0

    changes = [(-np.inf, offset_at(0))]
    for after in range(_SPACING, int(_YEARS * 365.25 * DAY), _SPACING):
        if offset_at(after) != changes[-1][1]:
            before = after - _SPACING
            while after - before > 1:
                middle = (before + after) // 2
                before, after = (middle, after) if offset_at(middle) == changes[-1][1] else (before, middle)
            changes.append((after, offset_at(after)))
    return np.array(changes).T.copy()


@part
def local_time(offsets: Floats, time: float) -> float:
    """Seconds on the wall's clock since the start of a Monday, in the zone that has these `offsets_of`."""
    offset: float = offsets[1, last_reached(offsets[0], time, 0, offsets.shape[1])]
    return time + offset + _SINCE_MONDAY
