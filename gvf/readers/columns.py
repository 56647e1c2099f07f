"""What a column holds, gathered over the whole file in constant memory, and whether it is a sensor."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from gvf import limits
from gvf.readers.cells import Cell, Cells, Numbers, is_like_a_number, seconds

_MOST_LABELS = 256
_LONGEST_NAME = limits.NAME_LENGTH - 30
_LEAST_COUNT = 10
_TIME = re.compile(
    r"\b(timestamp|datetime|(time|header) stamp|epoch time|unix time)\b|\bheader seq$"
    r"|^(date|time|utc|stamp( n?secs?| nanosec)?|time (s|ms|us|ns|sec|usec))$"
)
# These also name sensors, as in `T` and `response_time`, so the values must agree.
_PERHAPS_TIME = re.compile(r"\b(time|date|n?secs?|seconds|millis|micros|epoch|elapsed|uptime|clock)\b")
_TIME_IF_RISING = re.compile(r"\b(t|ts|stamp)\b|\b(ms|us|ticks?)$")
_PERHAPS_COUNTER = re.compile(
    r"\b(seq|sequence|index|idx|id|counter|frame|sample|step|row|cycle|iteration|unnamed)( (no|nr|num|number|\d+))?$"
)


@dataclass
class Column:
    name: str
    numbers: int = 0
    texts: int = 0
    misspelt: int = 0
    """Texts that are numbers with other marks."""
    infinite: int = 0
    first_text: tuple[int, str] | None = None
    """Its data row, counted from 1, and the text."""
    low: float = math.inf
    high: float = -math.inf
    at_low: int = 0
    rises: int = 0
    falls: int = 0
    rises_by_one: int = 0
    is_whole: bool = True
    labels: dict[str, None] | None = field(default_factory=dict)
    """Its distinct cells, or None if there are many."""
    _last: float = math.nan

    def take(self, cells: Sequence[Cell], first_row: int, reader: Cells) -> None:
        values, texts = reader.numbers(cells)
        self.texts += len(texts)
        self.misspelt += sum(is_like_a_number(str(cells[k])) for k in texts)
        if texts and self.first_text is None:
            self.first_text = (first_row + texts[0], str(cells[texts[0]]))
        if self.labels is not None:
            self.labels |= {str(cell).strip(): None for cell in dict.fromkeys(cells) if not reader.is_missing(cell)}
            self.labels = self.labels if len(self.labels) <= _MOST_LABELS else None
        self.infinite += int(np.isinf(values).sum())
        self._take_numbers(values[np.isfinite(values)])

    @property
    def is_text(self) -> bool:
        return self.texts - self.misspelt > self.numbers + self.misspelt

    @property
    def is_dated(self) -> bool:
        return self.is_text and self.first_text is not None and seconds(self.first_text[1]) is not None

    @property
    def is_time(self) -> bool:
        words, steps = _words(self.name), self.numbers - 1
        if self.is_dated or _TIME.search(words):
            return True
        if self.is_text or self.falls > steps / 50 or not self.rises:
            return False
        if _TIME_IF_RISING.search(words) and self.rises > steps / 2:
            return True
        if _PERHAPS_TIME.search(words):
            # A coarse clock rises seldom, but so does a `cycle_time` that has drifted.
            is_only_clock_words = not _PERHAPS_TIME.sub("", words).strip()
            return is_only_clock_words or self.rises > steps / 2 or self.rises >= _LEAST_COUNT
        is_since_1970 = any(1e9 <= self.low / unit <= self.high / unit < 4e9 for unit in (1, 1e3, 1e6, 1e9))
        return (is_since_1970 and not self.falls) or (self.name == "column1" and self.rises > 0.9 * steps)

    @property
    def is_counter(self) -> bool:
        words, steps = _words(self.name), self.numbers - 1
        if not self.is_whole:
            return False
        is_rising = self.rises > max(0.9 * steps, 0)
        if _PERHAPS_COUNTER.search(words):
            return is_rising or (self.rises_by_one > 0 and not self.falls)
        if is_rising and re.search(r"\bcount$", words):
            return True
        # A counter may wrap, or skip a lost packet.
        return self.numbers >= _LEAST_COUNT and self.rises_by_one >= 0.98 * steps

    def why_no_sensor(self) -> str | None:
        if not (self.numbers or self.texts):
            return "it has no readings"
        if self.is_time:
            return "a time"
        if self.is_text:
            return "text"
        if self.is_counter:
            return "a counter"
        if not limits.is_name(self.name) or len(self.name) > _LONGEST_NAME:
            return f"its name is not 1 to {_LONGEST_NAME} printable characters"
        return None

    def _take_numbers(self, values: Numbers) -> None:
        if not len(values):
            return
        low = float(values.min())
        if low <= self.low:
            self.low, self.at_low = low, int((values == low).sum()) + (self.at_low if low == self.low else 0)
        self.high = max(self.high, float(values.max()))
        with np.errstate(over="ignore"):
            steps = np.diff(values, prepend=self._last)
        self.rises += int((steps > 0).sum())
        self.falls += int((steps < 0).sum())
        self.rises_by_one += int((steps == 1).sum())
        self.is_whole = self.is_whole and bool((values == np.floor(values)).all())
        self.numbers += len(values)
        self._last = float(values[-1])


def _words(name: str) -> str:
    """`field.header.stamp`, `%time` and `TimeUS` as words in lower case."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))
