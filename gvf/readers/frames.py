"""A pandas or polars frame as a `Log`. Its cells are those that a file saved from it would have."""

import sys
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gvf import limits
from gvf.errors import InvalidInput, TooLarge, shown
from gvf.readers.cells import Cell, Cells, Numbers
from gvf.readers.chunks import Chunk, Remarks, rows_at_once
from gvf.readers.log import Log
from gvf.readers.opening import check_arrangement, log_of
from gvf.readers.options import Arrangement, Choice, Format, Progress, Roles, flag
from gvf.readers.sheet import Sheet
from gvf.rows import column_name, is_a, is_pandas_missing, leaves
from gvf.spec.models import HordeSpec
from gvf.spec.time_zones import why_no_zone

NAME = Path("the frame")
"""What messages call it, in place of a file."""
_ONLY_FOR_FILES = ("separator", "encoding", "skip_lines", "sheet")
# A float cannot tell larger whole numbers apart, and they may be ids.
_LARGEST_EXACT = 2**53


class Frame(ABC):
    def __init__(self, data: Any, library: str, columns: Sequence[tuple[str, Any]]) -> None:
        self.rows, self.library = len(data), sys.modules[library]
        if len(columns) > limits.SIGNAL_VALUES:
            raise TooLarge(f"{NAME}: it has more than the limit of {limits.SIGNAL_VALUES:,} columns")
        names = [name or f"column{k + 1}" for k, (name, _) in enumerate(columns)]
        for name in (name for name, count in Counter(names).items() if count > 1):
            raise InvalidInput(f"{NAME}: several columns are named {shown(name)}; give each a name of its own")
        self.zones: dict[str, str | None] = {}
        """For each column of dates."""
        self.units: dict[str, str] = {}
        self.clock: str | None = None
        """The column that was its index of times."""
        self._columns = {name: self._values(name, column) for name, (_, column) in zip(names, columns, strict=True)}

    def open(
        self, form: Format, arrangement: Arrangement, roles: Roles, wanted: HordeSpec | Choice, progress: Progress
    ) -> Log:
        for field in (field for field in _ONLY_FOR_FILES if getattr(form, field) != getattr(Format(), field)):
            raise InvalidInput(f"{flag(field)}: it says how a file is written, and this is a frame")
        check_arrangement(arrangement)
        named_by_spec = str(wanted.time) if isinstance(wanted, HordeSpec) else ""
        if not arrangement.time and named_by_spec not in self._columns:
            arrangement = replace(arrangement, time=self.clock)
        clock = arrangement.time or (named_by_spec if named_by_spec in self._columns else None)
        zones = {zone for name, zone in self.zones.items() if clock in (None, name)}
        if len(zones) == 1 and (zone := zones.pop()) and zone != "UTC" and not why_no_zone(zone):
            arrangement = replace(arrangement, time_zone=arrangement.time_zone or zone)
        sheet = Sheet(NAME, self._chunks(), Cells(form), progress)
        self._columns.clear()  # The sheet has them now, and a result keeps this frame for as long as it lives.
        return log_of(sheet, Remarks(units=dict(self.units)), form, arrangement, roles, wanted)

    @abstractmethod
    def _values(self, name: str, column: Any) -> Numbers | list[Any]:
        """Dates are text with their offsets, and durations are seconds."""

    def _chunks(self) -> Iterator[Chunk]:
        size = rows_at_once(len(self._columns))
        for start in range(0, self.rows, size):
            cells: dict[str, Sequence[Cell] | Numbers] = {}
            for name, values in self._columns.items():
                part = values[start : start + size]
                own = {name: part} if isinstance(part, np.ndarray) else _spread(name, part)
                for twice in cells.keys() & own.keys():
                    raise InvalidInput(f"{NAME}: a column and a part of another are both named {shown(twice)}")
                cells |= own
            yield Chunk(min(size, self.rows - start), cells)


class PandasFrame(Frame):
    def __init__(self, data: Any) -> None:
        columns = [(column_name(label), column) for label, column in data.items()]
        taken, index, levels, clock = {name for name, _ in columns}, data.index, [], None
        for k, label in enumerate(index.names):
            level = index.get_level_values(k)
            level = level.to_timestamp() if is_a(level, "pandas", "PeriodIndex") else level
            is_time, name = level.dtype.kind in "mM", "" if label is None else column_name(label)
            if is_time and not any(name == other and (level == column).all() for other, column in columns):
                name = name or "time"
                while name in taken:
                    name += "_"
            # Days that repeat may have their times of day in a column.
            if is_time and not (level.dtype.kind == "M" and index.has_duplicates and level.is_normalized):
                clock = clock or name
            numbers_rows = label is None and index.nlevels == 1 and level.dtype.kind in "iu"
            if name not in taken and not numbers_rows:
                levels.append((name, level.to_series()))
        super().__init__(data, "pandas", [*levels, *columns])
        self.clock, self.index = clock, index

    def _values(self, name: str, column: Any) -> Numbers | list[Any]:
        if is_a(column.dtype, "pandas", "PeriodDtype"):
            column = column.dt.to_timestamp()
        kind = column.dtype.kind
        if kind == "M":
            self.zones[name] = getattr(column.dt.tz, "key", None) or getattr(column.dt.tz, "zone", None)
            return list(column.astype(str).tolist())
        if kind == "m":
            column, kind, self.units[name] = column.dt.total_seconds(), "f", "s"
        if kind == "f" and getattr(column.dtype, "itemsize", 8) < 8:
            return _as_written(column.to_numpy(f"f{column.dtype.itemsize}", na_value=np.nan))
        if kind in "fiu":
            numbers: Numbers = column.to_numpy(np.float64, na_value=np.nan)
            if kind == "f" or not (np.abs(numbers) >= _LARGEST_EXACT).any():
                return numbers
        return list(column.tolist())


class PolarsFrame(Frame):
    def __init__(self, data: Any) -> None:
        super().__init__(data, "polars", [(column_name(column.name), column) for column in data.get_columns()])

    def _values(self, name: str, column: Any) -> Numbers | list[Any]:
        polars, kind = self.library, column.dtype
        if kind == polars.Datetime:
            self.zones[name] = kind.time_zone
            return list(column.dt.to_string("%F %T%.f%:z" if kind.time_zone else "%F %T%.f").to_list())
        if kind == polars.Duration:
            self.units[name] = "s"
            return np.asarray(column.dt.total_microseconds().cast(polars.Float64).to_numpy() / 1e6)
        if kind == polars.Float32:
            return _as_written(column.to_numpy())
        if kind.is_numeric():
            numbers: Numbers = column.cast(polars.Float64).to_numpy()
            if not (kind.is_integer() and (np.abs(numbers) >= _LARGEST_EXACT).any()):
                return numbers
        return list(column.to_list())


def frame_of(data: Any) -> Frame | None:
    """None if it is not of either library."""
    if is_a(data, "pandas", "Series"):
        data = data.to_frame("value" if data.name is None else data.name)
    elif is_a(data, "polars", "Series"):
        data = data.to_frame(data.name or "value")
    elif is_a(data, "polars", "LazyFrame"):
        data = data.collect()
    if is_a(data, "pandas", "DataFrame"):
        return PandasFrame(data)
    return PolarsFrame(data) if is_a(data, "polars", "DataFrame") else None


def _as_written(short_floats: NDArray[Any]) -> Numbers:
    """Widened as it is, a sentinel such as −9999.9 would be −9999.900390625, and so not be known."""
    distinct, places = np.unique(short_floats, return_inverse=True)
    return distinct.astype(str).astype(np.float64)[places]


def _spread(name: str, values: list[Any]) -> dict[str, list[Cell]]:
    """A column of lists or structs is one for each of their parts."""
    kinds = set(map(type, values))
    if kinds == {str}:
        return {name: values}
    if not any(issubclass(kind, Mapping | list | tuple | np.ndarray) for kind in kinds):
        return {name: list(map(_cell, values))}
    rows = [{part: _cell(value) for part, value in leaves(name, nested)} for nested in values]
    names = dict.fromkeys(part for row in rows for part, cell in row.items() if cell is not None)
    return {part: [row.get(part) for row in rows] for part in names}


def _cell(value: Any) -> Cell:
    if value is None or is_pandas_missing(value):
        return None
    if isinstance(value, Real) and not isinstance(value, bool):
        return int(value) if isinstance(value, Integral) else None if np.isnan(number := float(value)) else number
    return value.total_seconds() if isinstance(value, timedelta) else str(value)
