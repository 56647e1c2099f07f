"""Messages in and steps out, with one joiner for each stream."""

import math
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from gvf import limits
from gvf.api.bridges.reports import Reports, log
from gvf.api.bridges.topics import Topics
from gvf.client import Feed
from gvf.errors import TooLarge, shown
from gvf.readers.joining import Joiner
from gvf.spec.models import HordeSpec

# Topics start at different times, so one that has not been heard is reported only after this long.
_GRACE_SECONDS = 3.0
# A new stream learns from these how often a shared topic comes.
_SHARED_MESSAGES = 4


class Streams:
    """Any thread may call it. Times are seconds on the source's clock."""

    def __init__(self, spec: HordeSpec, feed: Feed) -> None:
        first = Joiner(spec)
        self.period, self.topics, self.reports = first.period, Topics(first.topics), Reports()
        self._spec, self._feed, self._lock = spec, feed, threading.Lock()
        self._joiners = {} if self.topics.name_streams else {feed.stream: first}
        self._shared: dict[str, deque[tuple[Any, float]]] = {}
        self._heard: dict[str, set[str]] = {}
        self._reported_from: dict[str, float] = {}

    def receive(self, topic: str, decode: Callable[[], Any], time: float, *, is_retained: bool = False) -> None:
        """A retained message may be of any age, so it counts only on a topic that is sent on a change."""
        with self._lock:
            for pattern, stream in self.topics.matches(topic):
                if is_retained and pattern not in (self._spec.silent_after or {}):
                    continue
                try:
                    self._take(pattern, stream, decode(), time)
                except Exception as error:  # Whatever a message holds, the source's thread must go on.
                    self.reports.count_unreadable(pattern, topic, error)

    def advance(self, clock: Callable[[], float]) -> float:
        """Take the steps that are due. Gives the seconds until the next."""
        with self._lock:
            now = clock()
            for stream, joiner in self._joiners.items():
                self._step(stream, joiner, now)
            return min((joiner.next_tick for joiner in self._joiners.values()), default=math.inf) - now

    def restart(self) -> None:
        """Forget every reading: the link was lost, or the clock went back."""
        with self._lock:
            self._shared.clear()
            for joiner in self._joiners.values():
                joiner.restart()

    def report_silence(self, now: float, uptime: float) -> None:
        with self._lock:
            for stream, joiner in self._joiners.items():
                silent = joiner.silent_at(now)
                if uptime < self._reported_from.setdefault(stream, uptime + _GRACE_SECONDS):
                    silent &= self._heard.get(stream, set())
                self.reports.note_silence(stream, silent)
            if self.topics.name_streams and uptime > _GRACE_SECONDS:
                unheard = set() if self._joiners else set(self.topics.patterns) - set(self._shared)
                self.reports.note_silence("+", unheard)

    def _take(self, pattern: str, stream: str | None, message: Any, time: float) -> None:
        if stream is None:
            self._shared.setdefault(pattern, deque(maxlen=_SHARED_MESSAGES)).append((message, time))
        elif stream not in self._joiners:
            self._add(stream)
        fault = None
        for name in self._joiners if stream is None else [stream]:
            self._step(name, joiner := self._joiners[name], time)
            try:
                joiner.receive(pattern, message, time)
                self._heard.setdefault(name, set()).add(pattern)
            except Exception as error:
                fault = error
        if fault:
            raise fault

    def _add(self, stream: str) -> None:
        limits.check_name("stream", stream)
        if len(self._joiners) >= limits.STREAMS:
            raise TooLarge(f"stream: {shown(stream)} would be over the limit of {limits.STREAMS:,} streams")
        log.info("stream %s: new", shown(stream))
        joiner = self._joiners[stream] = Joiner(self._spec)
        for pattern, messages in self._shared.items():
            for message, time in messages:
                with suppress(Exception):  # It was counted when it came.
                    joiner.receive(pattern, message, time)

    def _step(self, stream: str, joiner: Joiner, now: float) -> None:
        silences = joiner.silences.total()
        for tick in joiner.ticks(now):
            if tick.is_start:
                self._feed.skip(stream)
            self._feed.push(tick.obs, action=tick.action, stream=stream)
        if joiner.silences.total() > silences:  # It may be over before `report_silence` looks.
            self.reports.add_silence(stream, joiner.silent & self._heard.get(stream, set()))
