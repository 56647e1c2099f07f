"""A replay's alarms, in terms of the log. The horde counts readings, and the user knows rows and times."""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from gvf.engine.alarms.log import AlarmLog
from gvf.engine.alarms.record import Alarm
from gvf.learners.alarms.constants import WARM_UP
from gvf.learners.kernel import Indices
from gvf.readers.transitions import Messages, Transitions

_AS_RAISED = ("signal", "index", "also", "kind", "reason", "expected", "reading", "ending")


class Span(NamedTuple):
    """The rows for which an alarm was on."""

    positions: Indices
    """In the log, of all the rows of its stream."""
    first: int
    last: int
    """Places in `positions`."""


class LogAlarms:
    """A horde remembers only so many alarms, so this collects them as they come."""

    def __init__(self, transitions: Transitions, streams: list[str], source: AlarmLog) -> None:
        self._source = source
        source.listen()
        self._transitions, log = transitions, transitions.log
        self._streams = {name: k for k, name in enumerate(streams)}
        codes = log.streams.codes if log.streams else np.zeros(log.rows, np.int64)
        sizes = np.bincount(codes, minlength=len(self._streams))
        self._positions = np.split(np.argsort(codes, kind="stable"), np.cumsum(sizes)[:-1])
        self._readings_so_far = np.zeros(len(self._streams), np.int64)
        # The row that ends an episode may be two readings, so rows cannot simply be counted.
        self._last_readings = np.zeros(log.rows, np.int64)
        """By position."""
        self._alarms: dict[int, Alarm] = {}

    def take(self, messages: Messages) -> None:
        """Follows a batch that the horde has just taken."""
        readings = self._count(messages.stream)
        np.maximum.at(self._last_readings, messages.position, readings)
        self._alarms |= {alarm.id: alarm for alarm in self._source.news()} | self._source.on
        self._source.listen()

    def on_at(self, positions: Indices) -> list[list[int]]:
        """Once finished: the ids of the alarms that were on at each of some consecutive rows."""
        ids: list[list[int]] = [[] for _ in positions]
        is_near = (self._reach[:, 0] <= positions[-1]) & (self._reach[:, 1] >= positions[0])
        for key, (own, first, last) in itertools.compress(self.spans.items(), is_near):
            start, stop = np.searchsorted(own, [positions[0], positions[-1] + 1])
            for position in own[max(start, first) : min(stop, last + 1)].tolist():
                ids[position - positions[0]].append(key)
        return ids

    def finish(self) -> dict[str, Any]:
        """The results, as plain data."""
        ends = [self._last_readings[positions] for positions in self._positions]
        self.spans = {key: self._span(alarm, ends) for key, alarm in sorted(self._alarms.items())}
        """By id."""
        self._reach = np.array([own[[first, last]] for own, first, last in self.spans.values()]).reshape(-1, 2)
        is_in_alarm = np.zeros(len(self._last_readings), bool)
        for positions, first, last in self.spans.values():
            is_in_alarm[positions[first : last + 1]] = True
        summary = {
            "warm_up": WARM_UP,
            "judged_rows": int((self._last_readings >= WARM_UP).sum()),
            "rows_in_alarm": int(is_in_alarm.sum()),
            "streams_too_short": int((self._readings_so_far <= WARM_UP).sum()),
            "sentinels": self._sentinels(),
        }
        listed = [self._described(self._alarms[key], span) for key, span in self.spans.items()]
        return {"alarm_summary": summary, "alarms": listed}

    def _count(self, streams: Indices) -> Indices:
        """Each message's number among the readings of its stream."""
        by_stream, readings = np.argsort(streams, kind="stable"), self._readings_so_far[streams]
        readings[by_stream] += np.arange(len(streams)) - np.searchsorted(streams[by_stream], streams[by_stream])
        np.add.at(self._readings_so_far, streams, 1)
        return readings

    def _span(self, alarm: Alarm, ends: list[Indices]) -> Span:
        stream = self._streams[alarm.stream]
        last = ends[stream][-1] if alarm.last is None else alarm.last
        return Span(self._positions[stream], *np.searchsorted(ends[stream], [alarm.first, last]).tolist())

    def _described(self, alarm: Alarm, span: Span) -> dict[str, Any]:
        log, positions = self._transitions.log, span.positions[[span.first, span.last]]
        rows = (log.order[positions] + 1).tolist()
        times = [None if math.isnan(t) else t for t in log.times(positions).tolist()] if log.has_seconds else [None] * 2
        return {
            "id": alarm.id,
            "stream": log.streams.names[self._streams[alarm.stream]] if log.streams else None,
            **{key: value for key, value in alarm.described().items() if key in _AS_RAISED},
            "rows": span.last - span.first + 1,
            **dict(zip(("first_row", "last_row", "first_time", "last_time"), (*rows, *times), strict=True)),
        }

    def _sentinels(self) -> int:
        """The readings that the log's reader took for missing, so that the horde never saw them."""
        log, signals = self._transitions.log, self._transitions.spec.signals
        names = {part for name in signals for part in (name, *log.parts(name))}
        return sum(sum(log.columns[name].sentinels.values()) for name in names & log.columns.keys())
