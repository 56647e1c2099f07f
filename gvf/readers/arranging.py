"""From a sheet to a `Log`: its clock, its series and the order of its rows."""

from dataclasses import replace

import numpy as np

from gvf import limits
from gvf.actions import Actions
from gvf.errors import InvalidInput, TooLarge, shown
from gvf.readers.cells import Mask, Numbers, Positions, filled_forward
from gvf.readers.chunks import Remarks
from gvf.readers.clocks import Clock, ClockReader
from gvf.readers.log import Log, parts_of
from gvf.readers.options import Arrangement, Choice, Format, Roles
from gvf.readers.order import Order, in_time_order
from gvf.readers.pivot import Pivot
from gvf.readers.series import Series, find_series
from gvf.readers.sheet import Labels, Sheet
from gvf.readers.zones import in_zone, zone_hint
from gvf.spec.asks import Rate
from gvf.spec.models import HordeSpec

_EPISODE_COLUMNS = ("episode_index", "episode_id", "episode")


class Arranging:
    def __init__(
        self,
        sheet: Sheet,
        remarks: Remarks,
        form: Format,
        arrangement: Arrangement,
        roles: Roles,
        wanted: HordeSpec | Choice,
    ) -> None:
        self._sheet, self._remarks, self._arrangement, self._roles = sheet, remarks, arrangement, roles
        self._finds_sentinels = not form.keep_sentinels
        self._spec = wanted if isinstance(wanted, HordeSpec) else None
        self._signals = [*(wanted.signals if isinstance(wanted, HordeSpec) else wanted.signal)]
        self._ignored = [] if isinstance(wanted, HordeSpec) else [*wanted.ignore]
        self._structure: dict[str, str] = {}
        self._zone = arrangement.time_zone or (self._spec.time_zone if self._spec else None)

    def log(self) -> Log:
        sheet, roles, spec = self._sheet, self._roles, self._spec
        sheet.survey(self._finds_sentinels)
        taken = [part for name in ("action", *roles.columns.values()) for part in (name, *parts_of(sheet, name))]
        # An action that only ever rises is no clock.
        labels = Actions(spec.actions).dimensions if spec else {}
        taken += [name for name in sheet.columns if name.removeprefix("action.") in labels]
        free = [name for name in _EPISODE_COLUMNS if name in sheet.columns and name not in (*taken, *self._signals)]
        found = free[0] if free and not (roles.episode or roles.one_step or self._arrangement.stream in free) else None
        if found:
            self._roles = replace(roles, episode=found)
            taken.append(found)

        readings = self._count_readings()
        clocks = ClockReader(sheet, self._arrangement, self._remarks.units, readings)
        clock = self._usable(clocks.find(spec.time if spec and isinstance(spec.time, str) else None, taken))
        others = [*taken, *self._signals, *self._ignored, *self._structure]
        times = clock.times if clock and clock.times.any() else None
        series = find_series(sheet, self._arrangement, times, others)
        if clock and not clock.doubt:
            clock = self._in_zone(clock, series)
            times = None if times is None else clock.times
        elif self._arrangement.time_zone:
            cause = f": {clock.doubt}" if clock else "; name one with --time"
            raise InvalidInput(f"--time-zone: {sheet.path} has no clock in seconds{cause}")
        rows = np.arange(sheet.rows)
        if series.tag:
            rate = self._arrangement.rate or (spec.time.rate if spec and isinstance(spec.time, Rate) else None)
            if self._arrangement.rate and (clock is None or clock.doubt):
                raise InvalidInput(f"--rate: {sheet.path} has no clock in seconds{f': {clock.doubt}' if clock else ''}")
            pivot = Pivot(sheet, series, times, None if clock and clock.doubt else rate)
            clock = self._pivot(
                pivot, clock, f"{shown(series.value)} is a reading of the sensor in {shown(series.tag)}"
            )
            rows = np.arange(self._sheet.rows)
        elif self._arrangement.rate:
            raise InvalidInput(
                f"--rate: each row of {sheet.path} is a step; the flag is for a recording, or with --long"
            )
        elif clock:
            rows = np.flatnonzero(np.isfinite(clock.times) | (readings > 0))
            self._remarks.leave_out("no time and no reading", rows=sheet.rows - len(rows))

        order, breaks, streams = self._order(rows, clock, series.stream)
        if len(order) < self._sheet.rows or (np.diff(order) < 0).any():
            by_stream = order if streams is None else order[np.argsort(streams.codes, kind="stable")]
            self._sheet.survey(self._finds_sentinels, by_stream)
        log = Log(self._sheet, self._remarks, self._roles, order, breaks, clock, streams, self._structure)
        log.clocks, log.ends_by_truncation = None if series.tag else clocks, found is not None
        log.time_zone = self._zone
        return log

    def _in_zone(self, clock: Clock, series: Series) -> Clock:
        codes = np.zeros(self._sheet.rows, np.int64)
        for name in filter(None, (series.stream, series.tag)) if self._zone else ():
            labels = self._sheet.labels(name).filled_down()
            codes = codes * len(labels.names) + labels.codes
        clock, notes = in_zone(clock, self._zone, codes)
        self._remarks.notes += notes
        if not (self._spec and self._spec.time_zone):
            self._remarks.notes += zone_hint(clock, self._zone, has_spec=self._spec is not None)
        return clock

    def _count_readings(self) -> Numbers:
        """For each row, its numbers other than times."""
        names = [name for name, column in self._sheet.columns.items() if not column.is_time]
        return np.concatenate([np.isfinite(block).sum(axis=1, dtype=float) for block in self._sheet.blocks(names)])

    def _usable(self, clock: Clock | None) -> Clock | None:
        if clock is None:
            return None
        self._structure |= dict.fromkeys(clock.columns, "a time")
        known = clock.times[np.isfinite(clock.times)]
        if clock.doubt and len(known) < 0.9 * len(clock.times):
            clock.times = np.full(len(clock.times), 0.0)  # Too little of it was read to order the rows by.
        elif not clock.doubt and len(clock.times) > 1 and (not len(known) or known.min() == known.max()):
            clock.doubt = (
                f"{shown(','.join(clock.columns))} never advances; save it with all its digits, name another clock "
                "with --time, or give the spec `time: {rate: R}`"
            )
            clock.times = np.full(len(clock.times), 0.0)
        arrangement = self._arrangement
        if clock.doubt and (arrangement.time or arrangement.time_format or arrangement.time_unit):
            raise InvalidInput(f"{self._sheet.path}: {clock.doubt}")
        if clock.doubt:
            self._remarks.notes.append(f"The rows' times are not known: {clock.doubt}.")
        return clock

    def _pivot(self, pivot: Pivot, clock: Clock | None, meaning: str) -> Clock | None:
        self._sheet = Sheet(self._sheet.path, pivot.chunks(), self._sheet.reader)
        pivot.note_texts(self._sheet.columns)
        self._sheet.survey(self._finds_sentinels)
        self._structure = {}
        self._remarks.leave_out("no tag or no time", rows=pivot.left_out)
        joined = f" They are joined at {pivot.rate:g} steps a second (--rate)." if pivot.rate else ""
        self._remarks.notes.append(f"Each {meaning} (--long).{joined}")
        return clock and replace(clock, times=np.concatenate(pivot.times))

    def _order(self, rows: Positions, clock: Clock | None, stream: str | None) -> tuple[Positions, Mask, Labels | None]:
        labels = self._sheet.labels(stream).filled_down() if stream else None
        groups = [rows]
        if stream and labels:
            if len(labels.names) > limits.STREAMS:
                raise TooLarge(f"--stream: {shown(stream)} has more than the limit of {limits.STREAMS:,} values")
            self._structure[stream] = "it names the streams"
            rank = np.argsort(np.argsort(labels.names))[labels.codes[rows]]
            by_stream = np.argsort(rank, kind="stable")
            groups = np.split(rows[by_stream], np.flatnonzero(np.diff(rank[by_stream])) + 1)
            self._remarks.notes.append(f"Each of the {len(groups):,} values of {shown(stream)} is a stream (--stream).")
        if clock is None:
            order, breaks = rows, np.zeros(len(rows), bool)
        else:
            episodes = self._episodes()
            orders = [in_time_order(group, clock.times, episodes, self._are_alike) for group in groups]
            self._tell(orders, clock)
            order, breaks = np.concatenate([o.rows for o in orders]), np.concatenate([o.breaks for o in orders])
            if labels:  # Streams take turns by time, so that none learns from another's future.
                reached = [np.fmax.accumulate(np.nan_to_num(filled_forward(clock.times[o.rows]))) for o in orders]
                turns = np.argsort(np.concatenate(reached), kind="stable")
                order, breaks = order[turns], breaks[turns]
        return order, breaks, labels and Labels(labels.codes[order], labels.names)

    def _episodes(self) -> Positions | None:
        sheet, roles = self._sheet, self._roles
        if roles.episode:
            return sheet.labels(sheet.find("--episode", roles.episode).name).codes
        ends = [
            name for name in (roles.terminated or "terminated", roles.truncated or "truncated") if name in sheet.columns
        ]
        if not ends:
            return None
        is_end = np.any([sheet.column(name) == 1 for name in ends], axis=0)
        return np.asarray(np.cumsum(is_end) - is_end)

    def _are_alike(self, rows: Positions, others: Positions) -> Mask:
        names = [name for name, column in self._sheet.columns.items() if not column.is_counter]
        pairs = zip(self._sheet.blocks(names, rows), self._sheet.blocks(names, others), strict=True)
        alike = [((a == b) | (np.isnan(a) & np.isnan(b))).all(axis=1) for a, b in pairs]
        return np.concatenate([np.zeros(0, bool), *alike])

    def _tell(self, orders: list[Order], clock: Clock) -> None:
        notes = self._remarks.notes
        self._remarks.leave_out("a copy of another row", rows=sum(order.repeats for order in orders))
        if any(order.reversed for order in orders):
            notes.append("The newest row is first, so the rows are learned from the bottom up.")
        if moved := sum(order.moved for order in orders):
            notes.append(
                f"Time goes back at {moved:,} row(s), so the rows are sorted by it. --time none keeps the file's order."
            )
        if restarts := [row for order in orders for row in order.restarts]:
            notes.append(
                f"The clock starts again {len(restarts):,} time(s), first at data row {min(restarts) + 1:,}. "
                "No step is learned across that."
            )
        if gaps := [gap for order in orders for gap in order.gaps]:
            row, length = max(gaps, key=lambda gap: gap[1])
            lasting = "" if clock.doubt else f", of {round(length, 3):,.12g} s,"
            longest = f"The longest{lasting} is before data row {row + 1:,}"
            notes.append(f"No step is learned across {len(gaps):,} gap(s) in time. {longest}.")
