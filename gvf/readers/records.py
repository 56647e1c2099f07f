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
from gvf.readers.documents import rows_in
from gvf.readers.options import Format
from gvf.readers.sources import check_is_text, open_text
from gvf.rows import tidy

_LINE_CHARACTERS = 2**22
_tidy = functools.lru_cache(4096)(tidy)


def record_chunks(path: Path, form: Format, remarks: Remarks) -> Iterator[Chunk]:
    with open_text(path, form.encoding) as file:
        lines: Iterator[str] = filter(str.strip, itertools.islice(file, form.skip_lines, None))
        top = list(itertools.islice(lines, 2))
        check_is_text(path, form.encoding, top)
        lines = itertools.chain(top, lines)
        is_document = len(top) == 1 or (top and top[0].strip().endswith(("{", "[", ",")))
        values = _document(path, "".join(lines)) if is_document else map(_parsed, lines)
        for records in batched(_records(path, values, remarks), 1000):
            names = dict.fromkeys(name for record in records for name in record)
            yield Chunk(len(records), {name: [record.get(name) for record in records] for name in names})


def is_json_lines(path: Path, form: Format) -> bool:
    """JSON Lines are often saved as `.log` or `.txt`. One object may be a table's settings, so it takes two."""
    with open_text(path, form.encoding) as file:
        lines = itertools.islice(iter(lambda: file.readline(_LINE_CHARACTERS), ""), form.skip_lines, None)
        return sum(isinstance(_parsed(line), dict) for line in itertools.islice(lines, 2)) == 2


def _parsed(line: str) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        return None


def _document(path: Path, text: str) -> list[Any]:
    try:
        document = json.loads(text)
        rows = rows_in(document)
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"{path}: expected one JSON document, or one whole object on each line: {error}") from None
    if len(rows) < 2:  # As one row, each of its numbers would be a sensor.
        raise InvalidInput(f"{path}: it holds no table; expected an object for each row, or an array for each column")
    return rows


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
