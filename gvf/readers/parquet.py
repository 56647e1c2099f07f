"""The rows of Parquet files. Structs and lists become columns such as `imu.gyro[0]`."""

import glob
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import duckdb

from gvf import limits
from gvf.errors import InvalidInput, TooLarge
from gvf.readers.chunks import Chunk, rows_at_once
from gvf.readers.sources import cause_of, database
from gvf.rows import tidy

_NUMBERS = ("float", "double", "decimal", "boolean", "tinyint", "smallint", "integer")


def parquet_chunks(path: Path, files: Sequence[Path]) -> Iterator[Chunk]:
    # DuckDB takes a name for a pattern, and a relative one perhaps for a URL.
    patterns = [glob.escape(str(file.absolute())) for file in files]
    try:
        with database() as connection:
            table = connection.read_parquet(patterns, hive_partitioning=False)
            columns: dict[str, str] = {}
            for name, kind in zip(table.columns, table.types, strict=True):
                columns |= _leaves(path, table, tidy(name), _quoted(name), kind)
            query = f"SELECT {', '.join(columns.values())} FROM read_parquet(?, hive_partitioning = false)"
            rows = connection.execute(query, [patterns])
            while batch := rows.fetchmany(rows_at_once(len(columns))):
                yield Chunk(len(batch), dict(zip(columns, zip(*batch, strict=True), strict=True)))
    except duckdb.Error as error:
        raise InvalidInput(f"{path}: cannot be read as Parquet: {cause_of(error)}") from None


def _leaves(path: Path, table: duckdb.DuckDBPyRelation, name: str, value: str, kind: Any) -> Iterator[tuple[str, str]]:
    """Each column's name, and the SQL that selects it."""
    if kind.id == "struct":
        for key, child in kind.children:
            yield from _leaves(path, table, f"{name}.{tidy(key)}", f"({value}).{_quoted(key)}", child)
    elif kind.id in ("list", "array"):
        length = table.aggregate(f"max(len({value}))").fetchall()[0][0] or 0
        if length > limits.SIGNAL_VALUES:
            raise TooLarge(f"{path}: {name} has more than the limit of {limits.SIGNAL_VALUES:,} values")
        for k in range(length):
            yield from _leaves(path, table, f"{name}[{k}]", f"({value})[{k + 1}]", kind.children[0][1])
    elif kind.id == "blob":
        yield name, "'bytes'"
    else:
        yield name, f"{value}::{'DOUBLE' if kind.id in _NUMBERS else 'VARCHAR'}"


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
