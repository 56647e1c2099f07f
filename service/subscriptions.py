"""Pushes a horde's latest predictions to those who subscribe, in time that its robots can spare.

A step only notes which streams have changed. A task on the event loop then reads their latest predictions, encodes
them once for all who want the same, and rests in proportion to what that took. A subscriber is never given a backlog:
it holds the names of the streams that it has yet to hear about, and gets what is newest when it is ready.
"""

import asyncio
import itertools
import threading
import time
from collections.abc import Awaitable, Callable, Collection, Iterable
from contextlib import suppress
from typing import NamedTuple

import structlog

from gvf.errors import GvfError

_SHARE_OF_TIME = 0.04
_LONGEST_REST_SECONDS = 1.0
_REPLY_FIRST_SECONDS = 0.001
_STREAMS_A_ROUND = 64
_log = structlog.get_logger()


class View(NamedTuple):
    """What a subscriber wants of each stream. None is every GVF."""

    gvfs: tuple[str, ...] | None
    detail: bool


class Events(NamedTuple):
    encoded: dict[tuple[str, View], bytes | None]
    """By stream and view. One that did not fit this round is left out, and a stream that has gone has None."""
    ended: Collection[View]
    """Those with a GVF that has been removed."""
    seconds: float
    """The processor time that this took."""


Read = Callable[[list[tuple[str, View]]], Awaitable[Events]]


class Subscription:
    """It belongs to the event loop."""

    def __init__(self, view: View, stream: str | None, on_ready: Callable[[], None]) -> None:
        self.view, self._stream, self._on_ready = view, stream, on_ready
        self._unheard: dict[str, None] = {}
        self._delivery: asyncio.Future[list[bytes]] | None = None
        self.has_ended = False

    async def next_events(self, seconds: float) -> list[bytes]:
        """Empty if nothing comes in that time, or the subscription has ended."""
        if self.has_ended:
            return []
        loop = asyncio.get_running_loop()
        self._delivery, timer = loop.create_future(), loop.call_later(seconds, self._deliver, [])
        if self._unheard:
            self._on_ready()
        try:
            return await self._delivery
        finally:
            timer.cancel()

    def end(self) -> None:
        self.has_ended = True
        self._deliver([])

    def note(self, streams: dict[str, None]) -> None:
        if self._stream is None:
            self._unheard |= streams
        elif self._stream in streams:
            self._unheard[self._stream] = None

    def wanted(self) -> list[tuple[str, View]]:
        """Nothing, while it is busy with the last events."""
        if self._delivery is None or self._delivery.done():
            return []
        return [(stream, self.view) for stream in itertools.islice(self._unheard, _STREAMS_A_ROUND)]

    def take(self, events: Events) -> None:
        if self.view in events.ended:
            self.end()
        found = [key for key in self.wanted() if key in events.encoded]
        for stream, _ in found:
            del self._unheard[stream]
        if encoded := [event for key in found if (event := events.encoded[key])]:
            self._deliver(encoded)

    def _deliver(self, events: list[bytes]) -> None:
        if self._delivery and not self._delivery.done():
            self._delivery.set_result(events)


class Subscriptions:
    """`publish` and `end` are for any thread, and the other methods for the event loop."""

    def __init__(self) -> None:
        self._subscribers: set[Subscription] = set()
        self._changed: dict[str, None] = {}
        self._is_idle = False
        self._lock, self._wake = threading.Lock(), asyncio.Event()
        self._sender: asyncio.Task[None] | None = None

    def __len__(self) -> int:
        return len(self._subscribers)

    def publish(self, streams: Iterable[str]) -> None:
        if (sender := self._sender) is None:
            return
        with self._lock:
            self._changed |= dict.fromkeys(streams)
            was_idle, self._is_idle = self._is_idle, False
        if was_idle:
            loop = sender.get_loop()
            with suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(loop.call_later, _REPLY_FIRST_SECONDS, self._wake.set)

    def end(self) -> None:
        if sender := self._sender:
            with suppress(RuntimeError):
                sender.get_loop().call_soon_threadsafe(self._end_all)

    def add(self, view: View, stream: str | None, read: Read) -> Subscription:
        self._subscribers.add(subscription := Subscription(view, stream, self._wake.set))
        self._sender = self._sender or asyncio.create_task(self._keep_sending(read))
        return subscription

    def remove(self, subscription: Subscription) -> None:
        self._subscribers.discard(subscription)
        if not self._subscribers and self._sender:
            self._sender.cancel()
            self._sender = None

    def _end_all(self) -> None:
        for subscription in list(self._subscribers):
            subscription.end()
            self.remove(subscription)

    async def _keep_sending(self, read: Read) -> None:
        try:
            while True:
                self._wake.clear()
                if (seconds := await self._send(read)) is None:
                    await self._wake.wait()
                else:
                    await asyncio.sleep(min(seconds / _SHARE_OF_TIME, _LONGEST_REST_SECONDS))
        except Exception as error:
            if not isinstance(error, GvfError):
                _log.exception("subscriptions failed")
            self._end_all()  # Subscribing again gives the reason.

    async def _send(self, read: Read) -> float | None:
        """Returns the processor time taken, or None if there was nothing to do."""
        started = time.thread_time()
        with self._lock:
            changed, self._changed = self._changed, {}
            self._is_idle = not changed
        wanted: dict[tuple[str, View], None] = {}
        for subscription in self._subscribers:
            subscription.note(changed)
            wanted |= dict.fromkeys(subscription.wanted())
        seconds = time.thread_time() - started
        if not wanted:
            return seconds if changed else None
        events = await read(list(wanted))
        started = time.thread_time()
        for subscription in self._subscribers:
            subscription.take(events)
        await asyncio.sleep(0)  # The subscribers write to their sockets meanwhile, which is most of the cost.
        return seconds + events.seconds + time.thread_time() - started
