"""The data rows of a table, among its titles, comments and totals."""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from gvf.errors import InvalidInput, shown
from gvf.readers.cells import Cells
from gvf.readers.chunks import CUT_OFF, Chunk, Remarks, batched, rows_at_once
from gvf.readers.headers import HEAD_LINES, Head, Line, Spaced, filled, is_another_header, is_comment, labels
from gvf.readers.options import Format

SEPARATOR_HINT = "check --separator (`space` and `tab` are allowed) and --decimal-comma"
_SUMMARY = re.compile(r"(?i)\s*(totals?|sum|count|average|avg|mean|median|(min|max)(imum)?|std|std?\.? ?dev)[\s.:]*")
_STARTS_WITH_NO_DIGIT = re.compile(r"^(?![-+]?[0-9])", re.MULTILINE)


class Table:
    def __init__(self, path: Path, form: Format, lines: Iterable[Line], remarks: Remarks, separator: str) -> None:
        self._path, self._remarks, self._separator = path, remarks, separator
        self._lines, top = itertools.tee(lines)
        numbered = dict(itertools.islice(((k, line) for k, line in enumerate(top) if filled(line)), HEAD_LINES))
        head = list(map(self._packed, numbered.values()))
        if not head:
            raise InvalidInput(f"{path}: it has no data rows")
        self._head = Head(head, Cells(form))
        self._header = self._head.header
        self._check_header(form.skip_lines + [*numbered, max(numbered) + 1][self._head.start])
        self._width = len(self._header) or max(map(len, head[self._head.start :]), default=0)
        self._needed = max((k + 1 for k, label in enumerate(self._header) if label), default=self._width)
        summaries = [line[0] for line in head if _SUMMARY.fullmatch(line[0])]
        self._summaries_are_data = len(summaries) > max(5, len(set(summaries)))
        self._names = self._name_columns(self._header, self._width)
        self._places: list[int] | None = None
        """Below another header: the column of each cell."""
        self._rows = self._seen = self._short = self._blank = 0
        remarks.units |= {name: unit.strip("[]()") for name, unit in zip(self._names, self._head.units(), strict=False)}

    def chunks(self, ends_in_newline: Callable[[], bool]) -> Iterator[Chunk]:
        """Each is held back until the next has come, since the last row may be cut off."""
        held: list[Line] = []
        for lines in batched(self._lines, rows_at_once(self._width)):
            if data := lines if self._are_plain(lines) else list(self._data(lines)):
                yield from self._chunk(held)
                held = data
        if held and self._is_cut_off(held[-1], ends_in_newline()):
            self._remarks.leave_out(CUT_OFF, self._separator.join(held.pop()))
        elif held and not ends_in_newline() and self._ends_in_few_digits(held[-1]):
            self._remarks.notes.append(
                f"The file stops at {shown(held[-1][-1])}, which is short for its column. "
                "It is read as it is; if it was cut off, delete the last line."
            )
        yield from self._chunk(held)
        if self._short:
            self._remarks.notes.append(
                f"{self._short:,} row(s) end early; the cells that they lack are read as missing."
            )
        if self._blank and self._width == 1:  # There, a spreadsheet saves a missing reading as a blank line.
            self._remarks.notes.append(
                f"{self._blank:,} blank line(s) are passed over. If they are missing readings, write NaN there."
            )

    def _packed(self, line: Line) -> Line:
        """A run of spaces is one separator."""
        return Spaced(cell for cell in line if cell.strip()) if self._separator == " " else line

    def _check_header(self, lines_above_data: int) -> None:
        head, joined = self._head, self._separator.join
        skip = f"--skip-lines {lines_above_data}"
        if not self._header and (above := [line for line in head.lines[: head.start] if not is_comment(line)]):
            raise InvalidInput(
                f"{self._path}: {shown(joined(above[-1]))} does not name the {head.usual_filled} columns below it "
                f"when split at {self._separator!r}; {SEPARATOR_HINT}. If it is a title, give {skip}"
            )
        data = head.lines[head.start :]
        if self._header and data and all(filled(line[len(self._header) :]) for line in data):
            raise InvalidInput(
                f"{self._path}: the header {shown(joined(self._header))} has too few names for rows such as "
                f"{shown(joined(data[0]))}. Name every column, or give {skip} to number them; or {SEPARATOR_HINT}"
            )
        if self._separator == " " and head.numeric and len(self._header) > max(map(len, head.body)):
            raise InvalidInput(
                f"{self._path}: the header {shown(joined(self._header))} has more words than the rows have cells. "
                f"Take the spaces out of its names, or pass over it with {skip}"
            )

    def _name_columns(self, header: Line, width: int) -> list[str]:
        if not header:
            self._remarks.notes.append("There is no header, so the columns are named column1, column2, …")
        names: dict[str, None] = {}
        taken = set(header)
        for k in range(width):
            label = header[k] if header else ""
            name = stem = label or f"column{k + 1}"
            copies = itertools.count(2)
            while name in names or (name != label and name in taken):
                name = f"{stem}_{next(copies)}"
            if label and name != label:
                self._remarks.notes.append(f"A second column named {shown(label)} is read as {shown(name)}.")
            names[name] = None
        return list(names)

    def _are_plain(self, lines: Sequence[Line]) -> bool:
        """Whether all are surely data, told with no Python loop over them."""
        if self._seen <= self._head.start or self._places or self._separator == " ":
            return False
        if set(map(len, lines)) != {self._width}:
            return False
        firsts = next(zip(*lines, strict=True))
        return not (_STARTS_WITH_NO_DIGIT.search("\n".join(firsts)) or (self._header and self._header[0] in firsts))

    def _data(self, lines: Sequence[Line]) -> Iterator[Line]:
        head, leave_out = self._head, self._remarks.leave_out
        for line in lines:
            is_lone_empty_cell = self._width == 1 and self._seen >= head.start and list(line) == [""]
            if not line:
                self._blank += 1
                continue
            if not (is_lone_empty_cell or "".join(line).strip()):
                leave_out("empty")
                continue
            packed, self._seen = self._packed(line) or line, self._seen + 1
            if self._seen <= head.start:
                if self._seen - 1 != head.header_at:
                    leave_out("a title, comment or units above the data", self._separator.join(packed))
            elif self._is_from_the_top(packed):
                leave_out("the header again")
                self._places = None if labels(packed) == self._header else self._places
            elif is_another_header(packed, self._header):
                leave_out("the header of another table", self._separator.join(packed))
                self._follow(labels(packed))
            elif _SUMMARY.fullmatch(packed[0]) and not (self._summaries_are_data or head.is_dated_tag(packed)):
                leave_out("a summary", self._separator.join(packed))
            elif is_comment(packed) and (
                0 in head.numeric or not self._usual_length(0) or filled(packed) < head.usual_filled
            ):
                leave_out("a comment", self._separator.join(packed))
            elif self._places:
                yield self._placed(packed, self._places)
            else:
                # With single spaces, two in a row have an empty cell between them.
                yield line if len(packed) < len(line) == self._width else packed

    def _follow(self, header: Line) -> None:
        names = self._name_columns(header, len(header))
        self._names += [name for name in names if name not in self._names]
        self._places, self._width = list(map(self._names.index, names)), len(self._names)

    def _placed(self, line: Line, places: list[int]) -> Line:
        """Cells that have no name come last, so that the row is refused."""
        cells = dict(zip(places, line, strict=False))
        return [*(cells.get(k, "") for k in range(self._width)), *line[len(places) :]]

    def _is_from_the_top(self, line: Line) -> bool:
        """Files that were joined repeat their header, and the lines around it."""
        if self._header and self._header[0] in line[0] and labels(line) == self._header:
            return True
        return line in self._head.lines[: self._head.start] and any(map(str.isalpha, "".join(line)))

    def _chunk(self, lines: list[Line]) -> Iterator[Chunk]:
        if not lines:
            return
        whole = lines
        if set(map(len, lines)) != {self._width}:
            whole = [self._fitted(line, row) for row, line in enumerate(lines, self._rows + 1)]
        columns = list(zip(*whole, strict=True))
        for column in columns:
            if "\n" in (text := "".join(column)) or "\r" in text:
                self._check_quotes(column)
        self._rows += len(lines)
        yield Chunk(len(lines), dict(zip(self._names, columns, strict=True)))

    def _fitted(self, line: Line, row: int) -> Line:
        if filled(line[self._width :]):
            raise InvalidInput(
                f"{self._path}: data row {row:,} has more cells than the {self._width} column(s) when split at "
                f"{self._separator!r}: {shown(self._separator.join(line))}. Mend the row, or {SEPARATOR_HINT}"
            )
        self._short += len(line) < min(self._needed, self._head.usual_cells)
        return [*line[: self._width], *[""] * (self._width - len(line))]

    def _check_quotes(self, column: Sequence[str]) -> None:
        for row, cell in enumerate(column, self._rows + 1):
            if re.search(r"[\r\n]", cell.strip()) and cell.count(self._separator) >= self._needed - 1:
                raise InvalidInput(
                    f"{self._path}: data row {row:,} opens a quote that takes in the rows below it: {shown(cell)}. "
                    "Remove the quote, or close it on its own line"
                )

    def _usual_length(self, column: int) -> int:
        return self._head.usual_lengths[column] if column < len(self._head.usual_lengths) else 0

    def _is_cut_off(self, last: Line, has_newline: bool) -> bool:
        column, cell = len(last) - 1, last[-1].strip()
        if column in self._head.numeric and re.fullmatch(r"[-+0-9.,]*[eE][-+]?|[+.]", cell):
            return True
        lacks_a_cell = len(last) < self._head.usual_cells or (not cell and self._usual_length(column) > 0)
        return (lacks_a_cell or (cell == "-" and column in self._head.numeric)) and not has_newline

    def _ends_in_few_digits(self, last: Line) -> bool:
        column = len(last) - 1
        return column in self._head.numeric and 0 < len(last[-1].strip()) < self._usual_length(column) / 2
