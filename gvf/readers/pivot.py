"""A long table, with one reading a row under a tag, made wide."""

from collections.abc import Iterator

import numpy as np

from gvf import limits
from gvf.errors import InvalidInput, TooLarge, shown
from gvf.readers.cells import Mask, Numbers, Positions, is_like_a_number
from gvf.readers.chunks import Chunk, rows_at_once
from gvf.readers.columns import Column
from gvf.readers.options import tidy
from gvf.readers.order import longest_step
from gvf.readers.series import Series
from gvf.readers.sheet import Labels, Sheet


class Pivot:
    """A table of one reading a row, as one with a column for each tag and a row for each moment."""

    def __init__(self, sheet: Sheet, series: Series, times: Numbers | None, rate: float | None) -> None:
        assert series.tag and series.value
        self._sheet, self._series = sheet, series
        self._tags, self._values = sheet.labels(series.tag), sheet.column(series.value)
        if len(self._tags.names) > limits.SIGNAL_VALUES:
            raise TooLarge(f"--long: {shown(series.tag)} has more than the limit of {limits.SIGNAL_VALUES:,} tags")
        self._streams = Labels(np.zeros(sheet.rows, np.int64), [""])
        if series.stream:
            self._streams = sheet.labels(series.stream).filled_down()
        kept: Mask = np.array([bool(name) for name in self._tags.names])[self._tags.codes]
        self._rows = np.flatnonzero(kept if times is None else kept & np.isfinite(times))
        self.left_out = sheet.rows - len(self._rows)
        if not len(self._rows):
            raise InvalidInput(f"{sheet.path}: no row has both a tag and a time")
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
        names, streams = [tidy(name) for name in self._tags.names], self._streams.codes[self._rows]
        by_stream = np.argsort(streams, kind="stable")
        for part in np.split(by_stream, np.flatnonzero(np.diff(streams[by_stream])) + 1):
            rows, (times, places) = self._rows[part], self._ticks(self._moments[part])
            by_place = np.argsort(places, kind="stable")
            rows, places, size = rows[by_place], places[by_place], rows_at_once(len(names))
            self.times.append(times)
            for start in range(0, len(times), size):
                block = np.full((len(names), min(size, len(times) - start)), np.nan)
                own = slice(*np.searchsorted(places, [start, start + size]))
                block[self._tags.codes[rows[own]], places[own] - start] = self._values[rows[own]]
                cells = {name: values for name, values in zip(names, block, strict=True) if name}
                stream = [self._streams.names[streams[part[0]]]] * block.shape[1]
                yield Chunk(block.shape[1], cells | {self._series.stream: stream} if self._series.stream else cells)

    def note_texts(self, columns: dict[str, Column]) -> None:
        """Tells each tag's column of the text among its values."""
        row, reader = 0, self._sheet.reader
        value = self._sheet.columns[self._series.value or ""]
        for cells in self._sheet.cells(value.name) if value.texts else ():
            for k in np.flatnonzero(np.isnan(self._values[row : row + len(cells)])).tolist():
                column = columns.get(tidy(self._tags.names[self._tags.codes[row + k]]))
                if column and reader.number(cells[k]) is None:
                    column.texts += 1
                    column.misspelt += is_like_a_number(str(cells[k])) or bool(value.unit)
                    column.first_text = column.first_text or (row + k + 1, str(cells[k]))
            row += len(cells)

    def _ticks(self, moments: Numbers) -> tuple[Numbers, Positions]:
        """The times of one stream's rows, and the row of each reading."""
        if self.rate is None:
            return np.unique(moments, return_inverse=True)
        # Ticks fall between the readings of a tag at the same rate, so its jitter repeats or drops none.
        ticks = np.ceil((moments - moments[0]) * self.rate - 0.5)
        used = np.unique(ticks)
        steps = np.diff(used)
        lengths = np.append(np.where(steps <= longest_step(steps), steps, 1), 1).astype(np.int64)
        if lengths.sum() > 1000 * len(moments):
            raise InvalidInput(f"--rate: {self.rate:g} steps a second is over a thousand for each reading")
        every = np.repeat(used - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())
        return moments[0] + (every + 0.5) / self.rate, np.searchsorted(every, ticks)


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
