"""A long table, with one reading a row under a tag, made wide."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gvf import limits
from gvf.errors import InvalidInput, TooLarge, shown
from gvf.readers.cells import Mask, Numbers, Positions
from gvf.readers.chunks import Chunk, rows_at_once
from gvf.readers.columns import Column
from gvf.readers.order import grouped, longest_step
from gvf.readers.resampling import MOST_TICKS_A_ROW
from gvf.readers.series import Series
from gvf.readers.sheet import Labels, Sheet
from gvf.rows import tidy

CARRIED_OVER = "it lives on in the new rows"
# Where fewer readings than this differ from the next of their tag and time, they are corrections or strays.
_COARSE = 0.1


class Pivot:
    """A table of one reading a row, as one with a column for each tag and a row for each moment."""

    def __init__(self, sheet: Sheet, series: Series, times: Numbers | None, rate: float | None) -> None:
        assert series.tag and series.value
        self._sheet, self._series = sheet, series
        self._tags = _as_names(sheet.labels(series.tag), series.stream)
        if len(self._tags.names) > limits.SIGNAL_VALUES:
            raise TooLarge(f"--long: {shown(series.tag)} has more than the limit of {limits.SIGNAL_VALUES:,} tags")
        self._columns = list(map(Column, self._tags.names))
        self._values = self._read(series.value)
        for name in (*sheet.listed(series.tag), series.value, *(sheet.listed(series.stream) if series.stream else ())):
            sheet.columns[name].role = CARRIED_OVER
        self._streams = Labels(np.zeros(sheet.rows, np.int64), [""])
        if series.stream:
            self._streams = sheet.labels(series.stream).filled_down()
        kept: Mask = np.array([bool(name) for name in self._tags.names])[self._tags.codes]
        self._rows = np.flatnonzero(kept if times is None else kept & np.isfinite(times))
        self.left_out = sheet.rows - len(self._rows)
        if not len(self._rows):
            raise InvalidInput(f"{sheet.path}: no row has both a tag and a time")
        # A tag of text is left out, so its times have no say in the steps.
        is_text = np.array([column.is_text and column.texts > 0 for column in self._columns])
        if not (is_unread := is_text[self._tags.codes[self._rows]]).all():
            self._rows = self._rows[~is_unread]
        series_of = (self._streams.codes * len(self._tags.names) + self._tags.codes)[self._rows]
        self.rate = rate
        if times is None:  # A tag's nth reading goes into the nth row.
            by_series = np.argsort(series_of, kind="stable")
            self._rows, ordered = self._rows[by_series], series_of[by_series]
            self._moments = (np.arange(len(ordered)) - np.searchsorted(ordered, ordered)).astype(np.float64)
            self.rate = None
        else:
            self._rows = self._rows[by_time := np.argsort(times[self._rows], kind="stable")]
            self._moments = times[self._rows]
            self.rate = rate or _rate_to_join_at(series_of[by_time], self._moments, self._streams.codes[self._rows])
        self.times: list[Numbers] = []
        """Of the rows that `chunks` has given."""

    def chunks(self) -> Iterator[Chunk]:
        names, streams = self._tags.names, self._streams.codes[self._rows]
        for part in grouped(np.arange(len(streams)), streams):
            times, rows, places = self._placed(self._rows[part], self._moments[part])
            size = rows_at_once(len(names))
            self.times.append(times)
            for start in range(0, len(times), size):
                block = np.full((len(names), min(size, len(times) - start)), np.nan)
                own = slice(*np.searchsorted(places, [start, start + size]))
                block[self._tags.codes[rows[own]], places[own] - start] = self._values[rows[own]]
                cells = {name: values for name, values in zip(names, block, strict=True) if name}
                stream = [self._streams.names[streams[part[0]]]] * block.shape[1]
                yield Chunk(block.shape[1], cells | {self._series.stream: stream} if self._series.stream else cells)

    def note_texts(self, columns: dict[str, Column]) -> None:
        """Tells each tag's column what was found among its cells."""
        for tag in self._columns:
            if tag.name:
                columns[tag.name] = tag if tag.texts else replace(tag, labels=columns[tag.name].labels)

    def _read(self, name: str) -> Numbers:
        """Each tag's cells are read as a column's are, since one may be in °C, another in % and a third text."""
        values, reader, start = self._sheet.column(name), self._sheet.reader, 0
        written = self._sheet.columns[name]
        for cells in self._sheet.cells(name) if written.texts or written.truths or written.unit else ():
            codes = self._tags.codes[start : start + len(cells)]
            for rows in grouped(np.arange(len(codes)), codes):
                column, own = self._columns[codes[rows[0]]], [cells[k] for k in rows]
                column.note_labels(own, reader)
                values[start + rows] = column.read(own, (start + rows + 1).tolist(), reader)
            start += len(cells)
        for column, count in zip(self._columns, self._counts(np.isfinite(values)), strict=True):
            column.numbers = count
        return values

    def _counts(self, rows: Mask | Positions) -> list[int]:
        """Of each tag."""
        return list(map(int, np.bincount(self._tags.codes[rows], minlength=len(self._columns))))

    def _placed(self, rows: Positions, moments: Numbers) -> tuple[Numbers, Positions, Positions]:
        """The times of one stream's rows, and its readings with the row of each, in the order of the rows."""
        times, places = self._ticks(moments)
        is_read = ~np.isnan(self._values[rows])
        rows, places = rows[is_read], places[is_read]
        by_cell = np.lexsort((self._tags.codes[rows], places))
        rows, places = rows[by_cell], places[by_cell]
        is_followed = np.zeros(len(rows), bool)
        is_followed[:-1] = (np.diff(places) == 0) & (np.diff(self._tags.codes[rows]) == 0)
        differs = self._values[rows[:-1]] != self._values[rows[1:]]
        if self.rate is None and (is_followed[:-1] & differs).sum() > _COARSE * len(rows):
            # The clock is too coarse to tell the readings apart, so a time has several rows, as in a wide table.
            is_first = np.append(True, ~is_followed[:-1])
            turns = np.arange(len(rows)) - np.flatnonzero(is_first)[np.cumsum(is_first) - 1]
            lengths = np.ones(len(times), np.int64)
            np.maximum.at(lengths, places, turns + 1)
            places = (np.cumsum(lengths) - lengths)[places] + turns
            by_place = np.argsort(places, kind="stable")
            return np.repeat(times, lengths), rows[by_place], places[by_place]
        for column, count in zip(self._columns, self._counts(rows[is_followed]), strict=True):
            column.passed_over += count
        return times, rows[~is_followed], places[~is_followed]

    def _ticks(self, moments: Numbers) -> tuple[Numbers, Positions]:
        """The times of one stream's rows, and the row of each reading."""
        if self.rate is None:
            return np.unique(moments, return_inverse=True)
        # Ticks fall between the readings of a tag at the same rate, so its jitter repeats or drops none.
        ticks = np.ceil((moments - moments[0]) * self.rate - 0.5)
        used = np.unique(ticks)
        steps = np.diff(used)
        lengths = np.append(np.where(steps <= longest_step(steps), steps, 1), 1).astype(np.int64)
        if lengths.sum() > MOST_TICKS_A_ROW * len(moments):
            raise InvalidInput(f"--rate: {self.rate:g} steps a second is over a thousand for each reading")
        every = np.repeat(used - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())
        return moments[0] + (every + 0.5) / self.rate, np.searchsorted(every, ticks)


def _as_names(tags: Labels, stream: str | None) -> Labels:
    """Tags that differ only in their spaces are one column, and none may take the name of the streams' column."""
    codes: dict[str, int] = {}
    merged = [codes.setdefault(f"{name}_2" if name == stream else name, len(codes)) for name in map(tidy, tags.names)]
    return Labels(np.array(merged)[tags.codes], list(codes))


def _rate_to_join_at(series: Positions, times: Numbers, streams: Positions) -> float | None:
    """None where the tags share their times. Otherwise the rate of the fastest."""
    fastest = series == np.bincount(series).argmax()
    own = np.unique(times[fastest])
    if len(own) < 3 or len(own) >= 0.8 * len(np.unique(times[streams == streams[fastest][0]])):
        return None
    steps = np.diff(own)
    step = steps[steps <= longest_step(steps)].mean()
    # Whichever a person would have set: 60 s is no round rate, and 30 Hz is no round step.
    return 1 / float(f"{step:.3g}") if step > 1 else float(f"{1 / step:.3g}")
