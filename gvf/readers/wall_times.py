"""From times on a wall clock to Unix times, through the changes of summer time."""

import functools
from datetime import datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo, available_timezones

import numpy as np

from gvf.learners.local_time import DAY, offsets_of
from gvf.readers.cells import Mask, Numbers, Positions

_HOUR = 3600.0


class UnixTimes(NamedTuple):
    times: Numbers
    skipped: Positions
    """The rows whose times the zone's clocks never showed."""


@functools.cache
def zone_names() -> list[str]:
    """The plainest names are last."""
    names = (name for name in available_timezones() if name not in ("Factory", "localtime"))
    return sorted(names, key=lambda name: (name.count("/") != 1 or name.split("/")[0].isupper(), len(name), name))[::-1]


def unix_times(wall: Numbers, zone: str, series: Positions) -> UnixTimes:
    """`wall` has each row's time as if it were in UTC, or NaN. Rows are in order only within each of their `series`."""
    starts, offsets = offsets_of(zone)
    changes, before, after = starts[1:], offsets[:-1], offsets[1:]
    # A time that a change skips or repeats has the offset from before it, until it is shown to need another.
    period = np.searchsorted(changes + np.maximum(before, after), wall, "right")
    times, skipped = wall - offsets[period], np.zeros(len(wall), bool)
    rows, copies, direction = _as_written(wall, series)
    for k in np.unique(period[rows][period[rows] < len(changes)]).tolist():
        shift, old_face = after[k] - before[k], changes[k] + before[k]
        if shift > 0:
            is_skipped = (wall >= old_face) & (wall < old_face + shift)
            skipped |= is_skipped
            if is_skipped.any() and (times[period > k] <= times[is_skipped].max()).any():
                # They would fall among the next hour's rows. So they share the hour before, which keeps every row.
                squeezed = (wall >= old_face - shift) & (wall < old_face + shift)
                times[squeezed] = changes[k] - (old_face + shift - wall[squeezed]) / 2
        elif (again := _after_the_fall(wall, old_face + shift, old_face, direction)) is not None:
            times[again] -= shift
        else:
            inside = np.flatnonzero((wall[rows] >= old_face + shift) & (wall[rows] < old_face))
            is_apart = (np.diff(inside) > 1) | (np.diff(series[rows[inside]]) != 0)
            for visit in np.split(rows[inside], np.flatnonzero(is_apart) + 1):
                times[visit[_second_time_round(wall[visit], copies)]] -= shift
    return UnixTimes(times, np.flatnonzero(skipped))


def times_put_back(wall: Numbers, series: Positions) -> Positions:
    """For each row of a log whose zone is not known, how often summer time has been seen to end before it."""
    rows, copies, _ = _as_written(wall, series)
    faces, series = wall[rows], series[rows]
    falls = np.flatnonzero((np.diff(series) == 0) & (np.diff(faces) < 0) & (np.diff(faces) >= -_HOUR))
    ties = np.flatnonzero((series[copies:] == series[:-copies]) & (faces[copies:] == faces[:-copies]))
    # Jumbled rows tell nothing by their order, and a coarse clock nothing by its ties.
    suspects = [found for found in (falls, falls + 1, ties) if len(found) < len(rows) / 10]
    zone = _zone_that_repeats(faces[np.concatenate(suspects)]) if suspects else None
    if zone is None:
        return np.zeros(len(wall), np.int64)
    numbered = np.zeros(len(wall), np.int64)
    numbered[rows] = series
    times, (starts, offsets) = unix_times(wall, zone, numbered).times, offsets_of(zone)
    ends = [end for end in starts[1:][np.diff(offsets) < 0] if ((times >= end) & (times < end + _HOUR)).any()]
    return np.searchsorted(ends, times, "right")


def _zone_that_repeats(wall: Numbers) -> str | None:
    """The one whose clocks showed most of these times twice."""
    quarters, votes = np.unique(wall // 900 * 900), dict[str, int]()
    zones = list(map(ZoneInfo, zone_names())) if len(wall) else []
    for day in np.unique(quarters // DAY * DAY).tolist():
        faces = [datetime(1970, 1, 1) + timedelta(seconds=s) for s in quarters[quarters // DAY * DAY == day].tolist()]
        before, after = faces[0] - timedelta(days=1), faces[0] + timedelta(days=1)
        for zone in zones:
            # Troll's clocks go back by two hours, which hold the hour of any other zone.
            if 0 < _offset(zone, before) - _offset(zone, after) <= _HOUR:
                twice = sum(_offset(zone, face) > _offset(zone, face.replace(fold=1)) for face in faces)
                votes[zone.key] = votes.get(zone.key, 0) + twice
    return max(votes, key=votes.__getitem__) if any(votes.values()) else None


def _offset(zone: ZoneInfo, face: datetime) -> float:
    return (zone.utcoffset(face) or timedelta()).total_seconds()


def _after_the_fall(wall: Numbers, start: float, end: float, direction: int) -> Positions | None:
    """The rows of the second time round, if all series are in one order of time. A seldom read tag needs that."""
    near = np.flatnonzero((wall >= start - _HOUR) & (wall < end + _HOUR))[::direction]
    falls, is_inside = np.flatnonzero(np.diff(wall[near]) < 0), (wall[near] >= start) & (wall[near] < end)
    if len(falls) != 1 or not is_inside[falls[0] : falls[0] + 2].all():
        return None
    return np.asarray(near[is_inside & (np.arange(len(near)) > falls[0])])


def _as_written(wall: Numbers, series: Positions) -> tuple[Positions, int, int]:
    """The rows that have a time, by series and oldest first; how many in succession usually have the same; and -1
    if the newest is first in the file, or else 1.
    """
    rows = np.flatnonzero(np.isfinite(wall))
    rows = rows[np.argsort(series[rows], kind="stable")]
    steps = np.where(np.diff(series[rows]) == 0, np.diff(wall[rows]), np.nan)
    copies = int(np.median(np.diff(np.flatnonzero(steps != 0), prepend=-1, append=len(steps))))
    direction = -1 if (steps < 0).sum() > (steps > 0).sum() else 1
    return rows[::direction], copies, direction


def _second_time_round(wall: Numbers, copies: int) -> Mask:
    """Of successive rows in the hour that is repeated."""
    steps, places = np.diff(wall), np.arange(len(wall))
    if (steps < 0).any():
        return np.asarray(places > steps.argmin())
    # Hourly rows do not go back, and nor do any that were sorted by their text. Each time just comes twice.
    is_again = places - np.searchsorted(wall, wall) >= copies
    return np.asarray(is_again & (3 * is_again.sum() >= len(wall)))
