"""The CSV file of `gvf replay --out`."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import orjson

from gvf.errors import InvalidInput
from gvf.learners.chunk import HIGH, LOW, VALUE
from gvf.learners.kernel import Floats, Indices
from gvf.offline.alarms import LogAlarms
from gvf.offline.hindsight import FOLLOWED, TRUSTS, Hindsight, trusts_of
from gvf.readers.log import Log

_TRUSTS = np.array(TRUSTS)
_DETAILS = ("low", "high", "trust", "outcome")


class PredictionsFile:
    """The predictions come first, then any details, and the row's stream, time and alarms. NaN is an empty cell."""

    def __init__(self, log: Log, names: Sequence[str], detail: bool, has_alarms: bool) -> None:
        if not (names or has_alarms):
            raise InvalidInput("--out: the spec has no GVFs and no `alarms`, so there is nothing to write")
        self._log, self._detail = log, detail
        self._streams = np.array([_line([name or " "]) for name in log.streams.names]) if log.streams else None
        header = [*names, *(f"{name}:{part}" for name in names for part in _DETAILS if detail)]
        for name, is_there in (("stream", log.streams is not None), ("time", log.has_seconds), ("alarms", has_alarms)):
            header += [f"log:{name}" if name in names else name] if is_there else []
        self._header = _line(header) + "\n"

    def write(self, path: Path, hindsight: Hindsight, alarms: LogAlarms | None) -> None:
        with path.open("w", encoding="utf-8", newline="") as file:
            file.write(self._header)
            for positions, answers in hindsight.blocks():
                file.write(self._lines(positions, answers, alarms.on_at(positions) if alarms else None))

    def _lines(self, positions: Indices, answers: list[Floats], alarms: list[list[int]] | None) -> str:
        log, parts = self._log, [_numbers(np.column_stack([own[:, VALUE] for own in answers]))] if answers else []
        for own in answers if self._detail else ():
            parts += [_numbers(own[:, [LOW, HIGH]]), _TRUSTS[trusts_of(own)].tolist(), _numbers(own[:, [FOLLOWED]])]
        if log.streams and self._streams is not None:
            parts.append(self._streams[log.streams.codes[positions]].tolist())
        if log.has_seconds:
            parts.append(_numbers(log.times(positions)[:, None]))
        if alarms is not None:
            parts.append([" ".join(map(str, ids)) for ids in alarms])
        lines = map(",".join, zip(*parts, strict=True))
        return "\n".join(line or '""' for line in lines) + "\n"


def _numbers(table: Floats) -> list[str]:
    """A line for each row. orjson writes floats many times faster than the csv module."""
    text = orjson.dumps(np.ascontiguousarray(table), option=orjson.OPT_SERIALIZE_NUMPY).decode()
    return text[2:-2].replace("null", "").split("],[")


def _line(texts: Sequence[str]) -> str:
    # A spreadsheet would run a text that starts like a formula. Quotes keep one with a `;` in one cell.
    cells = [f"'{text}" if text.lstrip().startswith(tuple("=+-@")) else text for text in texts]
    quoting = csv.QUOTE_ALL if any(";" in text for text in texts) else csv.QUOTE_MINIMAL
    csv.writer(line := io.StringIO(), quoting=quoting).writerow(cells)  # type: ignore[arg-type]
    return line.getvalue().removesuffix("\r\n")
