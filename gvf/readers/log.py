"""A log, with its rows in the order in which they happened. Opening it finds whatever is wrong before any work."""

import itertools
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gvf.errors import InvalidInput, shown
from gvf.iso_times import LATEST_SECONDS
from gvf.readers.cells import Mask, Numbers, Positions, is_accountants_negative, is_like_a_number, quantity
from gvf.readers.chunks import Remarks
from gvf.readers.clocks import Clock, ClockReader
from gvf.readers.columns import Column
from gvf.readers.options import Roles, matching
from gvf.readers.order import alike_steps, usual_rate
from gvf.readers.sheet import Labels, Sheet
from gvf.readers.tables import SEPARATOR_HINT
from gvf.spec.stamps import EARLIEST_STAMP


@dataclass
class Log:
    """A row's *position* counts in the order of time. Its *number* counts in the file."""

    sheet: Sheet
    remarks: Remarks
    roles: Roles
    order: Positions
    """For each position, the row of the sheet."""
    breaks: Mask
    """By position: the stream's next row does not follow from this one."""
    clock: Clock | None = None
    streams: Labels | None = None
    """By position."""
    structure: dict[str, str] = field(default_factory=dict)
    """The columns that give the rows their order and series, each with what it is."""
    clocks: ClockReader | None = None
    ends_by_truncation: bool = False
    """The episodes were found unasked, so nothing says that they terminated."""
    has_new_rows: bool = False
    """Its rows are not the table's own, since tags were joined or it was resampled."""
    repeats: dict[str, Mask] = field(default_factory=dict)
    """By column and row of the sheet: where resampling has repeated a reading, which is then not scored."""
    time_zone: str | None = None
    """That in which times with no offset are read."""
    recorded: dict[str, Any] | None = None
    """For a recording: the spec's `signals` and `time` that give these rows, and its `commands`."""
    has_spec: bool = False

    def __post_init__(self) -> None:
        self.path, self.columns, self.cells = self.sheet.path, self.sheet.columns, self.sheet.reader
        self.rows = len(self.order)

    @property
    def has_seconds(self) -> bool:
        return self.clock is not None and self.clock.doubt is None

    @property
    def has_dates(self) -> bool:
        """A bare number that is only taken for seconds may count anything, however large it is."""
        return self.clock is not None and not self.clock.is_assumed and self.stamps() is not None

    def times(self, positions: Positions | slice = slice(None)) -> Numbers:
        assert self.clock is not None
        return self.clock.times[self.order[positions]]

    def stamps(self) -> Numbers | None:
        """By position: each row's Unix time, or NaN. None if the log's clock tells no dates."""
        if not self.has_seconds:
            return None
        is_dated = ((times := self.times()) > EARLIEST_STAMP) & (times < LATEST_SECONDS)
        return np.where(is_dated, times, np.nan) if is_dated.any() else None

    def usual_step(self) -> float | None:
        """From one row of a stream to its next, in the clock's unit, with gaps left out."""
        return float(np.nanmean(steps)) if ((steps := self._steps()) > 0).any() else None

    def rate(self) -> float | None:
        """Rows a second. Where most steps are alike it is theirs, so that `24h` is a day though rows are missing."""
        return usual_rate((steps := self._steps())[np.isfinite(steps)]) if self.has_seconds else None

    def is_regular(self) -> bool:
        """Whether most of its steps are alike."""
        return len(alike_steps(self._steps())) > 0

    def _steps(self) -> Numbers:
        if self.clock is None:
            return np.empty(0)
        previous = self.previous()
        follows = np.flatnonzero((previous >= 0) & ~self.breaks[previous])
        return self.times(follows) - self.times(previous[follows])

    def by_stream(self) -> Positions:
        """The positions of each stream in turn."""
        return np.argsort(self.streams.codes, kind="stable") if self.streams else np.arange(self.rows)

    def of_last_stream(self) -> Positions:
        """The positions of the stream that was the last to report."""
        return np.flatnonzero(self.streams.codes == self.streams.codes[-1]) if self.streams else np.arange(self.rows)

    def previous(self) -> Positions:
        """By position: that of the stream's row before, or -1."""
        if self.streams is None:
            return np.arange(-1, self.rows - 1)
        by_stream, previous = self.by_stream(), np.full(self.rows, -1)
        is_same = np.diff(self.streams.codes[by_stream]) == 0
        previous[by_stream[1:][is_same]] = by_stream[:-1][is_same]
        return previous

    def column(self, field: str, name: str) -> Column:
        # A long table's own columns are gone once its tags are joined.
        if field == "--ignore" and (gone := matching(name, self.remarks.columns_left_out)):
            return Column(gone[0])
        return self.sheet.find(field, name, self.hint())

    def parts(self, name: str) -> list[str]:
        return parts_of(self.sheet, name)

    def hint(self) -> str:
        """What to try where the file seems not to have been split into its columns."""
        if any(column.numbers or column.misspelt for column in self.columns.values()):
            return ""
        texts = (column.first_text[1] for column in self.columns.values() if column.first_text and not column.is_dated)
        is_split = len(self.columns) > 1 and not any(re.search(r"[0-9][ ,;|\t]|[ ,;|\t][0-9]", text) for text in texts)
        if is_split or not self.path.is_file():  # A frame has no separator.
            return ". No column holds numbers"
        return f". It was read as {len(self.columns)} column(s) with no numbers; {SEPARATOR_HINT}"

    def why_no_sensor(self, name: str) -> str | None:
        return self.structure.get(name) or self.columns[name].why_no_sensor()

    def check_numeric(self, column: Column) -> None:
        if column.first_text is None:
            return
        row, text = column.first_text
        number, unit = quantity(text) or (text, column.unit)
        if column.unit and unit != column.unit and not column.is_text:
            cure = f"Other rows are in {shown(column.unit)}: write them all in one unit"
        elif is_accountants_negative(number):
            cure = "If it is negative, save it with a minus sign in front"
        elif is_like_a_number(number) and self.cells.decimal_comma:
            cure = "With --decimal-comma a point is ambiguous: leave the flag out, or save without digit grouping"
        elif is_like_a_number(number):
            cure = "If the comma is a decimal mark, give --decimal-comma; if digits are grouped, save without grouping"
        elif column.is_text and not (column.truths and column.low < column.high and len(column.labels or "many") <= 3):
            cure = "The column holds text: write a number for each value, or leave it out"
        else:
            cure = f"If that marks a missing reading, give --na-value={text!r}"
        if not (self.has_spec or self.why_no_sensor(column.name) or column.name in self.roles.columns.values()):
            cure += f". To leave it out, give --ignore={column.name!r}"
        raise InvalidInput(
            f"{self.path}: column {shown(column.name)}, data row {row:,}: expected a number, got {shown(text)}. {cure}"
        )

    def account(self, signals: Iterable[str], roles: Iterable[str], otherwise: str) -> dict[str, Any]:
        """Every row and column left out, with the reason. `otherwise` is that of a sensor which is not used."""
        read = [self.columns[name] for name in signals if name in self.columns]
        used = {*(column.name for column in read), *roles}
        missing = {c.name: self.rows - c.numbers + sum(c.sentinels.values()) for c in read if not c.is_text}
        left_out = {name: self.why_no_sensor(name) or otherwise for name in self.columns if name not in used}
        clock = self.clock and {
            "columns": self.clock.columns,
            "written_as": self.clock.written_as,
            "is_assumed": self.clock.is_assumed,
        }
        return {
            "file": str(self.path),
            "rows": self.rows,
            "clock": clock and clock | {"step": self.usual_step()} if self.has_seconds else None,
            "streams": None if self.streams is None else len(self.streams.names),
            "columns_left_out": self.remarks.columns_left_out | ({} if self.recorded else left_out),
            "rows_left_out": [
                {"reason": reason, "count": count, "first": first or None}
                for reason, (count, first) in self.remarks.left_out.items()
            ],
            "missing": {} if self.recorded else {name: count for name, count in missing.items() if count > 0},
            "notes": [*self.remarks.notes, *_sentinel_notes(read), *_crowding_notes(read)],
        }


def parts_of(sheet: Sheet, name: str) -> list[str]:
    """The columns of a vector: `name[0]`, `name[1]`, …, or those that `name` lists between commas."""
    listed = [part.strip() for part in name.split(",")]
    if len(listed) > 1 and name not in sheet.columns and all(part in sheet.columns for part in listed):
        return listed
    return list(itertools.takewhile(sheet.columns.__contains__, (f"{name}[{k}]" for k in itertools.count())))


def _crowding_notes(columns: list[Column]) -> Iterable[str]:
    if crowded := [column for column in columns if column.passed_over]:
        yield (
            f"{sum(column.passed_over for column in crowded):,} reading(s) of {shown([c.name for c in crowded])} are "
            "left out, since a later one has the same tag and step. If their times differ, a higher --rate keeps them; "
            "if their machines do, give --stream."
        )


def _sentinel_notes(columns: list[Column]) -> Iterable[str]:
    for value in sorted({value for column in columns for value in column.sentinels}):
        count = sum(column.sentinels.get(value, 0) for column in columns)
        yield (
            f"{count:,} reading(s) are exactly {value:.12g}, far from the rest, and are taken as missing. "
            "If they are real, give --keep-sentinels."
        )
