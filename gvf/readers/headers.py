"""The top of a table: which line names the columns, and where the data start."""

import itertools
import math
import re
import statistics
from collections.abc import Sequence

from gvf.readers.cells import TRUTHS, UNIT, Cells, is_like_a_number, quantity
from gvf.readers.columns import is_like_a_date, names_a_clock
from gvf.rows import tidy

Line = Sequence[str]
HEAD_LINES = 1000
_BODY_LINES = 100
# Fewer rows under a line of names may be a header block's settings.
_LEAST_ROWS = 10
_UNIT_MARKS = re.compile(r"\[.*\]|\(.*\)|\S{1,6}/\S{1,8}")
_FAULT = re.compile(r"(?i)err(or)?|fail(ed)?|fault|invalid|bad|timeout|ovf|overflow|#[A-Z/0]+[!?]")


class Head:
    """A table's first lines that are not empty. Their lower half shows what its data look like."""

    def __init__(self, lines: list[Line], cells: Cells) -> None:
        lines = _first_table(lines)
        self.lines, self._cells = lines, cells
        lower = [line for line in lines[len(lines) // 2 :] if not is_comment(line)] or lines
        self.body = lower[:: len(lower) // _BODY_LINES + 1]
        columns = list(itertools.zip_longest(*self.body, fillvalue=""))
        self.usual_filled = statistics.median_high(map(filled, self.body))
        self.usual_cells = statistics.median_high(map(len, self.body))
        self.usual_lengths = [statistics.median_high(len(cell.strip()) for cell in column) for column in columns]
        self._with_units = {k for k, column in enumerate(columns) if _mostly([bool(quantity(c)) for c in column])}
        self.numeric = [k for k, column in enumerate(columns) if k in self._with_units or self._is_numeric(column)]
        self._dated = [k for k, column in enumerate(columns) if _mostly(list(map(is_like_a_date, column)))]
        self._starts_with_words = _mostly([_starts_with_a_word(line) for line in self.body])

        self.header_at = self._find_header()
        self.header = [] if self.header_at is None else labels(lines[self.header_at])
        self.start = self._find_start()
        if self.header and _has_row_numbers(lines[self.start :], len(self.header)):
            self.header.insert(0, "")

    def units(self) -> Line:
        """The line of them below the header, if there is one."""
        below = self.lines[(self.header_at or 0) + 1 : self.start]
        return next((labels(line) for line in below if _are_units(self._words(line))), [])

    def is_dated_tag(self, line: Line) -> bool:
        """Whether it starts with a word and has a date, as the data rows do."""
        return self._starts_with_words and self._has_dates(line)

    def _is_number(self, cell: str) -> bool:
        number = self._cells.number(cell)
        return is_like_a_number(cell) if number is None else not math.isnan(number)

    def _is_word(self, cell: str) -> bool:
        return self._cells.number(cell) is None and not is_like_a_number(cell)

    def _is_numeric(self, cells: Sequence[str]) -> bool:
        return sum(map(self._is_number, cells)) >= max(1, sum(map(self._is_word, cells)))

    def _words(self, line: Line) -> list[str]:
        """The line's words where the log has numbers."""
        cells = ((k, line[k]) for k in self.numeric if k < len(line))
        return [cell for k, cell in cells if self._is_word(cell) and not (k in self._with_units and quantity(cell))]

    def _counts(self, line: Line) -> tuple[int, int]:
        """How many words and how many numbers the line has where the log has numbers."""
        words = len(self._words(line))
        return words, sum(k < len(line) and not self._cells.is_missing(line[k]) for k in self.numeric) - words

    def _is_setting(self, line: Line) -> bool:
        """A header block's `Samples, 180, 180` has a word where no data row does."""
        return _starts_with_a_word(line) and not self._starts_with_words and not self._cells.is_missing(line[0])

    def _has_dates(self, line: Line) -> bool:
        """Whether the log has dates, and the line has them in the same places."""
        return bool(self._dated) and all(k < len(line) and is_like_a_date(line[k]) for k in self._dated)

    def _find_header(self) -> int | None:
        """Of the rows of words above the first full row of numbers, the one that best names the columns."""
        if not self.numeric:
            return max(range(min(len(self.lines), 20)), key=lambda k: filled(self.lines[k]))
        ranks: dict[int, tuple[bool, bool, int, bool, int]] = {}
        room_above = 0
        for k, line in enumerate(self.lines):
            names = labels(line)
            words, numbers = self._counts(names)
            is_full = filled(line) >= self.usual_filled
            is_data = (self._has_dates(line) and (ranks or not words)) if self._dated else (numbers and not words)
            if is_data and is_full and not is_comment(line) and not self._is_setting(line):
                break
            below = self.lines[min(k + 1, len(self.lines) - 1)]
            is_above_units = len(labels(below)) == len(names) and _are_units(self._words(labels(below)))
            is_prose = is_comment(line) and not is_above_units and (is_comment(below) or len(names) != len(below))
            if is_prose or not self._could_be_names(names):
                continue
            named, said = sum(map(self._is_word, names)), self._words(names)
            is_one_mark = len(said) > 1 and len(set(said)) == 1
            if named <= room_above and (_are_units(said) or _are_faults(said) or is_one_mark):
                continue
            room_above = max(room_above, len(names) - numbers)
            fits = len(names) >= self.usual_filled and filled(names[self.usual_cells :]) <= (len(names) > 3)
            has_values = any(is_like_a_date(name) or self._is_number(name) for name in names)
            has_clock = any(map(names_a_clock, names)) and not has_values
            # A row with numbers below a row of names may be data. Among equals, the upper is a title.
            ranks[k] = (fits and not (numbers and ranks), has_clock, named, not is_comment(line), k)
        return max(ranks, key=ranks.__getitem__, default=None)

    def _could_be_names(self, names: Line) -> bool:
        words, numbers = self._counts(names)
        if not words or filled(names) <= self.usual_filled / 2:
            return False
        # Columns may be numbered, as in `time,1,2,3`, or named for the points of a scale, as in `nm,400.5,410.5`.
        if words >= numbers or all(name.isdigit() for name in names[1:] if self._is_number(name)):
            return True
        points = [self._cells.number(name) or 0.0 for name in names[1:] if self._is_number(name)]
        is_scale = {(a < b) - (a > b) for a, b in itertools.pairwise(points)} in ({1}, {-1})
        return self._is_word(names[0]) and not _are_faults(names[:1]) and is_scale

    def _find_start(self) -> int:
        """The first data row comes after any title, the header, and any units."""
        start = 0 if self.header_at is None else self.header_at + 1
        for k, line in enumerate(self.lines[start:], start):
            words, numbers = self._counts(line)
            is_title = not self.header and filled(line) <= self.usual_filled / 2 and (words or not numbers)
            is_units = not numbers and (words or {cell.strip() for cell in line} <= {"-", ""} or self._is_setting(line))
            if is_units and words and self.header:
                said = self._words(line)
                is_units = not _are_faults(said) and (_are_units(said) or line not in self.lines[k + 1 : k + 2])
            if not (is_comment(line) or is_title or (is_units and not self._has_dates(line))):
                return k
        return len(self.lines)


def is_another_header(line: Line, header: Line) -> bool:
    """A later table of the same export may have other columns, but it shares the clock and most names."""
    if is_comment(line) or any(cell[:1].isdigit() for cell in line):
        return False
    shared = set(map(tidy, line)).intersection(header) - {""}
    return len(shared) > 1 and 2 * len(shared) >= min(filled(line), filled(header)) and any(map(names_a_clock, shared))


def _first_table(lines: list[Line]) -> list[Line]:
    """A later one's rows would make its header seem the better, and all above it a title."""
    header: Line = []
    rows = 0
    for k, line in enumerate(lines):
        if any(cell[:1].isdigit() for cell in line):
            rows += 1
        elif not is_comment(line) and any(map(names_a_clock, line)):
            has_ended = rows >= _LEAST_ROWS or (rows > 0 and is_comment(lines[k - 1]))
            if has_ended and labels(line) != header and is_another_header(line, header):
                return lines[:k]
            header, rows = labels(line), 0
    return lines


def labels(line: Line) -> list[str]:
    """A header may be written as a comment."""
    names = list(map(tidy, line))
    if names[0] in ("#", "%") and isinstance(line, Spaced):
        return names[1:]
    return [names[0].removeprefix("# "), *names[1:]]


class Spaced(list[str]):
    """The words of a line whose separator is a run of spaces."""


def filled(line: Line) -> int:
    return sum(1 for cell in line if cell.strip())


def is_comment(line: Line) -> bool:
    """So is the fence of a table copied from Markdown. A spreadsheet's errors, such as #N/A and #DIV/0!, are cells."""
    return line[0].startswith(("#", "```")) and not re.fullmatch(r"#(N/A|[A-Z/0]+[!?])", line[0])


def _mostly(holds: Sequence[bool]) -> bool:
    return 2 * sum(holds) >= max(len(holds), 1)


def _starts_with_a_word(line: Line) -> bool:
    return line[0].lstrip()[:1].isalpha() and line[0].strip().lower() not in TRUTHS


def _are_units(words: Sequence[str]) -> bool:
    """No list has every unit, so half will do."""
    return _mostly([bool(UNIT.fullmatch(word.strip()) or _UNIT_MARKS.fullmatch(word.strip())) for word in words])


def _are_faults(words: Sequence[str]) -> bool:
    """What a logger writes in place of a reading."""
    return bool(words) and all(_FAULT.fullmatch(word.strip()) for word in words)


def _has_row_numbers(lines: Sequence[Line], names: int) -> bool:
    """R starts each row with its number, and gives that column no cell in the header."""
    if len(lines) < 3 or not all(len(line) == names + 1 and line[0].isdecimal() and line[-1] for line in lines):
        return False
    return all(float(below[0]) - float(line[0]) == 1 for line, below in itertools.pairwise(lines))
