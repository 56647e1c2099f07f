"""The time zone of a log's clock: whether its times say theirs, and how they are read if they do not."""

import re
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from gvf.learners.local_time import UTC
from gvf.readers.cells import Positions
from gvf.readers.wall_times import unix_times

if TYPE_CHECKING:
    from gvf.readers.clocks import Clock

_SAYS_UTC = re.compile(r"(?i)(?<![a-z])(utc|gmt)(?![a-z]| ?[+-]\d*[1-9])")
_SAYS_OFFSET = re.compile(r"(?i)(?<![a-z])(?:utc|gmt) ?([-+−])(1[0-4]|0?\d)(?::?([0-5]\d))?(?![\d.])")


def says_utc(heading: str) -> bool:
    return bool(_SAYS_UTC.search(heading))


def offset_in(heading: str) -> float | None:
    """In seconds, for one such as `Time, GMT+01:00`."""
    if not (match := _SAYS_OFFSET.search(heading)):
        return None
    return (int(match[2]) * 3600 + int(match[3] or 0) * 60) * (1 if match[1] == "+" else -1)


def in_zone(clock: "Clock", zone: str | None, series: Positions) -> tuple["Clock", list[str]]:
    """The clock with its wall times as Unix times, and notes on that. `series` numbers each row's stream or tag."""
    is_wall = clock.is_wall & np.isfinite(clock.times)
    if zone in (None, UTC) or clock.doubt or not is_wall.any():
        return clock, []
    times, skipped = unix_times(np.where(is_wall, clock.times, np.nan), str(zone), series)
    notes = [f"Times with no offset are read on the clocks of {zone}. If they are in UTC, give --time-zone UTC."]
    if len(skipped):
        notes.append(
            f"{len(skipped):,} row(s), first data row {skipped[0] + 1:,}, have a time that those clocks skipped, and "
            "are kept in order. If the logger keeps no summer time, give --time-zone a zone that has none."
        )
    return replace(clock, times=np.where(is_wall, times, clock.times), is_wall=False), notes


def zone_hint(clock: "Clock", zone: str | None, has_spec: bool) -> list[str]:
    """For a horde that has no `time_zone`, where the log shows that it needs one. `zone` is that of the flag."""
    cure = "give the spec a `time_zone`" if has_spec else "give --time-zone"
    if zone not in (None, UTC):
        return [f"Days and weeks are those of UTC. For those of {zone}, {cure}."] if has_spec else []
    if zone is None and len(clock.offsets) > 1:
        first, second, *_ = sorted(clock.offsets)
        return [
            f"The times have the offsets {first} and {second}, as under summer time, but days and weeks are those of "
            f"UTC. For local ones, {cure}, such as Europe/Brussels."
        ]
    return []
