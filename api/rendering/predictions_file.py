"""The CSV file of `gvf replay --out`."""

import csv
import io
from collections.abc import Sequence
from typing import TextIO

import numpy as np
import orjson

from gvf.errors import InvalidInput
from gvf.learners.chunk import DOUBT, HIGH, LOW, VALUE
from gvf.learners.kernel import Floats, Indices
from gvf.learners.scoring import doubts
from gvf.readers.log import Log

_TRUSTS = np.array(["good", "weak", "none"])


class PredictionsFile:
    """The predictions come first, then any details, and the row's stream, time and alarms. NaN is an empty cell."""

    def __init__(self, file: TextIO, log: Log, names: Sequence[str], detail: bool, has_alarms: bool) -> None:
        if not (names or has_alarms):
            raise InvalidInput("--out: the spec has no GVFs and no `alarms`, so there is nothing to write")
        self._file, self._log, self._detail = file, log, detail
        self._streams = np.array([_line([name or " "]) for name in log.streams.names]) if log.streams else None
        header = [*names, *(f"{name}:{part}" for name in names for part in ("low", "high", "trust") if detail)]
        for name, is_there in (("stream", log.streams is not None), ("time", log.has_seconds), ("alarms", has_alarms)):
            header += [f"log:{name}" if name in names else name] if is_there else []
        file.write(_line(header) + "\n")

    def write(self, positions: Indices, answers: Floats, alarms: list[list[int]] | None) -> None:
        log, parts = self._log, [_numbers(answers[:, VALUE])] if answers.size else []
        if self._detail:
            is_none = np.isnan(answers[:, VALUE]) | (answers[:, DOUBT] >= doubts.NO_ANSWER)
            trusts = _TRUSTS[np.where(is_none, 2, answers[:, DOUBT] != doubts.NONE)]
            for k in range(answers.shape[2]):
                parts += [_numbers(answers[:, [LOW, HIGH], k]), trusts[:, k].tolist()]
        if log.streams and self._streams is not None:
            parts.append(self._streams[log.streams.codes[positions]].tolist())
        if log.has_seconds:
            parts.append(_numbers(log.times(positions)[:, None]))
        if alarms is not None:
            parts.append([" ".join(map(str, ids)) for ids in alarms])
        lines = map(",".join, zip(*parts, strict=True))
        self._file.write("\n".join(line or '""' for line in lines) + "\n")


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
