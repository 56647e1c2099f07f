"""From times on a wall clock to Unix times, through the changes of summer time."""

from typing import NamedTuple

import numpy as np

from gvf.learners.local_time import offsets_of
from gvf.readers.cells import Mask, Numbers, Positions


class UnixTimes(NamedTuple):
    times: Numbers
    skipped: Positions
    """The rows whose times the zone's clocks never showed."""


def unix_times(wall: Numbers, zone: str, series: Positions) -> UnixTimes:
    """`wall` has each row's time as if it were in UTC, or NaN. Rows are in order only within each of their `series`."""
    starts, offsets = offsets_of(zone)
    changes, before, after = starts[1:], offsets[:-1], offsets[1:]
    # A time that a change skips or repeats has the offset from before it, until it is shown to need another.
    period = np.searchsorted(changes + np.maximum(before, after), wall, "right")
    times, skipped = wall - offsets[period], np.zeros(len(wall), bool)
    rows, copies = _as_written(wall, series)
    for k in np.unique(period[rows][period[rows] < len(changes)]).tolist():
        shift, old_face = after[k] - before[k], changes[k] + before[k]
        if shift > 0:
            is_skipped = (wall >= old_face) & (wall < old_face + shift)
            skipped |= is_skipped
            if is_skipped.any() and (times[period > k] <= times[is_skipped].max()).any():
                # They would fall among the next hour's rows. So they share the hour before, which keeps every row.
                squeezed = (wall >= old_face - shift) & (wall < old_face + shift)
                times[squeezed] = changes[k] - (old_face + shift - wall[squeezed]) / 2
        else:
            inside = np.flatnonzero((wall[rows] >= old_face + shift) & (wall[rows] < old_face))
            is_apart = (np.diff(inside) > 1) | (np.diff(series[rows[inside]]) != 0)
            for visit in np.split(rows[inside], np.flatnonzero(is_apart) + 1):
                times[visit[_second_time_round(wall[visit], copies)]] -= shift
    return UnixTimes(times, np.flatnonzero(skipped))


def _as_written(wall: Numbers, series: Positions) -> tuple[Positions, int]:
    """The rows that have a time, by series and oldest first, and how many in succession usually have the same."""
    rows = np.flatnonzero(np.isfinite(wall))
    rows = rows[np.argsort(series[rows], kind="stable")]
    steps = np.where(np.diff(series[rows]) == 0, np.diff(wall[rows]), np.nan)
    copies = int(np.median(np.diff(np.flatnonzero(steps != 0), prepend=-1, append=len(steps))))
    return rows[::-1] if (steps < 0).sum() > (steps > 0).sum() else rows, copies


def _second_time_round(wall: Numbers, copies: int) -> Mask:
    """Of successive rows in the hour that is repeated."""
    steps, places = np.diff(wall), np.arange(len(wall))
    if (steps < 0).any():
        return np.asarray(places > steps.argmin())
    # Hourly rows do not go back, and nor do any that were sorted by their text. Each time just comes twice.
    is_again = places - np.searchsorted(wall, wall) >= copies
    return np.asarray(is_again & (3 * is_again.sum() >= len(wall)))
