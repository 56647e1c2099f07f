"""What a column holds, gathered over the whole file, and whether it is a sensor."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from gvf import limits
from gvf.readers.cells import (
    MONTHS,
    TRUTHS,
    Cell,
    Cells,
    Numbers,
    is_known_unit,
    is_like_a_number,
    is_like_an_id,
    quantity,
)

_MOST_LABELS = 256
_LONGEST_NAME = limits.NAME_LENGTH - 30
_LEAST_COUNT = 10
# With fewer than one other suffix in this many cells, those cells are damaged readings and not ids.
_MOST_CODES = 20
_DATE = re.compile(
    r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}($|[^.\d])|\d{1,3}:\d\d|\d{4}-\d\d$|\d{8}[T_ ]\d\d"
    rf"|(\w+,? )?(\d\d?[-/ ]?)?({MONTHS})[a-z]*[-/., ]*\d",
    re.IGNORECASE,
)
_TIME = re.compile(
    r"\b(timestamp|datetime|(time|header) stamp|date time|epoch time|unix time)\b|\bheader seq$"
    r"|^(date|time|utc|zeit|datum|yyyymmdd\w*|stamp( n?secs?| nanosec)?|time (s|ms|us|ns|sec|usec))$"
)
# These also name sensors, as in `T` and `response_time`, so the values must agree.
_PERHAPS_TIME = re.compile(r"\b(time|date|n?secs?|seconds|millis|micros|epoch|elapsed|uptime|clock)\b")
_TIME_IF_RISING = re.compile(r"\b(t|ts|stamp)\b|\b(ms|us|ticks?)$")
_DEGREES = re.compile(r"(?i)°|(?<![a-z])deg ?[cfk]?\b")
_IN_A_UNIT_OF_TIME = re.compile(r"(?i:^(minutes|hours|days)$)|[(\[](s|min|h)[)\]](_\d+)?$")
_PERHAPS_COUNTER = re.compile(
    r"\b(seq|sequence|index|idx|id|counter|frame|sample|step|row|record|cycle|iteration|unnamed)"
    r"( (no|nr|num|number|\d+))?$"
)
_ID = re.compile(r"\bid$|^(task|episode) index$|^(trial|session|experiment)$")
_VALUE = re.compile(r"\w* ?value|(\w+ )?(val|reading|payload)|state")
_WORD = re.compile(r"(?=.*[aeiouy])[A-Za-z][a-z]{2,}")
CALENDAR = {
    "year": (r"year|yr|yy|yyyy", 0, 2200),
    "month": (r"month|mon?|mnth|MM", 1, 12),
    "day": (r"day|dy|dd|day of month", 1, 31),
    "day of year": (r"doy|day of year|dayofyear|jday|julian day", 1, 366),
    "hour": (r"hour|hr|hh|hour of day", 0, 24),
    "minute": (r"minute|min|mn|mm", 0, 59),
    "hhmm": (r"hhmm|hour minute|hrmn", 0, 2400),
    "second": (r"second|sec|ss", 0, 60),
    "millisecond": (r"ms|msec|millis|millisec(ond)?s?", 0, 999),
    "weekday": (r"weekday|day of week|dayofweek|dow", 0, 7),
}
"""Each part of a date: its usual names, and its bounds."""


@dataclass
class Column:
    name: str
    texts: int = 0
    misspelt: int = 0
    """Texts that are numbers with other marks, or with another unit."""
    codes: int = 0
    """Texts that are numbers with a suffix which is no other unit, as `3B` is below `3A`."""
    truths: int = 0
    """Words such as `on` and `no`. They count among the numbers."""
    first_text: tuple[int, str] | None = None
    """Its data row, counted from 1, and the text."""
    unit: str | None = None
    """The one that is written after its numbers."""
    labels: dict[str, None] | None = field(default_factory=dict)
    """Its distinct cells, or None if there are many."""
    unit_above: str | None = None
    """The one in the table's line of units."""
    role: str | None = None
    """What it is, if that is known to be something other than a sensor."""
    passed_over: int = 0
    """A tag's readings that had to share a row with a later one."""

    # `survey` fills these in.
    numbers: int = 0
    low: float = math.inf
    high: float = -math.inf
    rises: int = 0
    falls: int = 0
    by_one: int = 0
    """Steps of exactly 1, in its usual direction."""
    is_whole: bool = True
    sentinels: dict[float, int] = field(default_factory=dict)
    """The values that stand for a missing reading, and their counts."""

    def read(self, cells: Sequence[Cell], rows: Sequence[int], reader: Cells) -> Numbers:
        """Cells that are not all plain numbers, with NaN for text. `rows` are their data rows."""
        if self.texts > _MOST_LABELS and self.starts_with_a_date and not _VALUE.fullmatch(self.words):
            self.texts += len(cells)
            return np.full(len(cells), np.nan)
        numbers: dict[Cell, float] = {}
        counts = Counter(cells)
        bare = {cell: reader.number(cell) for cell in counts}
        quantities = {cell: parts for cell in counts if bare[cell] is None and (parts := quantity(str(cell)))}
        if quantities and not self.unit:
            self.unit = self._usual_unit(quantities, has_bare_numbers=any(n and n == n for n in bare.values()))
        for cell, count in counts.items():
            number = bare[cell]
            if parts := quantities.get(cell):
                number = reader.number(parts[0]) if parts[1] == self.unit else None
                if number is None and self.unit and _are_units(self.unit, parts[1], str(cell)):
                    self.misspelt += count
                elif number is None and self.unit:
                    self.codes += count
            elif number is None:
                self.misspelt += count * is_like_a_number(str(cell))
            elif isinstance(cell, str) and cell.strip().lower() in TRUTHS:
                self.truths += count
            if number is None:
                self.texts += count
                self.first_text = self.first_text or (rows[cells.index(cell)], str(cell))
            numbers[cell] = math.nan if number is None else number
        return np.array(list(map(numbers.__getitem__, cells)))

    def _usual_unit(self, quantities: dict[Cell, tuple[str, str]], has_bare_numbers: bool) -> str | None:
        # Among bare numbers, `1.5k` and `12abc` are not 1.5 and 12. A clock in `1500 msec` is not in seconds.
        takes_any = not (has_bare_numbers or self.may_be_time or names_a_clock(self.name))
        units = Counter(
            unit
            for cell, (_, unit) in quantities.items()
            if is_known_unit(unit) or (takes_any and not is_like_an_id(cell))
        )
        return max(units, key=units.__getitem__, default=None)

    def note_labels(self, cells: Sequence[Cell] | Numbers, reader: Cells) -> None:
        if self.labels is None:
            return
        distinct = np.unique(cells).tolist() if isinstance(cells, np.ndarray) else dict.fromkeys(cells)
        if len(distinct) <= 2 * _MOST_LABELS:
            self.labels |= {reader.label(cell): None for cell in distinct if not reader.is_missing(cell)}
        if len(distinct) > 2 * _MOST_LABELS or len(self.labels) > _MOST_LABELS:
            self.labels = None

    @property
    def words(self) -> str:
        return words_of(self.name)

    @property
    def is_text(self) -> bool:
        words = self.texts - self.misspelt
        if self._holds_names or _MOST_CODES * self.codes > self.numbers:
            return True
        return words > 0 and words + self.truths > self.numbers - self.truths + self.misspelt

    @property
    def _holds_names(self) -> bool:
        """As `3 Phase`, `12 Main` and `1.2 beta` are. A word may be a unit too, as `barg` is, so the numbers decide."""
        if not self.unit or is_known_unit(self.unit) or self.low > self.high:
            return False
        is_version = self.low > 0 and not self.falls and 10 * self.rises < self.numbers
        if _WORD.fullmatch(self.unit) and (self.codes or is_version or (self.is_whole and self.unit.istitle())):
            return True
        return self.is_whole and 0 < self.low == self.high

    @property
    def may_hold_values(self) -> bool:
        """Those of a long table, where any share of them may be text."""
        return self.numbers > 0 and _VALUE.fullmatch(self.words) is not None

    @property
    def starts_with_a_date(self) -> bool:
        return self.first_text is not None and is_like_a_date(self.first_text[1])

    @property
    def is_dated(self) -> bool:
        return self.is_text and self.starts_with_a_date and not self.may_hold_values

    @property
    def may_be_time(self) -> bool:
        """By its name."""
        return bool(_PERHAPS_TIME.search(self.words) or _TIME_IF_RISING.search(self.words)) and "°" not in self.name

    @property
    def is_time(self) -> bool:
        words, steps = self.words, self.numbers - 1
        onward, back = max(self.rises, self.falls), min(self.rises, self.falls)
        if self.is_dated or _TIME.search(words):
            return True
        # A `T` that falls, or is in degrees, is a cooling or heating curve.
        is_temperature = (self.name == "T" and self.falls > self.rises) or _DEGREES.search(
            f"{self.name} {self.unit} {self.unit_above}"
        )
        if self.is_text or back > steps / 50 or not onward or is_temperature:
            return False
        if _TIME_IF_RISING.search(words) and onward > steps / 2:
            return True
        if _IN_A_UNIT_OF_TIME.search(self.name) and self.rises > 0.9 * steps:
            return True
        if _PERHAPS_TIME.search(words):
            # A coarse clock rises seldom, but so does a `cycle_time` that has drifted. A `time_left` falls.
            is_only_clock_words = not _PERHAPS_TIME.sub("", words).strip()
            return is_only_clock_words or self.rises > steps / 2 or self.rises >= _LEAST_COUNT
        is_since_1970 = any(1e9 <= self.low / unit <= self.high / unit < 4e9 for unit in (1, 1e3, 1e6, 1e9))
        return (is_since_1970 and not back) or (self.name == "column1" and self.rises > 0.9 * steps)

    @property
    def calendar_part(self) -> str | None:
        for part, (names, low, high) in CALENDAR.items():
            is_named = re.fullmatch(names, self.words) or re.fullmatch(names, self.name)
            if is_named and low <= self.low <= self.high <= high:
                return part if self.is_whole or part == "second" else None
        return None

    @property
    def is_counter(self) -> bool:
        words, steps = self.words, self.numbers - 1
        if not self.is_whole:
            return False
        is_steady = max(self.rises, self.falls) > max(0.9 * steps, 0)
        if _PERHAPS_COUNTER.search(words):
            return is_steady or (self.by_one > 0 and not self.falls) or self.by_one > max(0.75 * steps, 0)
        if is_steady and re.search(r"\bcount$", words):
            return True
        # A counter may wrap, or skip a lost packet.
        return self.numbers >= _LEAST_COUNT and self.by_one >= 0.98 * steps

    def why_no_sensor(self) -> str | None:
        if self.role:
            return self.role
        if not (self.numbers or self.texts):
            return "it has no readings"
        if self.is_time or self.calendar_part not in (None, "minute", "second", "millisecond"):
            return "a time"
        if self.is_text:
            return "text"
        if self.is_counter:
            return "a counter"
        if self.is_whole and _ID.search(self.words):
            return "an id"
        if re.search(r"covariance ?\d+$", self.words):
            return "a covariance"
        if not limits.is_name(self.name) or len(self.name) > _LONGEST_NAME:
            return f"its name is not 1 to {_LONGEST_NAME} printable characters"
        return None


def _are_units(first: str, second: str, cell: str) -> bool:
    """Whether two suffixes in one column are both units, as V and mV or kVAr and VAr are."""
    if is_like_an_id(cell) and len(second) == 1:
        return first == second
    return (is_known_unit(first) and is_known_unit(second)) or not {first, first[1:]}.isdisjoint(
        {second, second[1:] or second}
    )


def words_of(name: str) -> str:
    """`field.header.stamp`, `%time`, `TimeUS` and `TT1Quality` as words in lower case."""
    return " ".join(
        re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[0-9])(?=[A-Z][A-Za-z])", " ", name).lower())
    )


def is_like_a_date(text: str) -> bool:
    return _DATE.match(text.strip()) is not None


def names_a_clock(name: str) -> bool:
    return _TIME.search(words_of(name)) is not None
