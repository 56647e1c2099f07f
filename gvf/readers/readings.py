"""A spec's signals, read from a log's columns."""

import itertools

import numpy as np

from gvf.errors import InvalidInput, shown
from gvf.readers.cells import Mask, Numbers, Positions, filled_forward
from gvf.readers.clocks import Clock
from gvf.readers.lerobot import outcome_columns
from gvf.readers.log import Log
from gvf.readers.zones import in_zone
from gvf.spec.models import HordeSpec, Signal

# A clock that shows one time for this many rows, and for this many times longer than is usual for it, has stuck.
_STUCK = 20


class Readings:
    def __init__(self, log: Log, spec: HordeSpec) -> None:
        self._log, self._spec = log, spec
        self._times: dict[str, Numbers] = {}
        """By the sheet's row, for each signal that is the clock or a date."""
        self.columns = {name: self._columns_of(name, signal) for name, signal in spec.signals.items()}
        self._numeric = {name: columns for name, columns in self.columns.items() if name not in self._times}
        self._names = list(itertools.chain(*self._numeric.values()))
        self._sentinels = [
            (k, [*c.sentinels]) for k, name in enumerate(self._names) if (c := log.columns[name]).sentinels
        ]
        outcomes = outcome_columns(log)
        self._outcomes = {k: outcomes[name] for k, name in enumerate(self._names) if name in outcomes}
        self._previous = log.previous() if self._outcomes else None

    def nothing_yet(self) -> Numbers:
        return np.full(len(self._names), np.nan)

    def take(
        self, positions: Positions, latest: Numbers, previous: Positions | None = None
    ) -> tuple[dict[str, Numbers], dict[str, Mask]]:
        """Each signal's values, and where they are held. `latest` carries a recording's from one call to the next.

        What followed an action is seen on arriving from its row, which is `previous`, or else the stream's row before.
        """
        rows = self._log.order[positions]
        block = self._log.sheet.numbers(self._names, rows)
        if self._previous is not None:
            previous, late = self._previous[positions] if previous is None else previous, list(self._outcomes)
            followed = self._log.sheet.numbers([self._names[k] for k in late], self._log.order[previous])
            block[:, late] = np.where(previous[:, None] >= 0, followed, list(self._outcomes.values()))
        for k, sentinels in self._sentinels:
            block[np.isin(block[:, k], sentinels), k] = np.nan
        held, as_written = ~np.isfinite(block), block
        for k, name in enumerate(self._names if self._log.repeats else ()):
            if name in self._log.repeats:
                held[:, k] |= self._log.repeats[name][rows]
        if self._log.recorded:  # As a bridge sends them. An infinite one is unavailable.
            block = filled_forward(np.vstack((latest, block)))[1:]
            latest[:] = block[-1]
        readings = {name: times[rows, None] for name, times in self._times.items()}
        is_held = {name: np.isnan(values) for name, values in readings.items()}
        start = 0
        for name, columns in self._numeric.items():
            own, signal = slice(start, start := start + len(columns)), self._spec.signals[name]
            readings[name], is_held[name] = (as_written if signal.indices else block)[:, own], held[:, own]
            if signal.missing == "hold" and not signal.range and not self._log.recorded:
                readings[name][np.isinf(readings[name])] = np.nan  # There is no range to clip it to.
        return {name: readings[name] for name in self.columns}, is_held

    def _columns_of(self, name: str, signal: Signal) -> list[str]:
        log = self._log
        if name == self._spec.time and log.clock and not (log.recorded and name in log.columns):
            self._check_clock()
            self._times[name] = log.clock.times
            return log.clock.columns
        names = [f"{name}[{k}]" for k in range(signal.size or 0)] or [name]
        if signal.indices:
            names = log.parts(name) or names
        columns = [log.column(f"signals.{name}", part) for part in names]
        if names == [name] and columns[0].is_dated and log.clocks:
            dates = log.clocks.column(columns[0].name)
            if dates.doubt:
                raise InvalidInput(f"{log.path}: {dates.doubt}")
            if strays := sorted(dates.strays.keys() & set(log.order.tolist() if dates.strays else ())):
                where = f"in {shown(name)}, data row {strays[0] + 1:,}, {shown(dates.strays[strays[0]])}"
                raise InvalidInput(f"{log.path}: {where} cannot be read as the other times are; mend it")
            self._times[name] = dates.times % 86_400 if dates.written_as == "times of day" else self._unix_times(dates)
        else:
            for column in columns:
                log.check_numeric(column)
        return [column.name for column in columns]

    def _unix_times(self, dates: Clock) -> Numbers:
        """They are in the clock's zone, so that the time from one to the other is right."""
        streams = np.zeros(len(dates.times), np.int64)
        if self._log.streams:
            streams[self._log.order] = self._log.streams.codes
        return in_zone(dates, self._log.time_zone, streams)[0].times

    def _check_clock(self) -> None:
        """That it can measure the spec's questions."""
        log, clock = self._log, self._log.clock
        assert clock is not None
        if clock.doubt:
            raise InvalidInput(f"{log.path}: {clock.doubt}")
        name, times = shown(",".join(clock.columns)), log.times(log.by_stream())
        moves = np.flatnonzero(np.diff(times) != 0)
        if not len(moves):
            return
        step = float(np.nanmedian(np.abs(np.diff(times)[moves])))
        stays = np.diff(moves, prepend=-1, append=len(times) - 1)
        asks = [gvf.ask.span for gvf in self._spec.gvfs if gvf.ask and gvf.ask.span and gvf.ask.span.is_seconds]
        is_too_slow = bool(asks) and step > 2 * max(span.length for span in asks)
        if stays.max() > _STUCK * np.quantile(stays, 0.5, method="lower") or (np.median(stays) > 1 and is_too_slow):
            raise InvalidInput(
                f"{log.path}: {name} does not advance for {stays.max():,} rows on end, so it cannot time the spec's "
                "questions; name a finer clock with --time, or give the spec `time: {rate: R}`"
            )
        if is_too_slow and clock.is_assumed:
            raise InvalidInput(
                f"{log.path}: {name} rises by {step:,.6g} a row, which as seconds is longer than any of the spec's "
                "questions; say its unit with --time-unit"
            )
