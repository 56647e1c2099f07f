"""A table's clock: what its columns mean in seconds."""

import functools
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from gvf.errors import InvalidInput, expected, shown
from gvf.readers.cells import Mask, Numbers, filled_forward, is_like_a_number
from gvf.readers.columns import Column
from gvf.readers.dates import DAY, ISO, TIME_OF_DAY, Dates
from gvf.readers.options import Arrangement, flag
from gvf.readers.sheet import Labels, Sheet
from gvf.readers.zone_marks import place, split_marks, without_marks
from gvf.readers.zones import offset_in, says_utc

# Each unit's length, its name in messages, and how the name of a column, or its line of units, says it.
UNITS = {
    "ns": (1e-9, "nanoseconds", r"ns|nsecs?|nanos|nanosec(ond)?s?"),
    "us": (1e-6, "microseconds", r"[uµμ]s|usecs?|micros|microsec(ond)?s?"),
    "ms": (1e-3, "milliseconds", r"ms|msecs?|millis|millisec(ond)?s?"),
    "s": (1.0, "seconds", r"s|ss|secs?|seconds?"),
    "min": (60.0, "minutes", r"mn|mins?|minutes?"),
    "h": (3600.0, "hours", r"h|hh|hrs?|hours?"),
    "d": (DAY, "days", r"d|days?"),
}
# As a spreadsheet counts days.
_DAY_1970, _DAY_2000, _DAY_2040 = 25_569, 36_526, 51_136
_DIGITS_OF_DATES = {8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
# A short log may end in this many totals, though they are over a hundredth of its rows.
_MOST_TOTALS = 5


@dataclass
class Clock:
    columns: list[str]
    times: Numbers
    """For each row, in seconds, or NaN."""
    written_as: str
    doubt: str | None = None
    """Why `times` may not be seconds, and what would tell. They still give the order of the rows, unless…"""
    is_unread: bool = False
    """…some rows have a time that could not be read."""
    strays: dict[int, str] = field(default_factory=dict)
    """By row: the texts that are no times, such as `Subtotal`, where they are too few to put the order in doubt."""
    is_assumed: bool = False
    """Nothing said its unit."""
    is_wall: Mask | bool = False
    """For each row, or all: it has a date or a time of day with no zone, which `times` has as if it were in UTC."""
    offsets: frozenset[str] = frozenset()
    """The offsets and zones that the other rows have, as they are written."""
    marks: Labels | None = None
    """Each row's offset or zone, while `times` does not yet allow for it."""
    notes: list[str] = field(default_factory=list)


class ClockReader:
    def __init__(
        self, sheet: Sheet, arrangement: Arrangement, units: dict[str, str], has_readings: Numbers, zone: str | None
    ) -> None:
        self._zone = zone
        self._sheet, self._arrangement, self._units, self._has_readings = sheet, arrangement, units, has_readings > 0

    def column(self, name: str) -> Clock:
        return self.placed(self.unplaced(name))

    def placed(self, clock: Clock) -> Clock:
        """Only once a date has its time of day, since an offset may carry it into another day."""
        offset = offset_in(self._heading(clock.columns))
        if offset and clock.is_wall is True and not (clock.marks and any(clock.marks.names)):
            return replace(clock, times=clock.times - offset, is_wall=False, marks=None)
        if clock.marks is None:
            return clock
        times, is_wall, doubt, notes = place(clock.times, clock.marks, self._zone, bool(self._arrangement.time_zone))
        offsets = frozenset(filter(None, clock.marks.names))
        clock = replace(clock, times=times, is_wall=is_wall & clock.is_wall, offsets=offsets, marks=None, notes=notes)
        return replace(clock, doubt=clock.doubt or (doubt and f"in {shown(','.join(clock.columns))}, {doubt}"))

    def unplaced(self, name: str) -> Clock:
        column, form = self._sheet.columns[name], self._arrangement.time_format
        if column.is_text:
            # Beside a date, a time of day is not what the format describes.
            return self._from_text([name], None if form and is_time_of_day(column) and "%d" in form else form)
        digits = len(f"{column.low:.0f}")
        if not form and column.is_whole and digits in _DIGITS_OF_DATES and not self._arrangement.time_unit:
            is_recent = 1950 <= column.low / 10 ** (digits - 4) <= column.high / 10 ** (digits - 4) < 2100
            if is_recent and not (clock := self._from_text([name], _DIGITS_OF_DATES[digits])).doubt:
                return clock
        return self._from_text([name], form) if form else self._from_numbers(column)

    @functools.cached_property
    def _dates(self) -> Dates:
        return Dates()

    def read(self, names: list[str]) -> Clock:
        columns, form = [self._sheet.columns[name] for name in names], self._arrangement.time_format
        if len(names) == 1:
            return self.unplaced(names[0])
        if form and not (joined := self._from_text(names, form)).doubt:
            return joined
        if len(calendar := calendar_of(columns)) == len(names):
            return self.from_calendar(calendar)
        if all(column.is_whole and not column.is_text for column in columns) and len(names) > 2:
            parts = ("year", "month", "day", "hour", "minute", "second")
            return self.from_calendar(dict(zip(parts, names, strict=False)))
        first = self._from_text(names[:1], None, True) if is_time_of_day(columns[0]) else self.unplaced(names[0])
        rest = [
            self._from_text([c.name], None, True) if c.is_text else self._from_numbers(c, True) for c in columns[1:]
        ]
        worst = max((first, *rest), key=lambda part: (part.is_unread, bool(part.doubt)))
        if np.isnan(first.times).mean() > 0.5:  # The date is written only where it changes.
            dated = filled_forward(np.where(np.isnan(first.times), np.nan, np.arange(len(first.times))))
            if any(row + 1 < len(dated) and dated[row + 1] <= row for row in first.strays):
                worst = self._checked(first, may_have_strays=False)  # The rows below it would get the day before.
            first.times = filled_forward(first.times)
        both = (first, *rest)
        # `24:00` ends its day, unless the order shows that it starts it, as on a clock whose hours are 1 to 24.
        wrapped = [part.times % DAY if part.written_as == "times of day" else part.times for part in both]
        times = min(np.sum([part.times for part in both], axis=0), np.sum(wrapped, axis=0), key=_untidiness)
        clock = Clock(names, times, " and ".join(part.written_as for part in both), worst.doubt)
        clock.strays = {row: text for part in both for row, text in part.strays.items()}
        clock.is_unread, clock.marks = worst.is_unread, next((p.marks for p in (*rest, first) if p.marks), None)
        clock.is_wall = bool(first.is_wall) and self._may_be_wall(names)
        return clock

    def _may_be_wall(self, names: Sequence[str]) -> bool:
        """Not under a heading such as `time_utc`."""
        return not says_utc(self._heading(names))

    def _heading(self, names: Sequence[str]) -> str:
        return ", ".join(f"{name} {self._units.get(name, '')}" for name in names)

    def from_calendar(self, parts: dict[str, str]) -> Clock:
        values = {part: self._sheet.column(name) for part, name in parts.items()}
        year = values["year"] + np.where(values["year"] < 100, np.where(values["year"] < 69, 2000, 1900), 0)
        months = (year - 1970) * 12 + values.get("month", 1) - 1
        days = np.nan_to_num(months).astype("datetime64[M]").astype("datetime64[D]").astype(np.float64) + 0 * months
        times = (days + values.get("day", values.get("day of year", 1)) - 1) * DAY
        for part, seconds in (("hour", 3600), ("minute", 60), ("second", 1)):
            times += seconds * values.get(part, 0)
        times += _from_hhmm(values.get("hhmm", np.zeros(1)))
        return Clock(list(parts.values()), times, "dates", is_wall=self._may_be_wall(list(parts.values())))

    def _from_numbers(self, column: Column, is_part: bool = False) -> Clock:
        clock = self._in_its_unit(column, is_part)
        return self._checked(clock) if column.texts else clock

    def _in_its_unit(self, column: Column, is_part: bool) -> Clock:
        values = self._sheet.column(column.name)
        if column.calendar_part == "hhmm":
            return Clock(
                [column.name], _from_hhmm(values), "hours and minutes", is_wall=self._may_be_wall([column.name])
            )
        values[np.isinf(values)] = np.nan
        steps = np.diff(np.unique(values[np.isfinite(values)]))
        step, middle = (float(np.median(steps)), float(np.nanmedian(values))) if len(steps) else (0.0, column.low)
        unit = None if is_part else self._given_unit()
        unit = unit or _unit_named(column.unit or self._units.get(column.name, "")) or _unit_named(column.words)
        unit = unit or next((u for u in ("s", "ms", "us", "ns") if 1e9 <= middle * UNITS[u][0] < 4e9), None)
        if unit in (None, "d") and _DAY_1970 < middle < 73_000 and (unit or _steps_in_days(column, step)):
            # They hold a time to a millisecond at best.
            seconds = (values - _DAY_1970) * DAY
            is_whole = step * DAY > 0.9 and np.nanmax(np.abs(seconds - seconds.round())) < min(step * DAY / 20, 0.45)
            seconds = seconds.round(0 if is_whole else 3)
            return Clock([column.name], seconds, "a spreadsheet's days", is_wall=self._may_be_wall([column.name]))
        length, words, _ = UNITS[unit or "s"]
        times = values * length if length >= 1 else values / round(1 / length)
        clock = Clock([column.name], times, words, is_assumed=unit is None)
        if unit is None and step in (0.25, 0.5, 1, 7) and _DAY_2000 <= column.low <= column.high < _DAY_2040:
            clock.doubt = (
                f"{shown(column.name)} may be a spreadsheet's days or seconds; give --time-unit d or --time-unit s"
            )
        elif unit is None and step >= 1000 and (steps % 60).any():
            clock.doubt = (
                f"{shown(column.name)} rises by {step:,.0f} a row, in a unit that cannot be told; give --time-unit"
            )
        return clock

    def _given_unit(self) -> str | None:
        given = self._arrangement.time_unit
        if given is not None and _unit_named(given) is None:
            raise expected("--time-unit", f"one of {', '.join(UNITS)}", given)
        return given and _unit_named(given)

    def texts(self, names: list[str]) -> Iterator[list[str]]:
        reader = self._sheet.reader
        for parts in zip(*map(self._sheet.cells, names), strict=True):
            columns = [[cell if isinstance(cell, str) else reader.label(cell) for cell in cells] for cells in parts]
            yield columns[0] if len(names) == 1 else list(map(" ".join, zip(*columns, strict=True)))

    def _from_text(self, names: list[str], given: str | None, is_part: bool = False) -> Clock:
        first = next(filter(None, ([text for text in texts if text.strip()] for texts in self.texts(names))), [""])
        sample, zones = split_marks(first[:: len(first) // 50 + 1])
        given = without_marks(given) if given and any(zones) else given
        if given and "%Z" in given:  # DuckDB would take BST for Bangladesh's time.
            raise InvalidInput(
                "--time-format: %Z reads only capitals after a time such as 09:30; put the letters themselves in the "
                "format, and give --time-zone"
            )
        readings, marks = self._parse(names, [given] if given else self._dates.forms_of(sample) or [ISO])
        most = max(np.isfinite(times).sum() for times in readings.values())
        readings = {form: times for form, times in readings.items() if np.isfinite(times).sum() == most}
        form, times = min(readings.items(), key=lambda entry: _untidiness(entry[1]))
        clock = Clock(names, times, "dates", is_wall=self._may_be_wall(names) and "%z" not in form, marks=marks)
        if form == TIME_OF_DAY:
            # A spreadsheet saves a time with fractions as `59:58.5`, which starts again each hour.
            period = 3600 if re.fullmatch(r"\d+:\d+\.\d+", sample[0].strip()) else DAY
            times = times if is_part and period == DAY else _unwrapped(times, period)
            return self._checked(replace(clock, times=times, written_as="times of day"))
        clock = self._checked(clock)
        if not clock.doubt and any(not np.array_equal(other, times, equal_nan=True) for other in readings.values()):
            flags = " or ".join(f"--time-format {shlex.quote(self._dates.spelt_out(sample[0], f))}" for f in readings)
            clock.doubt = f"in {shown(names[0])}, {shown(sample[0])} can be read in more than one way; give {flags}"
            orders = {np.argsort(other, kind="stable").tobytes() for other in readings.values()}
            if len(orders) > 1 and _untidiness(times)[0]:
                raise InvalidInput(f"{self._sheet.path}: {clock.doubt}")
        return clock

    def _parse(self, names: list[str], forms: list[str]) -> tuple[dict[str, Numbers], Labels | None]:
        """The times on the wall in each form, and the rows' zones if any has one."""
        parts: dict[str, list[Numbers]] = {form: [] for form in forms}
        code_of, codes = dict[str, int](), []
        for texts, marks in map(split_marks, self.texts(names)):
            codes.append(np.array([code_of.setdefault(mark, len(code_of)) for mark in marks], np.int64))
            for form in forms:
                parts[form].append(self._dates.seconds(texts, form))
        zones = Labels(np.concatenate(codes), list(code_of)) if any(code_of) else None
        return {form: np.concatenate(times) for form, times in parts.items()}, zones

    def _checked(self, clock: Clock, may_have_strays: bool = True) -> Clock:
        """In doubt if more than a few rows with readings have a time that was not read."""
        unread, start, strays = np.isnan(clock.times) & self._has_readings, 0, dict[int, str]()
        read = np.isfinite(clock.times).sum() * may_have_strays
        for texts in self.texts(clock.columns) if unread.any() else ():
            for k in np.flatnonzero(unread[start : start + len(texts)]).tolist():
                if not self._sheet.reader.is_missing(texts[k]):
                    strays[start + k] = texts[k]
                if len(strays) > max(read / 100, min(read / 10, _MOST_TOTALS)):
                    row, text = next(iter(strays.items()))
                    where = f"in {shown(','.join(clock.columns))}, data row {row + 1:,}, {shown(text)}"
                    # One text in every row, such as a version, tells no order.
                    varies = any(len(self._sheet.columns[name].labels or "many") > 1 for name in clock.columns)
                    return replace(clock, doubt=f"{where} {self._why_unread(clock, text)}", is_unread=varies)
            start += len(texts)
        return replace(clock, strays=strays)

    def _why_unread(self, clock: Clock, text: str) -> str:
        if is_like_a_number(text) and "," in text and not self._sheet.reader.decimal_comma:
            return "is no number; give --decimal-comma if its comma is a decimal mark, or save it without grouping"
        if np.isfinite(clock.times).any() and not self._arrangement.time_format:
            return "cannot be read as the other times are; mend it, and any others like it"
        cause = f"does not fit {shown(form)}" if (form := self._arrangement.time_format) else "is in no known form"
        return (
            f"{cause}; give a --time-format that fits every row, in strptime's codes such as '%d/%m/%Y %H:%M', or "
            "write the times as in 2025-03-14 09:30"
        )


def unless_no_clock(arrangement: Arrangement) -> str:
    """The end of a sentence on doing without a clock."""
    given = [flag(name) for name in ("time", "time_zone", "rate") if getattr(arrangement, name)]
    return "the oldest row is first, give --time none" + (f" in place of {' and '.join(given)}" if given else "")


def _unit_named(words: str) -> str | None:
    last = words.lower().rpartition(" ")[2]
    return next((unit for unit, (_, _, names) in UNITS.items() if re.fullmatch(names, last)), None)


def _steps_in_days(column: Column, step: float) -> bool:
    """Ten seconds are 0.00011574 days: round in seconds, and not as it is written."""
    if "date" in column.words or not step:
        return bool(step)
    seconds = step * DAY
    usual = (0.01, 0.02, 0.05, 0.1, 0.2, 0.25, 0.5, *range(1, 61), 90, 120, 180, 300, 600, 900, 1200, 1800)
    is_round = any(abs(seconds / known - 1) < 0.02 for known in (*usual, *range(3600, 86_400, 3600)))
    return is_round and abs(float(f"{step:.2g}") / step - 1) > 1e-4


def calendar_of(columns: Sequence[Column]) -> dict[str, str]:
    """The column of each part of a date, if there are enough of them."""
    parts = {column.calendar_part or "": column.name for column in reversed(columns)}
    day = ("month", "day") if "month" in parts else ("day of year",)
    wanted = ["year", *day, *(("hhmm",) if "hhmm" in parts else ("hour", "minute")), "second"]
    count = next((k for k, part in enumerate(wanted) if part not in parts), len(wanted))
    return {part: parts[part] for part in wanted[:count]} if count > 1 else {}


def _from_hhmm(values: Numbers) -> Numbers:
    return values // 100 * 3600 + values % 100 * 60


def is_time_of_day(column: Column) -> bool:
    pattern = r"\s*\d\d?(:\d\d|(\.\d\d){2}\s*$)"
    if not (column.is_dated and column.first_text and re.match(pattern, column.first_text[1])):
        return False
    return ":" in column.first_text[1] or "time" in column.words


def _untidiness(times: Numbers) -> tuple[bool, float]:
    """Whether they go both ways, and their span."""
    steps = np.diff(times[np.isfinite(times)])
    return bool((steps > 0).any() and (steps < 0).any()), float(np.abs(steps).sum())


def _unwrapped(times: Numbers, period: float) -> Numbers:
    known = np.isfinite(times)
    steps = np.diff(times[known], prepend=times[known][:1])
    direction = 1 if (steps > 0).sum() >= (steps < 0).sum() else -1
    turns = direction * np.cumsum(direction * steps < -period / 2)
    times[known] += period * (turns - turns.min(initial=0))
    return times
