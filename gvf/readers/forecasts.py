"""What a topic has told of one signal's coming values."""

import math
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from gvf.errors import InvalidInput, shown
from gvf.learners.kernel import Floats
from gvf.readers.cells import filled_forward
from gvf.readers.fields import Unreadable
from gvf.readers.forecast_messages import Series, times_of, values_of
from gvf.spec.asks import parse_span
from gvf.spec.models import HordeSpec
from gvf.spec.topics import UNAVAILABLE


class Forecast:
    """Each value holds from its time until the next. Times are on the joiner's clock, which `to_unix` converts."""

    _times: Floats
    _values: Floats
    """The last row is always NaN. It is the end, and is also what a time before the first is given."""

    def __init__(self, spec: HordeSpec, name: str, period: float, to_unix: Callable[[float], float]) -> None:
        signal, source = spec.signals[name], spec.signals[name].future
        assert source is not None
        if (topic := source.topic or signal.topic) is None:
            raise InvalidInput(f"signals.{name}.future.topic: expected the topic that it is read from, got none")
        self.topic, self.size, self._period = topic, signal.size, period
        self.version = 0
        """It counts the messages that were taken."""
        self._zone = ZoneInfo(spec.time_zone) if spec.time_zone else UTC
        self._values_at = Series(source.fields)
        self._times_at = Series(source.time_fields) if source.times else None
        span = None if source.every is None else parse_span(source.every)
        self._every = span.length * (1 if span.is_seconds else period) if span else period
        self._is_aligned = span is not None and span.is_seconds
        self._is_dated = self._is_aligned or self._times_at is not None
        self._on_own_clock = to_unix if self._is_dated else float
        self._clear()

    def receive(self, message: Any, time: float, is_retained: bool) -> None:
        """What was told before stays if this raises `Unreadable`, or if the message has no values."""
        if (items := self._values_at.find(message)) is None:
            return
        values, now = values_of(self._values_at.named, items, self.size), self._on_own_clock(time)
        times = self._times_of(message, len(items), now, is_retained)
        if not items:
            self._clear()
        elif not np.isnan(values).all():
            self._take(times, values, now)
        self.version += 1

    def jump(self, before: float, after: float) -> None:
        """The clock was set anew. What was timed by its arrival goes with it."""
        if not self._is_dated:
            self._times = self._times + (after - before)

    def is_known(self, time: float) -> bool:
        """Whether it tells of any time after this."""
        return bool(self._times[-1] > self._on_own_clock(time))

    def reading_at(self, time: float) -> Any:
        """As a transition has it."""
        return next(iter(self.coming(time - self._period, 1)), UNAVAILABLE)

    def coming(self, time: float, most: int) -> list[Any]:
        """Its values at the steps after the one at this time, for as long as it has them."""
        now = self._on_own_clock(time)
        steps = int(min(most, max((self._times[-1] - now) / self._period + 1, 0)))
        values = self._values[self._times.searchsorted(now + self._period * np.arange(1, steps + 1), "right") - 1]
        values = values[: np.append(np.isnan(values[:, 0]), True).argmax()]
        return list((values if self.size else values[:, 0]).tolist())

    def _clear(self) -> None:
        self._times, self._values = np.array([-math.inf]), np.full((1, self.size or 1), np.nan)

    def _times_of(self, message: Any, count: int, now: float, is_retained: bool) -> Floats:
        if self._times_at:
            items = self._times_at.find(message) or []
            if len(items) != count:
                path = shown(self._times_at.named.path)
                raise Unreadable(f"field {path}: expected a time for each of {count:,} value(s), got {len(items):,}")
            return times_of(self._times_at.named, items, message, self._zone)
        if is_retained and count:
            raise Unreadable("a retained future with no `times` may be of any age, so it is not used")
        if self._is_aligned:
            offset = datetime.fromtimestamp(now, self._zone).utcoffset()
            now -= (now + (offset.total_seconds() if offset else 0.0)) % self._every
        return now + self._every * np.arange(count, dtype=np.float64)

    def _take(self, times: Floats, values: Floats, now: float) -> None:
        # In order, and with the last of any that share a time.
        times, lasts = np.unique(times[::-1], return_index=True)
        values = values[::-1][lasts]
        if not len(known := np.flatnonzero(~np.isnan(values[:, 0]))):
            return
        lone = math.inf if self._times_at else self._every
        ends = np.append(times[1:], times[-1] + (times[-1] - times[-2] if len(times) > 1 else lone))
        own, end = slice(known[0], known[-1] + 1), ends[known[-1]]
        if end <= now:
            raise Unreadable(f"its future ended {now - end:,.0f} s ago; check the times, their zone and the clocks")
        times, values, first_lasts = times[own], filled_forward(values[own]), ends[known[0]] - times[known[0]]

        # A forecast often begins at the next hour. The one before fills the wait, or else its own first value does.
        kept = slice(max(int(self._times.searchsorted(now, "right")) - 1, 0), int(self._times.searchsorted(times[0])))
        old_times, old_values = self._times[kept], self._values[kept]
        if first_lasts < math.inf and (not len(old_times) or np.isnan(old_values[-1, 0])):
            times[0] = max(times[0] - first_lasts, old_times[-1] if len(old_times) else -math.inf)
        self._times = np.concatenate([old_times, times, [end]])
        self._values = np.concatenate([old_values, values, self._values[-1:]])
