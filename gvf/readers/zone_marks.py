"""What follows a time of day to say its zone: an offset, letters such as CEST, or a name such as Europe/Paris."""

import functools
import re
import time
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from gvf.errors import shown
from gvf.readers.cells import Mask, Numbers
from gvf.readers.sheet import Labels
from gvf.readers.wall_times import unix_times, zone_names
from gvf.spec.stamps import EARLIEST_STAMP

_NAME = r"[A-Z]\w+(?:/[\w+-]+)+|(?![AP]M\b)[A-Z]h?[A-Z]{1,4}|[Zz]|utc|gmt"
# No zone is 15 hours off, so `15:00-15:30` has no offset. Nor has `15:00:00-123`, which ends in milliseconds.
_OFFSET = r"[+-](?:(?:1[0-4]|0\d)\d\d|(?:1[0-4]|0?\d)(?::\d\d){0,2})"
# `date` writes the year after the zone.
_MARK = re.compile(
    rf"(?:\d:\d\d|T\d{{4}})[\d:.,]*+(?:\s*[AaPp][Mm])?+\s*+(?P<whole>[(\[]?(?P<name>{_NAME})?[)\]]?\s*+"
    rf"(?:(?P<offset>{_OFFSET})\s*+(?:{_NAME}|[(\[].*[)\]])?)?)(?:(?<=\s)\d{{4}})?\s*$"
)
_IN_A_FORMAT = re.compile(rf"(?<=%[MSfgnp])(?: *[(\[]?(?:%[zZ]|{_NAME}|{_OFFSET})[)\]]?)+")
_UNIVERSAL = ("Z", "UT", "UTC", "GMT")


class Placed(NamedTuple):
    times: Numbers
    is_wall: Mask
    """The rows whose zone is still to be told."""
    doubt: str | None
    notes: list[str]


def split_marks(texts: Sequence[str]) -> tuple[list[str], list[str]]:
    """Each text without its zone, and that zone or "". Beside an offset, letters and names count for nothing."""
    bare, marks = list(texts), [""] * len(texts)
    for k, match in enumerate(map(_MARK.search, texts)):
        if match and (mark := match["offset"] or match["name"]):
            start, end = match.span("whole")
            bare[k], marks[k] = texts[k][:start] + texts[k][end:], mark
    return bare, marks


def without_marks(form: str) -> str:
    """The `strptime` format of what `split_marks` leaves."""
    return _IN_A_FORMAT.sub("", form)


def place(wall: Numbers, marks: Labels, zone: str | None, is_flag: bool) -> Placed:
    """Unix times for the rows that say their zone. `zone` is that of --time-zone, or else the spec's."""
    times, offsets, letters = wall.copy(), np.full(len(marks.names), np.nan), []
    for code, mark in enumerate(marks.names):
        if mark.upper() in _UNIVERSAL:
            offsets[code] = 0
        elif mark.startswith(("+", "-")):
            offsets[code] = _seconds_of(mark)
        elif "/" in mark and mark in zone_names():
            own, offsets[code] = marks.codes == code, 0
            times[own] = unix_times(wall[own], mark, np.zeros(own.sum(), np.int64)).times
        elif mark:
            letters.append(mark)
    doubt, notes = None, []
    for mark, meanings in _meanings(letters, marks.names, wall, zone, is_flag).items():
        if meanings:  # Even where there are several, any of them puts the rows in order.
            offsets[marks.names.index(mark)] = next(iter(meanings))
        said = " or ".join(f"{_written(offset)}, as in {name}" for offset, name in meanings.items())
        if len(meanings) > 1 or not (meanings or is_flag):
            cause = f"may be {said}" if meanings else "is no known time zone"
            doubt = f"{shown(mark)} {cause}; name the logger's zone with --time-zone"
        elif not meanings:
            notes.append(f"{mark} is taken to mean {zone} (--time-zone).")
        elif zone not in meanings.values():
            notes.append(f"{mark} is read as {said}. If it is not, name the logger's zone with --time-zone.")
    return Placed(times - np.nan_to_num(offsets)[marks.codes], np.isnan(offsets)[marks.codes], doubt, notes)


def _meanings(
    letters: list[str], marks: list[str], wall: Numbers, zone: str | None, is_flag: bool
) -> dict[str, dict[float, str]]:
    """For each of `letters`, the offsets that it may stand for, each with a zone. With none, it is on the wall."""
    if not letters:
        return {}
    dated = wall[wall > EARLIEST_STAMP]
    ends = (dated.min(), dated.max()) if len(dated) else (time.time(), time.time())
    uses = _letters_in_use(*(time.gmtime(end).tm_year for end in ends))
    own = uses.get(zone or "", {})
    # PST alone may be Manila's, but not in a log that has PDT too.
    zones = [name for name, used in uses.items() if used.keys() >= {*letters, *{"GMT"}.intersection(marks)}] or [*uses]
    meanings = {}
    for mark in letters:
        among = [zone] if zone and mark in own else zones
        meanings[mark] = {offset: name for name in among for offset in uses[name].get(mark, ())}
        # tzdata has no letters for half of the world, whose own may be another's: Riyadh's AST is not Halifax's.
        is_its_own = len(letters) == 1 and not any(map(str.isalpha, own))
        if is_flag and (is_its_own or len(own.get(mark, ())) > 1):
            meanings[mark] = {}
    return meanings


@functools.lru_cache(maxsize=8)
def _letters_in_use(first: int, last: int) -> dict[str, dict[str, set[float]]]:
    """For each zone, its letters in those years, and their offsets."""
    uses: dict[str, dict[str, set[float]]] = {name: {} for name in zone_names()}
    for name, used in uses.items():
        for moment in (datetime(y, m, 15, tzinfo=ZoneInfo(name)) for y in range(first, last + 1) for m in (1, 7, 12)):
            offset = moment.utcoffset()
            used.setdefault(moment.tzname() or "", set()).add(offset.total_seconds() if offset else 0)
    return uses


def _seconds_of(offset: str) -> int:
    digits = offset[1:].replace(":", "")
    digits = digits.zfill(len(digits) + len(digits) % 2).ljust(6, "0")
    return int(f"{offset[0]}1") * (3600 * int(digits[:2]) + 60 * int(digits[2:4]) + int(digits[4:]))


def _written(offset: float) -> str:
    return f"UTC{offset / 3600:+g}"
