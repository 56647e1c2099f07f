"""From a path to a `Log`: the reader for its format gives the cells, which are then arranged."""

import math
import os
from collections.abc import Iterator
from pathlib import Path

from gvf.actions import Actions
from gvf.errors import InvalidInput, expected
from gvf.readers.arranging import Arranging
from gvf.readers.cells import Cells
from gvf.readers.chunks import Chunk, Remarks
from gvf.readers.delimited import delimited_chunks
from gvf.readers.log import Log
from gvf.readers.options import Arrangement, Choice, Format, Progress, Roles, matching
from gvf.readers.parquet import parquet_chunks
from gvf.readers.pivot import CARRIED_OVER
from gvf.readers.quality import without_bad_readings
from gvf.readers.recordings import is_recording
from gvf.readers.records import is_json_lines, record_chunks
from gvf.readers.sheet import Sheet
from gvf.readers.sources import suffix_of
from gvf.readers.workbooks import workbook_chunks
from gvf.spec.models import HordeSpec
from gvf.spec.time_zones import why_no_zone

_FORMAT, _LAYOUT, _ROLES, _CHOICE = Format(), Arrangement(), Roles(), Choice()


def open_log(
    path: str | os.PathLike[str],
    form: Format = _FORMAT,
    arrangement: Arrangement = _LAYOUT,
    roles: Roles = _ROLES,
    wanted: HordeSpec | Choice = _CHOICE,
    progress: Progress | None = None,
) -> Log:
    path = Path(path)
    if not path.is_file() and not path.is_dir():
        found = "this is a pipe or a device" if path.exists() else "there is no such file"
        raise InvalidInput(f"{path}: expected a log file, but {found}")
    if path.is_file() and not path.stat().st_size:
        raise InvalidInput(f"{path}: the file is empty")
    check_arrangement(arrangement)
    if is_recording(path):
        from gvf.readers.recordings.recording import open_recording  # Its libraries are slow to import.

        return open_recording(path, arrangement, roles, wanted, progress)
    remarks = Remarks()
    sheet = Sheet(path, _chunks(path, form, remarks), Cells(form), progress)
    return log_of(sheet, remarks, form, arrangement, roles, wanted)


def log_of(
    sheet: Sheet, remarks: Remarks, form: Format, arrangement: Arrangement, roles: Roles, wanted: HordeSpec | Choice
) -> Log:
    """Every table takes this way, from a file or from a data frame."""
    for name, column in sheet.columns.items():
        column.unit_above = remarks.units.get(name)
    sheet = without_bad_readings(sheet, form, remarks, wanted, _no_readings(sheet, arrangement, roles, wanted))
    log = Arranging(sheet, remarks, form, arrangement, roles, wanted).log()
    log.has_spec = isinstance(wanted, HordeSpec)
    if log.has_new_rows:
        for name, column in sheet.columns.items():
            if column.role != CARRIED_OVER and not (log.clock and name in log.clock.columns):
                remarks.columns_left_out[name] = column.why_no_sensor() or "beside a long table's values"
    return log


def _no_readings(sheet: Sheet, arrangement: Arrangement, roles: Roles, wanted: HordeSpec | Choice) -> set[str]:
    """The columns that say when, where and what was done. They hold though a row's readings are bad."""
    tags = (arrangement.long or "").rpartition(",")[0]
    given = [arrangement.time, arrangement.stream, tags, *roles.columns.values(), *vars(roles)]
    if isinstance(wanted, HordeSpec):
        given += [wanted.time if isinstance(wanted.time, str) else None, *Actions(wanted.actions).dimensions]
    names = {name for listing in given if listing for name in sheet.listed(listing)}
    return {column for name in names for column in matching(name, sheet.columns)}


def check_arrangement(arrangement: Arrangement) -> None:
    if arrangement.rate is not None and not 0 < arrangement.rate < math.inf:
        raise expected("--rate", "a number of steps a second above 0", arrangement.rate)
    if arrangement.time_zone is not None and (reason := why_no_zone(arrangement.time_zone)):
        raise InvalidInput(f"--time-zone: {reason}")


def _chunks(path: Path, form: Format, remarks: Remarks) -> Iterator[Chunk]:
    suffix = suffix_of(path)
    if path.is_dir():
        if not (files := sorted(path.glob("data/*/*.parquet"))):
            raise InvalidInput(
                f"{path}: expected a log file, a ROS 2 bag or a LeRobot data set, but this folder is none"
            )
        return parquet_chunks(path, files)
    if suffix in (".parquet", ".pq"):
        return parquet_chunks(path, [path])
    if suffix in (".json", ".jsonl", ".ndjson"):
        return record_chunks(path, form, remarks)
    if suffix in (".xlsx", ".xlsm", ".xls", ".ods"):
        return workbook_chunks(path, form, remarks)
    if suffix in (".bag", ".mcap", ".db3", ".ulg", ".zip", ".tar", ".zstd"):
        raise InvalidInput(f"{path}: unpack it first")
    if is_json_lines(path, form):
        return record_chunks(path, form, remarks)
    return delimited_chunks(path, form, remarks)
