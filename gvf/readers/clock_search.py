"""Which of a table's columns hold its clock."""

import itertools
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from gvf.errors import InvalidInput
from gvf.readers.clocks import Clock, ClockReader, calendar_of, is_time_of_day
from gvf.readers.columns import Column, names_a_clock
from gvf.readers.dates import DAY
from gvf.readers.options import Arrangement
from gvf.readers.sheet import Sheet
from gvf.readers.unknown_dates import have_years, may_tell_the_order

# Text with no more values than this, each in several rows, names states or places.
_MOST_STATES = 24


class ClockSearch:
    def __init__(self, sheet: Sheet, arrangement: Arrangement, reader: ClockReader) -> None:
        self._sheet, self._arrangement, self._reader = sheet, arrangement, reader

    def find(self, named_by_spec: str | None, others: Sequence[str], ignored: Collection[str]) -> Clock | None:
        """`others` are known to be something else. An `ignored` column is the clock only if it can be read."""
        clock = self._find(named_by_spec, others, ignored)
        return clock and self._reader.placed(clock)

    def _find(self, named_by_spec: str | None, others: Sequence[str], ignored: Collection[str]) -> Clock | None:
        sheet, given = self._sheet, self._arrangement.time
        if given == "none" and given not in sheet.columns:
            return None
        if given:
            return self._reader.read([sheet.find("--time", name).name for name in sheet.listed(given)])
        columns = [column for name, column in sheet.columns.items() if name not in others]
        if named_by_spec in sheet.columns:
            return self._with_milliseconds(self._with_partner(self._reader.unplaced(named_by_spec), columns), columns)
        found = (
            clock
            for clock in self._candidates(columns)
            if not (self._is_other_text(clock, ignored) or self._only_looks_like_times(clock))
        )
        clocks = (self._with_milliseconds(clock, columns) for clock in found)
        first = next(clocks, None)
        if first is None and (self._arrangement.time_format or self._arrangement.time_unit):
            raise InvalidInput(f"{sheet.path}: no column looks like a clock; name it with --time")
        if first is None or _is_sound(first):
            return first
        # A column that is read whole must not stand in for one that tells more, as a time of day would for its date.
        rest = (clock for clock in clocks if not (first.is_unread and clock.written_as == "times of day"))
        return min([first, *rest], key=lambda clock: (not _is_sound(clock), not clock.is_unread))

    def _candidates(self, columns: list[Column]) -> Iterator[Clock]:
        times = [c for c in columns if c.is_time and (c.numbers or c.texts) and not c.words.endswith("seq")]
        for column in sorted(times, key=lambda column: (not column.is_dated, not column.may_be_time, column.is_text)):
            if not (column.calendar_part and calendar_of(columns)):
                yield self._with_partner(self._reader.unplaced(column.name), columns)
        if parts := calendar_of(columns):
            yield self._reader.from_calendar(parts)
        for column in columns:  # Rows that are jumbled show no trend.
            if column.may_be_time and column not in times and column.numbers >= 10 and column.name != "T":
                steps = np.diff(np.sort(self._sheet.column(column.name)))
                if (usual := np.nanmedian(steps)) > 0 and np.mean(np.abs(steps / usual - 1) < 0.2) > 0.9:
                    yield self._reader.unplaced(column.name)
        for column in columns:
            is_varied = column.labels is None or len(column.labels) > min(column.texts / 2, _MOST_STATES)
            texts = self._sample(column.name) if column.is_text and column not in times and is_varied else []
            if have_years(texts) or may_tell_the_order(texts):
                yield self._with_partner(self._reader.unplaced(column.name), columns)

    def _is_other_text(self, clock: Clock, ignored: Collection[str]) -> bool:
        """As an id is, though it has a year in it, or starts like a month."""
        if not clock.is_unread or all(name in ignored for name in clock.columns):
            return clock.is_unread
        name = clock.columns[0]
        is_named = len(clock.columns) > 1 or names_a_clock(name) or self._sheet.columns[name].may_be_time
        return not (is_named or np.isfinite(clock.times).any() or may_tell_the_order(self._sample(name)))

    def _only_looks_like_times(self, clock: Clock) -> bool:
        """As lap times, ratios and versions do. Sorted by those, the rows would be scrambled."""
        column = self._sheet.columns[clock.columns[0]]
        if clock.written_as != "times of day" or names_a_clock(column.name) or not column.first_text:
            return False
        steps = np.diff(clock.times)
        is_jumbled = min((steps < 0).sum(), (steps > 0).sum()) > len(steps) / 10
        return bool(is_jumbled or re.fullmatch(r"\d+\.\d\.\d+|\d+\.\d+\.\d", column.first_text[1].strip()))

    def _sample(self, name: str) -> list[str]:
        """Runs of cells from all through the column, less those that repeat the one above."""
        runs = (itertools.groupby(filter(str.strip, texts)) for texts in self._reader.texts([name]))
        return [text for run in runs for text, _ in itertools.islice(run, 200)]

    def _with_partner(self, clock: Clock, columns: list[Column]) -> Clock:
        """A date may have its time of day in another column, and seconds their fractions."""
        name = clock.columns[0]
        if self._arrangement.time_format and clock.doubt:
            dated = [column.name for column in columns if column.is_dated]
            return self._reader.read(dated) if len(dated) == 2 else clock
        if is_time_of_day(self._sheet.columns[name]):
            dates = (self._reader.unplaced(c.name) for c in columns if c.is_dated and not is_time_of_day(c))
            dates = (date for date in dates if _is_date_alone(date) or date.is_unread)
            return next((self._reader.read([*date.columns, name]) for date in dates), clock)
        if _is_date_alone(clock):
            parts = [column.name for column in columns if is_time_of_day(column) or column.calendar_part == "hhmm"][:1]
            hours = [column.name for column in columns if column.calendar_part in ("hour", "minute", "second")]
            parts = parts or (hours if any(column.calendar_part == "hour" for column in columns) else [])
        else:
            stem = re.sub(r"(?i)secs?$", "", name)
            ends = ("nsec", "nsecs", "nanosec", "usec")
            parts = [c.name for c in columns if stem != name and c.name.lower() in (stem.lower() + end for end in ends)]
        return self._reader.read([name, *parts]) if parts else clock

    def _with_milliseconds(self, clock: Clock, columns: list[Column]) -> Clock:
        """A column `ms` may be a latency. It is the clock's if it puts the rows of each second in order."""
        is_same_second = np.diff(clock.times) == 0
        for column in columns if is_same_second.any() else ():
            if column.calendar_part == "millisecond" and column.name not in clock.columns:
                fractions = self._sheet.column(column.name) / 1000
                if (np.diff(fractions)[is_same_second] > 0).mean() > 0.95:
                    return replace(clock, columns=[*clock.columns, column.name], times=clock.times + fractions)
        return clock


def _is_date_alone(clock: Clock) -> bool:
    known = clock.times[np.isfinite(clock.times)]
    return clock.written_as in ("dates", "a spreadsheet's days") and len(known) > 0 and not (known % DAY).any()


def _is_sound(clock: Clock) -> bool:
    """It was read whole, and advances."""
    return not clock.is_unread and bool(np.fmax.reduce(clock.times) > np.fmin.reduce(clock.times))
