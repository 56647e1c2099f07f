"""A log's later rows as the `future` of its signals that are known ahead.

A *run* is a stream's rows from one break or episode to the next, and no future goes beyond its own. Every so many rows
of a run, one carries a future that lasts until the next such row, and for the longest question after that. Those rows
are fixed, so results do not depend on how the log is cut into batches.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from gvf import limits
from gvf.engine.intake.future import Coming, Timed
from gvf.iso_times import LATEST_SECONDS
from gvf.learners.kernel import Floats, Indices
from gvf.questions.reach import Reach, reach_of
from gvf.readers.cells import filled_forward
from gvf.readers.chunks import rows_at_once
from gvf.readers.readings import Readings
from gvf.readers.transitions import Messages, Transitions
from gvf.spec.asks import Rate
from gvf.spec.models import HordeSpec
from gvf.spec.plant_model import known_ahead

# All the streams' first futures may come in one request, which must fit. A server's other streams need room too.
_SHARE_OF_THE_LIMIT = 4
# Futures are at least this share of their length apart, which bounds the work for each row.
_LEAST_SPACING = 0.1
_SHORTEST = 256
_NAMED = 5


class LogFutures:
    def __init__(self, transitions: Transitions, merged: HordeSpec) -> None:
        """`merged` is the spec of the horde that is to learn."""
        self._spec, self._names, log = transitions.spec, known_ahead(transitions.spec), transitions.log
        if not self._names:
            return
        # A row's *place* counts through each stream in turn.
        positions = log.by_stream()
        self._places = np.argsort(positions)
        self._starts = np.append(np.flatnonzero(transitions.previous[positions] < 0), log.rows)
        clock = self._spec.time
        self._clock = clock if isinstance(clock, str) and clock in self._spec.signals else None
        self._columns = _columns(transitions, [*self._names, *filter(None, [self._clock])], positions)
        if self._clock and (np.abs(self._columns[self._clock]) > LATEST_SECONDS).any():
            self._clock = None  # A server would refuse such times.
        firsts = np.repeat(self._starts[:-1], np.diff(self._starts))
        for name in self._names:
            self._columns[name] = _held(self._columns[name], firsts)

        reach = reach_of(merged)
        self._needed = self._rows_needed(transitions, reach, merged, positions)
        numbers = sum(self._columns[name].shape[1] + bool(self._clock) for name in self._names)
        streams = len(log.streams.names) if log.streams else 1
        room = min(limits.FUTURE_VALUES // (_SHARE_OF_THE_LIMIT * streams * numbers), limits.FUTURE_STEPS) - 1
        self._length = max(room if reach.is_open else min(max(2 * self._needed, _SHORTEST), room), 0)
        spare = 0 if reach.is_open else self._length - self._needed
        self._spacing = max(spare, int(self._length * _LEAST_SPACING), 1)

    def packed(self, messages: Messages) -> dict[int, dict[str, Coming]]:
        """As the engine takes them, by the number of the message that carries each."""
        futures: dict[int, dict[str, Coming]] = {}
        for k, name, values, times in self._of(messages):
            futures.setdefault(k, {})[name] = values.tobytes() if times is None else Timed.of(values, times)
        return futures

    def plain(self, messages: Messages) -> dict[int, dict[str, Any]]:
        """Likewise, as a transition has them."""
        futures: dict[int, dict[str, Any]] = {}
        for k, name, values, times in self._of(messages):
            listed = (values if self._spec.signals[name].size else values[:, 0]).tolist()
            futures.setdefault(k, {})[name] = listed if times is None else {"times": times.tolist(), "values": listed}
        return futures

    def notes(self) -> list[str]:
        if not self._names:
            return []
        more = len(self._names) - _NAMED
        named = ", ".join(self._names[:_NAMED]) + (f" and {more:,} more" if more > 0 else "")
        notes = [
            f"Known ahead: {named}. Their later rows were taken as their future. That is fair to a schedule or a "
            "tariff, but flatters a forecast: a real one is less exact, and the errors will then be larger."
        ]
        needed = min(self._needed, int(np.diff(self._starts).max()) - 1)
        if (told := max(self._length - self._spacing + 1, 0)) < needed:
            notes.append(
                f"The limits on futures let some rows be told only {told:,} rows ahead, "
                f"where the longest question looks {needed:,} ahead."
            )
        return notes

    def _rows_needed(self, transitions: Transitions, reach: Reach, merged: HordeSpec, positions: Indices) -> int:
        """The most rows that a question looks over."""
        rows, log = reach.steps, transitions.log
        if reach.seconds and isinstance(merged.time, Rate):
            rows = max(rows, reach.seconds * merged.time.rate)
        elif reach.seconds and (self._clock or log.has_seconds):
            times = self._columns[self._clock][:, 0] if self._clock else log.times(positions)
            steps = np.clip(np.nan_to_num(np.diff(times, prepend=times[0])), 0, 2 * reach.seconds)
            steps[self._starts[:-1]] = 2 * reach.seconds
            elapsed = np.cumsum(steps)
            rows = max(rows, (elapsed.searchsorted(elapsed + reach.seconds) - np.arange(log.rows)).max())
        elif reach.seconds:
            rows = limits.FUTURE_STEPS
        return math.ceil(min(rows, log.rows)) + 1

    def _of(self, messages: Messages) -> Iterator[tuple[int, str, Floats, Floats | None]]:
        """The message's number, a signal, its readings, and their times if the spec has a clock."""
        if not self._names:
            return
        places = self._places[messages.position]
        runs = self._starts.searchsorted(places, "right") - 1
        for k in np.flatnonzero(((places - self._starts[runs]) % self._spacing == 0) & messages.is_new_row).tolist():
            rows = slice(places[k], min(places[k] + 1 + self._length, self._starts[runs[k] + 1]))
            for name in self._names:
                values = self._columns[name][rows]
                if self._clock and self._clock != name:
                    yield k, name, *_with_times(values, self._columns[self._clock][rows, 0])
                else:
                    yield k, name, _as_list(values[1:]), None


def _columns(transitions: Transitions, names: list[str], positions: Indices) -> dict[str, Floats]:
    """By place, with NaN for no reading."""
    spec, log = transitions.spec, transitions.log
    readings = Readings(log, spec.model_copy(update={"signals": {name: spec.signals[name] for name in names}}))
    columns = {name: np.empty((log.rows, spec.signals[name].size or 1)) for name in names}
    latest, size = readings.nothing_yet(), rows_at_once(len(log.columns))
    for start in range(0, log.rows, size):
        some = np.arange(start, min(start + size, log.rows))
        for name, values in readings.take(some, latest)[0].items():
            columns[name][some] = np.where(np.isfinite(values), values, np.nan)
    return {name: values[positions] for name, values in columns.items()}


def _held(values: Floats, firsts: Indices) -> Floats:
    """A missing reading holds the last of its own run. `firsts` has the place at which each row's run begins."""
    last_read = np.maximum.accumulate(np.where(np.isnan(values), -1, np.arange(len(values))[:, None]))
    return np.where(last_read >= firsts[:, None], filled_forward(values), np.nan)


def _as_list(values: Floats) -> Floats:
    """A list can have no holes, so the first reading stands in for those that are missing before it."""
    filled = filled_forward(values[::-1])[::-1]
    return filled[:0] if np.isnan(filled).any() else filled


def _with_times(values: Floats, times: Floats) -> tuple[Floats, Floats | None]:
    """Without the rows at which the clock does not move on. The first is the present, so alone it tells nothing."""
    rises = times > np.fmax.accumulate(np.append(-np.inf, times[:-1]))
    return (values[rises], times[rises]) if rises.sum() > 1 else (values[:0], None)
