"""Messages in and steps out, with one joiner for each stream."""

import itertools
import math
import threading
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from gvf import limits
from gvf.api.bridges.futures import Teller, steps_wanted
from gvf.api.bridges.reports import Reports, log
from gvf.api.bridges.topics import Topics
from gvf.client import Feed
from gvf.errors import TooLarge, shown
from gvf.iso_times import LATEST_SECONDS
from gvf.readers.joining import Joiner, Shared, Tick
from gvf.readers.presence import LONGEST_QUIET
from gvf.rows import STAMP
from gvf.spec.models import HordeSpec
from gvf.spec.stamps import EARLIEST_STAMP, takes_stamps

# Topics start at different times, so one that has not been heard is reported only after this long.
_GRACE_SECONDS = 3.0
# A sensor that misses a few readings stops its stream's steps, and the log must not fill with that.
_SECONDS_TO_REST = 1.0
# With more names than this, they are probably made anew at each boot, and most of their machines have gone.
_CROWD = 1000


@dataclass
class _Stream:
    joiner: Joiner
    teller: Teller
    heard_at: float
    reported_from: float | None = None
    """On the bridge's own clock."""
    is_on_server: bool = False


class Streams:
    """Any thread may call it. Times are seconds on the source's clock."""

    def __init__(self, spec: HordeSpec, feed: Feed, to_unix: Callable[[float], float] = float) -> None:
        self._first = first = Joiner(spec, to_unix=to_unix)
        self._to_unix, self._steps_told = to_unix, steps_wanted(spec, first.period) if first.forecasts else 0
        self.period, self.topics, self.reports = first.period, Topics(first.topics), Reports()
        self._spec, self._feed, self._lock = spec, feed, threading.Lock()
        self._takes_stamps, self._expects_stamps = takes_stamps(spec), bool(spec.time_zone)
        self.only_stream = None if self.topics.name_streams else feed.stream
        self.has_alarms = spec.alarms is not None
        self._shared = Shared(self.topics.plain, first)
        self._active = {} if self.topics.name_streams else {feed.stream: self._new_stream(first, -math.inf)}
        self._resting: OrderedDict[str, _Stream] = OrderedDict()
        """These take no steps and no time, but keep their held values. The one that was heard longest ago is first."""

    def receive(self, topic: str, decode: Callable[[], Any], time: float, *, is_retained: bool = False) -> None:
        with self._lock:
            for pattern, name in self.topics.matches(topic):
                try:
                    if name is None:
                        self._take_shared(pattern, decode, time, is_retained)
                    else:
                        self._take_own(name, pattern, decode, time, is_retained)
                except Exception as error:  # Whatever a message holds, the source's thread must go on.
                    self.reports.count_unreadable(pattern, topic, error)

    def advance(self, clock: Callable[[], float]) -> float:
        """Take the steps that are due. Gives the seconds until the next."""
        with self._lock:
            now = clock()
            for name, stream in self._active.items():
                if stream.joiner.next_tick < now:
                    self._step(name, stream, now)
            if self.topics.name_streams:
                self._retire(now)
            return min((stream.joiner.next_tick for stream in self._active.values()), default=math.inf) - now

    def restart(self) -> None:
        """Forget every reading: the link was lost, so any may have changed unheard."""
        with self._lock:
            for joiner in self._joiners():
                joiner.restart()

    def jump(self, before: float, after: float) -> None:
        """The clock was set anew, as when a simulation is reset."""
        with self._lock:
            for joiner in self._joiners():
                joiner.jump(before, after)
            for stream in (*self._active.values(), *self._resting.values()):
                stream.heard_at += after - before

    def give_way(self, count: int) -> list[str]:
        """Names those that have rested longest, for the server to drop. Each is named once."""
        with self._lock:
            names = list(itertools.islice((name for name, s in self._resting.items() if s.is_on_server), count))
            for name in names:
                self._resting[name].is_on_server = False
            return names

    def report_silence(self, now: float, uptime: float) -> None:
        with self._lock:
            for name, stream in self._active.items():
                silent = stream.joiner.silent_at(now)
                stream.reported_from = stream.reported_from or uptime + _GRACE_SECONDS
                if uptime < stream.reported_from:
                    silent -= stream.joiner.unheard_topics()
                elif not silent and not stream.joiner.presence.is_present(now) and not self.topics.name_streams:
                    silent = set(self.topics.patterns)  # There are only retained messages.
                self.reports.note_silence(name, silent)
            if self.topics.name_streams and uptime > _GRACE_SECONDS:
                self.reports.note_silence("+", set() if self._active else self._first.silent_at(now))

    def _new_stream(self, joiner: Joiner, time: float) -> _Stream:
        return _Stream(joiner, Teller(joiner.forecasts, self._steps_told), time)

    def _joiners(self) -> set[Joiner]:
        return {self._first, *(stream.joiner for stream in (*self._active.values(), *self._resting.values()))}

    def _take_shared(self, pattern: str, decode: Callable[[], Any], time: float, is_retained: bool) -> None:
        for name, stream in self._active.items():
            self._step(name, stream, time)
        try:
            _deliver(self._first, pattern, decode, time, is_retained)
        finally:
            for stream in self._active.values():
                stream.joiner.look(time)

    def _take_own(self, name: str, pattern: str, decode: Callable[[], Any], time: float, is_retained: bool) -> None:
        stream = self._active.get(name) or self._resting.get(name)
        if stream is None:
            limits.check_name("stream", name)
            stream = self._new_stream(Joiner(self._spec, shared=self._shared, to_unix=self._to_unix), time)
        self._step(name, stream, time)
        stream.heard_at = time
        try:
            _deliver(stream.joiner, pattern, decode, time, is_retained)
        finally:
            if name not in self._active:
                self._place(name, stream)

    def _place(self, name: str, stream: _Stream) -> None:
        if self._resting.pop(name, None) is None:
            if not (stream.joiner.has_own_reading(stream.heard_at) or stream.joiner.has_own_forecast(stream.heard_at)):
                return  # Such as the last will of a machine that has gone.
            self._make_room(name)
        if stream.joiner.next_tick == math.inf:
            self._resting[name] = stream
        else:
            self._active[name], stream.reported_from, stream.is_on_server = stream, None, True
            log.info("stream %s: its steps begin", shown(name))

    def _make_room(self, name: str) -> None:
        if len(self._active) >= limits.STREAMS:
            raise TooLarge(f"stream: {shown(name)} would be over the limit of {limits.STREAMS:,} streams at once")
        if len(self._active) + len(self._resting) >= limits.STREAMS:
            self._resting.popitem(last=False)

    def _retire(self, now: float) -> None:
        is_crowded = len(self._active) + len(self._resting) > _CROWD
        for name, stream in list(self._active.items()):
            stream.joiner.presence.is_in_a_crowd = is_crowded
            if stream.joiner.next_tick == math.inf and abs(now - stream.heard_at) > _SECONDS_TO_REST:
                self._resting[name] = self._active.pop(name)
                self.reports.note_gone(name, stream.joiner.silent_at(now) - stream.joiner.unheard_topics())
        while self._resting and now - next(iter(self._resting.values())).heard_at > 2 * LONGEST_QUIET:
            self._resting.popitem(last=False)

    def _step(self, name: str, stream: _Stream, now: float) -> None:
        joiner, silences, untold = stream.joiner, stream.joiner.silences.total(), stream.teller.untold
        for tick in joiner.ticks(now):
            if tick.is_start:
                self._feed.skip(name)
            future = stream.teller.future(tick, len(self._active) + len(self._resting))
            self._feed.push(self._stamped(tick), action=tick.action, future=future, stream=name)
        if stream.teller.untold != untold:
            self.reports.note_untold(name, untold, stream.teller.untold)
        if joiner.silences.total() > silences:  # It may be over before `report_silence` looks.
            self.reports.add_silence(name, joiner.silent_at(now) - joiner.unheard_topics())

    def _stamped(self, tick: Tick) -> dict[str, Any]:
        if self._takes_stamps and EARLIEST_STAMP < (stamp := self._to_unix(tick.time)) < LATEST_SECONDS:
            return tick.obs | {STAMP: stamp}
        if self._expects_stamps:
            self._expects_stamps = False
            log.warning("the clock tells no date, so the rhythms of days and weeks are not learned until it does")
        return tick.obs


def _deliver(joiner: Joiner, pattern: str, decode: Callable[[], Any], time: float, is_retained: bool) -> None:
    try:
        message = decode()
    except Exception:
        joiner.doubt(pattern, time)
        raise
    joiner.receive(pattern, message, time, is_retained=is_retained)
