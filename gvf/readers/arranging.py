"""From a sheet to a `Log`: its clock, its series and the order of its rows."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gvf import limits
from gvf.actions import Actions
from gvf.errors import InvalidInput, TooLarge, shown
from gvf.readers.cells import Mask, Numbers, Positions, filled_forward
from gvf.readers.chunks import Remarks
from gvf.readers.clock_search import ClockSearch
from gvf.readers.clocks import Clock, ClockReader, unless_no_clock
from gvf.readers.dates import DAY
from gvf.readers.log import Log, parts_of
from gvf.readers.options import Arrangement, Choice, Format, Roles, matching
from gvf.readers.order import GAP, Order, coarse_tick, grouped, in_time_order, runs_of_tags
from gvf.readers.pivot import CARRIED_OVER, Pivot
from gvf.readers.resampling import crowded_out, has_outcomes, is_finer_than, repeats, resampled, ticks_of
from gvf.readers.series import Series, find_series
from gvf.readers.sheet import Labels, Sheet
from gvf.readers.spec_time import check_rate
from gvf.readers.wall_times import times_put_back
from gvf.readers.zones import in_zone, zone_hint
from gvf.spec.asks import Rate
from gvf.spec.models import HordeSpec

_EPISODE_COLUMNS = ("episode_index", "episode_id", "episode")


class _Placing(NamedTuple):
    rows: Positions
    """Those of each stream in turn, in the order of time."""
    breaks: Mask
    """For each of `rows`."""
    streams: Labels | None
    """By the sheet's row."""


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
        self._repeats: dict[str, Mask] = {}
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
        clocks = ClockReader(sheet, self._arrangement, self._remarks.units, readings, self._zone)
        ignored = {name for pattern in self._ignored for name in matching(pattern, sheet.columns)}
        named = spec.time if spec and isinstance(spec.time, str) else None
        clock = self._usable(ClockSearch(sheet, self._arrangement, clocks).find(named, taken, ignored))
        others = [*taken, *self._signals, *self._ignored, *self._structure]
        times = clock.times if clock and clock.times.any() else None
        series = find_series(sheet, self._arrangement, times, others)
        if clock and not clock.doubt:
            clock = self._in_zone(clock, series)
            times = None if times is None else clock.times
        elif self._arrangement.time_zone:
            cause = f": {clock.doubt}" if clock else "; name one with --time"
            raise InvalidInput(f"--time-zone: {sheet.path} has no clock in seconds{cause}")
        rate, rows, runs = self._arrangement.rate, np.arange(sheet.rows), None
        spec_rate = spec.time.rate if spec and isinstance(spec.time, Rate) else None
        if rate and (clock is None or clock.doubt):
            cause = f": {clock.doubt}" if clock else "; name one with --time, or leave --rate out"
            raise InvalidInput(f"--rate: {sheet.path} has no clock in seconds{cause}")
        if rate and spec_rate and not math.isclose(rate, spec_rate, rel_tol=1e-3):
            raise InvalidInput(f"--rate: the spec's `time` has the rate {spec_rate!r}; give the same in both")
        if series.tag:
            clock, runs = self._pivot(series, clock, times, None if clock and clock.doubt else rate or spec_rate)
            rows = np.arange(self._sheet.rows)
        elif clock:
            is_kept = np.isfinite(clock.times) | ((readings > 0) & (not rate))
            if len(timed := np.flatnonzero(np.isfinite(clock.times))) > 1 and len(timed) == sheet.rows - 1:
                is_kept[timed[-1] + 1 :] = False  # Only the last row lacks a time, so it holds totals.
            is_kept[list(clock.strays)] = False
            rows = np.flatnonzero(is_kept)
            timeless = np.setdiff1d(np.flatnonzero(~is_kept), list(clock.strays)).astype(np.int64)
            reason = "no time" if rate or readings[timeless].any() else "no time and no reading"
            self._remarks.leave_out(reason, rows=len(timeless))

        placing = self._order(rows, clock, series.stream, runs)
        if len(placing.rows) < self._sheet.rows or (np.diff(placing.rows) < 0).any():
            self._sheet.survey(self._finds_sentinels, placing.rows)
        if clock and rate and not series.tag:
            clock, placing = self._resample(clock, placing, rate, taken)
        order, breaks, streams = _in_turns(placing, clock)
        log = Log(self._sheet, self._remarks, self._roles, order, breaks, clock, streams, self._structure)
        log.clocks, log.ends_by_truncation = clocks if self._sheet is sheet else None, found is not None
        log.time_zone, log.has_new_rows, log.repeats = self._zone, self._sheet is not sheet, self._repeats
        if spec and spec_rate and clock:
            check_rate(log, spec, self._arrangement, self._episodes())
        return log

    def _codes(self, *names: str | None) -> Positions:
        """A number for each row's labels in these columns."""
        codes = np.zeros(self._sheet.rows, np.int64)
        for name in filter(None, names):
            labels = self._sheet.labels(name).filled_down()
            codes = codes * len(labels.names) + labels.codes
        return codes

    def _in_zone(self, clock: Clock, series: Series) -> Clock:
        codes = self._codes(series.stream, series.tag) if self._zone else self._codes()
        clock, notes = in_zone(clock, self._zone, codes)
        self._remarks.notes += [*clock.notes, *notes]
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
        arrangement, known = self._arrangement, clock.times[np.isfinite(clock.times)]
        if clock.is_unread:
            is_needed = self._spec and isinstance(self._spec.time, str)
            otherwise = "" if is_needed else f". Or, if {unless_no_clock(arrangement)}"
            raise InvalidInput(f"{self._sheet.path}: {clock.doubt}{otherwise}")
        if clock.strays:
            self._remarks.leave_out("a time that cannot be read", clock.strays[min(clock.strays)], len(clock.strays))
        if not len(known) or known.min() == known.max():
            if len(clock.times) > 1 and not clock.doubt:
                clock.doubt = (
                    f"{shown(','.join(clock.columns))} never advances; save it with all its digits, or name another "
                    f"clock with --time. Or, if {unless_no_clock(arrangement)}, and a spec `time: {{rate: R}}`"
                )
            if clock.doubt:
                clock.times = np.full(len(clock.times), 0.0)
        if clock.doubt and (arrangement.time or arrangement.time_format or arrangement.time_unit):
            raise InvalidInput(f"{self._sheet.path}: {clock.doubt}")
        if clock.doubt:
            self._remarks.notes.append(f"The rows' times are not known: {clock.doubt}.")
        return clock

    def _pivot(
        self, series: Series, clock: Clock | None, times: Numbers | None, rate: float | None
    ) -> tuple[Clock | None, Positions | None]:
        """And the clock's run at each new row, if it starts again."""
        runs, first, apart = None, 0.0, 0.0
        if clock and times is not None and (runs := self._runs(clock, series)) is not None:
            # Far apart, so that no row has readings of two runs, and no ticks fill the time between them.
            first, apart = np.nanmin(times), DAY * math.ceil(100 * (np.nanmax(times) - np.nanmin(times)) / DAY)
            times = times + runs * apart
        if times is not None and rate:
            codes = self._codes(series.stream, series.tag)
            by_tag = np.lexsort((times, codes))
            tick = coarse_tick(np.diff(times[by_tag])[np.diff(codes[by_tag]) == 0])
            if is_finer_than(tick, rate):
                if self._arrangement.rate:
                    raise self._too_coarse(tick)
                rate = None  # Each reading keeps its row, and the spec's rate is checked against those.
        pivot = Pivot(self._sheet, series, times, rate)
        self._sheet = Sheet(self._sheet.path, pivot.chunks(), self._sheet.reader)
        pivot.note_texts(self._sheet.columns)
        self._sheet.survey(self._finds_sentinels)
        self._structure = {}
        self._remarks.leave_out("no tag or no time", rows=pivot.left_out - len(clock.strays if clock else ()))
        joined = f" They are joined at {pivot.rate:g} steps a second (--rate)." if pivot.rate else ""
        meaning = f"{shown(series.value)} is a reading of the sensor in {shown(series.tag)}"
        self._remarks.notes.append(f"Each {meaning} (--long).{joined}")
        times = np.concatenate(pivot.times)
        if runs is not None:
            runs = ((times - first) / apart).round().astype(np.int64)
            times = times - runs * apart
        return clock and replace(clock, times=times), runs

    def _runs(self, clock: Clock, series: Series) -> Positions | None:
        """Of a long table's clock, by row. None if it has only one."""
        streams, tags = self._codes(series.stream), self._codes(series.tag)
        runs = np.zeros(len(tags), np.int64)
        if np.all(clock.is_wall):
            runs = times_put_back(clock.times, streams * (tags.max() + 1) + tags)
        if not runs.any():
            runs = runs_of_tags(clock.times, tags, streams, self._are_alike)
        return runs if runs.any() else None

    def _resample(self, clock: Clock, placing: _Placing, rate: float, taken: list[str]) -> tuple[Clock, _Placing]:
        sheet, (rows, breaks, streams) = self._sheet, placing
        if has_outcomes(sheet, self._roles):
            raise InvalidInput(
                f"--rate: the rewards, probabilities or endings in {sheet.path} belong to its own steps; leave it out"
            )
        # A pause of a minute is a gap among seconds, and none among hours.
        steps = np.diff(clock.times[rows], append=np.inf)
        breaks = breaks & ~((steps > 0) & (steps * rate <= GAP))
        is_last = breaks.copy()
        for codes in (streams and streams.codes, self._episodes()):
            is_last[:-1] |= False if codes is None else np.diff(codes[rows]) != 0
        is_last[-1] = True
        times, places = ticks_of(clock.times[rows], is_last, rate)
        signals = self._spec.signals.items() if self._spec else ()
        whole = [*taken, *(name for name, signal in signals if signal.missing != "hold")]
        held = {column for name in whole for column in matching(name, sheet.columns)}
        names = [name for name in sheet.columns if name not in clock.columns]
        lost, count = crowded_out(sheet, [n for n in names if not sheet.columns[n].why_no_sensor()], rows, places)
        if lost > count / 2 and is_finer_than(tick := coarse_tick(steps[~is_last]), rate):
            raise self._too_coarse(tick)
        self._repeats = {name: repeats(sheet, name, rows, places) for name in names if name in held}
        self._sheet = resampled(sheet, names, held, rows, places)
        self._sheet.survey(self._finds_sentinels)
        for name in names:
            sheet.columns[name].role = CARRIED_OVER
        self._remarks.notes.append(
            f"The {len(rows):,} rows are resampled to {len(times):,}, at {rate:g} steps a second (--rate). "
            "Each has the latest readings" + (f", so {lost:,} of the {count:,} are left out." if lost else ".")
        )
        ticks = np.arange(len(times))
        latest = rows[np.searchsorted(places, ticks, "right") - 1]
        streams = streams and Labels(streams.codes[latest], streams.names)
        return replace(clock, times=times), _Placing(ticks, np.isin(ticks, places[breaks]), streams)

    def _too_coarse(self, tick: float) -> InvalidInput:
        return InvalidInput(
            f"--rate: the clock of {self._sheet.path} moves {tick:,.5g} s at a time, so most readings share a time and "
            f"would be lost. Leave --rate out, name a finer clock with --time, or give --rate {1 / tick:.6g} or less"
        )

    def _order(self, rows: Positions, clock: Clock | None, stream: str | None, runs: Positions | None) -> _Placing:
        labels = self._sheet.labels(stream).filled_down() if stream else None
        groups = [rows]
        if stream and labels:
            if len(labels.names) > limits.STREAMS:
                raise TooLarge(f"--stream: {shown(stream)} has more than the limit of {limits.STREAMS:,} values")
            self._structure[stream] = "it names the streams"
            groups = grouped(rows, np.argsort(np.argsort(labels.names))[labels.codes])
            self._remarks.notes.append(f"Each of the {len(groups):,} values of {shown(stream)} is a stream (--stream).")
        if clock is None:
            return _Placing(np.concatenate(groups), np.zeros(len(rows), bool), labels)
        episodes = self._episodes()
        orders = [in_time_order(group, clock.times, episodes, self._are_alike, runs) for group in groups]
        self._tell(orders, clock)
        return _Placing(np.concatenate([o.rows for o in orders]), np.concatenate([o.breaks for o in orders]), labels)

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


def _in_turns(placing: _Placing, clock: Clock | None) -> tuple[Positions, Mask, Labels | None]:
    """Streams take turns by time, so that none learns from another's future. The labels are then by position."""
    rows, breaks, streams = placing
    if streams is None:
        return placing
    turns = np.argsort(rows)
    if clock:
        each = np.split(clock.times[rows], np.flatnonzero(np.diff(streams.codes[rows])) + 1)
        reached = [np.fmax.accumulate(np.nan_to_num(filled_forward(times))) for times in each]
        turns = np.argsort(np.concatenate(reached), kind="stable")
    return rows[turns], breaks[turns], Labels(streams.codes[rows[turns]], streams.names)
