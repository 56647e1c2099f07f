"""Predictions and alarms as ROS topics, over one connection to a `foxglove_bridge`."""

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
from gvf.api.bridges.ros_alarms import RosAlarms
from gvf.api.bridges.ros_messages import Encoder, topic_level

# A binary frame: the code of a message, and a channel of ours.
_MESSAGE, _HEADER = b"\x01", struct.Struct("<cI")
_NUMBER_TOPICS = 100
_FRESH_SECONDS = 1.0
# Each topic is a publisher on the robot, so those of a stream that has gone are taken back.
_IDLE_SECONDS = 3600.0
# A client of foxglove_bridge cannot latch a topic, so the list of alarms that are on is repeated for late subscribers.
_REPEAT_SECONDS = 1.0
# They have two levels, so that no GVF's topic can have their names.
_ALARM_EVENTS, _ALARMS_ON = ("alarms", "events"), ("alarms", "on")


class _Channel(NamedTuple):
    id: int
    topic: str


class _Advertised(NamedTuple):
    used_at: float
    channels: dict[tuple[str, ...], _Channel]


class Publisher:
    def __init__(self, socket: ClientConnection, horde: str, alarms: RosAlarms) -> None:
        self._socket, self._horde, self._alarms = socket, horde, alarms
        self._repeat_at = 0.0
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

    def wake(self) -> None:
        """There may be alarms to publish."""
        self._has_events.set()

    async def run(self) -> None:
        with suppress(WebSocketException):  # The reading side notices too.
            while True:
                with suppress(TimeoutError):
                    async with asyncio.timeout(_REPEAT_SECONDS):
                        await self._has_events.wait()
                self._has_events.clear()
                while encoder := self.encoder:
                    await self._publish_alarms(encoder)
                    if not self._events:
                        break
                    await self._publish(self._events.pop(next(iter(self._events))), encoder)

    async def _publish(self, event: dict[str, Any], encoder: Encoder) -> None:
        await self._note_use(event["stream"], encoder)
        for names, value in _values(event):
            await self._send(names, value, encoder)

    async def _publish_alarms(self, encoder: Encoder) -> None:
        alarms, listed = self._alarms, dict[str, None]()
        while alarms.unsent:
            await self._note_use(stream := alarms.unsent[0]["stream"], encoder)
            await self._send((stream, *_ALARM_EVENTS), orjson.dumps(alarms.unsent[0]).decode(), encoder)
            alarms.unsent.popleft()  # Only now, so that the next connection has it if this one was lost.
            listed[stream] = None
        if alarms.is_in_use and time.monotonic() >= self._repeat_at:
            self._repeat_at = time.monotonic() + _REPEAT_SECONDS
            for stream in list(alarms.on.streams):
                await self._note_use(stream, encoder)
            listed = dict.fromkeys(self._streams)
        for stream in listed.keys() & self._streams.keys():
            await self._send((stream, *_ALARMS_ON), orjson.dumps(alarms.on.message(stream)).decode(), encoder)

    async def _note_use(self, stream: str, encoder: Encoder) -> None:
        now, events = time.monotonic(), (stream, *_ALARM_EVENTS)
        channels = self._streams.pop(stream).channels if stream in self._streams else {}
        await self._unadvertise_idle(now)
        self._streams[stream] = _Advertised(now, channels)
        # Before any alarm, since ROS loses what is published while subscribers are still finding a new topic.
        if self._alarms.is_in_use and events not in channels:
            channels[events] = await self._advertise(events, encoder.describe(""))

    async def _send(self, names: tuple[str, ...], value: str | float | None, encoder: Encoder) -> None:
        channels = self._streams[names[0]].channels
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
