"""A file's cells, read once and kept in temporary files, so that rows can be had in any order with little memory."""

import pickle
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from gvf import limits
from gvf.errors import InvalidInput, TooLarge, unknown
from gvf.readers.cells import Cell, Cells, Numbers, Positions
from gvf.readers.chunks import Chunk, rows_at_once
from gvf.readers.columns import Column
from gvf.readers.options import Progress
from gvf.readers.survey import survey
from gvf.rows import tidy


class Labels(NamedTuple):
    codes: Positions
    """For each row, a position in `names`."""
    names: list[str]
    """In the order first seen. An empty cell is ""."""

    def filled_down(self) -> "Labels":
        """A spreadsheet's merged cells have their label in the first row, and leave most rows empty."""
        is_empty = np.array([not name for name in self.names])[self.codes]
        if is_empty[0] or is_empty.mean() <= 0.5:
            return self
        above = np.maximum.accumulate(np.where(is_empty, 0, np.arange(len(is_empty))))
        used, codes = np.unique(self.codes[above], return_inverse=True)
        return Labels(codes, [self.names[k] for k in used])


class Sheet:
    def __init__(self, path: Path, chunks: Iterable[Chunk], cells: Cells, progress: Progress | None = None) -> None:
        self.path, self.reader = path, cells
        self.columns: dict[str, Column] = {}
        self.rows = 0
        self._numbers, self._texts = self._new_file(), self._new_file()
        self._width = 0
        self._position: dict[str, int] = {}
        self._chunks: list[tuple[slice, dict[str, int]]] = []
        """Each chunk's rows, and where its columns of more than numbers are in `_texts`."""
        for chunk in chunks:
            self._append(chunk)
            if progress:
                progress(chunk.rows)
        if not self.rows or not self.columns:
            raise InvalidInput(f"{path}: it has no data rows")

    def find(self, field: str, name: str, hint: str = "") -> Column:
        if (column := self.columns.get(name) or self.columns.get(tidy(name))) is None:
            raise InvalidInput(f"{field}: {self.path} has an {unknown('column', name, self.columns)}{hint}")
        return column

    def numbers(self, names: Sequence[str], rows: slice | Positions) -> Numbers:
        """[rows, names], with NaN for whatever is not a number."""
        return self._rows(rows)[:, [self._position[name] for name in names]]

    def blocks(self, names: Sequence[str], order: Positions | None = None) -> Iterator[Numbers]:
        size = rows_at_once(self._width)
        for start in range(0, self.rows if order is None else len(order), size):
            yield self.numbers(names, slice(start, start + size) if order is None else order[start : start + size])

    def column(self, name: str) -> Numbers:
        return np.concatenate([block[:, 0] for block in self.blocks([name])])

    def cells(self, name: str) -> Iterator[Sequence[Cell]]:
        """A column as it was written, a chunk at a time."""
        for rows, texts in self._chunks:
            yield self._text(texts[name]) if name in texts else self.numbers([name], rows)[:, 0].tolist()

    def chunks(self) -> Iterator[Chunk]:
        """Every column as it was written."""
        for rows, texts in self._chunks:
            block = self._rows(rows)
            cells = {
                name: self._text(texts[name]) if name in texts else block[:, k] for name, k in self._position.items()
            }
            yield Chunk(len(block), cells)

    def listed(self, name: str) -> list[str]:
        """A column, or the columns that `name` lists between commas."""
        return [name] if name in self.columns else name.split(",")

    def labels(self, name: str) -> Labels:
        """Those of several columns are joined by points."""
        if len(names := self.listed(name)) > 1:
            parts = list(map(self.labels, names))
            rows, joint = np.unique(np.stack([part.codes for part in parts], axis=1), axis=0, return_inverse=True)
            words = ([part.names[k] for part, k in zip(parts, row, strict=True)] for row in rows.tolist())
            return Labels(joint.ravel(), [".".join(filter(None, each)) for each in words])
        return self._labels(name)

    def _labels(self, name: str) -> Labels:
        codes: dict[str, int] = {}
        parts = []
        for cells in self.cells(name):
            code_of = {cell: codes.setdefault(self.reader.label(cell), len(codes)) for cell in dict.fromkeys(cells)}
            parts.append(np.array(list(map(code_of.__getitem__, cells)), np.int64))
        return Labels(np.concatenate(parts), list(codes))

    def survey(self, find_sentinels: bool, order: Positions | None = None) -> None:
        survey(list(self.columns.values()), self.blocks(list(self.columns), order), find_sentinels)

    def _text(self, place: int) -> Sequence[Cell]:
        self._texts.seek(place)
        cells: Sequence[Cell] = pickle.load(self._texts)
        return cells

    def _new_file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file

    def _rows(self, rows: slice | Positions) -> Numbers:
        # Mapped afresh each time, so that pages which have been read do not count as this process's memory.
        return np.array(np.memmap(self._numbers, np.float64, "r", shape=(self.rows, self._width))[rows])

    def _append(self, chunk: Chunk) -> None:
        for name in chunk.cells:
            if name not in self.columns:
                self._position[name], self.columns[name] = len(self.columns), Column(name)
        if len(self.columns) > self._width:
            self._widen()
        block, texts = np.full((chunk.rows, self._width), np.nan), {}
        for name, cells in chunk.cells.items():
            column, values = self.columns[name], self.reader.plain_numbers(cells)
            column.note_labels(cells, self.reader)
            if values is None or (isinstance(cells[0], str | int) and abs(values[0]) >= 2**53):  # A long id.
                texts[name] = self._texts.tell()
                pickle.dump(cells, self._texts)
            if values is None:
                values = column.read(list(cells), range(self.rows + 1, self.rows + chunk.rows + 1), self.reader)
            block[:, self._position[name]] = values
        self._numbers.seek(0, 2)
        self._numbers.write(block.tobytes())
        self._numbers.flush()
        self._chunks.append((slice(self.rows, self.rows + chunk.rows), texts))
        self.rows += chunk.rows

    def _widen(self) -> None:
        """JSON may bring a new column at any row."""
        if len(self.columns) > limits.SIGNAL_VALUES:
            raise TooLarge(f"{self.path}: it has more than the limit of {limits.SIGNAL_VALUES:,} columns")
        width, wider = max(len(self.columns), 2 * self._width), self._new_file()
        for rows, _ in self._chunks:
            padding = (0, 0), (0, width - self._width)
            wider.write(np.pad(self._rows(rows), padding, constant_values=np.nan).tobytes())
        self._numbers.close()
        self._numbers, self._width = wider, width
