"""What formats 1 and 2 stored outside the learners: the tables of scores, the features' scales, and streams' habits."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gvf.learners.kernel import Floats
from gvf.learners.records import Record, Records, copy_fields, describe
from gvf.learners.scoring.tables import GvfScores, StreamScores
from gvf.migrations.conversions import Conversions, as_records, fields

_CLOCK = fields("jumps", "ticks", "longest", "unbroken", "pause", "alike", "since")
_SENSOR = fields(
    *("believed", "changes", "good", "low", "high", "old_low", "old_high", "run", "varied", "doubted", "excursion"),
    *("alike", "faults", "restarted"),
)
HABIT_FIELDS = [describe(_CLOCK), describe(_SENSOR)]
_NORM = fields("mean", "weight", "far_below")
_SCALE = fields("centre", "spread", "count", "distinct", ("first", 5))

# Format 2 has the names of its tables' rows in its header.
_ROWS_OF_FORMAT_1 = {
    "horde": [
        *("steps", "skipped", "skip_reason", "events", "terminations", "diverged", "strikes", "largest_cumulant"),
        *("longest_horizon", "count", "rho_sum", "rho_squares", "horizon_sum", "td_squares", "error_squares"),
        *("return_mean", "return_squares", "trace_square", "follow_on"),
    ],
    "stream": ["given", "seen_steps", "horizon", "open_errors", "open_squares", "open_weights", "open_returns"],
}
_TABLES: dict[str, tuple[str, type[Record]]] = {
    "horde": ("gvf scores", GvfScores),
    "stream": ("stream scores", StreamScores),
}


def conversions(header: Mapping[str, Any], group: str, array: str) -> Conversions:
    if array == "statistics" and group in _TABLES:
        name, record = _TABLES[group]
        rows = (_ROWS_OF_FORMAT_1 if header["format"] == 1 else header["rows"])[group]
        return {name: functools.partial(_from_rows, record, rows)}
    if (group, array) == ("horde", "norm"):
        return {array: lambda stored: as_records(_NORM)(stored[None])}
    return {array: as_records(_SCALE) if (group, array) == ("features", "scales") else None}


def _from_rows(record: type[Record], rows: Sequence[str], stored: Floats) -> Records:
    table = record.new(stored.shape[1])
    for row, values in zip(rows, stored, strict=True):
        copy_fields(values, _field(table, row))
    if record is StreamScores:  # A GVF that was new or reset had 0 for the answer that it had not yet given.
        table["given"][(table["given"] == 0) & (table["seen_steps"] == 0) & np.isnan(table["doubt"])] = np.nan
    return table


def _field(table: Records, row: str) -> Records:
    match row.split():
        case ["slot", slot, name]:
            return table["samples"][name][:, int(slot)]
        case ["scores", name]:
            return table["scores"][name]
    if row == "horizon" or row.startswith("open_"):
        return table["open"][row.removeprefix("open_")]
    return table[row]
