"""DuckDB's reading of a file. Every cell comes as text, so no type is guessed from the first rows."""

import glob
import gzip
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import duckdb

from gvf.errors import InvalidInput, expected
from gvf.readers.options import Format

Row = tuple[str | None, ...]
"""An empty cell is "", and one past the end of its line is None."""

_SETTINGS: dict[str, Any] = {"autoinstall_known_extensions": False, "autoload_known_extensions": False, "threads": 1}
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}
_ENCODINGS = ("utf-8", "utf-16", "latin-1")
_FETCH_ROWS = 256
_LINE_BYTES = 2**20


def kind_of(path: Path) -> str:
    suffix = Path(re.sub(r"\.(gz|zst)$", "", path.name)).suffix.lower()
    if suffix in (".xlsx", ".xls", ".ods", ".bag", ".mcap", ".ulg", ".mat", ".npy", ".h5", ".zip"):
        raise InvalidInput(f"{path}: cannot read {suffix} files; export it as CSV, JSON Lines or Parquet")
    return "json" if suffix in (".json", ".jsonl", ".ndjson") else "parquet" if suffix in (".parquet", ".pq") else "csv"


def dialect(path: Path, form: Format) -> tuple[str, int]:
    """The separator, and a number of cells that leaves room to notice a row with too many."""
    separator = _SEPARATOR_NAMES.get(form.separator or "", form.separator)
    if separator is not None and (not 1 <= len(separator.encode(errors="replace")) <= 4 or separator in '"\r\n'):
        raise expected("--separator", "one character, `tab` or `space`", separator)
    # Told of the quote, the header or to skip no lines, DuckDB finds the separator less well.
    options: dict[str, Any] = {
        name: value for name, value in (("delim", separator), ("skip", form.skip_lines)) if value
    }
    options |= _csv_options(form)
    with _query(path, "SELECT Delimiter, len(Columns) FROM sniff_csv", options) as rows:
        found, width = next(rows)
    if separator is None and form.decimal_comma and found == ",":
        found = "\t" if ".tsv" in map(str.lower, path.suffixes) else ";"
        return dialect(path, replace(form, separator=found))
    return found, 2 * width + 64 if found == " " else width + 8


def csv_rows(path: Path, form: Format, separator: str, width: int, **more: Any) -> Iterator[Row]:
    options = _csv_options(form) | {"delim": separator, "columns": {f"c{k}": "VARCHAR" for k in range(width)}}
    options |= {"header": False, "quote": '"', "escape": '"', "comment": "", "skip": form.skip_lines}
    # No cell is this control character, so only padding is null.
    options |= {"auto_detect": False, "nullstr": "\x01", "parallel": False, "hive_partitioning": False}
    # DuckDB keeps the blocks that it has read until it is short of memory.
    # It can let go only of those that it could read again.
    can_seek = path.suffix not in (".gz", ".zst") and form.encoding.lower() == "utf-8"
    room = {"memory_limit": f"{16 + width // 8}MB", "temp_directory": ""} if can_seek else {}
    with _query(path, "FROM read_csv", options | more, **room) as rows:
        yield from rows


def blank_lines(path: Path, form: Format, separator: str) -> int:
    """DuckDB gives a blank line as a row only when it is asked for one column, in which nothing means null."""
    return sum(cell is None for (cell,) in csv_rows(path, form, separator, 1, nullstr="", allow_quoted_nulls=False))


def ends_in_newline(path: Path) -> bool:
    """False where the end cannot be seen, as in a .zst file or a broken .gz one."""
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - 2, 0))
            return path.suffix != ".zst" and file.read(2).removesuffix(b"\0").endswith((b"\n", b"\r"))
    except (OSError, EOFError, zlib.error):
        return False


def json_rows(path: Path) -> Iterator[str | None]:
    """Each row as JSON, or None for a line that is not JSON."""
    options: dict[str, Any] = {"hive_partitioning": False}
    select = "SELECT to_json(COLUMNS(*)) FROM (SELECT struct_pack(*COLUMNS(*)) FROM read_parquet"
    if kind_of(path) == "json":
        options |= {"format": "newline_delimited", "ignore_errors": True}
        select = "FROM (FROM read_json_objects"
    with _query(path, select, options, ")") as rows:
        yield from (row[0] for row in rows)


def _csv_options(form: Format) -> dict[str, Any]:
    if form.encoding.lower() not in _ENCODINGS:
        raise expected("--encoding", f"one of {', '.join(_ENCODINGS)}", form.encoding)
    options: dict[str, Any] = {"all_varchar": True, "null_padding": True, "strict_mode": False}
    options |= {"max_line_size": _LINE_BYTES, "buffer_size": 2 * _LINE_BYTES}
    return options | {"encoding": form.encoding.lower()}


@contextmanager
def _query(
    path: Path, function: str, options: dict[str, Any], end: str = "", **settings: str
) -> Iterator[Iterator[Any]]:
    arguments = "".join(f", {name} = ?" for name in options)
    # DuckDB takes a name for a pattern, and a relative one perhaps for a URL.
    parameters = [glob.escape(str(path.absolute())), *options.values()]
    try:
        with duckdb.connect(config=_SETTINGS | settings) as connection:
            connection.execute("SET enable_progress_bar = false")
            result = connection.execute(f"{function}(?{arguments}){end}", parameters)
            yield (row for rows in iter(lambda: result.fetchmany(_FETCH_ROWS), []) for row in rows)
    except (duckdb.Error, UnicodeError) as error:
        raise InvalidInput(f"{path}: {_reason(str(error))}") from error


def _reason(error: str) -> str:
    if re.search("unicode|utf-8|utf-16|latin-1", error.split("Possible")[0], re.IGNORECASE):
        return f"its text is in another encoding; save it as UTF-8, or give --encoding ({', '.join(_ENCODINGS)})"
    if "sniffing" in error:
        return "cannot be read as a table; check --separator and --encoding, and pass over any title with --skip-lines"
    return "cannot be read: " + " ".join(re.split("Possible|LINE 1", error)[0].split())[:300]
