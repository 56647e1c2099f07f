"""Predictions or alarms that the server pushes, as Server-Sent Events."""

from __future__ import annotations

import math
import socket
import threading
import time
import weakref
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import closing, suppress
from typing import TYPE_CHECKING, Any, Protocol

import httpx

from gvf import limits
from gvf.client.alarms import AlarmNews, identity
from gvf.client.deadlines import close_when_open, in_background, seconds_until
from gvf.client.forks import ForkAware, start_thread
from gvf.client.refusals import json_object
from gvf.client.transport import NETWORK_ERRORS, Transport, check_seconds, longer
from gvf.errors import GvfError, Unavailable

if TYPE_CHECKING:
    from typing import Self

Event = dict[str, Any]
_SILENCE_SECONDS = 15.0
"""The server sends a comment more often than this."""


class Subject(Protocol):
    """What a subscription is about."""

    most_unread: int

    def events_in(self, sent: Event, is_first: bool) -> dict[Hashable, Event]:
        """An event replaces an unread one with the same key. `is_first` is of this connection."""


class OfPredictions:
    def __init__(self) -> None:
        self.most_unread = limits.STREAMS  # Those of streams that have gone would pile up.

    def events_in(self, sent: Event, is_first: bool) -> dict[Hashable, Event]:
        return {sent["stream"]: sent} if "stream" in sent else {}


class OfAlarms:
    most_unread = 100_000

    def __init__(self) -> None:
        self._news = AlarmNews()

    def events_in(self, sent: Event, is_first: bool) -> dict[Hashable, Event]:
        news = self._news.in_list(sent["alarms"]) if is_first else self._news.in_changes(sent["alarms"])
        return {identity(alarm): alarm for alarm in news}


class Subscription:
    """A subscription is an iterator of events. `RemoteHorde.subscribe` and `subscribe_alarms` each return one.

    An event is a dict of `stream`, `predictions` and `updated_at`, or else an alarm. A reader that falls behind gets
    only each stream's latest predictions, or each alarm's latest form.
    """

    def __init__(self, transport: Transport, path: str, query: dict[str, Any], subject: Callable[[], Subject]) -> None:
        self._listener = _Listener(transport, path, query, subject)
        weakref.finalize(self, self._listener.stop)  # As when a `for` loop is left.

    def get(self, timeout: float | None = None) -> Event | None:
        """Return the next event, or None if none comes in `timeout` seconds or the subscription is closed."""
        return self._listener.take() if self.wait(timeout) else None

    def wait(self, timeout: float | None = None) -> bool:
        """Wait until an event is ready or the subscription ends, without taking the event.

        Returns False if `timeout` seconds pass first.
        """
        return self._listener.wait(math.inf if timeout is None else check_seconds("timeout", timeout))

    @property
    def closed(self) -> bool:
        """Whether the subscription has ended."""
        return self._listener.is_stopped

    def close(self) -> None:
        """End the subscription. Any thread may call this."""
        self._listener.stop()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Event:
        while (event := self.get()) is None:
            if self.closed:
                raise StopIteration
        return event

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class _Listener(ForkAware):
    """Reads in a thread of its own, so that old events never wait in the connection."""

    def __init__(self, transport: Transport, path: str, query: dict[str, Any], subject: Callable[[], Subject]) -> None:
        self._transport, self._path, self._query, self._new_subject = transport, path, query, subject
        self._error: GvfError | None = None
        self.is_stopped = False
        self._after_fork()
        self._response: httpx.Response | None = transport.retrying(self._open_by)
        self._watch_for_forks()
        self._start()

    def wait(self, seconds: float) -> bool:
        with self._changed:
            self._start()  # An inherited subscription connects only if the child uses it.
            timeout = seconds_until(time.monotonic() + seconds)
            return bool(self._changed.wait_for(lambda: self._events or self.is_stopped, timeout))

    def take(self) -> Event | None:
        with self._changed:
            if self._events:
                return self._events.popitem(last=False)[1]
            if self._error:
                raise self._error
            return None

    def stop(self, error: GvfError | None = None) -> None:
        with self._changed:
            if not self.is_stopped:
                self._error = error
            self.is_stopped = True
            self._changed.notify_all()
        if response := self._response:
            with suppress(OSError):  # Only a shutdown wakes a thread that is reading.
                response.extensions["network_stream"].get_extra_info("socket").shutdown(socket.SHUT_RDWR)

    def _after_fork(self) -> None:
        self._events: OrderedDict[Hashable, Event] = OrderedDict()
        self._subject = self._new_subject()
        self._changed = threading.Condition()
        self._response = None
        self._is_started = False

    def _start(self) -> None:
        if not (self._is_started or self.is_stopped):
            self._is_started = True
            start_thread(self._keep_listening, "gvf-subscription")

    def _open(self) -> httpx.Response:
        return self._transport.open_stream(self._path, "text/event-stream", self._query, _SILENCE_SECONDS)

    def _open_by(self, deadline: float) -> httpx.Response:
        opening = in_background(self._open)
        try:
            self._transport.wait_until(deadline, opening)
        except BaseException:
            close_when_open(opening)
            raise
        return opening.result()

    def _keep_listening(self) -> None:
        try:
            while response := self._response or self._reopen():
                with closing(response), suppress(*NETWORK_ERRORS):
                    if not self.is_stopped:
                        self._read(response)
                self._response = None
        except (GvfError, *NETWORK_ERRORS) as error:
            self.stop(self._transport.explain(error))

    def _read(self, response: httpx.Response) -> None:
        is_first = True
        for line in _lines(response.iter_bytes()):
            if line.startswith(b"data:") and (sent := json_object(line.removeprefix(b"data:"))):
                events, is_first = self._subject.events_in(sent, is_first), False
                with self._changed:
                    self._events.update(events)
                    while len(self._events) > self._subject.most_unread:
                        self._events.popitem(last=False)
                    self._changed.notify_all()

    def _reopen(self) -> httpx.Response | None:
        last_try, pause = time.monotonic() + self._transport.retry_for, 0.0
        while not self._stops_within(pause := longer(pause)):
            try:
                self._response = self._open()
                return self._response
            except (Unavailable, *NETWORK_ERRORS):
                if time.monotonic() > last_try:
                    raise
        return None

    def _stops_within(self, seconds: float) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: self.is_stopped, seconds)


def _lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Only CR and LF end a line. httpx's `iter_lines` also cuts at characters that a `unit` may hold, as U+2028."""
    parts: list[bytes] = []
    for chunk in chunks:
        for part in chunk.splitlines(keepends=True):
            parts.append(part)
            if part.endswith((b"\r", b"\n")):
                yield b"".join(parts)
                parts = []
