"""Pushes a horde's alarms to those who subscribe, as they begin, change and end.

A subscriber's first event lists the horde's alarms, and each later one lists those that have changed since. One that is
slow holds each alarm that it has yet to hear about, in its latest form, so it skips no alarm.
"""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import orjson

from gvf.service.events import one_line

# For each subscriber, between events. Writing to a thousand sockets at each change would hold up the robots.
_REST_SECONDS = 0.001
# One that has stopped reading would fill the memory. It is ended instead, and gets the list when it connects again.
_MOST_UNHEARD = 20_000

Alarms = Sequence[dict[str, Any]]


class _Encoded(NamedTuple):
    id: int
    stream: str
    json: bytes


class AlarmSubscription:
    """It belongs to the event loop, but for `begin`."""

    def __init__(self, stream: str | None, rest_seconds: Callable[[], float]) -> None:
        self._stream, self._rest_seconds = stream, rest_seconds
        self._loop, self._is_ready = asyncio.get_running_loop(), asyncio.Event()
        self._listed: list[_Encoded] | None = None
        self._unheard: dict[int, _Encoded] = {}
        self.has_ended = False

    def begin(self, alarms: Alarms) -> None:
        """For the horde's thread, so that the list takes its place among the changes, with none lost or stale."""
        self._loop.call_soon_threadsafe(self._begin, self._wanted(_encoded(alarms)))

    async def next_events(self, seconds: float) -> list[bytes]:
        """Empty if nothing comes in that time, or the subscription has ended."""
        if (listed := self._listed) is not None:
            self._listed = None
            return [_event(listed)]
        await asyncio.sleep(self._rest_seconds())
        if not (self._unheard or self.has_ended):
            self._is_ready.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._is_ready.wait(), seconds)
        unheard, self._unheard = list(self._unheard.values()), {}
        return [_event(unheard)] if unheard else []

    def note(self, alarms: list[_Encoded]) -> None:
        if len(self._unheard) > _MOST_UNHEARD:
            self.end()
        elif not self.has_ended and (wanted := self._wanted(alarms)):
            self._unheard |= {alarm.id: alarm for alarm in wanted}
            self._is_ready.set()

    def end(self) -> None:
        self.has_ended = True
        self._is_ready.set()

    def _begin(self, listed: list[_Encoded]) -> None:
        self._listed, self._unheard = listed, {}

    def _wanted(self, alarms: list[_Encoded]) -> list[_Encoded]:
        return [alarm for alarm in alarms if self._stream in (None, alarm.stream)]


class AlarmSubscriptions:
    """`publish` and `end` are for any thread, and the other methods for the event loop."""

    def __init__(self) -> None:
        self._subscribers: set[AlarmSubscription] = set()
        self._loop: asyncio.AbstractEventLoop | None = None

    def __len__(self) -> int:
        return len(self._subscribers)

    def publish(self, alarms: Alarms) -> None:
        self._in_loop(lambda: self._note(_encoded(alarms)))

    def end(self) -> None:
        self._in_loop(self._end_all)

    def add(self, stream: str | None) -> AlarmSubscription:
        self._loop = asyncio.get_running_loop()
        self._subscribers.add(subscription := AlarmSubscription(stream, lambda: _REST_SECONDS * len(self)))
        return subscription

    def remove(self, subscription: AlarmSubscription) -> None:
        self._subscribers.discard(subscription)

    def _in_loop(self, work: Callable[[], None]) -> None:
        if self._subscribers and self._loop:
            with suppress(RuntimeError):  # The loop has closed.
                self._loop.call_soon_threadsafe(work)

    def _note(self, alarms: list[_Encoded]) -> None:
        for subscription in self._subscribers:
            subscription.note(alarms)

    def _end_all(self) -> None:
        for subscription in self._subscribers:
            subscription.end()


def _encoded(alarms: Alarms) -> list[_Encoded]:
    return [_Encoded(alarm["id"], alarm["stream"], one_line(orjson.dumps(alarm))) for alarm in alarms]


def _event(alarms: list[_Encoded]) -> bytes:
    return b'{"alarms":[%b]}' % b",".join(alarm.json for alarm in alarms)
