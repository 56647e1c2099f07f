"""A log file. Opening it reads it once, so that whatever is wrong with it is found before any work is done."""

import itertools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from gvf import limits
from gvf.errors import InvalidInput, TooLarge, shown, unknown
from gvf.readers.cells import Cells, is_accountants_negative, is_like_a_number
from gvf.readers.chunks import Chunk, Remarks
from gvf.readers.columns import Column
from gvf.readers.options import Format, Progress
from gvf.readers.records import record_chunks
from gvf.readers.sources import kind_of
from gvf.readers.tables import SEPARATOR_HINT, Table

_USUAL_PLACEHOLDERS = (-99, -200, -999, -9999, -99999, -32768)


class Log:
    def __init__(
        self, path: str | os.PathLike[str], form: Format | None = None, progress: Progress | None = None
    ) -> None:
        self.path, form = Path(path), form or Format()
        if not self.path.is_file():
            found = "this is a folder or a pipe" if self.path.exists() else "there is no such file"
            raise InvalidInput(f"{self.path}: expected a log file, but {found}")
        if not self.path.stat().st_size:
            raise InvalidInput(f"{self.path}: the file is empty")
        self._table = Table(self.path, form) if kind_of(self.path) == "csv" else None
        self.cells = Cells(form, is_table=self._table is not None)
        self.columns: dict[str, Column] = {}
        self.rows = 0
        self._remarks = Remarks()
        for chunk in self._read(self._remarks):
            for name, cells in chunk.cells.items():
                self.columns.setdefault(name, Column(name)).take(cells, self.rows + 1, self.cells)
            if len(self.columns) > limits.SIGNAL_VALUES:
                raise TooLarge(f"{self.path}: it has more than the limit of {limits.SIGNAL_VALUES:,} columns")
            self.rows += chunk.rows
            if progress:
                progress(chunk.rows)
        if not self.rows:
            raise InvalidInput(f"{self.path}: it has no data rows")

    def chunks(self) -> Iterator[Chunk]:
        """The rows that were surveyed, even if a logger has added more since."""
        left = self.rows
        for chunk in self._read(Remarks()):
            yield chunk if chunk.rows <= left else Chunk(left, {name: c[:left] for name, c in chunk.cells.items()})
            left -= chunk.rows
            if left <= 0:
                return
        raise InvalidInput(f"{self.path}: it became shorter while it was being read")

    def column(self, field: str, name: str) -> Column:
        if name not in self.columns:
            raise InvalidInput(f"{field}: {self.path} has an {unknown('column', name, self.columns)}{self.hint()}")
        return self.columns[name]

    def parts(self, name: str) -> list[str]:
        """The columns of a vector: `name[0]`, `name[1]`, …, or those that `name` lists between commas."""
        listed = [part.strip() for part in name.split(",")]
        if len(listed) > 1 and name not in self.columns and all(part in self.columns for part in listed):
            return listed
        return list(itertools.takewhile(self.columns.__contains__, (f"{name}[{k}]" for k in itertools.count())))

    def hint(self) -> str:
        """What to try where the file seems not to have been split into its columns."""
        if self._table is None or any(column.numbers for column in self.columns.values()):
            return ""
        return f". It was read as {len(self.columns)} column(s) with no numbers; {SEPARATOR_HINT}"

    def check_numeric(self, column: Column) -> None:
        if column.first_text is None:
            return
        row, text = column.first_text
        if not is_like_a_number(text):
            cure = f"If that marks a missing reading, give --na-value={shown(text)}"
        elif is_accountants_negative(text):
            cure = "If it is negative, save it with a minus sign in front"
        elif self.cells.decimal_comma:
            cure = "With --decimal-comma a point is ambiguous: leave the flag out, or save without digit grouping"
        else:
            cure = "If the comma is a decimal mark, give --decimal-comma; if digits are grouped, save without grouping"
        raise InvalidInput(
            f"{self.path}: column {shown(column.name)}, data row {row:,}: expected a number, got {shown(text)}. {cure}"
        )

    def account(self, signals: Iterable[str], roles: Iterable[str], otherwise: str) -> dict[str, Any]:
        """Every row and column left out, with the reason. `otherwise` is that of a sensor which is not used."""
        read = [self.columns[name] for name in signals]
        used = {*(column.name for column in read), *roles}
        unused = [column for name, column in self.columns.items() if name not in used]
        return {
            "file": str(self.path),
            "rows": self.rows,
            "columns_left_out": {column.name: column.why_no_sensor() or otherwise for column in unused},
            "rows_left_out": [
                {"reason": reason, "count": count, "first": first or None}
                for reason, (count, first) in self._remarks.left_out.items()
            ],
            "missing": {
                column.name: self.rows - column.numbers
                for column in read
                if column.numbers < self.rows and not column.is_text
            },
            "notes": [*self._remarks.notes, *_placeholder_notes(read)],
        }

    def _read(self, remarks: Remarks) -> Iterator[Chunk]:
        return self._table.chunks(remarks) if self._table else record_chunks(self.path, remarks)


def _placeholder_notes(columns: list[Column]) -> Iterator[str]:
    for value in _USUAL_PLACEHOLDERS:
        if count := sum(column.at_low for column in columns if column.low == value):
            yield f"{count:,} reading(s) are exactly {value}. If that marks a missing one, give --na-value={value}."
