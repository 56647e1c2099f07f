"""The rows of JSON Lines and Parquet. Nested values become columns such as `imu.gyro[0]`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gvf.errors import InvalidInput, shown
from gvf.readers.cells import Cell
from gvf.readers.chunks import CUT_OFF, Chunk, Remarks, batched
from gvf.readers.sources import json_rows


def record_chunks(path: Path, remarks: Remarks) -> Iterator[Chunk]:
    for records in batched(_records(path, remarks)):
        names = dict.fromkeys(name for record in records for name in record)
        yield Chunk(len(records), {name: [record.get(name) for record in records] for name in names})


def _records(path: Path, remarks: Remarks) -> Iterator[dict[str, Cell]]:
    rows, broken, was_broken = 0, 0, False
    for text in json_rows(path):
        if was_broken:
            remarks.leave_out("not a JSON object")
        record: dict[str, Cell] = {}
        try:
            value = json.loads(text or "")
            was_broken = not isinstance(value, dict)
            _flatten("", value, record)
        except (ValueError, RecursionError):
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
            f"{path}: expected JSON Lines, with one whole object on each line in UTF-8, but {broken:,} of "
            f"{broken + rows:,} lines are not. `jq -c '.[]'` turns a JSON array into lines"
        )


def _flatten(name: str, value: Any, record: dict[str, Cell]) -> None:
    if isinstance(value, dict):
        for key, item in value.items():
            _flatten(f"{name}.{key}" if name else key, item, record)
    elif isinstance(value, list):
        for k, item in enumerate(value):
            _flatten(f"{name}[{k}]", item, record)
    elif name in record:
        raise KeyError(name)
    else:
        record[name] = value
