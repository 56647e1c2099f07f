"""The rows of a CSV or TSV file: which is the header, and which are data."""

import itertools
import math
import re
import statistics
from collections.abc import Iterator, Sequence
from pathlib import Path

from gvf.errors import InvalidInput, shown
from gvf.readers.cells import Cells, is_like_a_number
from gvf.readers.chunks import CUT_OFF, Chunk, Remarks, batched
from gvf.readers.headers import are_faults, are_units, is_an_axis
from gvf.readers.options import Format
from gvf.readers.sources import blank_lines, csv_rows, dialect, ends_in_newline

Line = Sequence[str]
SEPARATOR_HINT = "check --separator (`space` and `tab` are allowed) and --decimal-comma"
_HEAD_ROWS = 400
_SUMMARIES = ("total", "totals", "sum", "average", "mean")


class Table:
    def __init__(self, path: Path, form: Format) -> None:
        self._path, self._form, self._cells = path, form, Cells(form)
        self.separator, self._room = dialect(path, form)
        head = list(itertools.islice((self._packed(line) for line in self._lines() if _filled(line)), _HEAD_ROWS))
        body = [line for line in head[len(head) // 2 :] if not _is_comment(line)] or head
        self._usual = statistics.median_high(map(_filled, body)) if body else 0
        if form.separator is None and self.separator == "," and body and all(map(_is_split_at_decimals, body)):
            raise InvalidInput(
                f"{path}: in {shown(','.join(body[0]))}, a comma could be a decimal mark or the separator; "
                "give --decimal-comma, or else --separator ,"
            )
        columns = list(itertools.zip_longest(*body, fillvalue=""))
        self._numeric = [k for k, cells in enumerate(columns) if self._is_numeric(cells)]
        self._usual_cells = statistics.median_high(map(len, body)) if body else 0
        self._usual_lengths = [statistics.median_high(len(cell.strip()) for cell in cells) for cells in columns]
        self._summaries_are_data = sum(line[0].lower() in _SUMMARIES for line in head) > len(_SUMMARIES)
        self._header_at = self._find_header(head)
        self._header = [] if self._header_at is None else self._labels(head[self._header_at])
        self._start = self._find_start(head)
        if not self._header and (above := [line for line in head[: self._start] if not _is_comment(line)]):
            raise InvalidInput(
                f"{path}: {shown(self.separator.join(above[-1]))} does not name the {self._usual} columns below it "
                f"when split at {self.separator!r}; {SEPARATOR_HINT}. If it is a title, give --skip-lines"
            )
        if self.separator == " " and self._numeric and len(self._header) > max(map(len, body)):
            raise InvalidInput(
                f"{path}: the header {shown(' '.join(self._header))} has more words than the rows have cells. "
                "Take the spaces out of its names, or pass over it with --skip-lines"
            )
        if self._header and _has_row_numbers(head[self._start :], len(self._header)):
            self._header.insert(0, "")
        self._width = len(self._header) or max(map(len, head[self._start :]), default=0)
        self.names = self._names()
        # With one column, a spreadsheet saves a missing reading as a blank line.
        self._blank_lines = blank_lines(path, form, self.separator) if self._width == 1 else 0

    def chunks(self, remarks: Remarks) -> Iterator[Chunk]:
        if not self._header:
            remarks.notes.append("There is no header, so the columns are named column1, column2, …")
        for name, label in zip(self.names, self._header, strict=False):
            if label and name != label:
                remarks.notes.append(f"A second column named {shown(label)} is read as {shown(name)}.")
        if self._blank_lines:
            remarks.notes.append(
                f"{self._blank_lines:,} blank line(s) are passed over. If they are missing readings, write NaN there."
            )
        for lines in batched(self._data(remarks)):
            yield Chunk(len(lines), dict(zip(self.names, zip(*lines, strict=True), strict=True)))

    def _lines(self) -> Iterator[Line]:
        for row in csv_rows(self._path, self._form, self.separator, self._room):
            yield row[: row.index(None)] if row[-1] is None else row  # type: ignore[misc]

    def _packed(self, line: Line) -> Line:
        """A run of spaces is one separator."""
        return [cell for cell in line if cell.strip()] if self.separator == " " else line

    def _is_number(self, cell: str) -> bool:
        number = self._cells.number(cell)
        return is_like_a_number(cell) if number is None else not math.isnan(number)

    def _is_word(self, cell: str) -> bool:
        return self._cells.number(cell) is None and not is_like_a_number(cell)

    def _is_numeric(self, cells: Sequence[str]) -> bool:
        return sum(map(self._is_number, cells)) >= max(1, sum(map(self._is_word, cells)))

    def _counts(self, line: Line) -> tuple[int, int]:
        """How many words and how many numbers the line has where the log has numbers."""
        cells = [line[k] for k in self._numeric if k < len(line)]
        return sum(map(self._is_word, cells)), sum(map(self._is_number, cells))

    def _words(self, line: Line) -> list[str]:
        """The line's words where the log has numbers."""
        return [line[k] for k in self._numeric if k < len(line) and self._is_word(line[k])]

    def _labels(self, line: Line) -> list[str]:
        """A header may be written as a comment."""
        labels = [" ".join(cell.split()) for cell in line]
        if self.separator == " " and labels[0] in ("#", "%"):
            return labels[1:]
        return [labels[0].removeprefix("# "), *labels[1:]]

    def _find_header(self, head: list[Line]) -> int | None:
        """Of the rows of words above the first full row of numbers, the one that best names the columns."""
        if not self._numeric:
            return max(range(min(len(head), 20)), key=lambda k: _filled(head[k]), default=None)
        ranks: dict[int, tuple[bool, int, bool, int]] = {}
        room_above = 0
        for k, line in enumerate(head):
            labels = self._labels(line)
            words, numbers = self._counts(labels)
            if numbers and not words and _filled(line) >= self._usual and not _is_comment(line):
                break
            below = head[min(k + 1, len(head) - 1)]
            is_prose = _is_comment(line) and (_is_comment(below) or len(labels) != len(below))
            if is_prose or not self._could_be_names(labels):
                continue
            named, said = sum(map(self._is_word, labels)), self._words(labels)
            is_one_mark = len(said) > 1 and len(set(said)) == 1
            if named <= room_above and (are_units(said) or are_faults(said) or is_one_mark):
                continue
            room_above = max(room_above, len(labels) - numbers)
            fits = len(labels) >= self._usual and not _filled(labels[self._usual_cells :])
            # A row with numbers below a row of names may be data. Among equals, the upper is a title.
            ranks[k] = (fits and not (numbers and ranks), named, not _is_comment(line), k)
        return max(ranks, key=ranks.__getitem__, default=None)

    def _could_be_names(self, labels: Line) -> bool:
        words, numbers = self._counts(labels)
        if not words or _filled(labels) <= self._usual / 2:
            return False
        # Columns may be numbered, as in `time,1,2,3`.
        if words >= numbers or all(label.isdigit() for label in labels[1:] if self._is_number(label)):
            return True
        points = [self._cells.number(label) or 0.0 for label in labels[1:] if self._is_number(label)]
        return self._is_word(labels[0]) and not are_faults(labels[:1]) and is_an_axis(points)

    def _find_start(self, head: list[Line]) -> int:
        """The first data row comes after any title, the header, and any units."""
        start = 0 if self._header_at is None else self._header_at + 1
        for k, line in enumerate(head[start:], start):
            words, numbers = self._counts(line)
            is_title = not self._header and _filled(line) <= self._usual / 2 and (words or not numbers)
            is_units = not numbers and (words or {cell.strip() for cell in line} <= {"-", ""})
            if is_units and words and self._header:
                said = self._words(line)
                is_units = not are_faults(said) and (are_units(said) or line not in head[k + 1 : k + 2])
            if not (_is_comment(line) or is_title or is_units):
                return k
        return len(head)

    def _names(self) -> list[str]:
        names: dict[str, None] = {}
        taken = set(self._header)
        for k in range(self._width):
            label = self._header[k] if self._header else ""
            name = stem = label or f"column{k + 1}"
            copies = itertools.count(2)
            while name in names or (name != label and name in taken):
                name = f"{stem}_{next(copies)}"
            names[name] = None
        return list(names)

    def _data(self, remarks: Remarks) -> Iterator[Line]:
        """Each row is held back until the next has come, since the last one may be cut off."""
        held: Line | None = None
        rows = short = 0
        needed = max((k + 1 for k, label in enumerate(self._header) if label), default=self._width)
        for line in self._below_header(remarks):
            if held is not None:
                short += len(held) < needed
                yield self._fitted(held, rows)
            held, rows = line, rows + 1
            self._check_quotes(line, rows, needed)
        if held is not None:
            if self._is_cut_off(held):
                remarks.leave_out(CUT_OFF, self.separator.join(held))
            else:
                short += len(held) < needed
                if self._ends_in_few_digits(held) and not ends_in_newline(self._path):
                    remarks.notes.append(
                        f"The file stops at {shown(held[-1])}, which is short for its column. "
                        "It is read as it is; if it was cut off, delete the last line."
                    )
                yield self._fitted(held, rows)
        if short:
            remarks.notes.append(f"{short:,} row(s) end early; the cells that they lack are read as missing.")

    def _check_quotes(self, line: Line, row: int, needed: int) -> None:
        text = "".join(line)
        if "\n" not in text and "\r" not in text:
            return
        for cell in line:
            if re.search(r"[\r\n]", cell.strip()) and cell.count(self.separator) >= needed - 1:
                raise InvalidInput(
                    f"{self._path}: data row {row:,} opens a quote that takes in the rows below it: {shown(cell)}. "
                    "Remove the quote, or close it on its own line"
                )

    def _usual_length(self, column: int) -> int:
        return self._usual_lengths[column] if column < len(self._usual_lengths) else 0

    def _is_cut_off(self, last: Line) -> bool:
        column, cell = len(last) - 1, last[-1].strip()
        if column in self._numeric and re.fullmatch(r"[-+0-9.,]*[eE][-+]?|[+.]", cell):
            return True
        lacks_a_cell = len(last) < self._usual_cells or (not cell and self._usual_length(column) > 0)
        return (lacks_a_cell or (cell == "-" and column in self._numeric)) and not ends_in_newline(self._path)

    def _ends_in_few_digits(self, last: Line) -> bool:
        column = len(last) - 1
        return column in self._numeric and 0 < len(last[-1].strip()) < self._usual_length(column) / 2

    def _below_header(self, remarks: Remarks) -> Iterator[Line]:
        seen = 0
        for line in self._lines():
            is_lone_empty_cell = self._width == 1 and seen >= self._start and tuple(line) == ("",)
            if not (is_lone_empty_cell or "".join(line).strip()):
                remarks.leave_out("empty")
                continue
            packed, seen = self._packed(line) or line, seen + 1
            if seen <= self._start:
                if seen - 1 != self._header_at:
                    remarks.leave_out("a title, comment or units above the data", self.separator.join(packed))
            elif self._header and self._header[0] in packed[0] and self._labels(packed) == self._header:
                remarks.leave_out("the header again")
            elif packed[0].strip(" :").lower() in _SUMMARIES and not self._summaries_are_data:
                remarks.leave_out("a summary", self.separator.join(packed))
            elif _is_comment(packed) and (0 in self._numeric or _filled(packed) < self._usual):
                remarks.leave_out("a comment", self.separator.join(packed))
            else:
                # With single spaces, two in a row have an empty cell between them.
                yield line if len(packed) < len(line) == self._width else packed

    def _fitted(self, line: Line, row: int) -> Line:
        if len(line) == self._width:
            return line
        if _filled(line[self._width :]):
            raise InvalidInput(
                f"{self._path}: data row {row:,} has more cells than the {self._width} column(s) when split at "
                f"{self.separator!r}: {shown(self.separator.join(line))}. Mend the row, or {SEPARATOR_HINT}"
            )
        return [*line[: self._width], *[""] * (self._width - len(line))]


def _filled(line: Line) -> int:
    return sum(1 for cell in line if cell.strip())


def _has_row_numbers(lines: Sequence[Line], names: int) -> bool:
    """R starts each row with its number, and gives that column no cell in the header."""
    if len(lines) < 3 or not all(len(line) == names + 1 and line[0].isdecimal() and line[-1] for line in lines):
        return False
    return all(float(below[0]) - float(line[0]) == 1 for line, below in itertools.pairwise(lines))


def _is_split_at_decimals(line: Line) -> bool:
    """`1,5;2,5` falls into `1`, `5;2` and `5`."""
    return any(re.fullmatch(r"[0-9]+([;\t] ?-?[0-9]+)+", cell) for cell in line[1:-1])


def _is_comment(line: Line) -> bool:
    """So is the fence of a table copied from Markdown. A spreadsheet's errors, such as #N/A and #DIV/0!, are cells."""
    return line[0].startswith(("#", "```")) and not re.fullmatch(r"#(N/A|[A-Z/0]+[!?])", line[0])
