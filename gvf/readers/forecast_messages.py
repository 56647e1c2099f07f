"""A forecast or a schedule, found in a decoded message. A `*` in a path stands for each element of a list.

hourly.temperature_2m, hourly.time      arrays side by side
list.*.main.temp, list.*.dt             a list of objects
"""

import math
import re
from contextlib import suppress
from datetime import timedelta, timezone, tzinfo
from typing import Any

import numpy as np

from gvf.errors import shown
from gvf.iso_times import LATEST_SECONDS, unix_time
from gvf.learners.kernel import Floats
from gvf.learners.local_time import DAY
from gvf.readers.fields import Absent, Field, Unreadable, is_array, is_no_reading, members_of
from gvf.readers.topic_values import as_number, as_numbers, unreadable
from gvf.spec.fields import is_finite_number

_EACH = re.compile(r"(?:^|\.)\*(?=$|[.\[])|\[\*\]")


class Series:
    """The lists at some paths, end to end."""

    def __init__(self, paths: list[str | None]) -> None:
        self._paths: list[tuple[Field, Field | None]] = []
        for path in paths:
            whole, *within = _EACH.split(path or "", maxsplit=1)
            self._paths.append((Field(whole), Field(within[0].lstrip(".")) if within and within[0] else None))
        self.named = Field(paths[0])
        """For a refusal to name."""

    def find(self, message: Any) -> list[Any] | None:
        """None where the message says that it has none."""
        parts = [_items(whole, within, message) for whole, within in self._paths]
        return None if all(part is None for part in parts) else [item for part in parts for item in part or ()]


def _items(whole: Field, within: Field | None, message: Any) -> list[Any] | None:
    items = whole.find(message)
    if is_no_reading(items):
        return None
    if not is_array(items):
        # A topic may carry the present reading and the forecast in turns.
        raise Absent(str(unreadable(whole, "a list", items)))
    if within is None:
        return list(items)
    found, faults = [], []
    for item in items:
        try:
            found.append(within.find(item))
        except Absent as fault:
            found.append(None)
            faults.append(fault)
    if faults and len(faults) == len(items):
        raise Unreadable(str(faults[0]))
    return found


def values_of(field: Field, items: list[Any], size: int | None) -> Floats:
    """[items, size], with NaN where there is none."""
    values = np.full((len(items), size or 1), np.nan)
    for row, item in zip(values, items, strict=True):
        if not is_no_reading(item):
            row[:] = as_numbers(field, item, size) if size else as_number(field, item)
    values[~np.isfinite(values).all(axis=1)] = np.nan
    return values


def times_of(field: Field, items: list[Any], message: Any, zone: tzinfo) -> Floats:
    """As Unix times. `zone` is that of text with no offset, unless the message has its own, as Open-Meteo's do."""
    offset = (members_of(message) or {}).get("utc_offset_seconds")
    if isinstance(offset, int | float) and abs(offset) < DAY:
        zone = timezone(timedelta(seconds=offset))
    times = [-math.inf]
    for item in items:
        time = _seconds(item, zone, times[-1])
        if not is_finite_number(time):
            wanted = "Unix time, or ISO 8601 text such as 2026-01-05T14:00Z"
            raise Unreadable(f"field {shown(field.path)}: expected {wanted}, got {shown(item)}")
        times.append(time / 1000 if time > LATEST_SECONDS else time)  # Node-RED counts in milliseconds.
    return np.array(times[1:], np.float64)


def _seconds(item: Any, zone: tzinfo, after: float) -> Any:
    if isinstance(item, str):
        with suppress(ValueError):
            return float(item) if item.isdecimal() and len(item) > len("20260105") else unix_time(item, zone, after)
    if (stamp := members_of(item)) is not None:
        with suppress(KeyError, TypeError):
            return stamp["sec"] + stamp["nanosec"] / 1e9  # A ROS time.
    return item.item() if isinstance(item, np.generic) else item
