"""The rows of JSON Lines, or of one JSON document. Nested values become columns such as `imu.gyro[0]`."""

import functools
import itertools
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from gvf.errors import InvalidInput, shown
from gvf.readers.cells import Cell
from gvf.readers.chunks import CUT_OFF, Chunk, Remarks, batched
from gvf.readers.options import Format, tidy
from gvf.readers.sources import open_text, wrong_encoding

_tidy = functools.lru_cache(4096)(tidy)


def record_chunks(path: Path, form: Format, remarks: Remarks) -> Iterator[Chunk]:
    with open_text(path, form.encoding) as file:
        lines: Iterator[str] = filter(str.strip, itertools.islice(file, form.skip_lines, None))
        top = list(itertools.islice(lines, 2))
        if top and "\0" in top[0]:
            raise wrong_encoding(path, form.encoding)
        lines = itertools.chain(top, lines)
        is_document = len(top) == 1 or (top and top[0].strip().endswith(("{", "[", ",")))
        values = _document(path, "".join(lines)) if is_document else map(_parsed, lines)
        for records in batched(_records(path, values, remarks), 1000):
            names = dict.fromkeys(name for record in records for name in record)
            yield Chunk(len(records), {name: [record.get(name) for record in records] for name in names})


def _parsed(line: str) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        return None


def _document(path: Path, text: str) -> list[Any]:
    try:
        document = json.loads(text)
        rows = _rows_in(document)
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"{path}: expected one JSON document, or one whole object on each line: {error}") from None
    if len(rows) < 2:  # As one row, each of its numbers would be a sensor.
        raise InvalidInput(f"{path}: it holds no table; expected an object for each row, or an array for each column")
    return rows


def _rows_in(value: Any) -> list[Any]:
    """The longest table in a document: a list of rows, or any of the forms that pandas writes."""
    if not isinstance(value, dict):
        return value if isinstance(value, list) and all(isinstance(row, dict) for row in value) else []
    if isinstance(value.get("columns"), list) and isinstance(rows := value.get("data", value.get("values")), list):
        return [dict(zip(map(str, value["columns"]), row, strict=False)) for row in rows if isinstance(row, list)]
    parts = list(value.values())
    if parts and all(isinstance(part, dict) for part in parts):
        if all(key[:1].isdigit() for part in parts for key in part):
            keys = dict.fromkeys(key for part in parts for key in part)
            return [{"index": key} | {name: part.get(key) for name, part in value.items()} for key in keys]
        if all(key[:1].isdigit() for key in value):
            return [{"index": key} | row for key, row in value.items()]
    lists = {name: part for name, part in value.items() if isinstance(part, list) and not _rows_in(part)}
    longest = max(map(len, lists.values()), default=0)
    columns = {name: part for name, part in lists.items() if len(part) == longest}
    by_columns = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    return max([by_columns, *map(_rows_in, parts)], key=len)


def _records(path: Path, values: Iterable[Any], remarks: Remarks) -> Iterator[dict[str, Cell]]:
    rows, broken, was_broken = 0, 0, False
    for value in values:
        if was_broken:
            remarks.leave_out("not a JSON object")
        record: dict[str, Cell] = {}
        try:
            was_broken = not isinstance(value, dict)
            _flatten("", value, record)
        except RecursionError:
            was_broken = True
        except KeyError as error:
            raise InvalidInput(f"{path}: data row {rows + 1:,} has two values for {shown(error.args[0])}") from None
        if was_broken:
            broken += 1
        elif record:
            rows += 1
            yield record
        else:
            remarks.leave_out("empty")
    if was_broken:
        remarks.leave_out(CUT_OFF)
    if broken > max(rows, 1) or (broken and not rows):
        raise InvalidInput(
            f"{path}: expected an object for each row, on a line of its own or in an array, but {broken:,} of "
            f"{broken + rows:,} are something else"
        )


def _flatten(name: str, value: Any, record: dict[str, Cell]) -> None:
    if isinstance(value, dict):
        for key, item in value.items():
            _flatten(f"{name}.{_tidy(key)}" if name else _tidy(key), item, record)
    elif isinstance(value, list):
        for k, item in enumerate(value):
            _flatten(f"{name}[{k}]", item, record)
    elif name in record:
        raise KeyError(name)
    else:
        record[name] = value
