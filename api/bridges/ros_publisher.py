"""Predictions as ROS topics, over one connection to a `foxglove_bridge`."""

import asyncio
import itertools
import struct
import time
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import orjson
from websockets.asyncio.client import ClientConnection
from websockets.exceptions import WebSocketException

from gvf import limits
from gvf.api.bridges.ros_messages import Encoder, topic_level

# A binary frame: the code of a message, and a channel of ours.
_MESSAGE, _HEADER = b"\x01", struct.Struct("<cI")
_NUMBER_TOPICS = 100
_FRESH_SECONDS = 1.0
# Each topic is a publisher on the robot, so those of a stream that has gone are taken back.
_IDLE_SECONDS = 3600.0


class _Channel(NamedTuple):
    id: int
    topic: str


class _Advertised(NamedTuple):
    used_at: float
    channels: dict[tuple[str, ...], _Channel]


class Publisher:
    def __init__(self, socket: ClientConnection, horde: str) -> None:
        self._socket, self._horde = socket, horde
        self.encoder: Encoder | None = None
        """None while the server lets no client publish."""
        self.topics: set[str] = set()
        self._streams: OrderedDict[str, _Advertised] = OrderedDict()
        self._ids = itertools.count(1)
        self._events: dict[str, dict[str, Any]] = {}
        self._has_events = asyncio.Event()

    def offer(self, event: dict[str, Any]) -> None:
        """Only each stream's latest waits to be published."""
        if self.encoder:
            self._events[event["stream"]] = event
            self._has_events.set()

    async def run(self) -> None:
        with suppress(WebSocketException):  # The reading side notices too.
            while await self._has_events.wait():
                self._has_events.clear()
                while self._events and self.encoder:
                    await self._publish(self._events.pop(next(iter(self._events))), self.encoder)

    async def _publish(self, event: dict[str, Any], encoder: Encoder) -> None:
        stream, now = event["stream"], time.monotonic()
        channels = self._streams.pop(stream).channels if stream in self._streams else {}
        await self._unadvertise_idle(now)
        self._streams[stream] = _Advertised(now, channels)
        for names, value in _values(event):
            if names not in channels:
                channels[names] = await self._advertise(names, encoder.describe(value))
            await self._socket.send(_HEADER.pack(_MESSAGE, channels[names].id) + encoder.encode(value))

    async def _advertise(self, names: tuple[str, ...], description: dict[str, str]) -> _Channel:
        topic = "/".join(["/gvf", *map(topic_level, (self._horde, *names))])
        while topic in self.topics:
            topic += "_2"
        self.topics.add(topic)
        channel = _Channel(next(self._ids), topic)
        await send_json(self._socket, {"op": "advertise", "channels": [channel._asdict() | description]})
        return channel

    async def _unadvertise_idle(self, now: float) -> None:
        while self._streams:
            if len(self._streams) < limits.STREAMS and now - next(iter(self._streams.values())).used_at < _IDLE_SECONDS:
                return
            channels = self._streams.popitem(last=False)[1].channels.values()
            self.topics -= {channel.topic for channel in channels}
            await send_json(self._socket, {"op": "unadvertise", "channelIds": [channel.id for channel in channels]})


async def send_json(socket: ClientConnection, message: dict[str, Any]) -> None:
    await socket.send(orjson.dumps(message).decode())


def _values(event: dict[str, Any]) -> Iterator[tuple[tuple[str, ...], str | float | None]]:
    yield (event["stream"],), orjson.dumps(event).decode()
    if time.time() - event["updated_at"] < _FRESH_SECONDS:  # A bare number cannot say that it is old.
        for name, answer in itertools.islice(event["predictions"].items(), _NUMBER_TOPICS):
            yield (event["stream"], name), answer["value"] if isinstance(answer, dict) else answer
